"""A map of the items for each group, from its triplets alone. Nonconvex, so uncertified.

    min over X (items x dimensions)   triplet loss(X) + RIDGE ||X||_F^2

This is stochastic triplet embedding (van der Maaten and Weinberger 2012). Items that start on the
wrong side of each other stay there in a plane, so the fit begins with room to spare and is then
flattened.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array, svd
from cvxclust.base.observations import Triplets, Votes
from cvxclust.studies.descent import descend
from cvxclust.studies.descriptions.triplet_loss import TripletTally, checked_triplets, group_tallies

RIDGE = 0.5
SPARE_DIMENSIONS = 3
MAX_DIMENSIONS = 50
ROUGH_TRIPLETS_PER_ITEM = 300  # The first, roomy fit needs no more.


@dataclass(frozen=True, eq=False, repr=False)
class GroupEmbeddings:
    """Each group's map of the items, as `group_embeddings` returns it.

    ``embeddings[group]`` is a DataFrame of shape (items, dimensions). The row of an item that the
    group never saw is NaN.

    Attributes
    ----------
    points : DataFrame
        All the maps, with a row for each (cluster, item).
    agreement : Series
        For each group, the share of its own responses that its map reproduces.
    texts : dict
        The wording of the items, by id.
    """

    points: pd.DataFrame
    agreement: pd.Series
    texts: Mapping[str, str] = field(default_factory=dict)

    def __getitem__(self, group: int) -> pd.DataFrame:
        return self.points.loc[group]

    def __repr__(self) -> str:
        shares = ", ".join(f"group {k} {share:.0%}" for k, share in self.agreement.items())
        return f"<GroupEmbeddings, uncertified; responses reproduced: {shares}>"

    def _repr_html_(self) -> str:
        return f"<p>{repr(self)[1:-1]}</p>{self.points.to_html(max_rows=12)}"


def group_embeddings(
    triplets: Triplets | Votes, labels: ArrayLike, dimensions: int = 2, *, seed: int = 0
) -> GroupEmbeddings:
    """Place the items in space for each group, so that distances reproduce the group's triplets.

    Each map is turned to match the first group's, so that the maps can be compared by eye. The fit
    is nonconvex, and so is not certified.

    Parameters
    ----------
    triplets : Triplets
        The study, such as ``read_study(path).data``.
    labels : int array of shape (people,)
        Each person's group, numbered from 0, or -1 to leave the person out.
    dimensions : int, default 2
        The number of coordinates of an item, from 1 to 50.
    seed : int, default 0
        Seeds the starting places.

    Returns
    -------
    GroupEmbeddings
        The maps, by group.

    Raises
    ------
    InputError
        If the study is not of triplets, ``labels`` does not have a whole number for each person, or
        ``dimensions`` is out of range.

    Examples
    --------
    >>> import cvxclust as cc
    >>> study = cc.simulate.triplet_study(40, 8, per_person=60, mismatch=0.45, dimensions=3)
    >>> cc.group_embeddings(study.triplets, study.labels)[0].shape
    (8, 2)
    """
    if not (isinstance(dimensions, Integral) and 1 <= dimensions <= MAX_DIMENSIONS):
        raise InputError(f"dimensions must be from 1 to {MAX_DIMENSIONS}, not {dimensions!r}.")
    triplets = checked_triplets(triplets)
    names = [f"x{axis + 1}" for axis in range(dimensions)]
    maps, agreement, reference = {}, {}, None
    for group, tally in group_tallies(triplets, labels).items():
        points = _embed(tally, len(triplets.items), dimensions, np.random.default_rng(seed))
        if reference is None:
            reference = points
        left, _, right = svd(points.T @ reference)
        maps[group] = pd.DataFrame(points @ left @ right.T, triplets.items, names)
        maps[group].iloc[_appearances(tally, len(points)) == 0] = np.nan
        agreement[group] = tally.agreement(points)
    return GroupEmbeddings(
        pd.concat(maps, names=["cluster", "item"]),
        pd.Series(agreement, name="agreement").rename_axis("cluster"),
        triplets.texts,
    )


def _embed(tally: TripletTally, items: int, dimensions: int, rng: np.random.Generator) -> Array:
    points = 0.05 * rng.standard_normal((items, dimensions + SPARE_DIMENSIONS))
    points = _minimise(tally.sample(ROUGH_TRIPLETS_PER_ITEM * items, rng), points)
    points = _minimise(tally, _principal_axes(points)[:, :dimensions])
    return _principal_axes(points)


def _minimise(tally: TripletTally, start: Array) -> Array:
    def cost(points: Array) -> tuple[float, Array]:
        loss, weights = tally.loss(tally.margins(points))
        gradient = 2 * (RIDGE * points - tally.push(points, weights))
        return loss + RIDGE * np.square(points).sum(), gradient

    # An item's curvature grows with its responses.
    return descend(cost, start, 1 / np.sqrt(1 + _appearances(tally, len(start)))[:, None], 1e-5)


def _appearances(tally: TripletTally, items: int) -> Array:
    by_pair = np.bincount(np.r_[tally.near, tally.far], np.tile(tally.count, 2))
    return np.bincount(tally.first, by_pair, items) + np.bincount(tally.second, by_pair, items)


def _principal_axes(points: Array) -> Array:
    """Centred, the widest axis first, each signed so that its farthest item is positive."""
    points = points - points.mean(0)
    points = points @ np.linalg.eigh(points.T @ points)[1][:, ::-1]
    return points * np.where(points.max(0) >= -points.min(0), 1, -1)
