"""Metric learning from triplets, the downstream step of Tatli and Vinayak. X is items x d.

    minimise  sum_t n_t log(1 + exp(-<K_t, M>)) + lam / 2 ||M||_F^2    subject to M >= 0

``<K_t, M> = |x_anchor - x_far|_M^2 - |x_anchor - x_near|_M^2``, and n_t counts the responses.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from cvxclust.base.limits import require_memory
from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.sparse_rows import Pattern, SparseRows
from cvxclust.base.linalg.structured import LowRank, MatrixSum
from cvxclust.model.formulation import Formulation, Statement
from cvxclust.studies.descriptions.triplet_loss import TripletTally
from cvxclust.terms.atoms import Logistic, Semidefinite, Squares
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.matrix_maps import CELL_PRICE, Curvatures, MatrixMap
from cvxclust.terms.form.program import NORM_ROWS, Block, Program, Rows, Term
from cvxclust.terms.maps import CustomMap, Sparse

if TYPE_CHECKING:
    import cvxpy as cp
    from scipy.sparse import csr_array

    from cvxclust.terms.form.matrix_variable import MatrixVariable, Split

_BYTES_PER_COEFFICIENT = 200  # What CVXPY and a conic solver take for one entry of the data.


@dataclass(frozen=True, eq=False)
class MetricLearning(Formulation):
    """``lam`` is the weight of the ridge."""

    features: Array
    tally: TripletTally

    name = "metric_learning"
    attributes: ClassVar[Mapping[str, Any]] = {"PSD": True}

    @property
    def shape(self) -> tuple[int, int]:
        return self.features.shape[1], self.features.shape[1]

    @property
    def variable_names(self) -> tuple[str, ...]:
        return ("M",)

    def state(self, variables: Mapping[str, cp.Variable]) -> Statement:
        """Each pair's distance is a variable, which keeps the triplets' rows sparse."""
        import cvxpy as cp

        M, tally, distance = variables["M"], self.tally, cp.Variable(len(self.tally.first))
        loss = tally.count @ cp.logistic(distance[tally.near] - distance[tally.far])
        rule = distance == _pair_products(self.features, tally) @ cp.vec(M, order="C")
        return Statement(loss + self.lam / 2 * cp.sum_squares(M), {"distances": rule})

    def program(self) -> Program:
        M = Block.symmetric("M", 0, self.shape[0])
        shortfall = Shortfalls(self.features, self.tally, M.real)
        terms = (
            Term("y", Logistic(self.tally.count), Affine((shortfall.rows,), (shortfall,))),
            Term("ridge", Squares(self.lam), M.real, NORM_ROWS),
            Term("cone", Semidefinite(), M.real, Rows("M >= 0")),
        )
        return Program((M,), terms, floor=1.0, sizes=(1.0,))


@dataclass(frozen=True, eq=False)
class Shortfalls(CustomMap):
    """``-<K_t, M>`` for each triplet, through the items' points. Its matrix is triplets x d^2."""

    features: Array
    tally: TripletTally
    matrix: Affine

    @property
    def rows(self) -> int:
        return len(self.tally.count)

    @property
    def nonzeros(self) -> float:
        return len(self.tally.first) * self.matrix.size

    def apply(self, x: Array) -> Array:
        values, vectors = np.linalg.eigh(self.matrix(x))
        found = np.zeros(self.rows)
        for sign in (1, -1):  # Each part of M is a Euclidean distance between mapped points.
            if (kept := sign * values > 1e-14 * np.abs(values).max()).any():
                points = self.features @ (vectors[:, kept] * np.sqrt(sign * values[kept]))
                found -= sign * self.tally.margins(points)
        return found

    def add_adjoint(self, y: Array, out: Array) -> None:
        self.matrix.add_adjoint(-self.features.T @ self.tally.push(self.features, y), out)

    def on_matrix(self, variable: MatrixVariable) -> Split | None:
        return FactoredShortfalls(self.features, self.tally, variable.place), None

    def describe(self) -> str:
        return "differences of squared distances"

    def write_out(self) -> csr_array:
        """For added constraints and for proofs."""
        from scipy import sparse

        products = _pair_products(self.features, self.tally)
        rows = sparse.csr_array(products[self.tally.near] - products[self.tally.far])
        return self.matrix.then(Sparse(rows), (self.rows,)).parts[0].sparse()


class FactoredShortfalls(MatrixMap):
    """The same map, of ``M = R R'``. The items' points are then the features times R."""

    def __init__(self, features: Array, tally: TripletTally, place: int) -> None:
        super().__init__((features.shape[1], features.shape[1]), place)
        self.features = features
        self.tally = tally
        # The tally's pairs are in the order of their first items, so the pattern keeps that order.
        self.pairs, _ = Pattern.of((len(features), len(features)), tally.first, tally.second)
        # The features are whitened, so one direction shows how the margins vary along any.
        self.unit_squares = np.square(tally.margins(features[:, :1]))

    @property
    def work(self) -> float:
        return CELL_PRICE * len(self.tally.first) + self.features.size

    def apply(self, matrix: LowRank) -> Array:
        tally, points = self.tally, (self.features @ matrix.left).astype(matrix.left.dtype)
        squares = np.einsum("ik,ik->i", points, points)
        distances = squares[tally.first] + squares[tally.second]
        distances -= 2 * self.pairs.products(points, points)
        return distances[tally.near] - distances[tally.far]

    def adjoint(self, y: Array) -> MatrixSum:
        """Return ``X'L X``, for the Laplacian L of the pairs under their share of y."""
        tally, X, count = self.tally, self.features.astype(y.dtype), len(self.tally.first)
        by_pair = np.bincount(tally.near, y, count) - np.bincount(tally.far, y, count)
        degrees = np.bincount(tally.first, by_pair, len(X))
        degrees += np.bincount(tally.second, by_pair, len(X))
        links = MatrixSum(self.pairs.shape, (SparseRows(self.pairs, by_pair.astype(y.dtype)),))
        across = X.T @ links.times(X)
        return MatrixSum(self.shape, full=(X.T * degrees.astype(y.dtype)) @ X - across - across.T)

    def curvatures(self, weights: Array, matrix: LowRank) -> Curvatures:
        lengths = np.square(matrix.left).sum(axis=0)
        by_column = float(weights @ self.unit_squares) * lengths
        by_entry = np.broadcast_to(by_column / 2, matrix.left.shape)
        return Curvatures(by_entry, by_entry, by_column * lengths)

    def row_sums(self, power: int) -> Array:
        """These are upper bounds, from the sizes of the three items' features."""
        tally, sizes = self.tally, (np.abs(self.features) ** power).sum(axis=1)
        of_pairs = np.square(power * (sizes[tally.first] + sizes[tally.second]))
        return power * (of_pairs[tally.near] + of_pairs[tally.far])


def _pair_products(features: Array, tally: TripletTally) -> Array:
    """Pairs x d^2: each pair's squared distance, as a function of M."""
    size = features.shape[1] ** 2
    require_memory(
        _BYTES_PER_COEFFICIENT * (len(tally.first) + len(tally.count) / 4) * size,
        f"Writing out a metric with {len(tally.count):,} triplets",
        "Use the default backend with nothing added, which never does.",
    )
    sides = features[tally.first] - features[tally.second]
    return (sides[:, :, None] * sides[:, None, :]).reshape(-1, size)


def root(matrix: Array) -> Array:
    """W such that ``W W'`` is ``matrix`` without its negative eigenvalues, the largest first."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1][:, : max(1, (values > 0).sum())]
