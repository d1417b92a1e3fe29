"""The normal equations ``(D + C'W C) x = g``, for a sparse matrix C.

With ``B = W^1/2 C D^-1/2`` they become ``(I + B'B) u = D^-1/2 g``, and ``x = D^-1/2 u``. By
Woodbury's identity ``(I + B'B)^-1 = I - B'(I + B B')^-1 B``, so either side of B can be factorised.

- If no two rows share a column, ``I + B B'`` is diagonal.
- If B has few rows or columns, or is mostly full, its shorter side gets a dense Cholesky factor.
- Otherwise conjugate gradients run until they have cost as much as a sparse factorisation would.
  That then takes over, so the whole costs at most about twice the better of the two.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.terms.deadline import seconds_left
from cvxclust.terms.form.affine import Affine, joined_values
from cvxclust.terms.maps import Sparse
from cvxclust.terms.normal.gradients import conjugate_gradients

if TYPE_CHECKING:
    import qdldl
    from scipy.sparse import csc_array, csr_array

# A dense factor of up to so many rows or columns costs about as much as ten iterations.
FEW = 700
# With up to so many columns, their factor is as quick as the rows' and loses fewer digits.
VERY_FEW = 150
# The Python calls of one step of conjugate gradients cost as much as so many coefficients.
CALL_COST = 30_000
# A sparse factor may have so many entries, which take about 1.6 GB.
MOST_FILL = 1e8
# One operation of a dense factorisation takes about so long, and one of a sparse factorisation.
SECONDS_PER_DENSE, SECONDS_PER_SPARSE = 4e-11, 1e-9

# It takes the right side and an accuracy, and returns the solution of ``(I + B'B) u = g``.
Solve = Callable[[Array, float], Array]


class Method(StrEnum):
    DIAGONAL = "diagonal Schur complement"
    DENSE = "dense Schur complement"
    SPARSE = "sparse LDL"
    ITERATIVE = "conjugate gradients, then sparse LDL if cheaper"


class MatrixSystem:
    """The equations in which C is the ``maps``, one under another.

    Attributes:
        rows, columns: Those of C that have a coefficient.
        matrix: C on just those.
        method: How the equations are solved, if the time limit leaves room to factorise.
    """

    def __init__(self, maps: Sequence[Affine], width: int) -> None:
        from scipy import sparse

        whole = sparse.vstack([K.sparse(width) for K in maps], format="csr")
        readers = np.bincount(whole.indices, minlength=width)
        self.rows = np.flatnonzero(np.diff(whole.indptr))
        self.columns = np.flatnonzero(readers)
        shape = len(self.rows), len(self.columns)
        renumbered = (np.cumsum(readers > 0) - 1)[whole.indices]
        starts = np.append(whole.indptr[self.rows], whole.nnz)
        self.matrix = sparse.csr_array((whole.data, renumbered, starts), shape)
        self._sizes = [K.size for K in maps]
        self._is_full = 4 * whole.nnz > shape[0] * shape[1]

        if readers.max(initial=0) <= 1:
            self.method = Method.DIAGONAL
        elif min(shape) <= FEW or self._is_full:
            self.method = Method.DENSE
        elif whole.nnz < CALL_COST and self._factor_cost < 3000 * CALL_COST:
            self.method = Method.SPARSE  # So small a matrix would spend its iterations in calls.
        else:
            self.method = Method.ITERATIVE

        self._B = Sparse(self.matrix)
        self._column_scales = np.ones(shape[1])  # D^-1/2.
        self._preconditioner = np.ones(shape[1])
        self._sparse_factor: qdldl.Solver | None = None
        self._iterated_cost = 0.0  # Of conjugate gradients so far, in coefficients.
        self._is_late = False  # The time limit leaves no room to factorise for these weights.
        self._solve: Solve = self._iterate

    @property
    def direct(self) -> bool:
        return self.method != Method.ITERATIVE and not self._is_late

    def describe(self) -> str:
        return str(self.method if self.direct else Method.ITERATIVE)

    def reweigh(self, diagonal: Array, weights: Sequence[Values]) -> None:
        """Form B from D and each map's W, and factorise."""
        C = self.matrix
        self._column_scales = 1 / np.sqrt(diagonal[self.columns])
        row_scales = np.sqrt(joined_values(weights, self._sizes)[self.rows])
        data = C.data * np.repeat(row_scales, np.diff(C.indptr)) * self._column_scales[C.indices]
        self._B = Sparse(type(C)((data, C.indices, C.indptr), C.shape))
        self._factorise()

    def solve(self, g: Array, accuracy: float, out: Array) -> None:
        """Write the solution into its ``columns`` of ``out``."""
        scales = self._column_scales
        out[self.columns] = scales * self._solve(scales * g[self.columns], accuracy)

    def _factorise(self) -> None:
        """Set ``_solve`` for the present B."""
        B = self._B.matrix
        self._is_late = self._seconds_to_factorise() > max(seconds_left(), 0.01)
        if not self.direct:
            self._preconditioner = 1 / (1 + np.bincount(B.indices, B.data**2))  # Jacobi's.
            self._solve = self._iterate
        elif self.method == Method.DIAGONAL:
            minus_inverse = -1 / (1 + np.add.reduceat(B.data**2, B.indptr[:-1]))
            self._solve = lambda g, _: self._plus_adjoint(g, minus_inverse * self._B.apply(g))
        elif self.method == Method.DENSE:
            self._solve = self._dense_solve()
        else:
            self._solve = self._sparse_solve()

    def _seconds_to_factorise(self) -> float:
        if self.method == Method.SPARSE:
            return SECONDS_PER_SPARSE * self._factor_cost
        short, long = sorted(self.matrix.shape)
        return SECONDS_PER_DENSE * short**2 * long if self._is_full else 0.0

    def _dense_solve(self) -> Solve:
        """Factorise ``I + B'B``, or ``I + B B'`` for Woodbury's identity."""
        rows, columns = self.matrix.shape
        B = self._B.matrix.toarray() if self._is_full else self._B.matrix
        by_rows = rows < columns and columns > VERY_FEW
        gram = B @ B.T if by_rows else B.T @ B
        inverse = _cholesky_solve(gram if self._is_full else gram.toarray())
        if not by_rows:
            return lambda g, _: inverse(g)
        if self._is_full:
            return lambda g, _: g - inverse(B @ g) @ B
        return lambda g, _: self._plus_adjoint(g, -inverse(self._B.apply(g)))

    def _sparse_solve(self) -> Solve:
        """Factorise the augmented matrix. Its ordering is found once, and kept for new weights."""
        import qdldl

        rows, columns = self.matrix.shape
        if self._sparse_factor is None:
            self._sparse_factor = qdldl.Solver(_augmented(self._B.matrix), upper=True)
        else:
            self._sparse_factor.update(_augmented(self._B.matrix), upper=True)
        factor, padding = self._sparse_factor, np.zeros(rows)
        return lambda g, _: factor.solve(np.append(g, padding))[:columns]

    def _iterate(self, g: Array, accuracy: float) -> Array:
        """Solve by conjugate gradients, and change to a sparse factor once that has been earned."""
        u, steps = conjugate_gradients(
            lambda u: self._plus_adjoint(u, self._B.apply(u)),
            lambda residual: residual * self._preconditioner,
            g,
            accuracy,
        )
        # A solve with a factor costs about two steps. Forecasting its cost takes about a hundred.
        self._iterated_cost += max(steps - 2, 0) * (self.matrix.nnz + CALL_COST)
        is_due = self.method == Method.ITERATIVE and self._iterated_cost > 100 * self.matrix.nnz
        if is_due and self._iterated_cost > self._factor_cost:
            self.method = Method.SPARSE
            self._factorise()
        return u

    def _plus_adjoint(self, g: Array, y: Array) -> Array:
        """Return ``g + B'y``."""
        result = g.copy()
        self._B.add_adjoint(y, result)
        return result

    @cached_property
    def _factor_cost(self) -> float:
        """About how many operations a solve's sparse factorisations take together.

        A factor fills at most the envelope of a banded ordering, at the cost of the square of each
        row's width. The ordering that is really used does several times better, and a solve
        factorises several times. The cost is infinite if the factor might not fit.
        """
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        upper = _augmented(self.matrix)
        graph = (upper + upper.T).tocsr()
        degrees = np.diff(graph.indptr)
        hubs = degrees > 10 * np.sqrt(len(degrees))  # These go last, at the cost of a full row.
        graph = graph[~hubs][:, ~hubs] if hubs.any() else graph
        places = np.argsort(reverse_cuthill_mckee(graph, symmetric_mode=True))
        firsts = np.minimum.reduceat(places[graph.indices], graph.indptr[:-1])
        widths = places - firsts + float(hubs.sum())
        return float(widths @ widths) if widths.sum() < MOST_FILL else np.inf


