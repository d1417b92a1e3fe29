"""What every linear map provides, and the structures that it may declare."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from cvxclust.base.linalg.factors import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from cvxclust.terms.form.low_rank import MatrixMap, MatrixVariable
    from cvxclust.terms.maps.entries import Entries, Whole
    from cvxclust.terms.maps.product import Product

# Gives the column and the weight with which each of some rows reads x.
Lookup = Callable[["slice | Array"], tuple["slice | Array", "float | Array"]]


class Map(ABC):
    """An immutable matrix K. x may be longer than the columns that K uses.

    To write a new one, subclass ``CustomMap``, which asks for only four of these members.
    """

    is_explicit: ClassVar[bool] = False  # It stores each coefficient, so ``sparse`` is cheap.

    @property
    @abstractmethod
    def rows(self) -> int:
        """The length of ``K x``."""

    @property
    @abstractmethod
    def nonzeros(self) -> float:
        """About how many coefficients ``sparse`` would make on its way."""

    @abstractmethod
    def apply(self, x: Array) -> Array:
        """Return ``K x``, which may be a view of x."""

    @abstractmethod
    def add_adjoint(self, y: Array, out: Array) -> None:
        """Add ``K'y`` to ``out``."""

    @abstractmethod
    def magnitudes(self, power: int) -> Map:
        """Return the map with ``|K_ij|^power`` for entries. A product takes that of each factor."""

    @abstractmethod
    def restricted(self, kept: Array) -> Map | None:
        """Return K with zeros in the columns that are not ``kept``, or None if nothing is left."""

    @abstractmethod
    def then(self, outer: Selection) -> Map:
        """Return the map ``x -> outer(K x)``."""

    @abstractmethod
    def sparse(self, width: int | None = None) -> csr_array:
        """Return K written out, with ``width`` columns if that is given."""

    @abstractmethod
    def describe(self) -> str:
        """Return a few words for ``explain()``."""

    @abstractmethod
    def numbers(self) -> Iterator[float | Array]:
        """Yield the data that K is made of, so that they can be checked to be finite."""

    @abstractmethod
    def on_matrix(self, variable: MatrixVariable) -> tuple[MatrixMap | None, Map | None] | None:
        """Split K into a map that reads ``variable`` as factors, and a map of the other variables.

        Either may be None, if K does not read those. The whole result is None if K cannot be
        applied to factors at a cost that follows its data.
        """

    # A map declares a structure by returning something other than None from one of these.

    @property
    def entries(self) -> Entries | None:
        """K, if each of its rows reads at most one entry of x."""
        return None

    @property
    def whole(self) -> Whole | None:
        """K, if it is a multiple of one whole matrix variable."""
        return None

    @property
    def product(self) -> Product | None:
        """K, if it has the form ``A X B``."""
        return None

    def triplets(self) -> tuple[Array, Array, Array]:
        """Return the rows, the columns and the values of the coefficients."""
        matrix = self.sparse()
        rows = np.repeat(np.arange(self.rows), np.diff(matrix.indptr))
        return rows, matrix.indices.astype(np.int64, copy=False), matrix.data

    def flattened(self) -> Map:
        """Return the same map in the form that is quickest once x is a dense vector."""
        return self

    def transposed(self, shape: tuple[int, ...]) -> Map | None:
        """Return the map to the transpose of a result of this shape, if that takes no indexing."""
        return None


class Selection(Map):
    """A map that lists its coefficients. These are the maps that can follow any other."""

    is_explicit = True

    @abstractmethod
    def reading(self, lookup: Lookup) -> Selection:
        """Return this map after one of single entries, whose rows ``lookup`` describes."""

    @abstractmethod
    def then(self, outer: Selection) -> Selection: ...

    @abstractmethod
    def magnitudes(self, power: int) -> Selection: ...

    @abstractmethod
    def of_constant(self, values: Array) -> Array:
        """Return ``K values``, where a NaN that K does not read does no harm."""

    def on_matrix(self, variable: MatrixVariable) -> tuple[MatrixMap | None, Map | None] | None:
        return variable.split_coefficients(self)
