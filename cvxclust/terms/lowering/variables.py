"""A CVXPY variable as a part of x. Its symmetry or zeros are built in; the rest are constraints."""

from __future__ import annotations

from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from cvxclust.base.errors import UnsupportedError
from cvxclust.base.linalg.factors import Array
from cvxclust.terms.atoms import Box, Semidefinite
from cvxclust.terms.form.affine import Affine, concatenate
from cvxclust.terms.form.program import Block
from cvxclust.terms.lowering import internals, prices
from cvxclust.terms.lowering.builder import Builder
from cvxclust.terms.maps import Entries


def declare(builder: Builder, variable: cp.Variable) -> Block:
    has, shape, auxiliary = variable.attributes, variable.shape, builder.depth > 0
    if has["boolean"] or has["integer"]:
        raise integers(builder)
    builder.require_room(variable.size)
    start, real, imag = builder.width, Affine(shape, ()), None
    if not variable.is_imag():
        real = _embedded(builder, variable, 1.0)
    if variable.is_complex():
        imag = _embedded(builder, variable, -1.0)
    name = builder.unique("auxiliary" if auxiliary else variable.name())
    block = Block(name, slice(start, builder.width), real, imag, auxiliary)
    builder.blocks.append(block)

    def rule(title: str, atom: Any, argument: Affine, factor: float = 1.0) -> None:
        price = partial(prices.shaped, shape=argument.shape, factor=factor)
        builder.add_rule(f"{title} of {name}", None, atom, argument, price, 0.0)

    if has["nonneg"] or has["pos"]:
        rule("sign", Box(lower=0.0), real, -1.0)
    if has["nonpos"] or has["neg"]:
        rule("sign", Box(upper=0.0), real)
    if variable.bounds is not None:
        lower, upper = (_dense(bound, shape) for bound in variable.bounds)
        if np.any(lower != -np.inf):
            rule("lower bound", Box(lower=lower), real, -1.0)
        if np.any(upper != np.inf):
            rule("upper bound", Box(upper=upper), real)
    if has["PSD"] or has["NSD"]:
        matrix = as_real_matrix(real, imag)
        rule("definiteness", Semidefinite(), matrix if has["PSD"] else -matrix, -1.0)
    return block


def integers(builder: Builder) -> UnsupportedError:
    return UnsupportedError(
        f"There are integer values in {builder.origin()}. None of 'admm', 'scs' and 'clarabel' "
        "takes those: it needs a mixed-integer solver. Or relax them to an interval."
    )


def as_real_matrix(real: Affine, imag: Affine | None) -> Affine:
    """``[[A, -B], [B, A]]`` for ``A + iB``: it has each eigenvalue and singular value twice."""
    if len(real.shape) > 2:
        raise UnsupportedError("A stack of matrices has no atom here. State each on its own.")
    shape = (*real.shape, 1, 1)[:2]
    if imag is None:
        return real.reshaped(shape)
    a = np.arange(real.size).reshape(shape)
    signs = np.kron([[1.0, -1.0], [1.0, 1.0]], np.ones(shape))
    return concatenate([real, imag]).take(np.block([[a, a + a.size], [a + a.size, a]]), signs)


def _embedded(builder: Builder, variable: cp.Variable, mirror: float) -> Affine:
    """The real part or, with ``mirror = -1``, the imaginary one, on new entries of x."""
    has, shape = variable.attributes, variable.shape
    if has["diag"] or has["sparsity"]:
        free = np.zeros(shape, dtype=bool)
        free[np.diag_indices(shape[0]) if has["diag"] else internals.declared_entries(variable)] = 1
        span = builder.reserve(int(free.sum()))
        columns = span.start + np.maximum(np.cumsum(free) - 1, 0)
        return Affine(shape, (Entries(columns, 1.0 * free.ravel()),))
    if not (has["symmetric"] or has["PSD"] or has["NSD"] or has["hermitian"]):
        return Affine(shape, (Entries(builder.reserve(variable.size)),))
    upper = np.triu(np.ones(shape, dtype=bool), 0 if mirror > 0 else 1)
    if not (span := builder.reserve(int(upper.sum()))).stop > span.start:
        return Affine(shape, ())
    places = np.where(upper, np.cumsum(upper).reshape(shape) - 1, 0)
    columns = span.start + np.maximum(places, places.swapaxes(-1, -2)).ravel()
    signs = 1.0 if mirror > 0 else (1.0 * upper - upper.swapaxes(-1, -2)).ravel()
    return Affine(shape, (Entries(columns, signs),))


def _dense(bound: Any, shape: tuple[int, ...]) -> float | Array:
    value: Any = bound.value if isinstance(bound, cp.Expression) else bound
    array = np.asarray(value.toarray() if sparse.issparse(value) else value, dtype=float)
    return float(array.flat[0]) if (array == array.flat[0]).all() else np.broadcast_to(array, shape)
