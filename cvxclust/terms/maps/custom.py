"""The base for a linear map of your own."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.maps.base import Map, Selection
from cvxclust.terms.maps.sparse import Sparse

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from cvxclust.terms.form.matrix_maps import MatrixMap
    from cvxclust.terms.form.matrix_variable import MatrixVariable


class CustomMap(Map):
    """A subclass gives ``rows``, ``apply``, ``add_adjoint`` and ``write_out``.

    Iterations use the quick ``apply`` and ``add_adjoint``. Everything else reads the matrix, which
    is written out once, when it is first needed. Override a member to spare that.
    """

    @abstractmethod
    def write_out(self) -> csr_array:
        """Return the map's matrix."""

    @cached_property
    def _written_out(self) -> Sparse:
        return Sparse(self.write_out())

    @property
    def nonzeros(self) -> float:
        return self._written_out.nonzeros

    def magnitudes(self, power: int) -> Map:
        return self._written_out.magnitudes(power)

    def restricted(self, kept: Array) -> Map | None:
        return self._written_out.restricted(kept)

    def then(self, outer: Selection) -> Map:
        return self._written_out.then(outer)

    def sparse(self, width: int | None = None) -> csr_array:
        return self._written_out.sparse(width)

    def describe(self) -> str:
        return type(self).__name__

    def numbers(self) -> Iterator[float | Array]:
        return self._written_out.numbers()

    def on_matrix(self, variable: MatrixVariable) -> tuple[MatrixMap | None, Map | None] | None:
        return self._written_out.on_matrix(variable)
