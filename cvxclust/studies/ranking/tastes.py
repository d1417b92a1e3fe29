"""How users' ratings differ: the two leading factors of the ratings, less each item's mean."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array, leading_factors
from cvxclust.base.pairwise.connections import Connections
from cvxclust.studies.ranking.scores import Scores

MOST_ITEMS = 400  # The most compared stand for the rest,
MOST_USERS = 5000  # and so do users at even steps.
NAMED = 3  # Items at each end of the first axis.


class Tastes(NamedTuple):
    """A map of the users and items of the largest set that comparisons link."""

    users: Array  # Indices.
    items: Array  # Indices, the most compared first.
    ratings: Array  # Those users x those items, less each user's mean.
    user_places: Array  # Users x 2.
    item_places: Array  # Those items x 2. A user favours the items that lie in their direction.

    @classmethod
    def of(cls, scores: Scores, links: Connections, counts: Array, best: Array) -> Tastes:
        """``counts`` are each item's comparisons. The ``best`` items are mapped however few."""
        items = np.flatnonzero(links.item_set == 0)
        items = items[np.argsort(-counts[items], kind="stable")]
        items = items[(np.arange(len(items)) < MOST_ITEMS) | np.isin(items, best)]
        ratings = centred_ratings(scores, links, items)
        left, values, right = leading_factors(ratings - ratings.mean(0), 2)
        wide = [(0, 0), (0, 2 - len(values))]
        user_places, item_places = np.pad(left * values, wide), np.pad(right * values, wide)
        return cls(_mapped_users(links), items, ratings, user_places, item_places)

    def ends(self) -> list[Array]:
        """The indices of the few items far to the left on the first axis, and far to the right."""
        found = []
        for place in (-self.item_places[:, 0], self.item_places[:, 0]):
            farthest = np.argsort(-place, kind="stable")[:NAMED]
            found.append(self.items[farthest[place[farthest] >= place.max() / 2]])
        return found


def centred_ratings(scores: Scores, links: Connections, items: Array) -> Array:
    """Scores on items of the largest set, less each user's mean, for the users who have any."""
    in_set, users = links.item_set == 0, _mapped_users(links)
    left, right, offsets = scores
    right, offsets = right - right[in_set].mean(0), offsets - offsets[in_set].mean()
    return (left[users] @ right[items].T + offsets[items]).astype(np.float32)


def _mapped_users(links: Connections) -> Array:
    users = np.flatnonzero(links.visited[:, 0])
    return users[np.linspace(0, len(users) - 1, min(len(users), MOST_USERS)).astype(int)]
