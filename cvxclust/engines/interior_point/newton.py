"""The linear system of a step: ``(Q + sum_k hessian_k) dw = r``.

Large cones fill it on the unknowns that they read. Many of the others fall into small groups that
touch each other only through those, such as the variables of one small cone. Each such group is
inverted and eliminated, and what is left is factorised as a dense matrix.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from cvxclust.base.linalg.factors import Array
from cvxclust.engines.interior_point.cones import Cones

ALL_DENSE = 300  # Unknowns. So few are as quick to factorise whole, which loses fewer digits.
LARGEST_GROUP = 30
RIDGES = (1e-14, 1e-11, 1e-8)  # Of the diagonal. Rows that repeat each other make it singular.


class NewtonSystem:
    """``dense`` and ``grouped`` are the two kinds of unknowns, the latter in order of their groups.

    The first ``primal_count`` unknowns are variables, and the rest are multipliers.
    """

    def __init__(self, Q: sparse.csr_array, cones: Sequence[Cones], primal_count: int) -> None:
        self.Q = Q
        self.cones = cones
        self._is_symmetric = not Q[primal_count:].nnz
        links = abs(Q) + sum(abs(c.hessian()) + _cone_links(c) for c in cones if c.is_sparse)
        is_dense = np.full(Q.shape[0], Q.shape[0] <= ALL_DENSE)
        for cone in (cone for cone in cones if not cone.is_sparse):
            is_dense[cone.columns] = True

        # A group that is too large first loses its multipliers, which may be all that joins it.
        labels, sizes = _groups(links, is_dense)
        is_dense[primal_count:] |= sizes[primal_count:] > LARGEST_GROUP
        labels, sizes = _groups(links, is_dense)
        is_dense |= sizes > LARGEST_GROUP
        first = self._sparse_part()
        for members in _by_size(labels, sizes, is_dense):
            is_singular = np.linalg.matrix_rank(_blocks(first, members)) < members.shape[1]
            is_dense[members[is_singular]] = True
        self._members = _by_size(labels, sizes, is_dense)
        self.dense = np.flatnonzero(is_dense)
        self.grouped = np.concatenate([np.zeros(0, int), *self._members], axis=None)
        places = np.cumsum(is_dense) - 1
        self._filling = [(cone, places[cone.columns]) for cone in cones if not cone.is_sparse]

    def factorised(self) -> Callable[[Array], Array]:
        """Return the solver for the cones' present points."""
        dense, grouped, part = self.dense, self.grouped, self._sparse_part()
        inverses = [_block_diagonal(np.linalg.inv(_blocks(part, m))) for m in self._members]
        inverse = sparse.block_diag([sparse.csr_array((0, 0)), *inverses], format="csr")
        upper, lower = part[dense][:, grouped], inverse @ part[grouped][:, dense]
        matrix = (part[dense][:, dense] - upper @ lower).toarray()
        for cone, places in self._filling:
            if len(places) == len(matrix):
                matrix += cone.hessian()
            else:
                matrix[np.ix_(places, places)] += cone.hessian()
        solve_dense = _dense_solver(matrix, self._is_symmetric or not self.Q[dense][:, dense].nnz)

        def solve(r: Array) -> Array:
            w, own = np.empty(len(r)), inverse @ r[grouped]
            w[dense] = solve_dense(r[dense] - upper @ own)
            w[grouped] = own - lower @ w[dense]
            return w

        return solve

    def _sparse_part(self) -> sparse.csr_array:
        return sparse.csr_array(sum((c.hessian() for c in self.cones if c.is_sparse), self.Q))


def _cone_links(cone: Cones) -> sparse.csr_array:
    """Return a matrix with an entry for each two unknowns that one of these cones reads."""
    count, A = len(cone.L), cone.A
    by_cone = sparse.csr_array((np.ones(A.nnz), A.indices, A.indptr[:: A.shape[0] // count]), (count, A.shape[1]))
    return by_cone.T @ by_cone


def _groups(links: sparse.csr_array, is_dense: Array) -> tuple[Array, Array]:
    """Return each unknown's connected group, without the dense ones; and the size of that group."""
    kept = sparse.diags_array(1.0 * ~is_dense)
    graph = sparse.csr_array(kept @ links @ kept)
    graph.eliminate_zeros()
    labels = connected_components(graph, directed=False)[1]
    return labels, np.bincount(labels)[labels]


def _by_size(labels: Array, sizes: Array, is_dense: Array) -> list[Array]:
    """Return an array for each size of group, with a row for each group's members."""
    order = np.flatnonzero(~is_dense)
    order = order[np.argsort(labels[order], kind="stable")]
    return [order[sizes[order] == size].reshape(-1, size) for size in np.unique(sizes[order])]


def _blocks(matrix: sparse.csr_array, members: Array) -> Array:
    rows, columns = np.broadcast_arrays(members[:, :, None], members[:, None, :])
    return matrix[rows.ravel(), columns.ravel()].reshape(rows.shape)


def _block_diagonal(blocks: Array) -> sparse.bsr_array:
    return sparse.bsr_array((blocks, np.arange(len(blocks)), np.arange(len(blocks) + 1)))


def _dense_solver(matrix: Array, is_symmetric: bool) -> Callable[[Array], Array]:
    """Factorise the matrix, scaled to a unit diagonal where it has one. It is overwritten."""
    if not len(matrix):
        return lambda r: r
    diagonal = matrix.diagonal().copy()
    scales = np.where(diagonal > 0, diagonal, 1.0) ** -0.5
    if (empty := diagonal <= 0).any():  # A free variable, or a row of only such.
        lengths = np.linalg.norm(matrix[empty] * scales, axis=1)
        scales[empty] = 1 / np.where(lengths > 0, lengths, 1.0)
    matrix *= scales
    matrix *= scales[:, None]
    for ridge in RIDGES:
        np.fill_diagonal(matrix, ~empty + ridge)
        if not is_symmetric:
            factor = linalg.lu_factor(matrix, overwrite_a=True, check_finite=False)
            return lambda r: scales * linalg.lu_solve(factor, scales * r, check_finite=False)
        root, failed = linalg.lapack.dpotrf(matrix.T, lower=True, clean=False)
        if not failed:
            return lambda r: scales * linalg.cho_solve((root, True), scales * r, check_finite=False)
    raise np.linalg.LinAlgError("The interior-point system is not definite.")
