"""The first iterate: from nothing, or from an earlier solve's pair."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from cvxclust.base.linalg.factors import Array, Factors, random_block
from cvxclust.base.linalg.lanes import LANES
from cvxclust.base.linalg.norms import factorise, largest
from cvxclust.engines import tuning
from cvxclust.engines.factored.iterate import Iterate, Subproblem
from cvxclust.engines.factored.losses import Loss
from cvxclust.engines.factored.manifold import Manifold
from cvxclust.engines.factored.penalties import Penalties
from cvxclust.pair import Pair
from cvxclust.terms.form.factored_pair import FactoredPair, FactoredPoint
from cvxclust.terms.form.low_rank import LowRankForm


def first_subproblem(
    form: LowRankForm, penalties: Penalties, warm: Pair | None, rhos: Mapping[str, float]
) -> Subproblem:
    """Return it in float64. ``rhos`` has the penalties of an earlier solve, by term."""
    manifold, program = Manifold(form), form.program
    exact = {term.name for term in manifold.whole_terms}
    rough = [term for term in program.terms if not term.atom.smooth]
    duals = {}
    if warm is not None:
        duals = form.own_duals({t.name: warm.dual[t.name] for t in rough if t.name in warm.dual})
    losses = tuple(
        Loss(term, float)
        if term.atom.smooth
        else penalties.first_envelope(term, duals.get(term.name), rhos.get(term.name))
        for term in program.terms
        if term.name not in exact
    )
    weight = form.atom.weight
    return Subproblem(form, manifold, losses, program.matrix_cost, weight, np.dtype(float))


def first_iterate(problem: Subproblem, warm: Pair | None) -> Iterate:
    """T starts at zero; or if lengths are fixed, at random."""
    form, (rows, side) = problem.form, problem.form.variable.shape
    x = np.zeros(form.program.width)
    for block in form.program.blocks:
        value = None if warm is None or block.span.start == form.variable.place else warm.primal.get(block.name)
        if value is not None and value.shape == block.real.shape:
            x[block.span] = block.flatten(value)
    factors = None if warm is None else _warm_factors(form, warm)
    if factors is not None and factors.rank:
        left, right = (side * np.sqrt(factors.values) for side in (factors.left, factors.right))
        if problem.manifold.lengths is not None:  # A row of zeros has no direction to keep.
            noise = random_block(rows, factors.rank, np.float64)
            left = left + 1e-6 * largest(left) * noise
    else:
        rank = 0 if problem.manifold.lengths is None else tuning.first_rank(side)
        left, right = (random_block(count, rank, np.float64) for count in (rows, side))
    factors = problem.factors_of(left.astype(problem.dtype), right.astype(problem.dtype))
    return Iterate(problem, factors, x)


def first_spare(form: LowRankForm, warm: Pair | None) -> Array:
    """Return a guess at the dual's leading directions outside T's own."""
    side = form.variable.shape[1]
    spare = random_block(side, side if side <= tuning.SEARCHED_WHOLE else LANES, np.float64)
    if (point := _factored_point(form, warm)) is None:
        return spare
    return np.hstack([point.guess.directions[:, point.factors.rank :], spare])[:, : spare.shape[1]]


def fits_float32(problem: Subproblem, entry_size: float) -> bool:
    """Do products of the data stay well inside its range?"""
    terms = problem.form.program.terms
    offset = max((largest(term.argument.offset) for term in terms), default=0.0)
    parts = (part for term in terms for part in term.argument.matrix_parts)
    coefficient = max((float(part.row_sums(1).max()) for part in parts), default=0.0)
    force = max(problem.weight, problem.cost.norm_bound() if problem.form.program.costs else 0.0)
    return all(1e-4 < size < 1e6 for size in (force, offset, coefficient, entry_size) if size)


def _factored_point(form: LowRankForm, warm: Pair | None) -> FactoredPoint | None:
    if not isinstance(warm, FactoredPair):
        return None
    theirs, ours = warm.point.form.variable, form.variable
    is_alike = theirs.argument.shape == ours.argument.shape and theirs.symmetric == ours.symmetric
    return warm.point if is_alike else None


def _warm_factors(form: LowRankForm, warm: Pair) -> Factors | None:
    if isinstance(warm, FactoredPair):
        return point.factors if (point := _factored_point(form, warm)) else None
    block, variable = form.variable.block, form.variable
    if (value := warm.primal.get(block.name)) is None or value.shape != block.real.shape:
        return None
    x = np.zeros(block.span.stop)
    x[block.span] = block.flatten(value)
    T = variable.argument(x)
    if not np.isfinite(T.sum()):
        return None
    factors = factorise(T.T if variable.wide else T)
    return factors.above(tuning.WEAKEST_KEPT * factors.values[0])
