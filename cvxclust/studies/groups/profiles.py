"""The groups as a model of answers: ``P(+1 | group k) = logistic(design @ s_k)``.

Each profile ``s_k`` is the consensus plus a departure. Both have Gaussian priors whose widths
come from the data (MacKay 1992), so a small group borrows from everybody. Given the groups this
fit is convex. It gives each person's confidence, predictions, and the groups of new people.
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.logistic import logistic, softmax, softplus
from cvxclust.studies.groups.keys import MAX_BACKWARDS
from cvxclust.studies.groups.kmeans import membership
from cvxclust.studies.groups.responses import Responses

BACKWARDS_PRIOR = 0.01
NEWTON_STEPS = 12
EM_ROUNDS = 12


class Layer(NamedTuple):
    """Features x columns: fitted scores, their posterior variances, and each column's ridge."""

    scores: Array
    variances: Array
    ridge: Array


@dataclass(frozen=True, eq=False)
class Profiles:
    scores: Array  # Features x groups, in logits.
    shares: Array  # The groups' shares of the people.

    def chances(self, responses: Responses) -> Array:
        """People x groups, for people who had no part in the fit."""
        margins = responses.design @ self.scores
        return softmax(_likelihood(responses, margins, margins) + np.log(self.shares))


@dataclass(frozen=True, eq=False)
class Fitted(Profiles):
    """Profiles, and how their own people fit them when each answer is left out in turn."""

    forwards: Array  # People x groups: the chance of belonging to each,
    backwards: Array  # and of belonging to it while answering everything backwards.
    agreements: Array  # People x groups: answers that agree with the key, less those that do not.

    @property
    def belonging(self) -> Array:
        return self.forwards + self.backwards

    def reordered(self, order: list[int]) -> Fitted:
        return Fitted(*(getattr(self, field.name)[..., order] for field in fields(self)))

    def logits(self, person: Array, margins: Array) -> Array:
        """The log odds of +1 from each ``person[t]``, given each group's ``margins[t]``."""
        lean = np.einsum("tk,tk->t", (self.forwards - self.backwards)[person], np.tanh(margins / 2))
        return 2 * np.arctanh(np.clip(lean, -0.9999, 0.9999))


class ProfileFitter:
    """Fits groups' profiles to one set of responses, around their consensus."""

    def __init__(self, responses: Responses) -> None:
        self.responses, self._unsigned = responses, abs(responses.design)
        everybody = np.ones((responses.people, 1))
        self.consensus = self._newton(everybody, None, None, 2 * NEWTON_STEPS)
        self.margins = responses.design @ self.consensus.scores

    def fit(self, labels: Array) -> Fitted:
        """The profiles of fixed groups. People labelled -1 are judged, but change no profile."""
        weights = membership(labels).astype(float)
        return self._judge(weights, self._newton(weights, self.consensus, None, NEWTON_STEPS))

    def refine(self, labels: Array) -> Fitted:
        """EM from these groups, with nobody held in a group by their own answers. Uncertified."""
        weights = membership(labels).astype(float)
        layer = self._newton(weights, self.consensus, None, NEWTON_STEPS // 2)
        for _ in range(EM_ROUNDS):
            fitted = self._judge(weights, layer)
            if np.abs(fitted.forwards - weights).sum() < 0.002 * weights.sum():
                break
            weights = fitted.forwards * (self.responses.counts > 0)[:, None]
            layer = self._newton(weights, self.consensus, layer, 2)
        return fitted

    def _newton(self, weights: Array, base: Layer | None, start: Layer | None, steps: int) -> Layer:
        """Damped steps with the Hessian's diagonal, for all columns of ``weights`` at once."""
        data, count = self.responses, weights.shape[1]
        wins = data.yes.T @ weights
        games = wins + data.no.T @ weights
        scores = np.zeros((data.design.shape[1], count)) if start is None else start.scores
        ridge = np.ones(count) if start is None else start.ridge
        common, taken = (0.0, 0.0) if base is None else (base.scores, base.variances)
        for step in range(steps):
            chance = logistic(data.design @ (common + scores))
            information = self._unsigned.T @ (games * chance * (1 - chance))
            if step >= 2 or start is not None:
                # The consensus has already used up some of each group's answers.
                left = information * np.maximum(1 - information * taken, 0.05)
                determined = (left / (information + ridge)).sum(0)
                ridge = np.clip(determined / ((scores**2).sum(0) + 1e-9), 0.1, 1e3)
            slope = data.design.T @ (wins - games * chance) - ridge * scores
            scores = scores + np.clip(0.85 * slope / (information + ridge), -1.0, 1.0)
        return Layer(scores, 1 / (information + ridge), ridge)

    def _judge(self, weights: Array, layer: Layer) -> Fitted:
        data = self.responses
        margins = self.margins + data.design @ layer.scores
        chance = logistic(margins)
        # How far one answer moved its own question's margin, through its group and the consensus.
        through = layer.variances * (1 + layer.ridge * self.consensus.variances)
        reach = self._unsigned @ through
        reach /= np.maximum(1 - chance * (1 - chance) * reach, 0.2)
        shared = self._unsigned @ (through - layer.variances)
        # A question's margin without one of its yeses, and without one of its noes.
        inside = margins - (1 - chance) * reach, margins + chance * reach
        outside = margins - (1 - chance) * shared, margins + chance * shared

        def blend(as_member: Array, as_other: Array) -> Array:
            return weights * as_member + (1 - weights) * as_other

        shares = (weights.sum(0) + 0.5) / (weights.sum() + 0.5 * weights.shape[1])
        ahead = blend(_likelihood(data, *inside), _likelihood(data, *outside))
        # log logistic(-x) = log logistic(x) - x.
        lead = blend(data.total(inside[0], -inside[1]), data.total(outside[0], -outside[1]))
        ahead += np.log(shares)
        both = softmax(np.hstack([ahead, ahead - lead + np.log(BACKWARDS_PRIOR)]))
        forwards, backwards = np.hsplit(both, 2)
        if backwards.sum() > MAX_BACKWARDS * np.count_nonzero(data.counts):
            forwards, backwards = softmax(ahead), np.zeros_like(ahead)

        def side(without: Array) -> Array:
            # What is left of a margin that one answer made alone is error, and favours neither.
            return np.sign(without) * (np.abs(without) > 0.2 * np.abs(without - margins))

        signs = [data.total(side(yes), -side(no)) for yes, no in (inside, outside)]
        scores = self.consensus.scores + layer.scores
        return Fitted(scores, shares, forwards, backwards, blend(*signs))


def _likelihood(responses: Responses, at_yes: Array, at_no: Array) -> Array:
    return responses.total(-softplus(-at_yes), -softplus(at_no))
