"""The true gap of each iterate, for our solves and for other people's."""

from __future__ import annotations

import math
import time
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cvxclust.base.errors import ConvergenceWarning, InputError
from cvxclust.base.labels import short_labels
from cvxclust.engines.backends import backend_named
from cvxclust.engines.outcome import Job, Outcome
from cvxclust.engines.own import Own
from cvxclust.engines.status import Settings
from cvxclust.model.candidates import given_point
from cvxclust.model.completion import whole_pair
from cvxclust.model.model import Model
from cvxclust.model.solution import Solution
from cvxclust.plots import canvas

AXES = ("seconds", "iteration")
FINEST, FINER = 1e-10, 1e-3  # The optimum is found to this share of the tightest tolerance.
REFERENCE_ITERATIONS = 5000


class Step(NamedTuple):
    iteration: int
    seconds: float
    objective: float
    is_feasible: bool


def convergence(
    ours: Solution | Model[Any] | Iterable[Solution],
    theirs: Mapping[str, Iterable[Any]] | Iterable[Any] | None = None,
    *,
    against: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The objective's relative distance from the optimum, against "seconds" or "iteration".

    ``ours`` is a model, or one or more solutions of one. Each is solved again from a cold start, to
    see its iterates. ``theirs`` maps a name to a list of iterates, as ``certify`` takes them, or of
    ``(seconds, iterate)``. A cross marks an iterate that breaks a constraint.
    """
    solves = [ours] if isinstance(ours, Solution | Model) else ours
    solves = list(solves) if isinstance(solves, Iterable) else []
    if not solves or not all(isinstance(solve, Solution | Model) for solve in solves):
        raise InputError("convergence takes a model or its solutions, then your own iterates.")
    if against not in (None, *AXES):
        raise InputError(f'against must be "seconds" or "iteration", not {against!r}.')
    models = [solve.model if isinstance(solve, Solution) else solve for solve in solves]
    if any(other is not models[0] for other in models):
        raise InputError("The solutions must be of one model, since they share its optimum.")
    model, runs = models[0], list[tuple[str, list[Step]]]()
    tol = min(solve.tol if isinstance(solve, Solution) else Settings().tol for solve in solves)
    job = model.job(Settings(tol))
    named = {} if theirs is None else theirs if isinstance(theirs, Mapping) else {"yours": theirs}
    for name, iterates in named.items():
        runs.append((str(name), _of_iterates(model, job, iterates)))
    is_timed = all(math.isfinite(step.seconds) for _, steps in runs for step in steps)
    if against == "seconds" and not is_timed:
        raise InputError("To draw against seconds, give each iterate as (seconds, iterate).")
    runs = [*(_of_solve(model, solve) for solve in solves if _is_ours(solve)), *runs]
    ax = canvas.axes_for(ax, canvas.MEDIUM)
    _draw(ax, runs, _reference(model, tol), against or AXES[not is_timed], tol)
    return canvas.figure_of(ax)


def _is_ours(solve: Solution | Model[Any]) -> bool:
    return not isinstance(solve, Solution) or solve.backend != "candidate"


def _step(job: Job, iteration: int, seconds: float, primal: Any) -> Step:
    at = job.lowered.certifier.primal(primal)
    return Step(
        iteration, seconds, at.objective, all(c.passes(job.settings.tol) for c in at.checks)
    )


def _of_iterates(model: Model[Any], job: Job, iterates: Iterable[Any]) -> list[Step]:
    steps = []
    for count, iterate in enumerate(iterates, start=1):
        seconds, point = iterate if isinstance(iterate, tuple) else (math.nan, iterate)
        primal = whole_pair(job, given_point(model, job.lowered, point)).primal
        steps.append(_step(job, count, float(seconds), primal))
    return steps


def _of_solve(model: Model[Any], solve: Solution | Model[Any]) -> tuple[str, list[Step]]:
    """The time that looking at the iterates takes is left out."""
    steps, looking = list[Step](), 0.0

    def look(record: Any) -> None:
        nonlocal looking
        if not steps or record.iteration >= 1.03 * steps[-1].iteration:
            began = time.perf_counter()
            steps.append(_step(job, record.iteration, record.seconds - looking, record.pair.primal))
            looking += time.perf_counter() - began

    name, settings = "admm", Settings(callback=look)
    if isinstance(solve, Solution):
        limit = None if solve.status.solved else solve.iterations or None
        name, settings = solve.backend, Settings(solve.tol, limit, None, look)
    job = model.job(settings)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        outcome = backend_named(name).solve(job)
    if outcome.pair and outcome.history and steps:
        count, seconds = outcome.history[-1][:2]
        if count > steps[-1].iteration:
            steps.append(_step(job, count, seconds - looking, outcome.pair.primal))
    return name, steps


def _reference(model: Model[Any], tol: float) -> Outcome:
    found = Own().solve(model.job(Settings(max(FINER * tol, FINEST), REFERENCE_ITERATIONS)))
    if not found.assessment.passes(tol):
        raise InputError(f"There is no optimum to measure gaps from: the solve ended {found.stop}.")
    return found


def _draw(
    ax: Axes, runs: list[tuple[str, list[Step]]], reference: Outcome, against: str, tol: float
) -> None:
    found = reference.assessment
    optimum = found.lower_bound if found.bounded else found.objective
    labels = short_labels(name for name, _ in runs)
    for number, (label, (_, steps)) in enumerate(zip(labels, runs, strict=True)):
        iterations, seconds, objectives, feasible = np.array(steps, float).reshape(-1, 4).T
        x, broken = seconds if against == "seconds" else iterations, feasible == 0
        gaps = np.maximum(np.abs(objectives - optimum) / found.scale, max(found.error, 1e-16))
        style: dict[str, Any] = {"color": canvas.colour(number), "ms": 4}
        ax.plot(x, gaps, marker="." if len(x) < 60 else "", lw=1.4, label=label, **style)
        ax.plot(x[broken], gaps[broken], "x", mew=0.8, **style)
    ax.axhline(tol, color=canvas.FAINT, ls="--", lw=1)
    ax.set(xlabel=against, ylabel="relative distance from the optimum", yscale="log")
    if against == "iteration":
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    handles = [line for line in ax.lines if line.get_label() in labels]
    canvas.legend_above(ax, handles=handles, labels=[str(line.get_label()) for line in handles])
    for text in ax.get_legend().get_texts() if ax.get_legend() else ():  # type: ignore[union-attr]
        text.set(**canvas.as_text(labels))
