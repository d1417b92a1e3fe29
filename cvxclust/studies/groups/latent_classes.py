"""Latent classes: a mixture of Bernoulli answer profiles, fitted by EM. Uncertified."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.studies.groups.responses import Responses

MAX_ROUNDS = 50
SETTLED = 1e-4  # The gain in log-likelihood, for each answer, at which EM stops.
AVERAGED = (3, 5, 8, 12)


class LatentClasses(NamedTuple):
    belonging: Array  # People x classes.
    chance: Array  # Questions x classes: of the answer +1.
    likelihood: float = np.nan

    def logits(self, person: Array, question: Array) -> Array:
        """The log odds of +1 from ``person[t]`` on ``question[t]``."""
        lean = np.einsum("tk,tk->t", self.belonging[person], 2 * self.chance[question] - 1)
        return 2 * np.arctanh(np.clip(lean, -0.9999, 0.9999), dtype=float)


def fit_classes(data: Responses, classes: int, rng: np.random.Generator) -> LatentClasses:
    """From one random start."""
    belonging, likelihood = rng.dirichlet(np.full(classes, 0.3), data.people).T, -np.inf
    for _ in range(MAX_ROUNDS):
        given = (data.by_outcome(belonging.T) + 0.5).reshape(2, data.questions, classes)
        chances = given / given.sum(0)
        shares = (belonging.sum(1, keepdims=True) + 1) / (data.people + classes)
        # People are the long axis, so that the sums over classes are quick.
        joint = (
            np.log(shares, dtype=np.float32)
            + data.by_person(np.log(chances).reshape(-1, classes)).T.copy()
        )
        belonging = np.exp(np.maximum(joint - (top := joint.max(0)), -60))
        belonging /= (total := belonging.sum(0))
        before, likelihood = likelihood, float((top + np.log(total)).sum(dtype=float))
        if abs(likelihood - before) < SETTLED * len(data):
            break
    return LatentClasses(belonging.T, chances[0], likelihood)


def averaged_classes(data: Responses, seed: int) -> LatentClasses:
    """The mean of several mixtures, which predicts better than any one of them."""
    rng = np.random.default_rng(seed)
    fits = [fit_classes(data, classes, rng) for classes in AVERAGED]
    belonging = np.hstack([fit.belonging for fit in fits]) / len(fits)
    return LatentClasses(belonging, np.hstack([fit.chance for fit in fits]))
