"""Make a quadratic objective separable: ``x'P x = sum(d x^2) + ||F x||^2``."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from cvxclust.base.limits import require_memory
from cvxclust.base.linalg.factors import Array
from cvxclust.terms.bridge.program import Program


def with_quadratic(program: Program, quadratic: sparse.sparray) -> Program:
    """Add ``1/2 x'P x``. Cross terms become new last columns t and new last rows ``F x = t``."""
    diagonal, factor = _split(sparse.csr_array(quadratic))
    program, count = replace(program, curvature=program.curvature + diagonal), factor.shape[0]
    if count == 0:
        return program
    rows = len(program.rhs) + np.arange(count)
    return program.with_rows(factor, np.zeros(count), -np.inf).with_slacks(rows, np.ones(count))


def _split(quadratic: sparse.csr_array) -> tuple[Array, sparse.csr_array]:
    diagonal = quadratic.diagonal()
    if np.count_nonzero(quadratic.data) == np.count_nonzero(diagonal):
        return diagonal, sparse.csr_array((0, len(diagonal)))
    quadratic = (quadratic + quadratic.T) / 2
    cross = sparse.triu(quadratic, k=1, format="coo")
    rest = 2 * diagonal - abs(quadratic).sum(axis=1)
    if np.all(rest >= -1e-13 * diagonal):
        # Diagonally dominant, like a graph's Laplacian: one short row for each cross term.
        roots, edges = np.sqrt(np.abs(cross.data)), np.tile(np.arange(cross.nnz), 2)
        entries = np.concatenate([roots, np.sign(cross.data) * roots])
        cells = (edges, np.concatenate([cross.row, cross.col]))
        factor = sparse.csr_array((entries, cells), shape=(cross.nnz, len(diagonal)))
        return np.where(rest > 1e-13 * diagonal, rest, 0.0), factor
    return _by_eigenvectors(quadratic, diagonal)


def _by_eigenvectors(quadratic: sparse.csr_array, rest: Array) -> tuple[Array, sparse.csr_array]:
    from scipy.sparse.csgraph import connected_components

    labels = connected_components(quadratic, directed=False)[1]
    sizes = np.bincount(labels)
    way_out = "State it as sum_squares(F @ x) with a sparse F."
    require_memory(100.0 * float(sizes @ sizes), "Factorising the quadratic form", way_out)
    coupled = np.flatnonzero(sizes[labels] > 1)
    coupled = coupled[np.argsort(labels[coupled], kind="stable")]
    roots = []
    for members in np.split(coupled, np.cumsum(sizes[sizes > 1])[:-1]):
        values, vectors = np.linalg.eigh(quadratic[members][:, members].toarray())
        kept = values > 1e-14 * values[-1]
        roots.append(sparse.csr_array((vectors[:, kept] * np.sqrt(values[kept])).T))
    rest[coupled] = 0.0
    return rest, sparse.block_diag(roots, "csr") @ sparse.eye_array(len(rest), format="csr")[
        coupled
    ]
