"""Matrices that are too large to form, and are only multiplied by thin blocks.

A variable's value is a ``LowRank``, ``U V'``. Its dual residual is a ``MatrixSum``, which is sparse
plus low rank: a map that reads cells adds a sparse part, and a map ``A X B`` adds a ``Sandwich``.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from cvxclust.base.linalg.factors import Array, product_svd
from cvxclust.base.linalg.lanes import padded
from cvxclust.base.linalg.sparse_rows import SparseRows

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class LowRank(NamedTuple):
    """``left @ right.T``. A semidefinite matrix has the same array for both."""

    left: Array
    right: Array

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.left), len(self.right)

    def dense(self) -> Array:
        # Given one array twice, NumPy would compute a triangle and mirror it, which is slower.
        return np.dot(self.left, self.right.T.copy())

    def norm(self) -> float:
        """Return the Frobenius norm."""
        squares = np.vdot(self.left.T @ self.left, self.right.T @ self.right)
        return float(np.sqrt(max(squares, 0.0)))

    def singular_values(self) -> Array:
        """Return them in any order. For orthogonal columns, they are products of their lengths."""
        grams = self.left.T @ self.left, self.right.T @ self.right
        left, right = (np.sqrt(gram.diagonal()) for gram in grams)
        for gram, sizes in zip(grams, (left, right), strict=True):
            if (np.abs(gram - np.diag(sizes * sizes)) > 1e-9 * np.outer(sizes, sizes)).any():
                return product_svd(self.left, self.right).values
        return left * right

    def astype(self, dtype: DTypeLike) -> LowRank:
        left = self.left.astype(dtype, copy=False)
        same = self.left is self.right
        return LowRank(left, left if same else self.right.astype(dtype, copy=False))


class Sandwich(NamedTuple):
    """``left.T @ middle @ right.T``. A vector for either side stands for a diagonal matrix."""

    left: Array
    middle: MatrixSum
    right: Array

    def times(self, block: Array) -> Array:
        return side_times(self.left.T, self.middle.times(side_times(self.right.T, block)))

    def transposed_times(self, block: Array) -> Array:
        return side_times(self.right, self.middle.transposed_times(side_times(self.left, block)))

    def factored(self) -> LowRank:
        """Return it as two factors, whose width is the shortest side of its three parts."""
        A, B = self.left, self.right
        (rows, columns), middle = self.middle.shape, self.middle
        if min(rows, columns) >= min(A.shape[-1], len(B)):  # The whole has a shorter side.
            if A.shape[-1] < len(B):
                identity = np.eye(A.shape[-1], dtype=A.dtype)
                return LowRank(identity, self.transposed_times(identity))
            identity = np.eye(len(B), dtype=B.dtype)
            return LowRank(self.times(identity), identity)
        dense = middle.dense()
        if B.ndim == 1 or (A.ndim == 2 and rows <= columns):
            return LowRank(A.T, side_times(B, dense.T))
        return LowRank(side_times(A.T, dense), B)


def side_times(side: Array, block: Array) -> Array:
    """Multiply by a matrix, or by the diagonal matrix that a vector stands for."""
    return side[:, None] * block if side.ndim == 1 else np.dot(side, block)


class Guess(NamedTuple):
    """A solver's help in bounding a spectrum. A poor one costs time, and never the truth.

    ``directions`` should span the leading right singular vectors, or eigenvectors, well enough to
    give their values to within ``slack``.
    """

    directions: Array
    slack: float


@dataclass(frozen=True, eq=False)
class MatrixSum:
    """The sum of the ``sparse`` matrices, the ``sandwiches`` and the dense matrix ``full``.

    ``guess`` is no addend. It travels with the matrix to whatever bounds its spectrum.
    """

    shape: tuple[int, int]
    sparse: tuple[SparseRows, ...] = ()
    sandwiches: tuple[Sandwich, ...] = ()
    full: Array | None = None
    guess: Guess | None = None

    __array_ufunc__ = None  # NumPy's scalars then leave a product to ``__rmul__``.

    @classmethod
    def of_sparse(cls, matrix: csr_array) -> MatrixSum:
        return cls(matrix.shape, (SparseRows.of(matrix),))

    @classmethod
    def total(cls, shape: tuple[int, int], addends: Iterable[MatrixSum]) -> MatrixSum:
        return sum(addends, cls(shape))

    def __add__(self, other: MatrixSum) -> MatrixSum:
        if self.full is None or other.full is None:
            full = other.full if self.full is None else self.full
        else:
            full = self.full + other.full
        sparse, sandwiches = self.sparse + other.sparse, self.sandwiches + other.sandwiches
        return MatrixSum(self.shape, sparse, sandwiches, full, self.guess or other.guess)

    def __rmul__(self, scale: float) -> MatrixSum:
        scale = float(scale)
        return replace(
            self,
            sparse=tuple(part.with_data(scale * part.data) for part in self.sparse),
            sandwiches=tuple(Sandwich(A, scale * middle, B) for A, middle, B in self.sandwiches),
            full=None if self.full is None else scale * self.full,
        )

    def astype(self, dtype: DTypeLike) -> MatrixSum:
        return replace(
            self,
            sparse=tuple(part.with_data(part.data.astype(dtype)) for part in self.sparse),
            sandwiches=tuple(
                Sandwich(A.astype(dtype), middle.astype(dtype), B.astype(dtype))
                for A, middle, B in self.sandwiches
            ),
            full=None if self.full is None else self.full.astype(dtype),
        )

    def add_times(self, block: Array, out: Array) -> None:
        """Add ``self @ block`` to ``out``. Both are ``padded``."""
        for part in self.sparse:
            part.add_times(block, out)
        for sandwich in self.sandwiches:
            out += sandwich.times(block)
        if self.full is not None:
            out += self.full @ block

    def add_transposed_times(self, block: Array, out: Array) -> None:
        """Add ``self.T @ block`` to ``out``."""
        for part in self.sparse:
            part.transposed.add_times(block, out)
        for sandwich in self.sandwiches:
            out += sandwich.transposed_times(block)
        if self.full is not None:
            out += (block.T @ self.full).T

    def add_symmetric_times(self, block: Array, out: Array) -> None:
        """Add ``(self + self.T) / 2 @ block`` to ``out``."""
        for part in self.sparse:
            part.symmetric_part.add_times(block, out)
        if self.sandwiches or self.full is not None:
            others, half = replace(self, sparse=()), 0.5 * block
            others.add_times(half, out)
            others.add_transposed_times(half, out)

    def times(self, block: Array) -> Array:
        """Return ``self @ block``."""
        return _product(self.add_times, self.shape[0], block)

    def transposed_times(self, block: Array) -> Array:
        """Return ``self.T @ block``."""
        return _product(self.add_transposed_times, self.shape[1], block)

    def gram_times(self, block: Array) -> Array:
        """Return ``self.T @ self @ block``."""
        return self.transposed_times(self.times(padded(block)))[:, : block.shape[1]]

    def symmetric_times(self, block: Array) -> Array:
        """Return ``(self + self.T) / 2 @ block``."""
        return _product(self.add_symmetric_times, self.shape[0], block)

    def diagonal(self) -> Array:
        """Return a square matrix's diagonal."""
        addends = [part.diagonal() for part in self.sparse]
        addends += [np.einsum("ik,ik->i", left, right) for left, right in self._thin]
        addends += [] if self.full is None else [self.full.diagonal()]
        return sum(addends, np.zeros(self.shape[0]))

    def inner(self, other: LowRank) -> float:
        """Return the sum of the entries of the two matrices' entrywise product."""
        return float(np.vdot(self.times(other.right), other.left))

    @cached_property
    def sparse_part(self) -> csr_array:
        """The sum of the sparse addends. It may be a map's own, so never change it in place."""
        from scipy import sparse

        first, *others = [part.sparse() for part in self.sparse] or [sparse.csr_array(self.shape)]
        return sum((other.copy() for other in others), first.copy() if others else first)

    @cached_property
    def thin_part(self) -> LowRank:
        """The sum of the sandwiches."""
        parts = [LowRank(np.zeros((self.shape[0], 0)), np.zeros((self.shape[1], 0))), *self._thin]
        return LowRank(np.hstack([p.left for p in parts]), np.hstack([p.right for p in parts]))

    @cached_property
    def _thin(self) -> list[LowRank]:
        return [sandwich.factored() for sandwich in self.sandwiches]

    def dense(self) -> Array:
        """Return the matrix as a new array."""
        matrix = self.sparse_part.toarray() if self.sparse else np.zeros(self.shape)
        if self.sandwiches:
            matrix += self.thin_part.dense()
        if self.full is not None:
            matrix += self.full
        return matrix

    def norm_bound(self) -> float:
        """Return an upper bound on the Frobenius norm."""
        if self.full is not None:
            return float(np.linalg.norm(self.dense()))
        summed = self.sparse_part.copy()
        summed.sum_duplicates()
        return float(np.linalg.norm(summed.data)) + self.thin_part.norm()


def _product(add_times: Callable[[Array, Array], None], rows: int, block: Array) -> Array:
    """Return what ``add_times`` adds to zeros, for a block that need not be ``padded``."""
    wide = padded(block)
    out = np.zeros((rows, wide.shape[1]), wide.dtype)
    add_times(wide, out)
    return out[:, : block.shape[1]]
