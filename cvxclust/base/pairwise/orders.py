"""What each user's comparisons imply: cycles, chains, and the lowest ratings that obey them.

The graph has a node for each (user, item) that was compared, and an edge from winner to loser.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from cvxclust.base.answers import Labels
from cvxclust.base.linalg.factors import Array
from cvxclust.base.pairwise.matrix import ComparisonMatrix


class Walk(NamedTuple):
    """One user's ``items[0] > items[1] > ...``, with = in place of > where ``tied``."""

    user: int
    items: list[int]
    tied: list[bool]

    @property
    def steps(self) -> int:
        return self.tied.count(False)

    def describe(self, labels: Labels | None) -> str:
        """Such as ``user 'u': 'a' > 'b' = 'c'``, in the users' own ids if there are any."""
        user = labels[0].tolist()[self.user] if labels else self.user
        names = labels[1][self.items].tolist() if labels else self.items
        signs = ("=" if tie else ">" for tie in self.tied)
        links = [f"{sign} {name!r}" for sign, name in zip(signs, names[1:], strict=True)]
        if len(links) > 40:
            links[20:-19] = [f"> ... ({len(links) - 39:,} more)"]
        return " ".join([f"user {user!r}: {names[0]!r}", *links])


class Orders:
    def __init__(self, comparisons: ComparisonMatrix) -> None:
        self.shape, self.tied = comparisons.shape, comparisons.tied
        self.cells, nodes = np.unique(np.concatenate(comparisons.cells), return_inverse=True)
        self.above, self.below = np.split(nodes, 2)
        self.graph = self._graph(np.ones(len(self.tied), bool))
        # Items that a user ties, directly or not, share a component; so do those on a cycle.
        self.count, self.component = csgraph.connected_components(self.graph, connection="strong")

    def on_cycle(self) -> Array:
        """One bool a comparison: is it a strict preference that the user's others contradict?"""
        return (self.component[self.above] == self.component[self.below]) & ~self.tied

    def cycle(self) -> Walk | None:
        """A cycle with a strict preference on it, if there is one. No ratings obey such a cycle."""
        if not (rows := np.flatnonzero(self.on_cycle())).size:
            return None
        top, next_one = self.above[rows[0]], self.below[rows[0]]
        return self._walk([top, *self._shortest_path(self.graph, next_one, top)])

    def levels(self) -> Array:
        """Users x items: ratings in which each winner leads by at least 1. Needs no cycle.

        Each user's compared items have a mean of 0, and the others are 0.
        """
        heights, users = self._heights(), self.cells // self.shape[1]
        matrix = np.zeros(self.shape)
        means = np.bincount(users, heights) / np.maximum(1, np.bincount(users))
        matrix.flat[self.cells] = heights - means[users]
        return matrix

    def longest_chain(self) -> Walk:
        """A chain with the most strict steps. Needs no cycle."""
        heights = self._heights()
        tight = self._graph(heights[self.above] - heights[self.below] == ~self.tied)
        top = int(heights.argmax())
        reached = csgraph.breadth_first_order(tight, top, return_predecessors=False)
        return self._walk(self._shortest_path(tight, top, reached[heights[reached].argmin()]))

    def _heights(self) -> Array:
        """Peel off, level by level, the components that beat nothing that is left."""
        above, below = (self.component[ends[~self.tied]] for ends in (self.above, self.below))
        beaten_by = sparse.csr_array((np.ones(len(above)), (below, above)), (self.count,) * 2)
        waiting = np.bincount(beaten_by.indices, minlength=self.count)
        heights, level, height = np.zeros(self.count, np.int64), np.flatnonzero(waiting == 0), 0
        while level.size:
            heights[level], height = height, height + 1
            winners, times = np.unique(beaten_by[level].indices, return_counts=True)
            waiting[winners] -= times
            level = winners[waiting[winners] == 0]
        return heights[self.component]

    def _graph(self, rows: Array) -> sparse.csr_array:
        ends = self.above[rows].astype(np.int32), self.below[rows].astype(np.int32)
        return sparse.csr_array((np.ones(len(ends[0])), ends), (len(self.cells),) * 2)

    @staticmethod
    def _shortest_path(graph: sparse.csr_array, start: int, end: int) -> list[int]:
        before, path = csgraph.breadth_first_order(graph, start)[1], [end]
        while path[-1] != start:
            path.append(before[path[-1]])
        return path[::-1]

    def _walk(self, nodes: list[int]) -> Walk:
        users, items = np.divmod(self.cells[nodes], self.shape[1])
        strict = self._graph(~self.tied)[nodes[:-1], nodes[1:]] if len(nodes) > 1 else []
        return Walk(int(users[0]), items.tolist(), [not times for times in strict])
