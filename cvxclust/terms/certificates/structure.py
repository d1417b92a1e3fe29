"""The certificate's rows on the form of a nuclear norm's dual."""

from __future__ import annotations

import math

import numpy as np

from cvxclust.base.linalg.factors import Array, Factors
from cvxclust.base.linalg.norms import factorise, spectral_norm
from cvxclust.base.linalg.spectrum import ritz
from cvxclust.base.linalg.threshold import Thresholder
from cvxclust.pair import Pair
from cvxclust.terms.atoms.on_factors import OnFactors
from cvxclust.terms.certificates.assessment import Row
from cvxclust.terms.certificates.certifier import Certifier
from cvxclust.terms.form.factored_pair import FactoredPoint


def structure_rows(certifier: Certifier, pair: Pair, tol: float, scale: float) -> list[Row]:
    """Return the rows of the first nuclear norm, and of the sums of row norms."""
    program, dual, rows = certifier.program, pair.dual, []
    terms = [term for term in program.terms if not term.internal]
    norms = [(t, atom) for t in terms if (atom := t.atom.on_factors) and atom.weight]
    of_rows = [term for term in terms if term.atom.dual_row_lengths is not None]
    if any(term.name not in dual for term in (*of_rows, *(term for term, _ in norms))):
        dual = certifier.assess(pair, tol).dual
    for term, atom in norms[:1]:
        z = term.argument(program.point(pair.primal))
        rows = nuclear_rows(atom, z, dual[term.name], tol, scale)
    if excesses := [
        term.atom.dual_excess(dual[term.name]) for term in of_rows if term.name in dual
    ]:
        ratio = 1 + max(excesses)
        rows.append(Row("largest row of Y over gamma", ratio, 1 + tol, ratio <= 1 + tol))
    return rows


def nuclear_rows(atom: OnFactors, z: Array, y: Array, tol: float, scale: float) -> list[Row]:
    """With a ridge, ``y - ridge z`` is the norm's subgradient at the optimum.

    Short of the optimum, that holds of y's projection on the ball, which is what is tested.
    """
    if not atom.ridge:
        return subgradient_rows(z, y, atom.weight, tol, scale)
    beyond = Thresholder()(y, atom.weight, exact=True).dense()
    rows = subgradient_rows(z, y - beyond, atom.weight, tol, scale)
    beyond -= atom.ridge * z
    distance = float(np.vdot(beyond, beyond)) / (2 * atom.ridge * scale)
    return [*rows, Row("svt(G) - mu T", distance, tol, distance <= tol)]


def subgradient_rows(matrix: Array, dual: Array, lam: float, tol: float, scale: float) -> list[Row]:
    """Is ``dual = lam (U V' + W)``, with ``U'W = 0``, ``W V = 0`` and ``||W||_2 <= 1``?

    ``U diag(s) V'`` is ``matrix`` without singular values under ``tol * s_1``, or nothing if they
    are all worth under ``tol * scale``. Each direction counts by its share of ``sum(s)``, since a
    solve cannot pin down the weak ones. The tolerances are what passing KKT rows imply.
    """
    left, values, right = factors = _telling(factorise(matrix), lam, tol, scale)
    if lam == 0:
        return [Row("rank", len(values), math.nan, True)]
    rest = dual / lam - left @ right.T
    by_left, by_right = left.T @ rest, rest @ right
    rows = _alignment_rows(factors, by_left, by_right, tol * scale / lam, tol)
    rest -= left @ by_left
    rest -= (rest @ right) @ right.T
    norm = spectral_norm(rest)
    return [*rows, Row("norm of W", norm, 1 + tol, norm <= 1 + tol)]


def factored_rows(point: FactoredPoint, tol: float, scale: float) -> list[Row]:
    """The rows of ``subgradient_rows`` that need no dense matrix. The bound implies the last."""
    if not point.form.atom.weight:
        return []
    G, lam = -1 * point.form.program.matrix_residual(point.duals), point.form.atom.weight
    left, _, right = factors = _telling(point.factors, lam, tol, scale)
    sigma, rotation = ritz(G.times(point.guess.directions))
    vectors, over = point.guess.directions @ rotation, 1 - lam / np.maximum(sigma, lam)

    def into_ball(block: Array) -> Array:
        return block - (vectors * over) @ (vectors.T @ block)

    by_left = (into_ball(G.transposed_times(left)) / lam - right).T
    by_right = G.times(into_ball(right)) / lam - left
    if point.form.variable.wide:
        factors, by_left, by_right = Factors(*factors[::-1]), by_right.T, by_left.T
    return _alignment_rows(factors, by_left, by_right, tol * scale / lam, tol)


def _telling(factors: Factors, lam: float, tol: float, scale: float) -> Factors:
    kept = factors.above(tol * factors.values.max(initial=0.0))
    return factors.leading(0) if lam and lam * kept.values.sum() <= tol * scale else kept


def _alignment_rows(
    factors: Factors, by_left: Array, by_right: Array, mass: float, tol: float
) -> list[Row]:
    """From ``U'W`` and ``W V``. ``mass`` is the nuclear norm that the tolerance is worth."""
    left, values, _ = factors
    rows = [Row("rank", len(values), math.nan, True)]
    if len(values):
        share, slack = values / values.sum(), mass / values.sum() + 2 * tol
        for name, value, tolerance in (
            ("U V' misalignment", -share @ np.einsum("ik,ik->k", left, by_right), slack),
            ("U'W", np.sqrt(share @ np.square(by_left).sum(axis=1)), np.sqrt(2 * slack)),
            ("W V", np.sqrt(share @ np.square(by_right).sum(axis=0)), np.sqrt(2 * slack)),
        ):
            rows.append(Row(name, float(value), float(tolerance), bool(abs(value) <= tolerance)))
    return rows
