"""The one certificate, on factors and a sparse dual.

The norm's dual is ``G = -S'y``. Its conjugate needs only upper bounds on the singular values above
lambda, which one Cholesky factor on the smaller side proves. Where that does not fit in memory,
the bound is a randomised one, and goes under another name.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from cvxclust.base.limits import fits
from cvxclust.base.linalg.factors import Array, product_svd, random_block
from cvxclust.base.linalg.lanes import LANES
from cvxclust.base.linalg.spectrum import (
    Ceiling,
    chebyshev,
    holds,
    lower_gram,
    orthonormal,
    probable_excess,
    ritz,
)
from cvxclust.terms.certificates.assessment import NO_POINT, Assessment
from cvxclust.terms.certificates.certifier import Certified, Certifier, PrimalPoint
from cvxclust.terms.certificates.dual_repair import DualPoint, Duals
from cvxclust.terms.form.units import Units
from cvxclust.terms.sampled.pair import FactoredPair, Point

EXACT_SIDE = 150  # Up to here all the eigenvalues cost no more than the calls of a bound.
GRAM_BYTES_PER_CELL = 32  # The sparse dual by row and by column, beside its Gram matrix.
FINEST_SLACK = 1e-13


@np.errstate(all="ignore")
def assess(certifier: Certifier, point: Point) -> Certified:
    """As ``Certifier.assess``. The bound is lower by what the point's ``slack`` is worth."""
    form, losses, atom = point.form, point.form.losses, point.form.atom
    if not all(np.isfinite(x.sum()) for x in (*point.factors, point.effects, point.y)):
        return Certified(NO_POINT, FactoredPair.of(point).dual)
    y, moved = _level(point)
    ceiling, proved = leading_bounds(replace(point, y=y))
    at, read = _primal(point)
    share = min(1.0, atom.weight / ceiling.radius)  # Zero is inside every dual's domain.
    y = share * y
    dual = form.by_name(y)
    conjugates = {term.name: term.atom.conjugate(dual[term.name]) for term in losses.terms}
    conjugates[form.norm.name] = atom.conjugate_of_values(share * ceiling.values)
    gains = sum(float(np.sum(dual[t.name] * t.argument.offset)) for t in losses.terms)
    bound = losses.constant + gains - sum(conjugates.values())
    over = {} if atom.ridge else {form.norm.name: ceiling.radius - atom.weight}
    # The rows need the norm's argument and dual only for their length and their inner product.
    length = float(np.linalg.norm(at.arguments[form.norm.name]))
    at.arguments[form.norm.name] = np.array([length])
    dual[form.norm.name] = np.array([-float(y @ read) / (length or 1.0)])
    found = certifier.combine(at, DualPoint(dual, bound, conjugates, over), moved)
    if not proved:
        found = Assessment(found.objective, -math.inf, found.checks, found.scale, bound)
    return Certified(found, FactoredPair.of(replace(point, y=y)).dual)


def _primal(point: Point) -> tuple[PrimalPoint, Array]:
    """With ``S(T)``. The norm's argument is T's singular values, whatever the factors claim."""
    form, (left, values, right) = point.form, point.factors
    scaled = left * values
    read = form.cells.read(scaled, right)
    arguments = form.by_name(form.arguments(read.copy(), point.effects))
    found = {term.name: term.atom.value(arguments[term.name]) for term in form.losses.terms}
    arguments[form.norm.name] = _singular_values(scaled, right)
    found[form.norm.name] = form.atom.value_of_values(arguments[form.norm.name])
    parts = [form.losses.constant, *found.values()]
    return PrimalPoint(point.effects, arguments, found, sum(parts), sum(map(abs, parts)), []), read


def _singular_values(left: Array, right: Array) -> Array:
    """Of ``left @ right.T``: its columns' lengths, once they are seen to be orthogonal."""
    grams = left.T @ left, right.T @ right
    lengths = [np.sqrt(gram.diagonal()) for gram in grams]
    cosines = (gram / np.outer(x, x) for gram, x in zip(grams, lengths, strict=True))
    if all(np.abs(cosine - np.eye(len(cosine))).max(initial=0) <= 1e-9 for cosine in cosines):
        return lengths[0] * lengths[1]
    return product_svd(left, right).values


def _level(point: Point) -> tuple[Array, dict[str, float]]:
    """y inside its domain and with no slope on the effects, or else zero; and how far it was."""
    losses = point.form.losses
    duals = Duals(losses, Units(losses))
    dual, moved = duals.admitted(point.form.by_name(point.y))
    if losses.blocks:
        dual = duals.level(dual, duals.route(by_entry=True)) or {}
        if not dual or any(term.atom.excess(dual[term.name]) > 0 for term in losses.terms):
            return np.zeros_like(point.y), moved
    parts = [dual[term.name] for term in losses.terms]
    return np.concatenate(parts) if len(parts) > 1 else parts[0], moved


def leading_bounds(point: Point) -> tuple[Ceiling, bool]:
    """A ceiling over G that is tight above lambda, and whether it is proved or only probable."""
    G, atom = point.form.cells.adjoint(point.y), point.form.atom
    side, slack = G.shape[1], max(point.slack, FINEST_SLACK)
    provable = fits(8 * side**2 + GRAM_BYTES_PER_CELL * len(G.data))
    matrix = G.sparse() if provable else None

    def ceiling_over(values: Array, vectors: Array) -> Ceiling:
        rest = 0.0 if len(values) == side else values[-1]
        radius = max(atom.weight, float(rest if atom.ridge else values[0]))
        return Ceiling(radius, values[values > radius], vectors[:, values > radius])

    if provable and side <= EXACT_SIDE:
        squares, vectors = np.linalg.eigh(lower_gram(matrix))
        return ceiling_over(np.sqrt(np.maximum(squares[::-1], 0.0)), vectors[:, ::-1]), True
    block = point.directions
    while True:
        block = orthonormal(block)
        values, rotation = ritz(G.times(block))
        ceiling = ceiling_over(values * (1 + slack), block @ rotation)
        if provable and holds(matrix, ceiling):
            return ceiling, True
        if not provable and (factor := probable_excess(G.gram_times, ceiling, slack)) < math.inf:
            return Ceiling(factor * ceiling.radius, factor * ceiling.values, ceiling.vectors), False
        if slack > 1e6:
            raise np.linalg.LinAlgError("The dual's singular values overflow.")
        block = np.hstack([block @ rotation, random_block(side, LANES, np.float64)])
        edge = float(max(values[-1], 0.5 * values[0], 1e-3 * atom.weight)) ** 2
        block, slack = chebyshev(G.gram_times, block, edge, 8), max(3 * slack, 0.1 * slack**0.6)
