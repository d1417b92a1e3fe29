"""A candidate's rank beside the optimum's, and whether a cap on the rank is all that is wrong.

A low rank alone shows nothing: too large a weight gives one too. The cap is confirmed in either of
two ways. The candidate may be the optimum's own leading part. Or it may be stationary among the
matrices of its rank, as a solver on thin factors leaves it. Near ``X = U S V'`` those matrices are,
to first order, the ones with ``U_perp' X V_perp = 0``. That is a linear constraint, so a convex
solve tells whether any of them is better.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.structured import LowRank
from cvxclust.model.diagnosis import matrices
from cvxclust.model.diagnosis.case import SOLVE_SHARE, UNEXPLAINED, Case
from cvxclust.model.findings import Finding
from cvxclust.terms.atoms import Box, Squares
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.program import Term

SAME = 1e-3  # Of its squared distance from the optimum: how near a truncation must be to count.


def rank_findings(case: Case) -> list[Finding]:
    """Return the two ranks, if the model is about a matrix."""
    if len(case.model.shape) != 2 or min(case.model.shape) < 2:
        return []
    value = case.matrix_of(case.pair)
    if not isinstance(value, LowRank) and not np.isfinite(value).all():
        return []
    found = Finding("rank", candidate=(own := matrices.rank(value)))
    if case.optimum is None or case.optimum.pair is None:
        return [found]
    best = case.matrix_of(case.optimum.pair)
    found = found._replace(expected=(needed := matrices.rank(best)))
    if not 0 < own < needed:
        return [found._replace(cause=False)]

    ranks, verdict = f"Its rank is {own}, where the optimum's is {needed}", None
    if isinstance(best, LowRank) or not np.iscomplexobj(best):
        distance = matrices.squared_distance(value, best)
        if matrices.squared_distance(value, matrices.truncated(best, own)) <= SAME * distance:
            note = f"{ranks}: it is the optimum, cut to that rank."
            return [found._replace(cause=True, note=note)]
        if case.is_small and not isinstance(value, LowRank):
            verdict = _is_stationary(case, value, own, distance)
    notes = {
        True: f"{ranks}, and no matrix of its rank nearby is better.",
        None: f"{ranks}. No test could tell whether that is the cause.",
    }
    return [found._replace(cause=verdict, note=notes.get(verdict, ""))]


def _is_stationary(case: Case, value: Array, rank: int, distance: float) -> bool | None:
    """Does the problem on the tangent space leave nearly all of the candidate's excess?

    A semidefinite cone is taken out, since it would forbid turning the eigenvectors. A proximal
    term then keeps the step local: going as far as the optimum costs what the optimum gains.
    """
    assert case.optimum is not None
    excess = case.found.objective - case.optimum.assessment.objective
    if not case.is_feasible or not excess > 0:
        return False
    lowered = case.lowered
    X = lowered.program.blocks[0].real if lowered.subject is None else lowered.subject.real
    left, _, right = np.linalg.svd(value)
    normal = X.after(left[:, rank:].T).before(right[rank:].T)
    terms = [term for term in lowered.program.terms if not _is_cone_of(term, X)]
    if len(terms) < len(lowered.program.terms):
        terms.append(Term("step", Squares(2 * excess / distance), X + Affine.constant(-value)))
    job = case.job_with([*terms, Term("tangent", Box(0.0, 0.0), normal)])
    tol = max(case.tol, UNEXPLAINED * excess / max(case.found.scale, excess))
    job = replace(job, settings=replace(job.settings, tol=SOLVE_SHARE * tol))
    solved = case.solved(job)
    return case.reaches(solved, case.found.objective, tol)


def _is_cone_of(term: Term, matrix: Affine) -> bool:
    atom, own, other = term.atom.on_factors, term.argument.whole, matrix.whole
    return bool(atom and atom.symmetric and own and other and own.place == other.place)
