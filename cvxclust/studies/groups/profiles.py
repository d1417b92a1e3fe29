"""The groups' profiles: ``P(+1 | group k) = logistic(design @ s_k)``, fitted to weighted people.

A small group borrows from everybody. Each fit also says what it would have predicted of an answer
without that answer, so that nobody is held in a group by their own say.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.logistic import logistic
from cvxclust.studies.groups.responses import Responses
from cvxclust.studies.regression import Regression, regress

PSEUDO_ANSWERS = (1.0, 3.0)  # How far a group's rates may be drawn to everybody's.
SUREST = 1e-4  # No answer is given a smaller chance.

Rule = Callable[[Array, Array], Array]


class Estimate(NamedTuple):
    """Outcomes x groups: the chance of an answer, for people who stand differently to the fit."""

    stranger: Array  # Somebody who had no part in it.
    member: Array  # A member of the group, whose answer is taken out.
    other: Array  # A member of another group, whose answer is taken out of the consensus.
    state: Regression | int  # What the next round of EM goes on from: the scores, or the rule.

    @property
    def follows_keys(self) -> bool:
        """Did the paper's model predict best?"""
        return isinstance(self.state, int) and self.state == len(PSEUDO_ANSWERS)


class ProfileFitter(Protocol):
    responses: Responses
    consensus: Array  # A score a feature, in logits.

    def fit(self, weights: Array, last: Estimate | None = None) -> Estimate:
        """``weights`` is people x groups. ``last`` is a fit to like weights."""

    def scores(self, estimate: Estimate) -> Array:
        """Features x groups, in logits."""

    def margins(self, weights: Array) -> Array:
        """Questions x groups: the log odds of +1 for a stranger, with no key assumed."""


def profile_fitter(responses: Responses) -> ProfileFitter:
    return RateFitter(responses) if responses.features.are_questions else ScoreFitter(responses)


def _opposite(table: Array) -> Array:
    """The table with the rows of each question's yes and no exchanged."""
    half = len(table) // 2
    return np.concatenate([table[half:], table[:half]])


class RateFitter:
    """A rate of yes for each group and question, by counting.

    The rates are shrunk to everybody's, or follow the paper's model, in which a group copies a key
    with one chance of a slip. The rule that best predicts each answer from the others is taken.
    """

    def __init__(self, responses: Responses) -> None:
        self.responses = responses
        same = responses.by_outcome(np.ones((responses.people, 1)))
        against, others = _opposite(same), np.maximum(same - 1, 0)
        self._common = _shrunk(1.0, 0.5, same, against)
        self._common_of_others = _shrunk(1.0, 0.5, others, against)
        self.consensus = self._logits(self._common)[:, 0]

    def fit(self, weights: Array, last: Estimate | None = None) -> Estimate:
        same = self.responses.by_outcome(weights)
        against, others = _opposite(same), np.maximum(same - 1, 0)

        def rules(common: Array) -> list[Rule]:
            shrinking = [partial(_shrunk, strength, common) for strength in PSEUDO_ANSWERS]
            return [*shrinking, lambda *counts: _by_key(slip, *counts)]

        choice = None if last is None else last.state
        slip = _slip(same, against) if choice in (None, len(PSEUDO_ANSWERS)) else 0.0
        left_out = rules(self._common_of_others)
        if not isinstance(choice, int):
            fits = [np.vdot(same, np.log(rule(others, against))) for rule in left_out]
            choice = int(np.argmax(fits))
        stranger, rule = rules(self._common)[choice](same, against), left_out[choice]
        return Estimate(stranger, rule(others, against), rule(same, against), choice)

    def scores(self, estimate: Estimate) -> Array:
        return self._logits(estimate.stranger)

    def margins(self, weights: Array) -> Array:
        same = self.responses.by_outcome(weights)
        return _log_odds(_shrunk(PSEUDO_ANSWERS[0], self._common, same, _opposite(same)))

    def _logits(self, chances: Array) -> Array:
        return self.responses.design.T @ _log_odds(chances.astype(float))


