"""Normal equations with a sparse matrix C, scaled to ``I + B'B`` for ``B = W^1/2 C D^-1/2``.

Rows that share no column make ``I + B B'`` diagonal. With few rows or few columns, that side's
matrix is inverted whole. Otherwise conjugate gradients run until they have cost as much as a
sparse factorisation would, which then takes over.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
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

FEW = 700  # Rows or columns, whose dense inverse costs about as much as ten iterations.
VERY_FEW = 150  # Columns. Their own inverse is then as quick as the rows', and loses fewer digits.
CALL = 30_000  # What a step's Python calls cost, in entries of the matrix.
MOST_FILL = 1e8  # Entries of a factor: about 1.6 GB.
SECONDS_PER_DENSE, SECONDS_PER_SPARSE = 4e-11, 1e-9  # Of one operation of a factorisation.


class MatrixSystem:
    """``(D + C'W C) x = g``, where C is the ``maps`` one under another.

    ``matrix`` is C on just the ``rows`` and the ``columns`` that have coefficients.
    """

    def __init__(self, maps: Sequence[Affine], width: int) -> None:
        from scipy import sparse

        self.sizes = [K.size for K in maps]
        matrix = sparse.vstack([K.sparse(width) for K in maps], format="csr")
        self.rows = np.flatnonzero(np.diff(matrix.indptr))
        readers = np.bincount(matrix.indices, minlength=width)
        self.columns = np.flatnonzero(readers)
        places = (np.cumsum(readers > 0) - 1)[matrix.indices]
        starts = np.append(matrix.indptr[self.rows], matrix.nnz)
        shape = len(self.rows), len(self.columns)
        self.matrix = sparse.csr_array((matrix.data, places, starts), shape)
        self.dense = 4 * matrix.nnz > shape[0] * shape[1]
        self.method = "iterative"
        if readers.max(initial=0) <= 1:
            self.method = "diagonal Schur complement"
        elif min(shape) <= FEW or self.dense:
            self.method = "dense Schur complement"
        elif matrix.nnz < CALL and self._factor_cost < 3000 * CALL:
            self.method = "sparse LDL"
        self.spent = 0.0  # By conjugate gradients, in entries of the matrix.
        self._is_late = False  # The time limit leaves no room for this weighing's factorisation.
        self.factor: qdldl.Solver | None = None
        self.B = Sparse(self.matrix)
        self.scale = self.jacobi = np.ones(shape[1])  # D^-1/2, and the preconditioner.
        self._solve: Callable[[Array, float], Array] = self._iterate

    @property
    def direct(self) -> bool:
        return self.method != "iterative" and not self._is_late

    def describe(self) -> str:
        return self.method if self.direct else "conjugate gradients, then sparse LDL if cheaper"

    def reweigh(self, diagonal: Array, weights: Sequence[Values]) -> None:
        matrix, self.scale = self.matrix, 1 / np.sqrt(diagonal[self.columns])
        roots = np.sqrt(joined_values(weights, self.sizes)[self.rows])
        data = matrix.data * np.repeat(roots, np.diff(matrix.indptr)) * self.scale[matrix.indices]
        self.B = Sparse(type(matrix)((data, matrix.indices, matrix.indptr), matrix.shape))
        self._prepare()

    def solve(self, g: Array, accuracy: float, out: Array) -> None:
        """Write the solution into its ``columns`` of ``out``."""
        out[self.columns] = self.scale * self._solve(self.scale * g[self.columns], accuracy)

    def _prepare(self) -> None:
        """Set ``_solve``, for ``I + B'B``. By rows, its inverse is ``I - B'(I + B B')^-1 B``."""
        B, (rows, columns) = self.B, self.matrix.shape
        self._is_late = self._seconds() > max(seconds_left(), 0.01)
        if not self.direct:
            self.jacobi = 1 / (1 + np.bincount(B.matrix.indices, B.matrix.data**2))
            self._solve = self._iterate
        elif self.method == "diagonal Schur complement":
            gain = -1 / (1 + np.add.reduceat(B.matrix.data**2, B.matrix.indptr[:-1]))
            self._solve = lambda g, _: self._pulled(g, gain * B.apply(g))
        elif self.method == "dense Schur complement":
            whole = B.matrix.toarray() if self.dense else B.matrix
            by_rows = rows < columns and columns > VERY_FEW
            gram = whole @ whole.T if by_rows else whole.T @ whole
            inverse = _inverse(gram if self.dense else gram.toarray())
            if not by_rows:
                self._solve = lambda g, _: inverse(g)
            elif self.dense:
                self._solve = lambda g, _: g - inverse(whole @ g) @ whole
            else:
                self._solve = lambda g, _: self._pulled(g, -inverse(B.apply(g)))
        else:
            factor, padding = self._factorised(), np.zeros(rows)
            self._solve = lambda g, _: factor.solve(np.append(g, padding))[:columns]

    def _seconds(self) -> float:
        """Return about how long the method takes to factorise."""
        if self.method == "sparse LDL":
            return SECONDS_PER_SPARSE * self._factor_cost
        short, long = sorted(self.matrix.shape)
        return SECONDS_PER_DENSE * short**2 * long if self.dense else 0.0

    def _pulled(self, g: Array, pull: Array) -> Array:
        """Return ``g + B' pull``."""
        result = g.copy()
        self.B.add_adjoint(pull, result)
        return result

    def _iterate(self, g: Array, accuracy: float) -> Array:
        x, steps = conjugate_gradients(
            lambda x: self._pulled(x, self.B.apply(x)), lambda r: r * self.jacobi, g, accuracy
        )
        # A factorisation's own solve costs about two steps, and its ordering about a hundred.
        self.spent += max(steps - 2, 0) * (self.matrix.nnz + CALL)
        is_due = self.method == "iterative" and self.spent > 100 * self.matrix.nnz
        if is_due and self.spent > self._factor_cost:
            self.method = "sparse LDL"
            self._prepare()
        return x

    def _system(self, B: csr_array) -> csc_array:
        """Return the upper triangle of ``[[I, B'], [B, -I]]``, column by column."""
        from scipy import sparse

        rows, columns = B.shape
        ends = B.indptr[1:]
        data = np.append(np.ones(columns), np.insert(B.data, ends, -1.0))
        places = np.append(
            np.arange(columns), np.insert(B.indices, ends, columns + np.arange(rows))
        )
        starts = np.append(np.arange(columns), columns + B.indptr + np.arange(rows + 1))
        return sparse.csc_array((data, places, starts), (rows + columns,) * 2)

    def _factorised(self) -> qdldl.Solver:
        import qdldl

        if self.factor is None:
            self.factor = qdldl.Solver(self._system(self.B.matrix), upper=True)
        else:
            self.factor.update(self._system(self.B.matrix), upper=True)
        return self.factor

    @cached_property
    def _factor_cost(self) -> float:
        """The work of a solve's several factorisations, by a banded ordering's envelope."""
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        upper = self._system(self.matrix)
        graph = (upper + upper.T).tocsr()
        degrees = np.diff(graph.indptr)
        hubs = degrees > 10 * np.sqrt(len(degrees))  # These go last, at the cost of a full row.
        graph = graph[~hubs][:, ~hubs] if hubs.any() else graph
        places = np.argsort(reverse_cuthill_mckee(graph, symmetric_mode=True))
        firsts = np.minimum.reduceat(places[graph.indices], graph.indptr[:-1])
        widths = places - firsts + float(hubs.sum())
        return float(widths @ widths) if widths.sum() < MOST_FILL else np.inf


def _inverse(gram: Array) -> Callable[[Array], Array]:
    """Return the solve with ``I + gram``. The diagonal is raised by more than its rounding."""
    from scipy.linalg import blas, lapack

    gram.flat[:: len(gram) + 1] = 1 + (1 + 1e-13) * gram.diagonal()
    lower = lapack.dpotrf(gram.T, lower=True, overwrite_a=True)[0]
    return lambda g: blas.dtrsv(lower, blas.dtrsv(lower, g, lower=1), lower=1, trans=1)
