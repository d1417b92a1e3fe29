"""What the certificate would say of an iterate, from the dual's values on a few directions.

T's own term adds ``f(T) + <G, T>`` to the gap, and the price of moving its dual ``-G`` into the
domain. The certificate has two ways to move it. If there is no linear cost, it shrinks the whole
dual. If the trace is fixed, it shifts the multipliers that fix it. Either costs about the dual's
excess times ``|T|_*``. Where neither applies, the engine keeps a margin, so that no move is needed.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.structured import Guess
from cvxclust.engines import tuning
from cvxclust.engines.factored.directions import Directions
from cvxclust.engines.factored.iterate import Iterate, Subproblem


class Forecast(NamedTuple):
    """The figures of one iterate.

    Attributes:
        gap: T's own part of it.
        error: What is left of that part without the allowances that are made on purpose.
        shrink: The dual to offer is this multiple of the gradients.
        stationarity: How far T's directions are from being the dual's own, as a share.
    """

    objective: float
    gap: float
    error: float
    shrink: float
    guess: Guess
    stationarity: float


class _Figures(NamedTuple):
    """``pairing`` is ``<G, T>``; ``losses`` and ``norm`` are parts of the objective."""

    pairing: float
    losses: float
    norm: float
    mass: float  # The nuclear norm, or the trace.
    dual_values: Array


def needs_margin(problem: Subproblem) -> bool:
    """May the certificate have no way to move the dual into its domain?"""
    if problem.symmetric:
        return problem.manifold.lengths is None
    return bool(problem.form.program.costs) and problem.form.atom.radius == math.inf


def forecast(at: Iterate, directions: Directions, tol: float, degree: int = 0) -> Forecast:
    """The dual is looked at on T's directions and the spare ones, after a filter of this degree."""
    problem, (P, values, Q) = at.problem, at.factors
    program, atom, precise = problem.form.program, problem.form.atom, values.astype(float)
    block = np.hstack([Q, directions.spare_outside(at)])
    image = at.times(block)
    own = image[:, : len(values)]
    dual_values, vectors = directions.leading(at, block, image, degree)

    pairs = zip(problem.losses, at.arguments, strict=True)
    figures = _Figures(
        pairing=float(np.einsum("ik,ik->k", P, own).astype(float) @ precise),
        losses=sum(loss.atom.value(z) for loss, z in pairs),
        norm=atom.weight * float(precise.sum()) + atom.ridge / 2 * float(precise @ precise),
        mass=float(precise.sum()),
        dual_values=dual_values,
    )
    objective = program.constant + figures.losses + figures.norm + _linear_cost(at)
    allowance = tuning.SLACK * tol * abs(objective)
    if atom.radius < math.inf:
        gap, error, shrink, slack = _of_ball(figures, atom.radius, allowance)
    elif problem.symmetric or needs_margin(problem):
        gap, error, shrink, slack = _by_shifting(figures, problem, allowance)
    else:
        gap, error, shrink, slack = _by_shrinking(figures, problem, allowance)

    residuals = own + P * (problem.weight + atom.ridge * values)
    residuals = np.linalg.norm(problem.manifold.off_null_space(residuals), axis=0)
    size = float(at.slack_diagonal.mean()) if problem.symmetric else problem.weight
    stationarity = float(residuals.max(initial=0.0)) / (size or 1.0)
    return Forecast(objective, gap, error, shrink, Guess(vectors, slack), stationarity)


def _of_ball(
    figures: _Figures, radius: float, allowance: float
) -> tuple[float, float, float, float]:
    """Every dual is feasible, and costs the radius times its largest singular value."""
    error = figures.pairing + radius * float(figures.dual_values[0])
    return error + allowance, abs(error), 1.0, allowance / radius


def _by_shifting(
    figures: _Figures, problem: Subproblem, allowance: float
) -> tuple[float, float, float, float]:
    """Return the gap, the error, no shrinking, and the slack that the Cholesky factor is given.

    T's part of the gap is ``norm + pairing``, plus the price of the dual's excess over the weight.
    If no shift can remove an excess, the proof will fail, so it is charged several times over. The
    error leaves out what is spent on purpose: the slack, and ``margin |T|_*``.
    """
    atom, (pairing, _, norm, mass, dual_values) = problem.form.atom, figures
    margin = atom.weight - problem.weight
    priced_mass = mass or (allowance / margin if margin else 0.0) or 1.0  # T may be zero.
    slack = 0.1 * margin if needs_margin(problem) else allowance / priced_mass
    excesses = np.maximum(dual_values + slack - atom.weight, 0.0)
    if atom.ridge:
        price = bare_price = _ridge_conjugate(excesses, atom.ridge)
    else:
        overdrawn = tuning.OVERDRAWN if needs_margin(problem) else 1.0
        price = float(excesses[0]) * priced_mass * overdrawn
        bare_price = max(float(dual_values[0]) - problem.weight, 0.0) * priced_mass
    error = abs(norm + pairing - margin * mass + bare_price)
    return norm + pairing + price, error, 1.0, slack


def _by_shrinking(
    figures: _Figures, problem: Subproblem, allowance: float
) -> tuple[float, float, float, float]:
    """Return the gap, the error, the best multiple of the dual, and the Cholesky factor's slack.

    Shrinking the dual by a share t costs ``t |pairing| + t^2 losses``. That is exact for squared
    losses, and near enough for others. The slack is first found as the share t that the allowance
    pays for, and the dual is shrunk by a tenth more than it. With a ridge every multiple is
    feasible, so a range of them is tried.
    """
    atom, (pairing, losses, norm, _, dual_values) = problem.form.atom, figures
    losses = abs(losses)
    slack = min(allowance / (abs(pairing) or 1e-300), math.sqrt(allowance / (losses or 1e-300)) / 2)
    slack = min(slack, 0.1)
    values = np.maximum(dual_values * (1 + 1.1 * slack), atom.weight)
    are_all = len(values) == problem.form.variable.shape[1]
    most = 1.0 if are_all else atom.weight / values[-1]  # Those that are not seen must be inside.
    shrinks = np.linspace(atom.weight / values[0], most, 17 if atom.ridge else 1)
    gaps = norm + shrinks * pairing + losses * (1 - shrinks) ** 2
    gaps += [_ridge_conjugate(shrink * values - atom.weight, atom.ridge) for shrink in shrinks]
    gap, shrink = float(gaps.min()), float(shrinks[np.argmin(gaps)])
    return gap, abs(gap - 1.1 * slack * abs(pairing)), shrink, slack * atom.weight


def _linear_cost(at: Iterate) -> float:
    program = at.problem.form.program
    if not program.costs:
        return 0.0
    of_x = 0.0 if program.cost is None else float(program.cost @ at.x)
    return at.problem.cost.inner(at.balanced) + of_x


def _ridge_conjugate(excesses: Array, ridge: float) -> float:
    return float(np.square(np.maximum(excesses, 0.0)).sum()) / (2 * ridge) if ridge else 0.0
