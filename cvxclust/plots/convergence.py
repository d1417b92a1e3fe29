"""How far each iterate is from the optimum, for our solves and for other people's.

    distance = |objective - optimum| / |optimum|

The optimum comes from a reference solve, and is known only to that solve's own gap. A smaller
distance cannot be measured, so it is drawn as a band and not as a curve that seems to stall.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cvxclust.base.errors import InputError
from cvxclust.base.labels import short_labels
from cvxclust.base.linalg.factors import Array
from cvxclust.engines.backends import backend_named
from cvxclust.engines.driver import Progress
from cvxclust.engines.dual_search import evaluated
from cvxclust.engines.outcome import Job
from cvxclust.engines.own import Auto
from cvxclust.engines.status import Record, Settings
from cvxclust.model.candidates import given_point
from cvxclust.model.completion import whole_pair
from cvxclust.model.model import Model
from cvxclust.model.parameters import holding
from cvxclust.model.solution import Solution
from cvxclust.pair import Pair
from cvxclust.plots import canvas
from cvxclust.plots.keys import key_above
from cvxclust.terms.certificates.assessment import Assessment

AXES = ("seconds", "iteration")
FINER, FINEST = 1e-3, 1e-12  # Each reference solve's tolerance over the last one's, and the least.
REFERENCE_ITERATIONS = 5000
SPACING = 1.03  # Of our iterates that are looked at, so that a long solve has a few hundred.


class Step(NamedTuple):
    iteration: int
    seconds: float
    objective: float
    is_feasible: bool


class Curve(NamedTuple):
    name: str
    steps: list[Step]


def convergence(
    ours: Solution | Model | Iterable[Solution],
    theirs: Mapping[str, Iterable[object]] | Iterable[object] | None = None,
    *,
    against: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw each iterate's relative distance from the optimum, on a logarithmic scale.

    A cross marks an iterate that breaks a constraint, and a dashed line the tolerance. A curve that
    gets nearer than our reference solve can resolve ends in a grey band.

    Parameters
    ----------
    ours : Model, Solution or list of Solution
        A model, or one or more solutions of one. Each is solved again from a cold start, to see its
        iterates.
    theirs : list or dict of lists, optional
        A list of iterates, or such lists by name. An iterate is a candidate as `certify` takes it,
        or ``(seconds, candidate)``.
    against : {"seconds", "iteration"}, optional
        The horizontal axis. By default it is seconds, if every iterate has them.
    ax : Axes, optional
        Matplotlib axes to draw in. By default those of a new figure.

    Returns
    -------
    Figure

    Raises
    ------
    InputError
        If an iterate is no candidate, the solutions are of different models, or the model has no
        optimum.

    Examples
    --------
    >>> import cvxclust as cc, numpy as np
    >>> model = cc.metric_clustering([[1, 1], [1, 1]], 1.0)
    >>> mine = [np.full((2, 2), 1 - 0.1**k) for k in range(1, 5)]
    >>> cc.plots.convergence(model, {"mine": mine}).axes[0].get_xlabel()
    'iteration'
    """
    if against not in (None, *AXES):
        raise InputError(f'against must be "seconds" or "iteration", not {against!r}.')
    model, solves = _of_one_model(ours)
    solutions = [solve for solve in solves if isinstance(solve, Solution)]
    tol = min(solve.tol if isinstance(solve, Solution) else Settings().tol for solve in solves)
    named = {} if theirs is None else theirs if isinstance(theirs, Mapping) else {"yours": theirs}
    with holding(solutions[0].assignment if solutions else ()):
        job = model.job(Settings(tol))
        curves = [Curve(str(name), _of_iterates(model, job, x)) for name, x in named.items()]
        is_timed = all(math.isfinite(step.seconds) for curve in curves for step in curve.steps)
        if against == "seconds" and not is_timed:
            raise InputError("To draw against seconds, give each iterate as (seconds, iterate).")
        own = (one for one in solves if not isinstance(one, Solution) or one.backend != "candidate")
        curves = [*(_of_solve(model, solve) for solve in own), *curves]
        reference = _reference(job, curves)
    ax = canvas.axes_for(ax, canvas.MEDIUM)
    _draw(ax, curves, reference, against or AXES[not is_timed], tol)
    return canvas.figure_of(ax)


def _of_one_model(ours: object) -> tuple[Model, list[Solution | Model]]:
    """Return the model, and the list of what was given."""
    given = list(ours) if isinstance(ours, Iterable) else [ours]
    solves = [solve for solve in given if isinstance(solve, Solution | Model)]
    if not solves or len(solves) < len(given):
        raise InputError("convergence takes a model or its solutions, then your own iterates.")
    models = [solve.model if isinstance(solve, Solution) else solve for solve in solves]
    values = [
        [np.asarray(value) for _, value in solve.assignment]
        for solve in solves
        if isinstance(solve, Solution)
    ]
    differ = (not all(map(np.array_equal, values[0], other)) for other in values)
    if any(other is not models[0] for other in models) or any(differ):
        raise InputError(
            "The solutions must be of one model, at the same values of its parameters, since they "
            "share its optimum."
        )
    return models[0], solves


