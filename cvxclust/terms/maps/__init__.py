"""Linear maps from the flat vector x of all variables, each keeping its structure."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.maps import kernels

if TYPE_CHECKING:
    from scipy import sparse


class Map(ABC):
    """Immutable. x may be longer than the columns that a map uses."""

    @property
    @abstractmethod
    def rows(self) -> int: ...

    @property
    @abstractmethod
    def nonzeros(self) -> float:
        """About how many entries ``sparse`` would make on its way."""

    @abstractmethod
    def apply(self, x: Array) -> Array:
        """``K x``, which may be a view of x."""

    @abstractmethod
    def add_adjoint(self, y: Array, out: Array) -> None:
        """``out += K'y``."""

    @abstractmethod
    def magnitudes(self, power: int) -> Self:
        """The map with ``|K_ij|^power`` for entries. A product takes that of each factor."""

    @abstractmethod
    def restricted(self, kept: Array) -> Map | None:
        """With zeros in the columns that are not ``kept``; None if that leaves nothing."""

    @abstractmethod
    def then(self, outer: Entries | Sparse) -> Map:
        """``outer`` after this map."""

    @abstractmethod
    def sparse(self, width: int | None = None) -> sparse.csr_array: ...

    @abstractmethod
    def describe(self) -> str: ...


@dataclass(frozen=True, eq=False)
class Entries(Map):
    """Row i is ``weights[i] * x[columns[i]]``. A row of zeros has the weight 0."""

    columns: slice | Array
    weights: float | Array = 1.0

    @property
    def rows(self) -> int:
        columns = self.columns
        return columns.stop - columns.start if isinstance(columns, slice) else len(columns)

    @property
    def nonzeros(self) -> float:
        return self.rows

    @property
    def unweighted(self) -> bool:
        return isinstance(self.weights, float) and self.weights == 1

    @cached_property
    def indices(self) -> Array:
        columns = self.columns
        return np.arange(columns.start, columns.stop) if isinstance(columns, slice) else columns

    @cached_property
    def distinct(self) -> bool:
        """No two rows read the same column."""
        if isinstance(self.columns, slice):
            return True
        used = self.columns[np.broadcast_to(self.weights, self.rows) != 0]
        return bool(np.bincount(used).max(initial=0) <= 1)

    @cached_property
    def _compiled(self) -> tuple[Array, Array]:
        """Unsigned indices spare the compiled loops a test of each one's sign."""
        return self.indices.astype(np.uint64), np.array(self.weights, dtype=float, ndmin=1)

    def apply(self, x: Array) -> Array:
        if not isinstance(self.columns, slice):
            return kernels.gather(x, *self._compiled)
        return x[self.columns] if self.unweighted else self.weights * x[self.columns]

    def add_adjoint(self, y: Array, out: Array) -> None:
        if isinstance(self.columns, slice):
            out[self.columns] += y if self.unweighted else self.weights * y
        else:
            kernels.scatter(y, *self._compiled, out)

    def magnitudes(self, power: int) -> Self:
        weights: Any = self.weights
        return self if self.unweighted else replace(self, weights=abs(weights) ** power)

    def restricted(self, kept: Array) -> Map | None:
        if (inside := kept[self.columns]).all():
            return self
        weights = self.weights * inside
        return replace(self, weights=weights) if weights.any() else None

    def then(self, outer: Entries | Sparse) -> Map:
        if isinstance(outer, Sparse):
            matrix = outer.matrix
            data = matrix.data * _taken(self.weights, matrix.indices)
            return Sparse.of(data, self._columns_at(matrix.indices), matrix.indptr)
        weights = _taken(self.weights, outer.columns) * outer.weights
        return Entries(self._columns_at(outer.columns), weights)

    def _columns_at(self, rows: slice | Array) -> Any:
        if not isinstance(self.columns, slice):
            return self.columns[rows]
        if isinstance(rows, slice):
            return slice(self.columns.start + rows.start, self.columns.start + rows.stop)
        return rows + np.int64(self.columns.start)

    def sparse(self, width: int | None = None) -> sparse.csr_array:
        data = np.broadcast_to(self.weights, self.rows)
        return Sparse.of(data, self.indices, np.arange(self.rows + 1)).sparse(width)

    def describe(self) -> str:
        if not isinstance(self.columns, slice):
            return "entries"
        return "identity" if isinstance(self.weights, float) else "weights"


