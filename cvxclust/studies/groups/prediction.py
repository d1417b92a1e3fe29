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
from cvxclust.studies.groups.mixture import Mixture
from cvxclust.studies.groups.personal_maps import PersonalMaps, fit_personal_maps
from cvxclust.studies.groups.relaxations import Relaxation, convex_scores
from cvxclust.studies.groups.responses import Responses
from cvxclust.studies.regression import Regression, regress


class NoDetail:
    """For comparisons, where the optimum already has each user's own scores."""

    def logits(self, person: Array, *asked: Array) -> Array:
        return np.zeros(len(person))


Detail = LatentClasses | PersonalMaps | NoDetail


def fit_detail(responses: Responses, seed: int) -> Detail:
    if responses.features.kind == "items":
        return NoDetail()
    fit = averaged_classes if responses.features.kind == "votes" else fit_personal_maps
    return fit(responses, seed)


def blend_weights(leads: Array) -> Array:
    """The logistic regression on several scores, each signed to be positive when it was right.

    Only the first, the consensus, may count negatively, since the others contain it. Any other
    such weight cancels noise of this one fit, and would not carry over to the whole study.
    """
    used, wins = np.ones(leads.shape[1], bool), np.ones((len(leads), 1))
    while True:
        even = np.full((used.sum(), 1), 1 / used.sum())
        around = Regression(even, 0 * even, np.ones(1))
        weights = np.zeros(len(used))
        weights[used] = (even + regress(leads[:, used], wins, wins, 1.0, around=around).scores)[
            :, 0
        ]
        if weights[1:].min(initial=0) >= 0:
            return weights
        used[1 + weights[1:].argmin()] = False


@dataclass(frozen=True, eq=False)
class Predictor:
    """The optimum at ``lam`` and the detail are fitted when a prediction is first asked for."""

    program: Relaxation
    lam: float
    mixture: Mixture
    weights: Array
    originals: Array  # Whom each duplicate copies; -1 for the others.
    seed: int

    @cached_property
    def _fits(self) -> tuple[Solution, Detail]:
        return self.program.solve(self.lam), fit_detail(self.program.responses, self.seed)

    def logits(self, person: Array, *asked: Array) -> Array:
        """The log odds of +1 from ``person[t]``, for places of a question or of its items."""
        person = np.where(self.originals[person] < 0, person, self.originals[person])
        design, (solution, model) = self.program.responses.features.design(*asked), self._fits
        detail = model.logits(person, *asked)
        scores = (
            design @ self.program.fitter.consensus,
            convex_scores(solution, person, design),
            self.mixture.logits(person, design @ self.mixture.profiles().scores),
            detail,
        )
        # Only the personal maps say anything about a triplet that shares nothing with the study.
        return np.where(np.diff(design.indptr) > 0, np.column_stack(scores) @ self.weights, detail)
