"""Answers that hold no opinion: always one side, or a copy of somebody else's.

Either is named only where chance would not explain it. A few answers are often all alike.
"""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.studies.groups.mixture import Profiles
from cvxclust.studies.groups.responses import Responses

ONE_SIDED = 0.9  # The least share of a person's answers on one side.
SLIP = 0.02  # How often such a person presses the other.
ODDS = 2000.0  # By which the habit must explain them better than any profile, or a coin.
CAMP = 0.2  # From this share of all the voters, those who always give one answer are a camp.
CHANCE_COPIES = 0.01  # The most copies of a person that chance may be expected to make.
FEWEST = 10  # Answers. With fewer, nobody is called a copy.
BLOCK = 2**22  # Pairs of people compared at once.


def one_sided(responses: Responses, profiles: Profiles) -> Array:
    """One bool a person: does pressing one side explain their answers better than ``profiles``?

    A side of the screen is never an opinion, but yes and no are. So voters who nearly always give
    one answer have no habit if they are many, or if they make their exceptions together.
    """
    person, side = responses.person, responses.side
    sided, lead = (
        np.bincount(person, responses.weight * x, responses.people) for x in (side != 0, side)
    )
    pressed = (sided + np.abs(lead)) / 2
    habit = pressed * np.log(1 - SLIP) + (sided - pressed) * np.log(SLIP) - np.log(ODDS)
    found = (pressed >= ONE_SIDED * sided) & (habit > -np.log(2) * sided)
    if not found.any():
        return found
    found &= habit > profiles.posterior(responses.select(found[person] & (side != 0))).likelihood
    active = np.count_nonzero(responses.counts)
    if responses.features.kind != "votes":
        return found & (2 * found.sum() < active)  # If most do, that is what the study is like.
    for camp in (found & (lead > 0), found & (lead < 0)):
        if camp.sum() >= CAMP * active or _share_exceptions(responses.select(camp[person])):
            found = found & ~camp
    return found


def _share_exceptions(votes: Responses) -> bool:
    """Of people who nearly always give one answer: does the other fall on the same questions?

    Slips have one rate on every question. Against that stands a rate for each question, drawn from
    a beta distribution with the same mean and the weight of one answer.
    """
    from scipy.special import betaln, xlogy

    yes, no = np.split(np.bincount(votes.outcome, minlength=2 * votes.questions), 2)
    rate = no.sum() / max(len(votes), 1)
    if not 0 < rate < 1:
        return False
    by_question = betaln(no + rate, yes + 1 - rate) - betaln(rate, 1 - rate)
    return bool((by_question - xlogy(no, rate) - xlogy(yes, 1 - rate)).sum() > np.log(ODDS))


def originals(responses: Responses) -> Array:
    """For each duplicate, the first person with those very answers; -1 for everybody else."""
    people = np.flatnonzero(responses.counts)
    marks = np.random.default_rng(0).integers(2**63, size=2 * responses.questions, dtype=np.uint64)
    sums = np.zeros(responses.people, np.uint64)
    np.add.at(sums, responses.person, marks[responses.outcome])
    _, first, kind, sizes = np.unique(sums[people], True, True, True)
    found = np.full(responses.people, -1)
    # Where most people have many twins, the groups answer without a slip.
    if (sizes == 1).all() or np.median(sizes[kind]) >= max(3, np.sqrt(len(people)) / 2):
        return found
    given = responses.tally[people[first]].sign()
    repeated, copied = np.flatnonzero(sizes > 1), np.zeros(len(sizes), bool)
    for block in np.array_split(repeated, len(repeated) * len(sizes) // BLOCK + 1):
        # Somebody who shares a part of n answers would share them all with the chance part^n.
        counts, shared = given[block].sum(1)[:, None], (given[block] @ given.T).toarray()
        shared[np.arange(len(block)), block] = 0
        copied[block] = ((shared / counts) ** counts @ sizes < CHANCE_COPIES) & (
            counts[:, 0] >= FEWEST
        )
    original = people[first][kind]
    found[people] = np.where(copied[kind] & (original != people), original, -1)
    return found