def _augmented(B: csr_array) -> csc_array:
    """Return the upper triangle of ``[[I, B'], [B, -I]]``.

    With the right side ``[g, 0]``, its solution is ``[u, B u]``. It is as sparse as B, and it is
    quasi-definite, so it has an LDL factor in any order. Its later columns are B's rows, each
    ending in a -1.
    """
    from scipy import sparse

    rows, columns = B.shape
    ends = B.indptr[1:]
    data = np.append(np.ones(columns), np.insert(B.data, ends, -1.0))
    places = np.append(np.arange(columns), np.insert(B.indices, ends, columns + np.arange(rows)))
    starts = np.append(np.arange(columns), columns + B.indptr + np.arange(rows + 1))
    return sparse.csc_array((data, places, starts), (rows + columns,) * 2)


def _cholesky_solve(gram: Array) -> Callable[[Array], Array]:
    """Return the function that multiplies by ``(I + gram)^-1``. It overwrites ``gram``.

    The diagonal is raised by more than its rounding, so that the factor always exists.
    """
    from scipy.linalg import blas, lapack

    gram.flat[:: len(gram) + 1] = 1 + (1 + 1e-13) * gram.diagonal()
    lower = lapack.dpotrf(gram.T, lower=True, overwrite_a=True)[0]
    return lambda g: blas.dtrsv(lower, blas.dtrsv(lower, g, lower=1), lower=1, trans=1)
