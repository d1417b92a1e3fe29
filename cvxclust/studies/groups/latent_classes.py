"""Latent classes: a mixture of Bernoulli answer profiles, fitted by EM. Uncertified."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.logistic import softmax
from cvxclust.studies.groups.responses import Responses

MAX_ROUNDS = 50
AVERAGED = (3, 5, 8, 12)


class LatentClasses(NamedTuple):
    belonging: Array  # People x classes.
    chance: Array  # Questions x classes: of the answer +1.
    likelihood: float = np.nan

    def logits(self, person: Array, question: Array) -> Array:
        """The log odds of +1 from ``person[t]`` on ``question[t]``."""
        lean = np.einsum("tk,tk->t", self.belonging[person], 2 * self.chance[question] - 1)
        return 2 * np.arctanh(lean)


def fit_classes(data: Responses, classes: int, rng: np.random.Generator) -> LatentClasses:
    """From one random start."""
    belonging, likelihood = rng.dirichlet(np.full(classes, 0.3), data.people), -np.inf
    for _ in range(MAX_ROUNDS):
        yes, no = data.yes.T @ belonging + 0.5, data.no.T @ belonging + 0.5
        chance = yes / (yes + no)
        shares = (belonging.sum(0) + 1) / (data.people + classes)
        joint = data.total(np.log(chance), np.log1p(-chance)) + np.log(shares)
        belonging = softmax(joint)
        before, likelihood = likelihood, float((joint.max(1) - np.log(belonging.max(1))).sum())
        if abs(likelihood - before) < 3e-5 * len(data):
            break
    return LatentClasses(belonging, chance, likelihood)


def averaged_classes(data: Responses, seed: int) -> LatentClasses:
    """The mean of several mixtures, which predicts better than any one of them."""
    rng = np.random.default_rng(seed)
    fits = [fit_classes(data, classes, rng) for classes in AVERAGED]
    belonging = np.hstack([fit.belonging for fit in fits]) / len(fits)
    return LatentClasses(belonging, np.hstack([fit.chance for fit in fits]))
