"""Conic data in units that do not depend on the user's.

The rows and columns of ``[[A, b], [c', 0]]`` are scaled until the logarithms of its entries are
least in the mean square (Curtis and Reid 1972). The result is the same from any starting units,
which is not so for the solvers' own scaling.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from cvxclust.base.linalg.factors import Array

ORDINARY = 1e3
# As CVXPY gives them to a solver: sparse P and A, vectors b and c, and its own notes on the cones.
Data = Mapping[str, Any]


class Scaling(NamedTuple):
    """The scaled ``data``, and the factors that take their solution back to the user's units."""

    data: Data
    x_units: Array
    y_units: Array

    @classmethod
    def of(cls, data: Data, cone_sizes: list[int]) -> Scaling:
        """The rows of one cone get one factor, which keeps them in it."""
        A, b, c, P = sparse.coo_array(data["A"]), data["b"], data["c"], data.get("P")
        cone = np.repeat(np.arange(len(cone_sizes)), cone_sizes)
        # The unknowns: a logarithm for each column and for each cone, then x's and the cost's.
        rows, x, cost = len(c) + cone, len(c) + len(cone_sizes), len(c) + len(cone_sizes) + 1
        # Each group is some entries, and the unknowns whose sum is added to each one's logarithm.
        groups: list[tuple[Array, list[tuple[int | Array, int]]]] = [
            (A.data, [(A.col, 1), (rows[A.row], 1)]),
            (b, [(rows, 1), (x, 1)]),
            (c, [(np.arange(len(c)), 1), (cost, 1)]),
        ]
        if P is not None:
            groups.append((P.diagonal(), [(np.arange(len(c)), 2), (cost, 1), (x, -1)]))
        blocks, logs = [], []
        for values, unknowns in groups:
            kept = np.flatnonzero(np.isfinite(values) & (values != 0))
            cells = [np.broadcast_to(place, len(values))[kept] for place, _ in unknowns]
            entries = np.repeat([1.0 * share for _, share in unknowns], len(kept))
            at = np.tile(np.arange(len(kept)), len(cells)), np.concatenate(cells)
            blocks.append(sparse.csr_array((entries, at), (len(kept), cost + 1)))
            logs.append(-np.log(np.abs(values[kept])))
        system = sparse.vstack(blocks)
        lengths = np.sqrt(np.maximum(system.power(2).sum(axis=0), 1.0))
        found = np.exp(lsqr(system / lengths, np.concatenate(logs), iter_lim=500)[0] / lengths)
        across, down = sparse.diags_array(found[: len(c)]), found[rows]
        scaled = {
            "A": sparse.csc_array(sparse.diags_array(down) @ A @ across),
            "b": found[x] * down * b,
            "c": found[cost] * (across @ c),
        }
        if P is not None:
            scaled["P"] = sparse.csc_array(found[cost] / found[x] * (across @ P @ across))
        return cls({**data, **scaled}, found[: len(c)] / found[x], down / found[cost])

    def primal(self, x: Array) -> Array:
        return self.x_units * x

    def dual(self, y: Array) -> Array:
        return self.y_units * y


def scalings(data: Data, cone_sizes: Callable[[], list[int]]) -> Iterator[Scaling | None]:
    """Yield None for the data as they are, and their scaling: the likelier to succeed first."""
    if is_first := _is_ordinary(data):
        yield None
    yield Scaling.of(data, cone_sizes())
    if not is_first:
        yield None


def _is_ordinary(data: Data) -> bool:
    """Is each of A, b and c of a size that the solvers' own scaling mends?"""
    sizes = [
        np.abs(part).max(initial=0.0) or 1.0 for part in (data["A"].data, data["b"], data["c"])
    ]
    return all(1 / ORDINARY < size < ORDINARY for size in sizes)
