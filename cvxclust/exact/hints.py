"""The floating-point hints that make the checker's bounds on matrix norms tight."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from cvxclust.base.linalg.factors import Array, Factors, svd
from cvxclust.base.linalg.norms import factorise, spectral_norm
from cvxclust.terms.atoms import (
    NegativeLogDet,
    Nuclear,
    NuclearBall,
    Semidefinite,
    Spectral,
    SpectralBall,
)
from cvxclust.terms.form.program import Program, Term

Hint = dict[str, Any]
_MOST_SPLIT = 32  # At a higher rank the pinned entries no longer hold the rest.


def factors_of(matrix: Array) -> Factors:
    """The SVD without what rounding alone put there, and with one term at least."""
    factors = factorise(matrix)
    return factors.leading(max(1, factors.above(1e-13 * factors.values[0]).rank))


def point_hints(program: Program, x: Array) -> dict[str, Hint]:
    terms = (term for term in program.terms if type(term.atom) in _OF_ARGUMENT)
    return {term.name: _OF_ARGUMENT[type(term.atom)](term.argument(x)) for term in terms}


def dual_hints(terms: Iterable[Term], dual: Mapping[str, Array], split: bool) -> dict[str, Hint]:
    """With ``split``, the first nuclear norm gets what the signs inside a box need."""
    hints = {}
    for term in terms:
        atom, y = term.atom, dual[term.name]
        if isinstance(atom, Nuclear) and atom.ridge:
            W = on_grid(y - Nuclear(atom.weight).prox(y, 1.0))
            hints[term.name] = {"W": W, "C": _cofactor(W)}
        elif isinstance(atom, Nuclear) and split:
            hints[term.name], split = split_hint(y), False
        elif type(atom) in _OF_DUAL:
            hints[term.name] = _OF_DUAL[type(atom)](y)
    return hints


def factor_hint(matrix: Array) -> Hint:
    """U, s and V, for the nuclear norm."""
    left, values, right = factors_of(matrix)
    return {"U": on_grid(left), "s": values, "V": on_grid(right)}


def split_hint(dual: Array) -> Hint:
    """P and Q are the singular vectors on the ball's edge, and tau is their lead over the next."""
    factors = svd(dual)
    edge = factors.above((1 - 1e-3) * factors.values[0])
    if not 1 <= edge.rank <= _MOST_SPLIT:
        return _ceiling_hint(dual)
    following = factors.values[edge.rank :].max(initial=0.0)
    lead = float(min(edge.values[0] - following, edge.values[-1]))
    left, right = on_grid(edge.left), on_grid(edge.right)
    return {"tau": lead, "P": left, "Q": right, "C": _cofactor(dual - lead * left @ right.T)}


def _ceiling_hint(matrix: Array) -> Hint:
    return {"C": _cofactor(matrix)}


def _spectral_hint(matrix: Array) -> Hint:
    return {"C": _cofactor(matrix), "v": svd(matrix).right[:, 0]}


def _root_hint(matrix: Array) -> Hint:
    """``matrix - R R'`` is nearly its least eigenvalue times I. Rows of zeros stay exact."""
    matrix = (matrix + matrix.T) / 2
    root, lowest, used = np.zeros_like(matrix), np.zeros(len(matrix)), matrix.any(axis=0)
    if used.any():
        values, vectors = np.linalg.eigh(matrix[np.ix_(used, used)])
        root[np.ix_(used, used)] = vectors * np.sqrt(values - values[0])
        lowest[used] = vectors[:, 0]
    return {"R": on_grid(root), "v": lowest}


def _cofactor(matrix: Array) -> Array:
    """A triangular C for which ``W'W + C'C`` is nearly ``||W||_2^2 I``, W being the tall way up."""
    tall = matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T
    gram, top = tall.T @ tall, spectral_norm(tall) ** 2
    for padding in (1e-14, 1e-13, 1e-11):
        try:
            return on_grid(np.linalg.cholesky((1 + padding) * top * np.eye(len(gram)) - gram).T)
        except np.linalg.LinAlgError:
            continue
    return np.zeros_like(gram)


def on_grid(matrix: Array, spare_bits: int = -1) -> Array:
    """Rounded to the last bit of its largest entry: then balls stay exact, and multiply faster."""
    step = math.ulp(float(np.abs(matrix).max())) * 2.0**spare_bits or 1.0
    return np.round(matrix / step) * step + 0.0


_OF_ARGUMENT: dict[type, Callable[[Array], Hint]] = {
    Nuclear: factor_hint,
    NuclearBall: factor_hint,
    Spectral: _spectral_hint,
    SpectralBall: _spectral_hint,
    Semidefinite: _root_hint,
    NegativeLogDet: _root_hint,
}
_OF_DUAL: dict[type, Callable[[Array], Hint]] = {
    Nuclear: _ceiling_hint,
    NuclearBall: _ceiling_hint,
    Spectral: factor_hint,
    SpectralBall: factor_hint,
    Semidefinite: lambda y: _root_hint(-y),
    NegativeLogDet: lambda y: _root_hint(-y),
}