def _step(job: Job, iteration: int, seconds: float, pair: Pair) -> Step:
    at = evaluated(job.lowered, pair)
    is_feasible = all(check.passes(job.settings.tol) for check in at.checks)
    return Step(iteration, seconds, at.objective, is_feasible)


def _of_iterates(model: Model, job: Job, iterates: Iterable[object]) -> list[Step]:
    steps = []
    for count, iterate in enumerate(iterates, start=1):
        seconds, point = iterate if isinstance(iterate, tuple) else (math.nan, iterate)
        pair = whole_pair(job, given_point(model, job.lowered, point))
        steps.append(_step(job, count, float(seconds), pair))
    return steps


def _of_solve(model: Model, solve: Solution | Model) -> Curve:
    """Solve again, and look at the iterates. The time that looking takes is left out."""
    steps, looking = list[Step](), 0.0

    def look(record: Record) -> None:
        nonlocal looking
        if not steps or record.iteration >= SPACING * steps[-1].iteration:
            began, pair = time.perf_counter(), cast("Progress", record).pair
            steps.append(_step(job, record.iteration, record.seconds - looking, pair))
            looking += time.perf_counter() - began

    asked, settings = "auto", Settings(callback=look)
    if isinstance(solve, Solution):
        limit = None if solve.status.solved else solve.iterations or None
        asked = "auto" if solve.outcome.backend == "clarabel" else solve.backend
        settings = Settings(solve.tol, limit, None, look)
    job = model.job(settings)
    outcome = backend_named(asked).solve(job)
    if outcome.pair and outcome.history and steps:
        count, seconds = outcome.history[-1][:2]
        if count > steps[-1].iteration:
            steps.append(_step(job, count, seconds - looking, outcome.pair))
    is_handed_over = outcome.backend == "clarabel"
    return Curve("admm, then clarabel" if is_handed_over else outcome.backend or asked, steps)


def _reference(job: Job, curves: list[Curve]) -> Assessment:
    """Solve ever more tightly, while some iterate is too near the optimum to be measured."""
    objectives = np.array([step.objective for curve in curves for step in curve.steps])
    tol, best = job.settings.tol, None
    while True:
        tol = max(FINER * tol, FINEST)
        settings = Settings(tol, REFERENCE_ITERATIONS)
        found = Auto().solve(replace(job, settings=settings, warm=best))
        if best is None and not found.assessment.passes(job.settings.tol):
            raise InputError(f"There is no optimum to measure from: the solve ended {found.stop}.")
        if best is None or found.assessment.is_better_than(best.assessment):
            best = found
        is_resolved = not (_distances(objectives, best.assessment) < _floor(best.assessment)).any()
        if is_resolved or tol == FINEST or not found.assessment.passes(tol):
            return best.assessment


def _distances(objectives: Array, reference: Assessment) -> Array:
    """The optimum is taken midway between the reference's objective and its bound."""
    return np.abs(objectives - (reference.objective + reference.best_bound) / 2) / reference.scale


def _floor(reference: Assessment) -> float:
    """Return the least distance that is at least twice the error of the optimum."""
    return max(reference.error, 1e-15)


def _draw(ax: Axes, curves: list[Curve], reference: Assessment, against: str, tol: float) -> None:
    labels, floor = short_labels(curve.name for curve in curves), _floor(reference)
    handles, is_band_reached = list[Artist](), False
    for number, curve in enumerate(curves):
        iterations, seconds, objectives, feasible = np.array(curve.steps, float).reshape(-1, 4).T
        x, distances = (
            seconds if against == "seconds" else iterations,
            _distances(objectives, reference),
        )
        # A curve is drawn as far as the band, and again from wherever it leaves it.
        inside = np.pad(distances < floor, (1, 0), constant_values=False)
        leaves = np.append(~inside[2:], False)[: len(distances)]
        y = np.where(inside[1:] & inside[:-1] & ~leaves, np.nan, np.maximum(distances, floor))
        is_band_reached |= bool(inside.any())
        colour, broken = canvas.colour(number), feasible == 0
        marker = "." if len(x) < 60 else ""
        handles += ax.plot(x, y, marker=marker, ms=4, lw=1.4, color=colour, label=labels[number])
        ax.plot(x[broken], y[broken], "x", ms=4, mew=0.8, color=colour)
    ax.axhline(tol, color=canvas.FAINT, ls="--", lw=1)
    ax.set(xlabel=against, ylabel="relative distance from the optimum", yscale="log")
    ax.yaxis.label.set_fontsize(9)
    if is_band_reached:
        handles.append(ax.axhspan(floor / 10, floor, color=canvas.FAINT, alpha=0.3, lw=0))
        labels.append("too near to measure")
        ax.set_ylim(bottom=floor / 10)
    if against == "iteration":
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    key_above(ax, handles, labels)
