"""From a solution to primal-dual pairs that are optimal nearly to rounding.

The bounds of a proof are only as narrow as the pair that they are made from. A first-order engine
gains its last digits quickly on some problems and never on others, while an interior-point solve
has a known price. So the engine runs until it has spent that price, then Clarabel is tried, and
only if the bounds are still wide does the engine go on.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.norms import spectral_norm
from cvxclust.engines.driver import Run
from cvxclust.engines.hand_over import ToClarabel
from cvxclust.engines.outcome import Job, Outcome
from cvxclust.engines.own import Own
from cvxclust.engines.status import Record, Settings
from cvxclust.exact.answers import Answers
from cvxclust.exact.faces import Face
from cvxclust.exact.hints import factors_of
from cvxclust.exact.recovery import strict_dual
from cvxclust.model.solution import Solution
from cvxclust.pair import Pair
from cvxclust.terms.atoms import Box, Semidefinite
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.program import Term
from cvxclust.terms.lowering.lowered import Lowered
from cvxclust.terms.maps import Entries

POLISH_TOL = 2e-10
STALLED = 5e-12  # A fixed-point residual this small ends polishing, even with no bound,
PATIENCE = 100  # from this iteration on.
LEAST_WORK = 0.1  # Seconds of counted work. Most polishing ends within this, and ends sharper.
PRICE = 2  # Times Clarabel's forecast, since its last digits take more iterations than its first.
OF_CLARABEL = 1e-8  # A gap at which it makes no further attempt.
CLOSED = 1e-11  # A guess at the optimum with this gap needs no polishing.


def polishing_job(
    solution: Solution,
    faces: Sequence[Face],
    max_iter: int | None,
    callback: Callable[[Record], None] | None,
) -> Job:
    """Return the solve that polishes, on the program as the checker has it.

    There each cone is on its face, and auxiliary variables are held to their cones like any others.
    """
    lowered, program = solution.lowered, solution.lowered.program
    entries = max(block.size for block in program.blocks)
    budget = int(np.clip(5e8 / entries, 300, 20_000)) if max_iter is None else max_iter
    settings = Settings(min(POLISH_TOL, solution.tol), budget, None, callback)
    if program.definitions or faces or any(term.of_domain for term in program.terms):
        cones = {face.cone.name: Semidefinite(face.basis) for face in faces}
        terms = tuple(
            replace(term, atom=cones.get(term.name, term.atom), internal=False, of_domain="")
            for term in program.terms
        )
        plain = replace(program, terms=terms, definitions=(), implied=())
        lowered = replace(lowered, program=plain)
    # A solver that does not keep to the face ends with multipliers that have grown without limit.
    start = Outcome.start(Pair(solution.pair.primal, {})) if faces else solution.outcome
    return replace(solution.model.job(settings, start), lowered=lowered)


def polished_pairs(job: Job, given: Pair, answers: Answers | None) -> Iterator[Pair]:
    """Yield pairs to build a witness from, the cheapest first. The caller stops when content.

    The ``given`` pair is among them if it needs no polishing. Each has a dual for every term.
    """
    if guess := _guess(job, Pair(given.primal, job.completed(given.dual)), answers, 0.05):
        yield guess
    is_polished = job.warm is not None and job.warm.assessment.proves(job.settings.tol)
    for pair in chain([given] if is_polished else [], _solves(job, PATIENCE)):
        pair = with_every_dual(job, pair)
        yield _guess(job, pair, answers, 1e-3) or pair


def with_every_dual(job: Job, pair: Pair) -> Pair:
    """Return the pair with the duals that its solver left out, which the certificate derives."""
    pair = Pair(pair.primal, job.completed(pair.dual))
    if all(term.name in pair.dual for term in job.lowered.reduced.terms):
        return pair
    return Pair(pair.primal, job.lowered.certifier.assess(pair, job.settings.tol).dual)


def _solves(job: Job, patience: int) -> Iterator[Pair]:
    """Yield the engine's pair and Clarabel's, in the order in which they are ready."""
    run = Own().start(job)
    price = _price_of_clarabel(job)
    _advance(run, patience, max(price, LEAST_WORK))
    if is_over := _is_over(run, patience):
        yield from _pair_of(run)
    if price <= max(run.work, LEAST_WORK) and not run.limit_reached():
        from cvxclust.engines.conic.on_terms import OnTerms

        clarabel = OnTerms(run)
        clarabel.job = replace(job, settings=replace(job.settings, tol=OF_CLARABEL))
        clarabel.solve()
        if clarabel.best is not None:
            yield clarabel.best.pair
    if not is_over:
        _advance(run, patience, math.inf)
        yield from _pair_of(run)


def _advance(run: Run, patience: int, work: float) -> None:
    """Iterate until the run is over, or has done this much work."""
    while run.work < work and not _is_over(run, patience):
        run.advance()


def _is_over(run: Run, patience: int) -> bool:
    """A fused kernel always has a bound, and its dual may be moving when its residual is not."""
    if run.outcome is not None or run.job.fused or run.iterations < patience:
        return run.outcome is not None
    return run.history[-1].primal_residual <= STALLED


def _pair_of(run: Run) -> list[Pair]:
    """Return the run's pair, unless it ended on a ray or overflowed."""
    pair = run.engine.pair() if run.outcome is None else run.outcome.pair
    arrays = () if pair is None else (*pair.primal.values(), *pair.dual.values())
    return [pair] if pair and all(np.abs(x).max(initial=0) < 1e100 for x in arrays) else []


