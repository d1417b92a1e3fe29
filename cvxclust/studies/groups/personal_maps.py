"""One map of the items, which each person stretches along its axes. Nonconvex, so uncertified.

    P(c is nearer to a than b is) = logistic(d_i(a, b) - d_i(a, c)),  d_i = ||w_i o (x_a - x_b)||

This is INDSCAL (Carroll and Chang 1970) on triplets, fitted by stochastic gradient descent. It
serves only prediction: unlike the pair model, it reaches pairs of items that nobody compared.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.jit import kernel
from cvxclust.studies.groups.responses import Responses

DIMENSIONS = 8
POINT_RIDGE = 1.5
STRETCH_RIDGE = 8.0
SOFTENING = 0.1  # Added to squared distances, so that they are smooth at zero.
FIRST_STEP = 0.1
VISITS = 1_500_000  # Of single responses, in from 8 to 30 sweeps.


class PersonalMaps(NamedTuple):
    points: Array  # Items x dimensions.
    stretches: Array  # People x dimensions.

    def logits(self, person: Array, anchor: Array, left: Array, right: Array) -> Array:
        """The log odds that ``person[t]`` picks the right option."""

        def distance(option: Array) -> Array:
            apart = self.stretches[person] * (self.points[anchor] - self.points[option])
            return np.sqrt(np.einsum("td,td->t", apart, apart) + SOFTENING)

        return distance(left) - distance(right)


def fit_personal_maps(responses: Responses, seed: int) -> PersonalMaps:
    rng, items = np.random.default_rng(seed), len(responses.features.names)
    anchor, left, right = (places[responses.question] for places in responses.asked)
    near, far = np.where(responses.answer > 0, [right, left], [left, right])
    rows = np.column_stack([responses.person, anchor, near, far]).astype(np.int32)
    rows = rows[rng.permutation(len(rows))]
    shown = np.bincount(rows[:, 1:].ravel(), minlength=items)
    points = 0.1 * rng.standard_normal((items, DIMENSIONS)) * (shown > 0)[:, None]
    stretches = np.ones((responses.people, DIMENSIONS))
    # Each visit to an item or a person applies its share of the ridge.
    ridges = POINT_RIDGE / np.maximum(shown, 1), STRETCH_RIDGE / np.maximum(responses.counts, 1)
    sweeps = int(np.clip(VISITS // len(rows), 8, 30))
    for sweep in range(sweeps):
        _sweep(rows, points, stretches, *ridges, FIRST_STEP * (1 - sweep / sweeps) ** 2)
    return PersonalMaps(points, stretches)


@kernel
def _sweep(rows: Array, x: Array, w: Array, x_ridge: Array, w_ridge: Array, step: float) -> None:
    for t in range(len(rows)):
        person, anchor, near, far = rows[t, 0], rows[t, 1], rows[t, 2], rows[t, 3]
        to_near = to_far = SOFTENING
        for k in range(x.shape[1]):
            to_near += (w[person, k] * (x[anchor, k] - x[near, k])) ** 2
            to_far += (w[person, k] * (x[anchor, k] - x[far, k])) ** 2
        to_near, to_far = np.sqrt(to_near), np.sqrt(to_far)
        miss = 1 / (1 + np.exp(min(to_far - to_near, 30.0)))
        for k in range(x.shape[1]):
            stretch = w[person, k]
            from_near, from_far = x[anchor, k] - x[near, k], x[anchor, k] - x[far, k]
            pull = miss * stretch * from_near / to_near
            push = miss * stretch * from_far / to_far
            x[anchor, k] += step * (stretch * (push - pull) - x_ridge[anchor] * x[anchor, k])
            x[near, k] += step * (stretch * pull - x_ridge[near] * x[near, k])
            x[far, k] -= step * (stretch * push + x_ridge[far] * x[far, k])
            slope = push * from_far - pull * from_near - w_ridge[person] * (stretch - 1)
            w[person, k] += 0.3 * step * slope
