"""Rows that tie two entries together, ``a x_j +- a x_k = h``, solved a whole tree at a time.

Row by row, a chain or a star of k such rows needs about k^2 sweeps to settle. On a spanning
forest, two passes give the same step for all their multipliers at once.
"""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.jit import strict_kernel
from cvxclust.engines.admm.constrained.prox_kernels import FREE, LOWER, REACH, UPPER
from cvxclust.terms.bridge.program import Compressed


@strict_kernel
def forest(rows: Compressed, equalities: Array, width: int) -> Array:
    """(row, stored entry of the child, of the parent) for each edge, children before parents.

    A lone pair is left out, since a sweep solves it.
    """
    start, column_of, entry_of = rows
    leader, degree, edges = np.arange(width), np.zeros(width, np.int64), np.zeros(width, np.int64)
    for i in equalities:
        k = start[i]
        if start[i + 1] - k == 2 and abs(entry_of[k]) == abs(entry_of[k + 1]):
            a, b = _find(leader, column_of[k]), _find(leader, column_of[k + 1])
            if a != b:
                leader[a] = b
                for j in column_of[k : k + 2]:
                    degree[j] += 1
                    edges[j] += i  # At a leaf, the sum is its one edge.
    found, count, degrees = np.empty((degree.sum() // 2, 3), np.int64), 0, degree.copy()
    for leaf in range(width):
        child = leaf
        while degree[child] == 1:
            i = edges[child]
            own = start[i] if column_of[start[i]] == child else start[i] + 1
            other = 2 * start[i] + 1 - own
            parent = column_of[other]
            if degrees[child] + degrees[parent] > 2:
                found[count, 0], found[count, 1], found[count, 2] = i, own, other
                count += 1
            degree[child], degree[parent], edges[parent] = 0, degree[parent] - 1, edges[parent] - i
            if parent > leaf:
                break
            child = parent
    return found[:count]


@strict_kernel
def _find(leader: Array, j: int) -> int:
    while leader[j] != j:
        leader[j] = leader[leader[j]]
        j = leader[j]
    return j


@strict_kernel
def settle(edges: Array, rows: Compressed, rhs: Array, cells: Array, z: Array, work: Array) -> None:
    """Ascend in all the forest's multipliers. ``work`` has two entries a column.

    Going up, a node gathers its subtree's cost ``W y^2 / 2 - B y`` of taking the value y. Going
    down, its parent's value gives its own, which is kept as ``B / W``.
    """
    _, column_of, entry_of = rows
    for n in range(len(edges)):
        for j in (column_of[edges[n, 1]], column_of[edges[n, 2]]):
            work[j, 0] = 1 / cells[j, REACH]
            work[j, 1] = work[j, 0] * min(max(cells[j, FREE], cells[j, LOWER]), cells[j, UPPER])
    for n in range(len(edges)):
        i, own, other = edges[n, 0], edges[n, 1], edges[n, 2]
        child, parent, a = column_of[own], column_of[other], entry_of[own]
        work[parent, 0] += work[child, 0]
        work[parent, 1] -= entry_of[other] / a * (work[child, 1] - work[child, 0] * rhs[i] / a)
    for n in range(len(edges) - 1, -1, -1):
        i, own, other = edges[n, 0], edges[n, 1], edges[n, 2]
        child, parent, a = column_of[own], column_of[other], entry_of[own]
        value = (rhs[i] - entry_of[other] * work[parent, 1] / work[parent, 0]) / a
        change = (work[child, 1] - work[child, 0] * value) / a
        work[child, 1] = work[child, 0] * value
        z[i] += change
        cells[child, FREE] -= a * cells[child, REACH] * change
        cells[parent, FREE] -= entry_of[other] * cells[parent, REACH] * change
