"""A CVXPY variable as a part of x. Its symmetry or zeros are built in; the rest are constraints."""

from __future__ import annotations

import math
from functools import partial

import cvxpy as cp
import numpy as np
from scipy import sparse

from cvxclust.base.errors import UnsupportedError
from cvxclust.base.linalg.factors import Values
from cvxclust.terms.atoms import Atom, Box, Semidefinite, SemidefiniteStack
from cvxclust.terms.form.affine import Affine, concatenate
from cvxclust.terms.form.program import Block
from cvxclust.terms.lowering import dual_values, internals
from cvxclust.terms.lowering.builder import Builder
from cvxclust.terms.lowering.picks import compact
from cvxclust.terms.lowering.rules import Statement
from cvxclust.terms.maps import Entries


def declare(builder: Builder, variable: cp.Variable) -> Block:
    """Give the variable its place in x, and add a rule for each attribute that constrains it."""
    has, shape, auxiliary = (
        variable.attributes,
        variable.shape,
        builder.depth > 0 or builder.is_hiding,
    )
    if has["boolean"] or has["integer"]:
        raise integers(builder)
    start, real, imag = builder.width, Affine(shape, ()), None
    if not variable.is_imag():
        real = _embedded(builder, variable, mirror=1.0)
    if variable.is_complex():
        imag = _embedded(builder, variable, mirror=-1.0)
    name = builder.unique("auxiliary" if auxiliary else variable.name())
    block = Block(name, slice(start, builder.width), real, imag, auxiliary)
    builder.blocks.append(block)

    def hold(title: str, atom: Atom, argument: Affine, factor: float = 1.0) -> None:
        convert = partial(dual_values.shaped, shape=argument.shape, factor=factor)
        builder.add_rule(f"{title} of {name}", None, Statement(atom, argument, convert))

    if has["nonneg"] or has["pos"]:
        hold("sign", Box(lower=0.0), real, -1.0)
    if has["nonpos"] or has["neg"]:
        hold("sign", Box(upper=0.0), real)
    if variable.bounds is not None:
        lower, upper = bounds_of(variable)
        if np.any(lower != -np.inf):
            hold("lower bound", Box(lower=lower), real, -1.0)
        if np.any(upper != np.inf):
            hold("upper bound", Box(upper=upper), real)
    if has["PSD"] or has["NSD"]:
        matrices = as_real_matrix(real, imag)
        hold("definiteness", *semidefinite(matrices if has["PSD"] else -matrices), -1.0)
    return block


def bounds_of(variable: cp.Variable) -> tuple[Values, Values]:
    """Return the lower and the upper ``bounds``, each as one number or in the variable's shape."""
    lower, upper = variable.bounds or (-np.inf, np.inf)
    return _dense(lower, variable.shape), _dense(upper, variable.shape)


def integers(builder: Builder) -> UnsupportedError:
    return UnsupportedError(
        f"There are integer values in {builder.origin()}. None of 'admm', 'scs' and 'clarabel' "
        "takes those: it needs a mixed-integer solver. Or relax them to an interval."
    )


def semidefinite(matrices: Affine) -> tuple[Atom, Affine]:
    """Return the cone and its argument, for a symmetric matrix or a stack of them."""
    if len(matrices.shape) == 2:
        return Semidefinite(), matrices
    size = matrices.shape[-1] ** 2
    return SemidefiniteStack(), matrices.reshaped((matrices.size // size, size))


def as_real_matrix(real: Affine, imag: Affine | None) -> Affine:
    """Return ``[[A, -B], [B, A]]`` for ``A + iB``. It has each eigenvalue and singular value twice.

    A vector becomes a column, and a stack of matrices stays a stack.
    """
    shape = real.shape if len(real.shape) > 1 else (real.size, 1)
    if imag is None:
        return real.reshaped(shape)
    A, ones = np.arange(real.size).reshape(shape), np.ones(shape)
    B = A + real.size
    return concatenate([real, imag]).take(
        np.block([[A, B], [B, A]]), np.block([[ones, -ones], [ones, ones]])
    )


def _embedded(builder: Builder, variable: cp.Variable, mirror: float) -> Affine:
    """Return the real part or, with ``mirror = -1``, the imaginary one, on new entries of x."""
    has, shape = variable.attributes, variable.shape
    is_symmetric = has["symmetric"] or has["PSD"] or has["NSD"] or has["hermitian"]
    if not (is_symmetric or has["diag"] or has["sparsity"]):
        return Affine.identity(builder.reserve(variable.size), shape)
    if is_symmetric and len(shape) == 2 and mirror > 0:
        block = Block.symmetric("", builder.width, shape[0])
        builder.reserve(block.size)
        return block.real
    builder.require_room(math.prod(shape))
    if not is_symmetric:
        free = np.zeros(shape, dtype=bool)
        free[np.diag_indices(shape[0]) if has["diag"] else internals.declared_entries(variable)] = 1
        if not free.any():
            return Affine(shape, ())
        columns = builder.reserve(int(free.sum())).start + np.maximum(np.cumsum(free) - 1, 0)
        return Affine(shape, (Entries(columns, 1.0 * free.ravel()),))
    upper = np.triu(np.ones(shape, dtype=bool), 0 if mirror > 0 else 1)
    if not upper.any():
        return Affine(shape, ())
    places = np.where(upper, np.cumsum(upper).reshape(shape) - 1, 0)
    places = np.maximum(places, places.swapaxes(-1, -2)).ravel()
    signs = 1.0 if mirror > 0 else (1.0 * upper - upper.swapaxes(-1, -2)).ravel()
    return Affine(shape, (Entries(builder.reserve(int(upper.sum())).start + places, signs),))


def _dense(bound: cp.Expression | Values | sparse.sparray, shape: tuple[int, ...]) -> Values:
    value = bound.value if isinstance(bound, cp.Expression) else bound
    array = np.asarray(value.toarray() if isinstance(value, sparse.sparray) else value, dtype=float)
    return compact(np.broadcast_to(array, shape))