def _log_odds(chances: Array) -> Array:
    yes, no = np.split(chances, 2)
    return np.log(yes / no)


def _shrunk(strength: float, common: Array | float, same: Array, against: Array) -> Array:
    return (same + strength * common) / (same + against + strength)


def _by_key(slip: float, same: Array, against: Array) -> Array:
    return 0.5 + (0.5 - slip) * np.tanh((same - against) * float(np.log(1 / slip - 1) / 2))


def _slip(same: Array, against: Array) -> float:
    """By moments: two members' answers to a question have the mean product ``(1 - 2 slip)^2``."""
    lead, count = same - against, same + against
    pairs = float(np.vdot(count, np.maximum(count - 1, 0)))
    product = (float(np.vdot(lead, lead)) - float(np.minimum(count, count**2).sum())) / max(
        pairs, 1
    )
    return float(np.clip(0.5 - np.sqrt(max(product, 0.0)) / 2, 0.01, 0.48))


class ScoreFitter:
    """A Bradley-Terry model for each group, as a departure from everybody's."""

    def __init__(self, responses: Responses) -> None:
        self.responses, self._unsigned = responses, abs(responses.design)
        wins, games = self._games(np.ones((responses.people, 1)))
        common = regress(responses.design, wins.astype(float), games.astype(float))
        self.consensus = common.scores[:, 0]
        self._common = Regression(*(part.astype(np.float32) for part in common))
        # How hard a yes and a no pull on the consensus.
        chance = logistic(responses.design @ self._common.scores)
        reach = chance * (1 - chance) * (self._unsigned @ self._common.variances)
        self._pulls = (np.array([1 - chance, chance]) / np.maximum(1 - reach, 0.2)).astype(
            np.float32
        )

    def fit(self, weights: Array, last: Estimate | None = None) -> Estimate:
        counts = self._games(weights)
        start = last.state if last and isinstance(last.state, Regression) else None
        design, common = self.responses.design, self._common
        # The first fit's ridge stays. Tuned on soft weights, it would grow until the groups merged.
        ridge, steps = (None, 4) if start is None else (float(np.median(start.ridge)), 1)
        own = regress(design, *counts, ridge, around=common, start=start, steps=steps)
        if start is None:
            # Departures from one consensus oppose each other, so they are wider apart than if free.
            ridge = float(np.median(own.ridge)) * (1 - 0.6 / max(weights.shape[1], 2))
            own = regress(design, *counts, ridge, around=common, start=own, steps=1)
        stranger, member, other = self._chances(own)
        return Estimate(stranger, member, other, own)

    def _chances(self, own: Regression) -> list[Array]:
        """An answer moved its own margin by its residual times the margin's variance without it."""
        design, common = self.responses.design, self._common
        margins = design @ (common.scores + own.scores)
        chance = logistic(margins)
        reach = self._unsigned @ own.variances
        # A group's own scores take up some of what the consensus moves.
        shared = self._unsigned @ (own.ridge * own.variances * common.variances)
        widen = 1 / np.maximum(1 - chance * (1 - chance) * reach, 0.2)
        tables = [np.empty((2, *margins.shape), np.float32) for _ in range(3)]
        for side, (lead, given) in enumerate(((margins, chance), (-margins, 1 - chance))):
            moved = self._pulls[side] * shared
            tables[0][side] = given
            tables[1][side] = logistic(lead - widen * ((1 - given) * reach + moved))
            tables[2][side] = logistic(lead - moved)
        return [
            np.clip(one, SUREST, 1 - SUREST, out=one).reshape(-1, len(own.ridge)) for one in tables
        ]

    def scores(self, estimate: Estimate) -> Array:
        assert isinstance(estimate.state, Regression)
        return self.consensus[:, None] + estimate.state.scores

    def margins(self, weights: Array) -> Array:
        return _log_odds(self.fit(weights).stranger)

    def _games(self, weights: Array) -> tuple[Array, Array]:
        wins, losses = np.split(self.responses.by_outcome(weights), 2)
        return wins, wins + losses
