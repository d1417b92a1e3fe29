"""Triplets in the array formats of cblearn."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cvxclust.base.errors import InputError
from cvxclust.readers.limits import check_size
from cvxclust.readers.reading import Reading
from cvxclust.readers.study import read_study


def from_cblearn(
    triplets: ArrayLike, responses: ArrayLike | None = None, *, people: ArrayLike | None = None
) -> Reading:
    """Read triplets from the arrays that cblearn uses.

    Parameters
    ----------
    triplets : array of shape (n, 3)
        Rows of (anchor, near, far), or with ``responses`` rows of (anchor, b, c).
    responses : bool or int array of shape (n,), optional
        As in cblearn, True or +1 says that b is nearer to the anchor, False or -1 that c is, and 0
        that neither is. +3 stands for three responses. Note that in our answer matrices the sign is
        the other way round: +1 says that c is nearer.
    people : array of shape (n,), optional
        Who gave each row. cblearn keeps no such ids, and without them all rows are one person's.

    Returns
    -------
    Reading
        The study, as `read_study` would return it.

    Raises
    ------
    InputError
        If the shapes do not match, or the responses are 0 and 1, since 0 is then ambiguous.

    Examples
    --------
    >>> import cvxclust as cc
    >>> made = cc.from_cblearn([[0, 1, 2]], responses=[-1], people=["ann"]).data
    >>> made.items[made.near].tolist()
    ['2']
    """
    queries = np.asarray(triplets)
    if queries.ndim != 2 or queries.shape[1] != 3:
        raise InputError(f"triplets has the shape {queries.shape}. Pass a row of 3 for each.")
    counts = np.ones(len(queries), bool) if responses is None else np.asarray(responses)
    person = np.full(len(queries), "all") if people is None else np.asarray(people)
    for name, values in (("responses", counts), ("people", person)):
        if values.shape != (len(queries),):
            raise InputError(f"{name} has the shape {values.shape}. Pass {len(queries)} values.")
    if counts.dtype == bool:
        counts = np.where(counts, 1, -1)
    elif (
        counts.dtype.kind not in "iuf"
        or not (np.isfinite(counts) & (counts == counts.round())).all()
    ):
        raise InputError("responses must be booleans or whole numbers, such as +1 and -1.")
    elif counts.min(initial=1) == 0:
        raise InputError(
            'A response of 0 could mean "c is nearer" or "undecided", since there is no -1. '
            "Pass responses.astype(bool) for the first, or remove those rows for the second."
        )

    repeats = np.maximum(np.abs(counts.astype(np.float64)), 1)
    check_size("responses", int(repeats.sum()), "responses")
    frame = pd.DataFrame(queries, columns=["anchor", "left", "right"]).assign(person=person)
    frame["choice"] = frame["left"].where(counts > 0, frame["right"]).astype(object)
    frame["choice"] = frame["choice"].where(counts != 0)
    reading = read_study(frame.loc[frame.index.repeat(repeats.astype(np.int64))])
    return replace(reading, layout="cblearn")
