"""What our held-out accuracy stands beside: the majority answer, and a latent-class model."""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.scoring import accuracy
from cvxclust.studies.groups.latent_classes import fit_classes
from cvxclust.studies.groups.responses import Responses

STARTS = 2
CLASSES = (2, 3, 4, 5, 6, 8, 12, 18, 27, 40)


def majority_leads(kept: Responses, held: Responses) -> Array:
    """The log odds of each held-out answer, by its question's share of yes among the kept ones."""
    yes, no = np.split(np.bincount(kept.outcome, minlength=2 * kept.questions) + 0.5, 2)
    return held.answer * np.log(yes / no)[held.question]


def latent_class_leads(splits: list[tuple[Responses, Responses]], seed: int) -> Array:
    """The same for a Bernoulli mixture. It gets the number of classes that does best here."""
    best = np.concatenate([majority_leads(kept, held) for kept, held in splits])
    for classes in CLASSES:
        leads = np.concatenate([_predict(kept, held, classes, seed) for kept, held in splits])
        if accuracy(leads) > accuracy(best):
            best = leads
        elif classes > 2:
            break
    return best


def _predict(kept: Responses, held: Responses, classes: int, seed: int) -> Array:
    rng = np.random.default_rng(seed)
    fits = [fit_classes(kept, classes, rng) for _ in range(STARTS)]
    best = max(fits, key=lambda fit: fit.likelihood)
    return held.answer * best.logits(held.person, held.question)
