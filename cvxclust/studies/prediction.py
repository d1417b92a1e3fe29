"""Predicted answers: a blend of the consensus, the convex optimum and the groups' profiles."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvxclust.linalg.factors import Array
from cvxclust.observations import Votes
from cvxclust.solution import Solution
from cvxclust.studies.profiles import Fitted, ProfileFitter
from cvxclust.studies.programs import convex_scores
from cvxclust.studies.responses import Features


@dataclass(frozen=True, eq=False)
class Predictor:
    votes: Votes
    features: Features
    consensus: Array
    solution: Solution
    fitted: Fitted
    labels: Array  # -1 for outliers.
    weights: Array  # Of the three scores, from the held-out answers.

    def logits(self, person: Array, *asked: Array) -> Array:
        """The log odds of +1 from ``person[t]``, for places of a question or of three items."""
        design = self.features.design(*asked)
        groups = self.fitted.logits(person, design @ self.fitted.scores)
        scores = design @ self.consensus, convex_scores(self.solution, person, design), groups
        logits = np.column_stack(scores) @ self.weights
        unseen = np.diff(design.indptr) == 0
        if self.features.kind == "triplets" and unseen.any():
            pairs, fitted = self._over_pairs
            margins = pairs.design(*(places[unseen] for places in asked)) @ fitted.scores
            logits[unseen] = fitted.logits(person[unseen], margins)
        return logits

    @cached_property
    def _over_pairs(self) -> tuple[Features, Fitted]:
        """The same groups over pairs of objects, which reach triplets that nobody was asked."""
        pairs = Features.of(self.votes, "pairs")
        return pairs, ProfileFitter(pairs.responses(self.votes)).fit(self.labels)
