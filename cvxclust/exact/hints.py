"""The floating-point hints that make the checker's bounds on matrix norms tight.

A hint is a decomposition of a term's argument z, or of its dual y. The checker bounds whatever the
decomposition leaves over, so a bad hint widens a bound and cannot make it false. The tables at the
end say which hint each rule reads.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from cvxclust.base.linalg.factors import Array, Factors, svd
from cvxclust.base.linalg.norms import factorise, spectral_norm
from cvxclust.exact.checker.instance import Term

Hint = dict[str, Array | float]
_MOST_SPLIT = 32  # At a higher rank the pinned entries no longer hold the rest.
_UNEVEN = 1e3  # A diagonal with entries this far apart is scaled before it is decomposed.


def point_hints(terms: Iterable[Term], x: Array) -> dict[str, Hint]:
    """Return the hints for the point x, by the names of the terms that need one."""
    needy = (term for term in terms if term.atom in _OF_ARGUMENT)
    return {term.name: hint_of_argument(term, term.argument.in_floats(x)) for term in needy}


def hint_of_argument(term: Term, z: Array) -> Hint:
    return _OF_ARGUMENT[term.atom](_as_matrices(term, z)) if term.atom in _OF_ARGUMENT else {}


def dual_hints(terms: Iterable[Term], dual: Mapping[str, Array], split: bool) -> dict[str, Hint]:
    """Return the hints for a dual.

    With ``split``, the first plain nuclear norm gets what the signs inside a box need.
    """
    hints = {}
    for term in (term for term in terms if term.atom in _OF_DUAL):
        y = _as_matrices(term, dual[term.name])
        if term.atom == "Nuclear" and term.rule.curvature:
            hints[term.name] = _ridge_hint(y, float(term.rule.weights))
        elif term.atom == "Nuclear" and split:
            hints[term.name], split = split_hint(y), False
        else:
            hints[term.name] = _OF_DUAL[term.atom](y)
    return hints


def factors_of(matrix: Array) -> Factors:
    """Return the SVD without what rounding alone put there, and with one term at least."""
    factors = factorise(matrix)
    return factors.leading(max(1, factors.above(1e-13 * factors.values[0]).rank))


def factor_hint(matrix: Array) -> Hint:
    """Return U, s and V, for the nuclear norm."""
    left, values, right = factors_of(matrix)
    return {"U": on_grid(left), "s": values, "V": on_grid(right)}


def split_hint(dual: Array) -> Hint:
    """Return the dual as ``W + tau P Q'``.

    P and Q are the singular vectors on the edge of the norm's ball, and tau is their lead over the
    next singular value.
    """
    factors = svd(dual)
    edge = factors.above((1 - 1e-3) * factors.values[0])
    if not 1 <= edge.rank <= _MOST_SPLIT:
        return _ceiling_hint(dual)
    following = factors.values[edge.rank :].max(initial=0.0)
    lead = float(min(edge.values[0] - following, edge.values[-1]))
    left, right = on_grid(edge.left), on_grid(edge.right)
    return {"tau": lead, "P": left, "Q": right, "C": _cofactor(dual - lead * left @ right.T)}


def root_hint(matrices: Array, scales: Array | None = None) -> Hint:
    """Return the hint for a symmetric matrix Z, or for each of a stack of them.

    Z is divided by the ``units``, which are the roots of ``scales``, on both sides. Less ``R R'``,
    it is then nearly its least eigenvalue times I, and v is that eigenvalue's vector. By default
    the scales are Z's own diagonal, if that is uneven.
    """
    stack = matrices.reshape(-1, *matrices.shape[-2:])
    stack = (stack + stack.swapaxes(1, 2)) / 2
    if scales is None:
        scales = np.abs(np.diagonal(stack, axis1=1, axis2=2))
        scales = scales if scales.max() > _UNEVEN * scales.min() else np.ones_like(scales)
    units = np.sqrt(np.clip(np.where(scales > 0, scales, 1.0), 1e-100, 1e100))
    roots, lowest = zip(*map(_root, stack / (units[:, :, None] * units[:, None, :])), strict=True)
    hint = {"R": np.array(roots), "v": np.array(lowest) / units}
    hint |= {} if (units == 1).all() else {"units": units}
    return {key: array[0] if len(stack) == 1 else array for key, array in hint.items()}


def on_grid(matrix: Array, spare_bits: int = -1) -> Array:
    """Round to the last bit of the largest entry. Balls then stay exact, and multiply faster."""
    step = math.ulp(float(np.abs(matrix).max())) * 2.0**spare_bits or 1.0
    return np.round(matrix / step) * step + 0.0


def _as_matrices(term: Term, z: Array) -> Array:
    side = term.rule.symmetric_side(z.shape)
    return z.reshape(-1, side, side) if side else z


def _root(matrix: Array) -> tuple[Array, Array]:
    """Rows of zeros stay exactly zero, so that they need no margin."""
    root, lowest, used = np.zeros_like(matrix), np.zeros(len(matrix)), matrix.any(axis=0)
    if used.any():
        values, vectors = np.linalg.eigh(matrix[np.ix_(used, used)])
        root[np.ix_(used, used)] = vectors * np.sqrt(values - values[0])
        lowest[used] = vectors[:, 0]
    return on_grid(root), lowest


def _ceiling_hint(matrix: Array) -> Hint:
    return {"C": _cofactor(matrix)}


def _spectral_hint(matrix: Array) -> Hint:
    return {"C": _cofactor(matrix), "v": svd(matrix).right[:, 0]}


def _ridge_hint(dual: Array, weight: float) -> Hint:
    """W is the nearest matrix to the dual whose spectral norm is at most the weight."""
    left, values, right = svd(dual).above(weight)
    W = on_grid(dual - (left * (values - weight)) @ right.T)
    return {"W": W, "C": _cofactor(W)}


def _cofactor(matrix: Array) -> Array:
    """Return a triangular C for which ``W'W + C'C`` is nearly ``||W||_2^2 I``.

    W is the matrix, the tall way up.
    """
    tall = matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T
    gram, top = tall.T @ tall, spectral_norm(tall) ** 2
    for padding in (1e-14, 1e-13, 1e-11):
        try:
            return on_grid(np.linalg.cholesky((1 + padding) * top * np.eye(len(gram)) - gram).T)
        except np.linalg.LinAlgError:
            continue
    return np.zeros_like(gram)


_SYMMETRIC = ("Semidefinite", "SemidefiniteStack", "NegativeLogDet")
_OF_ARGUMENT: dict[str, Callable[[Array], Hint]] = {
    "Nuclear": factor_hint,
    "NuclearBall": factor_hint,
    "Spectral": _spectral_hint,
    "SpectralBall": _spectral_hint,
    **dict.fromkeys(_SYMMETRIC, root_hint),
}
_OF_DUAL: dict[str, Callable[[Array], Hint]] = {
    "Nuclear": _ceiling_hint,
    "NuclearBall": _ceiling_hint,
    "Spectral": factor_hint,
    "SpectralBall": factor_hint,
    **dict.fromkeys(_SYMMETRIC, lambda y: root_hint(-y)),
}
