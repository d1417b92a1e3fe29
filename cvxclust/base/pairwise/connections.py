"""What the comparisons connect. A rating that nothing connects would be the penalty's guess."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from cvxclust.base.linalg.factors import Array
from cvxclust.base.pairwise.matrix import ComparisonMatrix


class Connections(NamedTuple):
    """Items share a set if a chain of comparisons, by any users, links them.

    Sets are numbered from 0 by falling size; an item that was never compared has -1.
    """

    item_set: Array
    visited: Array  # users x sets: whether the user made a comparison in the set

    @classmethod
    def of(cls, comparisons: ComparisonMatrix) -> Connections:
        (users, items), ends = comparisons.shape, (comparisons.winner, comparisons.loser)
        graph = sparse.coo_array((np.ones(len(comparisons), bool), ends), (items, items))
        component = csgraph.connected_components(graph, directed=False)[1]
        sizes = np.bincount(component)
        number = np.argsort(np.argsort(-sizes, kind="stable"))
        item_set = np.where(sizes > 1, number, -1)[component]
        visited = np.zeros((users, item_set.max() + 1), bool)
        visited[comparisons.user, item_set[comparisons.winner]] = True
        return cls(item_set, visited)

    @property
    def sets(self) -> int:
        return int(self.visited.shape[1])

    @property
    def idle_users(self) -> Array:
        return np.flatnonzero(~self.visited.any(axis=1))

    @property
    def idle_items(self) -> Array:
        return np.flatnonzero(self.item_set < 0)

    def rated(self) -> Array:
        """Users x items: whether the item is linked to one that the user compared."""
        return self.visited[:, self.item_set] & (self.item_set >= 0)

    def comparable(self, user: Array, left: Array, right: Array) -> Array:
        """Whether the two items are linked to each other, and to the user."""
        home = self.item_set[left]
        return (home >= 0) & (home == self.item_set[right]) & self.visited[user, home]
