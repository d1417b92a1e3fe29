"""From a solution to a pair that is optimal nearly to rounding."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.norms import spectral_norm
from cvxclust.engines.outcome import Job, Outcome
from cvxclust.engines.own import Own
from cvxclust.engines.status import Record, Settings, Status
from cvxclust.exact.answers import Answers
from cvxclust.exact.hints import factors_of
from cvxclust.exact.recovery import strict_dual
from cvxclust.model.solution import Solution
from cvxclust.pair import Pair
from cvxclust.terms.atoms import Box
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.program import Term
from cvxclust.terms.lowering.lowered import Lowered
from cvxclust.terms.maps import Entries

POLISH_TOL = 2e-10
SETTLED, PATIENCE = 5e-12, 100  # A residual, and the iteration from which it ends polishing.
CLOSED = 1e-11  # A guess at the optimum with this gap needs no polishing.


def polishing_job(
    solution: Solution, max_iter: int | None, callback: Callable[[Record], None] | None
) -> Job:
    """On the program as the checker has it, where auxiliary variables are held to their cones."""
    lowered = solution.lowered
    program = lowered.program
    entries = max(block.size for block in program.blocks)
    budget = int(np.clip(5e8 / entries, 300, 20_000)) if max_iter is None else max_iter
    settings = Settings(min(POLISH_TOL, solution.tol), budget, None, callback)
    if program.definitions:
        terms = tuple(replace(term, internal=False) for term in program.terms)
        lowered = replace(lowered, program=replace(program, terms=terms, definitions=()))
    return replace(solution.model.job(settings, solution.outcome), lowered=lowered)


def best_pair(job: Job, solution: Solution, answers: Answers | None) -> Pair:
    """An exact optimum if there is one to guess; else the solver's best within its budget."""
    given = Pair(solution.pair.primal, job.completed(solution.pair.dual))
    if guess := _guess(job, given, answers, 0.05):
        return guess
    certifier, tol = job.lowered.certifier, job.settings.tol
    # A fused kernel always has a bound, and its dual may still be moving when its residual is not.
    pair = Own().settled_pair(job, -1.0 if job.fused else SETTLED, PATIENCE) or given
    found = certifier.assess(Pair(pair.primal, job.completed(pair.dual)), tol)
    own, now = solution.outcome.assessment, found.assessment
    if own.error < now.error and (now.bounded or not now.feasible(solution.tol)):
        pair, found = given, certifier.assess(given, tol)
    pair = Pair(pair.primal, found.dual)
    return _guess(job, pair, answers, 1e-3) or pair


def _guess(job: Job, pair: Pair, answers: Answers | None, distance: float) -> Pair | None:
    """Zero or the signs of L, with the other variables at zero, if L is that near to them."""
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
        L, start, lam = np.sign(L), pair.dual.get(norm.name, answers.A), float(norm.rule.weight)
        if (Y := strict_dual(answers.A, L, factors_of(L), lam, start)) is None:
            return None
        dual = {norm.name: Y * min(1.0, lam / spectral_norm(Y))}
        if answers.is_alone:
            return Pair({blocks[0].name: L}, dual)
    primal = {block.name: np.zeros(block.real.shape) for block in blocks} | {blocks[0].name: L}
    found, closed = job.lowered.certifier.assess(Pair(primal, job.completed(dual)), CLOSED)
    return Pair(primal, closed) if found.proves(CLOSED) else None


def completed_point(solution: Solution, job: Job) -> Array:
    """The solution's x, with each nested atom's true value and its cones' variables solved for."""
    program = solution.lowered.program
    x = program.point(solution.pair.primal)
    free = program.spread(np.array([block.auxiliary for block in program.blocks]))
    for definition in program.definitions:
        free[definition.span] = False
    if not free.any():
        return x
    held = np.flatnonzero(~free)
    fixed = Term("fixed", Box(0.0, 0.0), Affine(held.shape, (Entries(held),), -x[held]))
    flat = job.lowered.program
    pairs = zip(flat.terms, program.terms, strict=True)
    terms = (*(term for term, own in pairs if own.internal or not term.atom.constrains), fixed)
    start = Outcome(Status.INACCURATE, Pair(program.values(x), {}))
    settings = Settings(solution.tol / 100, 3000)
    pair = Own().settled_pair(
        Job(Lowered(replace(flat, terms=terms)), settings, start), SETTLED, 10
    )
    return x if pair is None else np.where(free, flat.point(pair.primal), x)
