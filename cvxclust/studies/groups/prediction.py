"""Predicted answers: a blend of four scores, with weights from the held-out answers.

They are the consensus, the convex optimum, the groups' profiles, and a nonconvex model of the
detail that groups leave out: latent classes for votes, and personal maps for triplets.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.model.solution import Solution
from cvxclust.studies.groups.latent_classes import LatentClasses, averaged_classes
from cvxclust.studies.groups.personal_maps import PersonalMaps, fit_personal_maps
from cvxclust.studies.groups.profiles import Fitted
from cvxclust.studies.groups.programs import convex_scores
from cvxclust.studies.groups.responses import Responses


def fit_detail(responses: Responses, seed: int) -> LatentClasses | PersonalMaps:
    fit = averaged_classes if responses.features.kind == "votes" else fit_personal_maps
    return fit(responses, seed)


@dataclass(frozen=True, eq=False)
class Predictor:
    responses: Responses
    consensus: Array
    solution: Solution
    fitted: Fitted
    weights: Array
    seed: int

    @cached_property
    def detail(self) -> LatentClasses | PersonalMaps:
        return fit_detail(self.responses, self.seed)

    def logits(self, person: Array, *asked: Array) -> Array:
        """The log odds of +1 from ``person[t]``, for places of a question or of three items."""
        design, detail = self.responses.features.design(*asked), self.detail.logits(person, *asked)
        scores = (
            design @ self.consensus,
            convex_scores(self.solution, person, design),
            self.fitted.logits(person, design @ self.fitted.scores),
            detail,
        )
        # Only the personal maps say anything about a triplet that shares nothing with the study.
        return np.where(np.diff(design.indptr) > 0, np.column_stack(scores) @ self.weights, detail)
