"""Is there a valley between two parts of the people?

Each person has a place t on the line through the two parts' profiles, which lie at -1 and 1:

    P(answer | t) = lapse + (1 - 2 lapse) logistic(middle + t reach)

The question is whether the density f of t has two humps or one. Each kind is a list of shapes, and
the evidence is their Bayes factor:

    mean over two-humped f of L(f) / mean over one-humped f of L(f)
    L(f) = product over people of  sum over t of  f(t) P(their answers | t)

A dip in raw scores would not do. Questions that divide people sharply give one Gaussian trait two
humps of scores, and people who gave few answers fill in a true valley.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.logistic import logistic

# A dip is measured by the height of its floor, as a share of the height of the lower hump.
DEEP = 0.2  # A dip under this is a valley.
SHALLOW = 0.75  # A shape whose dip is at least this high counts as one hump.
STRAYS = 0.05  # So many people, as a share of the smaller part, may be anywhere on the line.
# No shape is exactly right, so the people count as this many at most. Otherwise a large study would
# be decided by small faults of shape, and not by the valley.
MOST_PEOPLE = 400

CAREFUL, SLIPPING = 0.01, 0.1  # The lapse is one of these, and both are tried.
PLACES = np.linspace(-3, 3, 25, dtype=np.float32)  # The two ends stand for all that lies beyond.
_BEYOND = 12  # Shapes are drawn this many places further on each side, and then folded in.
_LINE = np.linspace(-6, 6, len(PLACES) + 2 * _BEYOND, dtype=np.float32)[:, None]


class Line(NamedTuple):
    """Some people of two parts, and how each of their answers would go in either part."""

    tally: sparse.csr_array  # People x outcomes: the weight of each person's answers.
    ends: Array  # Outcomes x 2: the log odds of each outcome in the two parts.
    stands_for: Array  # The number of people whom each stands for, where a part is sampled.
    share: float  # The first part's share of the people.
    holds_everybody: bool  # True if these are the only two parts.

    def log_likelihoods(self) -> Array:
        """Lapses x people x places: the log chance of each person's answers, were they there."""
        # Where slips are common, they are in the profiles too, and must first come out.
        leans = np.clip(np.tanh(self.ends / 2) / (1 - 2 * SLIPPING), -0.9, 0.9)
        found = []
        for lapse, ends in ((CAREFUL, self.ends), (SLIPPING, 2 * np.arctanh(leans))):
            first, second = ends.T[:, :, None]
            logits = (first + second) / 2 + (second - first) / 2 * PLACES
            found.append(self.tally @ np.log(lapse + (1 - 2 * lapse) * logistic(logits)))
        return np.array(found)


def valley(line: Line) -> tuple[float, float]:
    """The log of the Bayes factor, and its standard error over the choice of people."""
    logs = line.log_likelihoods()
    weights = line.stands_for * min(1.0, MOST_PEOPLE / line.stands_for.sum())
    strays = STRAYS * min(line.share, 1 - line.share)
    pairs, dips = _two_gaussians(line.share)
    # If the line holds everybody, their one hump may have a flat top or a long tail. Between two of
    # several parts those shapes are left out, as they would hide the last camp of a row of camps.
    one_hump = _flat_tops() if line.holds_everybody else pairs[:, dips >= SHALLOW]
    (two, by_two), (one, by_one) = (
        _fit(logs, weights, (1 - strays) * shapes + strays / len(PLACES))
        for shapes in (pairs[:, dips < DEEP], one_hump)
    )
    # The log of the factor is nearly a sum over the people, which gives its error (Vuong 1989).
    gains = by_two - by_one
    error = np.linalg.norm(weights * (gains - np.average(gains, weights=weights)))
    return two - one, float(error)


def _fit(logs: Array, weights: Array, shapes: Array) -> tuple[float, Array]:
    """The log of the mean likelihood over ``shapes``, and each person's under the best of them.

    ``logs`` is lapses x people x places, and ``shapes`` is places x shapes.
    """
    top = logs.max(2, keepdims=True)
    # The strays give every place a chance, so a floor this low changes nothing but the speed.
    each = np.log(np.exp(np.maximum(logs - top, -40), dtype=np.float32) @ shapes)
    totals = weights.astype(np.float32) @ each + weights @ top
    lapse, shape = np.unravel_index(totals.argmax(), totals.shape)
    mean = totals.max() + np.log(np.exp(totals - totals.max()).mean())
    return float(mean), each[lapse, :, shape] + top[lapse, :, 0]


def _two_gaussians(share: float) -> tuple[Array, Array]:
    """Places x shapes: a Gaussian on each side of 0. Also each dip's share of the lower hump."""
    left, right = _gaussian_pairs()
    # The valley need not be where EM drew the border, so the humps' shares are near the parts'.
    odds = [share / (1 - share) * factor for factor in (0.5, 1, 2)]
    shapes = np.hstack([(one * left + right) / (one + 1) for one in odds]) + 1e-9
    # Water poured on a shape would stand this high at each place.
    level = np.minimum(np.maximum.accumulate(shapes), np.maximum.accumulate(shapes[::-1])[::-1])
    return _folded(shapes), (shapes / level).min(0)


@cache
def _gaussian_pairs() -> Array:
    """2 x line x pairs: a Gaussian on the left and one on the right, of like spreads."""
    centres, spreads = (0.5, 0.75, 1, 1.25, 1.5, 2, 2.75), (0.15, 0.25, 0.35, 0.45, 0.6, 0.8)
    left, right, spread, ratio = _every(centres, centres, spreads, (0.8, 1, 1.25))
    distances = np.array([(_LINE + left) / (spread * ratio), (_LINE - right) / (spread / ratio)])
    humps = np.exp(-np.minimum(distances**2 / 2, 40))
    return humps / humps.sum(1, keepdims=True)


@cache
def _flat_tops() -> Array:
    """Places x shapes: a flat top of any width, which falls away at its own rate on each side.

    That covers a bell, an even spread, and a long tail that could pass for a small camp.
    """
    edges, tails = np.linspace(-2, 2, 17), (0.15, 0.3, 0.6, 1)
    low, high, *lengths = _every(edges, edges, tails, tails)
    beyond = np.maximum([low - _LINE, _LINE - high], 0)
    # The tails are exponential, with their shoulders rounded off.
    falls = (np.hypot(beyond, 0.2) - 0.2) / np.array(lengths)[:, None]
    return _folded(np.exp(-np.minimum(falls.sum(0), 40))[:, low <= high])


def _every(*values: ArrayLike) -> list[Array]:
    """Every combination of the values, as one array for each."""
    return [one.ravel().astype(np.float32) for one in np.meshgrid(*values)]


def _folded(shapes: Array) -> Array:
    """Densities on ``PLACES``, from heights along ``_LINE``."""
    starts = np.r_[0, _BEYOND + 1 : _BEYOND + len(PLACES)]
    return np.add.reduceat(shapes, starts) / shapes.sum(0)
