"""The matrix of ``<A_i, W A_j W>``, for sparse symmetric matrices A_j and a dense W.

Between two matrices of few entries, it is a sum over their pairs of entries. For one of many,
``W A_j W`` is formed, and then paired with all the others (Fujisawa, Kojima and Nakata 1997).
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.jit import kernel

PAIR_PRICE = 40  # A pair of entries costs as much as this many multiplications of a dense product,
CALL_PRICE = 1e6  # and forming one matrix costs this many beside its own.


class Congruences:
    def __init__(self, A: sparse.csr_array, side: int) -> None:
        """Each column of A is a flattened A_j."""
        self.matrices = sparse.csr_array(A.T)
        counts = np.diff(self.matrices.indptr)
        by_pairs = PAIR_PRICE * counts * (self.matrices.nnz / 8)
        by_forming = (
            CALL_PRICE + 2 * np.minimum(counts, side) * side**2 + PAIR_PRICE * self.matrices.nnz
        )
        is_formed = by_forming < by_pairs

        # Those that are formed, each as the rows that it has entries in.
        self.formed: list[tuple[int, Array, Array]] = []
        for j in np.flatnonzero(is_formed):
            own = slice(*self.matrices.indptr[j : j + 2])
            rows, columns = np.divmod(self.matrices.indices[own], side)
            used, places = np.unique(rows, return_inverse=True)
            block = np.zeros((len(used), len(used)))
            block[places, np.searchsorted(used, columns)] = self.matrices.data[own]
            self.formed.append((int(j), used, block))

        # The others by their upper triangles, where an entry off the diagonal stands for two.
        entries = self.matrices.tocoo()
        rows, columns = np.divmod(entries.col, side)
        kept = (rows <= columns) & ~is_formed[entries.row]
        values = entries.data[kept] * np.where(rows == columns, 1.0, 2.0)[kept]
        starts = np.append(0, np.cumsum(np.bincount(entries.row[kept], minlength=len(counts))))
        self.triangles = (
            *(x.astype(np.uint32) for x in (starts, rows[kept], columns[kept])),
            values,
        )

    def gram(self, W: Array) -> Array:
        gram = _by_pairs(*self.triangles, W)
        for j, used, block in self.formed:
            rows = W[used]
            gram[j] = gram[:, j] = self.matrices @ (rows.T @ (block @ rows)).ravel()
        return gram


@kernel
def _by_pairs(starts: Array, rows: Array, columns: Array, values: Array, W: Array) -> Array:
    count = len(starts) - 1
    gram = np.zeros((count, count))
    for i in range(count):
        for own in range(starts[i], starts[i + 1]):
            first, second, weight = W[rows[own]], W[columns[own]], values[own] / 2
            for j in range(i + 1):
                total = 0.0
                for k in range(starts[j], starts[j + 1]):
                    c, d = rows[k], columns[k]
                    total += values[k] * (first[c] * second[d] + first[d] * second[c])
                gram[i, j] += weight * total
        for j in range(i):
            gram[j, i] = gram[i, j]
    return gram
