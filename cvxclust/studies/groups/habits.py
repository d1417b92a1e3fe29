"""People who press one side whatever the question, and so give no opinion.

The habit is named only where chance would not explain it. A few answers are often all alike.
"""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.logistic import softplus
from cvxclust.studies.groups.mixture import FEWEST_PEOPLE, Profiles
from cvxclust.studies.groups.responses import Responses

ONE_SIDED = 0.9  # The least share of a person's answers on one side.
SLIP = 0.02  # How often such a person presses the other.
ODDS = 2000.0  # By which the habit must explain them better than any profile, or a coin.
CAMP = 0.2  # From this share of all the voters, those who always give one answer are a camp.


def one_sided(responses: Responses, profiles: Profiles) -> Array:
    """One bool a person: does pressing one side explain their answers better than ``profiles``?

    A side of the screen is never an opinion, but yes and no are. So voters who nearly always give
    one answer have no habit if a profile does much the same, or if they are enough for a camp.
    Those who make some exceptions may be following a key like anybody else, so ``FEWEST_PEOPLE``
    of them are enough. Those who make none must be the share ``CAMP`` of all the voters.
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
    found &= _against_every_profile(responses.select(found[person]), profiles, np.sign(lead))
    is_selective = pressed < sided
    for same_way in (lead > 0, lead < 0):
        for kind, fewest in ((is_selective, FEWEST_PEOPLE), (~is_selective, CAMP * active)):
            camp = found & same_way & kind
            if camp.sum() >= fewest:
                found = found & ~camp
    return found


def _against_every_profile(votes: Responses, profiles: Profiles, usual: Array) -> Array:
    """One bool a person: do they give their ``usual`` answer even where a profile gives the other?

    Only there does a habit show. Elsewhere, a group's keenest member answers just the same.
    """
    margins = (votes.design @ profiles.scores)[votes.question]
    towards_usual = usual[votes.person, None] * margins
    by_habit = np.log(np.where(votes.answer == usual[votes.person], 1 - SLIP, SLIP))
    by_profile = -softplus(-votes.answer[:, None] * margins)
    gains = np.where(towards_usual < 0, by_habit[:, None] - by_profile, 0)
    totals = [np.bincount(votes.person, gain, votes.people) for gain in gains.T]
    return np.min(totals, axis=0) > np.log(ODDS)