def _price_of_clarabel(job: Job) -> float:
    """Return the work of an interior-point solve, or infinity if none should be tried."""
    return math.inf if job.fused else PRICE * ToClarabel().due(job)


def _guess(job: Job, pair: Pair, answers: Answers | None, distance: float) -> Pair | None:
    """Return an exact optimum, if L is within this distance of zero or of its own signs.

    The other variables are then zero. The result is None unless the certificate closes its gap.
    """
    if answers is None:
        return None
    blocks, norm = job.lowered.program.blocks, answers.norm
    L, dual = pair.primal[blocks[0].name], {}
    if np.abs(L).max() <= distance and norm is not None:
        L, dual = np.zeros_like(L), {norm.name: answers.A}
    elif np.abs(L).min() < 1 - distance:
        return None
    elif norm is None:
        L = np.sign(L)
    else:
        L, start, lam = np.sign(L), pair.dual.get(norm.name, answers.A), float(norm.rule.weights)
        if (Y := strict_dual(answers.A, L, factors_of(L), lam, start)) is None:
            return None
        dual = {norm.name: Y * min(1.0, lam / spectral_norm(Y))}
        if answers.is_alone:
            return Pair({blocks[0].name: L}, dual)
    primal = {block.name: np.zeros(block.real.shape) for block in blocks} | {blocks[0].name: L}
    found, closed = job.lowered.certifier.assess(Pair(primal, job.completed(dual)), CLOSED)
    return Pair(primal, closed) if found.proves(CLOSED) else None


def completions(solution: Solution, x: Array, free: Array) -> Iterator[Array]:
    """Yield x with its ``free`` entries solved for, so that it meets the cones of nested atoms."""
    program, places = solution.lowered.program, np.flatnonzero(~free)
    fixed = Term("fixed", Box(0.0, 0.0), Affine(places.shape, (Entries(places),), -x[places]))
    cones = (replace(t, internal=False, of_domain="") for t in program.terms if t.internal)
    plain = replace(program, terms=(*cones, fixed), costs=(), definitions=(), implied=())
    start = Outcome.start(Pair(program.values(x), {}))
    for pair in _solves(Job(Lowered(plain), Settings(solution.tol / 100, 3000), start), 10):
        yield np.where(free, plain.point(pair.primal), x)