@dataclass(frozen=True, eq=False)
class Sparse(Map):
    """Any matrix: the last resort."""

    matrix: sparse.csr_array

    def __post_init__(self) -> None:
        """SciPy would sort it in place later, under the compiled loops' copy of its indices."""
        if not self.matrix.has_canonical_format:
            object.__setattr__(self, "matrix", self.matrix.copy())
            self.matrix.sum_duplicates()

    @classmethod
    def of(cls, data: Array, columns: Array, starts: Array) -> Sparse:
        """From compressed rows, which are copied. They may hold zeros and repeats."""
        from scipy import sparse

        shape = len(starts) - 1, int(columns.max(initial=0)) + 1
        matrix = sparse.csr_array((data, columns, starts), shape, dtype=float, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return cls(matrix)

    @property
    def rows(self) -> int:
        return self.matrix.shape[0]

    @property
    def nonzeros(self) -> float:
        return self.matrix.nnz

    @cached_property
    def _compiled(self) -> tuple[Array, Array, Array]:
        matrix = self.matrix
        return matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), matrix.data

    def apply(self, x: Array) -> Array:
        return kernels.gather_rows(x, *self._compiled)

    def add_adjoint(self, y: Array, out: Array) -> None:
        kernels.scatter_rows(y, *self._compiled, out)

    def magnitudes(self, power: int) -> Self:
        return replace(self, matrix=abs(self.matrix).power(power))

    def restricted(self, kept: Array) -> Map | None:
        matrix = self.matrix
        if (inside := kept[matrix.indices]).all():
            return self
        return (
            Sparse.of(matrix.data * inside, matrix.indices, matrix.indptr) if inside.any() else None
        )

    def then(self, outer: Entries | Sparse) -> Map:
        return Sparse(outer.sparse(self.rows) @ self.matrix)

    def sparse(self, width: int | None = None) -> sparse.csr_array:
        matrix = self.matrix
        if width is None or width == matrix.shape[1]:
            return matrix
        return type(matrix)((matrix.data, matrix.indices, matrix.indptr), (self.rows, width))

    def describe(self) -> str:
        return f"sparse ({self.matrix.nnz:,} entries)"


@dataclass(frozen=True, eq=False)
class Product(Map):
    """``outer(left @ X @ right)``, where X is ``inner``'s result in this ``shape``.

    ``left`` and ``right`` are dense. None is the identity.
    """

    inner: Map
    shape: tuple[int, int]
    left: Array | None
    right: Array | None
    outer: Entries | Sparse

    @property
    def rows(self) -> int:
        return self.outer.rows

    @property
    def core_shape(self) -> tuple[int, int]:
        """Of ``left @ X @ right``."""
        rows = self.shape[0] if self.left is None else self.left.shape[0]
        return rows, self.shape[1] if self.right is None else self.right.shape[1]

    @property
    def nonzeros(self) -> float:
        reach = (1 if self.left is None else self.shape[0]) * (
            1 if self.right is None else self.shape[1]
        )
        return self.outer.nonzeros * reach * max(1.0, self.inner.nonzeros / self.inner.rows)

    def shares_core(self, other: Product) -> bool:
        return self.inner is other.inner and self.left is other.left and self.right is other.right

    def apply(self, x: Array) -> Array:
        core = sandwich(self.left, self.inner.apply(x).reshape(self.shape), self.right)
        return self.outer.apply(core.ravel())

    def add_adjoint(self, y: Array, out: Array) -> None:
        core = np.zeros(self.core_shape)
        self.outer.add_adjoint(y, core.ravel())
        left, right = (None if side is None else side.T for side in (self.left, self.right))
        self.inner.add_adjoint(sandwich(left, core, right).ravel(), out)

    def magnitudes(self, power: int) -> Self:
        left, right = (None if x is None else np.abs(x) ** power for x in (self.left, self.right))
        inner, outer = self.inner.magnitudes(power), self.outer.magnitudes(power)
        return replace(self, inner=inner, left=left, right=right, outer=outer)

    def restricted(self, kept: Array) -> Map | None:
        inner = self.inner.restricted(kept)
        return None if inner is None else replace(self, inner=inner)

    def then(self, outer: Entries | Sparse) -> Map:
        joined: Any = self.outer.then(outer)
        return replace(self, outer=joined)

    def sparse(self, width: int | None = None) -> sparse.csr_array:
        """Only the entries of the product that ``outer`` reads are written out."""
        outer = self.outer.sparse(self.core_shape[0] * self.core_shape[1])
        used, places = np.unique(outer.indices, return_inverse=True)
        i, j = np.divmod(used, self.core_shape[1])
        right = None if self.right is None else self.right.T
        (a, k), (b, n) = _lines(self.left, i), _lines(right, j)
        data = (a[:, :, None] * b[:, None, :]).ravel()
        columns = np.broadcast_to(
            k[:, :, None] * self.shape[1] + n[:, None, :], (len(used), a.shape[1], b.shape[1])
        )
        starts = np.arange(len(used) + 1) * (a.shape[1] * b.shape[1])
        rows = type(outer)((data, columns.ravel(), starts), (len(used), self.inner.rows))
        picked = type(outer)((outer.data, places, outer.indptr), (self.rows, len(used)))
        return self.inner.then(Sparse(picked @ rows)).sparse(width)

    def describe(self) -> str:
        formula = " ".join(
            ["A"] * (self.left is not None) + ["X"] + ["B"] * (self.right is not None)
        )
        return f"product {formula}"


def sandwich(left: Array | None, middle: Array, right: Array | None) -> Array:
    """``left @ middle @ right``, where None is the identity."""
    if left is not None and right is not None:
        return np.linalg.multi_dot([left, middle, right])
    middle = middle if left is None else left @ middle
    return middle if right is None else middle @ right


def _lines(matrix: Array | None, rows: Array) -> tuple[Array, Array]:
    """These rows of the matrix, or of the identity, as values and columns."""
    if matrix is None:
        return np.ones((len(rows), 1)), rows[:, None]
    return matrix[rows], np.arange(matrix.shape[1])[None]


def _taken(weights: float | Array, rows: slice | Array) -> float | Array:
    return weights if isinstance(weights, float) else weights[rows]
