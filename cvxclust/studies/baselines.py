"""What our held-out accuracy stands beside: the majority answer, and a latent-class model."""

from __future__ import annotations

import numpy as np

from cvxclust.linalg.factors import Array
from cvxclust.studies.profiles import softmax
from cvxclust.studies.responses import Responses
from cvxclust.studies.selection import MAX_CLUSTERS, accuracy

STARTS = 2
MAX_ROUNDS = 50


def majority_leads(kept: Responses, held: Responses) -> Array:
    """Positive where a held-out answer is its question's majority among the kept answers."""
    totals = np.bincount(kept.question, kept.answer, kept.design.shape[0])
    return held.answer * totals[held.question]


def latent_class_leads(splits: list[tuple[Responses, Responses]], seed: int) -> Array:
    """The same for a Bernoulli mixture. It gets the number of classes that does best here."""
    best = np.concatenate([majority_leads(kept, held) for kept, held in splits])
    for classes in range(2, MAX_CLUSTERS + 1):
        leads = np.concatenate([_predict(kept, held, classes, seed) for kept, held in splits])
        if accuracy(leads) > accuracy(best):
            best = leads
        elif classes > 2:
            break
    return best


def _predict(kept: Responses, held: Responses, classes: int, seed: int) -> Array:
    rng = np.random.default_rng(seed)
    fits = [_latent_classes(kept, classes, rng) for _ in range(STARTS)]
    _, belonging, chance = max(fits, key=lambda fit: fit[0])
    return held.answer * (belonging[held.person] * (chance[held.question] - 0.5)).sum(1)


def _latent_classes(
    data: Responses, classes: int, rng: np.random.Generator
) -> tuple[float, Array, Array]:
    """EM from a random start: the log likelihood, people x classes, and questions x classes."""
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
    return likelihood, belonging, chance
