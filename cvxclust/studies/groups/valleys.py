"""Is there a valley between two parts of the people?

    P(answer | place t) = logistic(middle + t reach),   t ~ two Gaussians of one spread

The parts' profiles are at t = -1 and 1. A dip in raw scores would not do, since a steep link gives
one Gaussian trait two humps. The density of t is fitted by EM, on a grid.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array

PLACES = np.linspace(-3, 3, 25)
SWEEPS = 30
DEEP = 0.47  # The valley over the lower peak: 0.09 for equal camps 5 standard deviations apart.
# Separations, in standard deviations.
EVEN = 3.5  # Two Gaussians fit an even spread at about 3.2.
APART = 3.8
PLAIN = 8.0  # No wrong link gives this much.
PLAIN_EACH = 0.06  # Evidence a person, at which even a handful of them show a clear valley.
HINT, FAINT, CLEAR = 0.2, 1.0, 5.0  # Degrees of evidence, in log-likelihood.
# The careless answer like people midway, but hold no middle opinion. They can be told from such
# people only by the questions on which the parts agree.
CARE = (1.0, 0.55, 0.1)
LEAST_AGREED = 0.3
CARE_EVIDENCE = 6.0
# A second look allows for profiles blurred by the spread within a part, and for slips.
BLUR, LAPSE = 0.07, 0.08
# Answers that are certain but for slips fix only the people's order, and need more evidence.
LINK_EVIDENCE, SHARP = 6.0, 1.9


class Line(NamedTuple):
    tally: sparse.csr_array  # People x outcomes.
    ends: Array  # Outcomes x 2: the log odds of each, in the two parts.
    rest: Array  # People x the other parts: the log-likelihood of their answers there.

    def likelihoods(self, cares: tuple[float, ...], blur: float = 0.0, lapse: float = 0.0) -> Array:
        """People x cares x places, in logarithms."""
        ends = self.ends
        if lapse:
            ends = 2 * np.arctanh(np.clip(np.tanh(ends / 2) / (1 - 2 * lapse), -0.97, 0.97))
        middle, reach = (ends[:, :1] + ends[:, 1:]) / 2, (ends[:, 1:] - ends[:, :1]) / 2
        sharpen = np.maximum(1 - blur * reach**2, 0.1) ** -0.5
        lean = np.tanh(sharpen / 2 * middle + sharpen / 2 * reach * PLACES.astype(np.float32))
        lean *= 0.5 - max(lapse, 1e-3)
        return np.stack([self.tally @ np.log(0.5 + care * lean) for care in cares], 1).astype(float)


class Humps(NamedTuple):
    likelihood: float
    separation: float
    depth: float
    care: Array


def valley(line: Line, parts: int, keyed: bool) -> float:
    """The log-likelihood by which a deep valley beats an even spread; 0 if there is none.

    The line is between two of that many ``parts``. ``keyed`` says that the paper's model fits them.
    """
    # With two plain keys, a hint of a valley will do. Among several parts, luck has more chances.
    faint, faint_if_sharp = (
        (HINT, HINT) if keyed and parts == 2 else (FAINT, SHARP * min(parts - 1, 2))
    )
    agreed, apart = (np.square(line.ends @ [1, sign]).sum() for sign in (1, -1))
    logs = line.likelihoods(CARE if agreed > LEAST_AGREED * apart else CARE[:1])
    even = fit_humps(logs[:, :1], line.rest, EVEN)
    if logs.shape[1] > 1:
        with_care = fit_humps(logs, line.rest, EVEN)
        if with_care.likelihood > even.likelihood + CARE_EVIDENCE:
            even = with_care
        else:
            logs = logs[:, :1]
    found = fit_humps(logs, line.rest)
    evidence = found.likelihood - even.likelihood
    if found.depth > DEEP or found.separation < APART or evidence < faint:
        return 0.0
    if found.separation > PLAIN and evidence > PLAIN_EACH * len(logs):
        return max(evidence, CLEAR)
    if not line.rest.size and found.likelihood < _best_skewed(logs, found.care):
        return 0.0
    cares = CARE[: logs.shape[1]]
    smooth, sharp = (fit_humps(line.likelihoods(cares, BLUR, x), line.rest) for x in (0.0, LAPSE))
    if sharp.likelihood < smooth.likelihood + LINK_EVIDENCE:
        return evidence if smooth.separation > EVEN else 0.0
    return evidence if sharp.separation > EVEN and evidence >= faint_if_sharp else 0.0


def _best_skewed(logs: Array, care: Array) -> float:
    """The log-likelihood of one hump with a long tail, which could pass for a small camp."""
    mode, side, tail, edge = np.meshgrid(
        PLACES[4:-4], [-1, 1], [0.4, 0.6, 0.9, 1.3], [0.1, 0.3, 0.5]
    )
    beyond = side.ravel() * (PLACES[:, None] - mode.ravel())
    densities = np.exp(
        np.where(beyond > 0, -beyond / tail.ravel(), -0.5 * (beyond / edge.ravel()) ** 2)
    )
    top = logs.max((1, 2), keepdims=True)
    chances = care @ np.exp(logs - top) @ (densities / densities.sum(0))
    return float(np.log(chances + 1e-300).sum(0).max() + top.sum())


def fit_humps(logs: Array, rest: Array, widest: float = np.inf) -> Humps:
    """The likeliest two Gaussians that are at most ``widest`` standard deviations apart."""
    people, cares, _ = logs.shape
    curves = np.hstack([logs.reshape(people, -1), rest])
    top = curves.max(1, keepdims=True)
    curves, size = np.exp(np.maximum(curves - top, -600)), logs[0].size
    elsewhere = np.full(rest.shape[1], 0.2 / max(rest.shape[1], 1))
    centres, spread, shares = np.array([-1.0, 1.0]), 0.5, np.array([0.5, 0.5])
    care = np.array([0.9, 0.05, 0.05][:cares] if cares > 1 else [1.0])
    for _ in range(SWEEPS):
        humps = np.exp(-0.5 * ((PLACES - centres[:, None]) / spread) ** 2) + 1e-30
        humps *= (shares / humps.sum(1))[:, None]
        density = humps.sum(0)
        prior = (1 - elsewhere.sum()) * (care[:, None] * density).ravel()
        chances = curves @ np.concatenate([prior, elsewhere])
        pull = (1 / people / chances) @ curves
        elsewhere = np.minimum(elsewhere * pull[size:], 1 - 1e-9)
        pull = pull[:size].reshape(cares, -1)
        pull /= care @ pull @ density
        mass, care = humps * (care @ pull), care * (pull @ density)
        shares = mass.sum(1) + 1e-12
        centres = mass @ PLACES / shares
        within = float(np.vdot(mass, (PLACES - centres[:, None]) ** 2))
        gap, spread = float(centres[1] - centres[0]), max(within**0.5, 0.1)
        if abs(gap) > widest * spread:
            between = shares[0] * shares[1] * abs(gap)
            spread = ((between * widest) ** 2 / 4 + within + between * abs(gap)) ** 0.5
            spread -= between * widest / 2
            centres = shares @ centres + shares[::-1] * [-1, 1] * widest * spread * np.sign(gap)
    across = np.linspace(centres[0], centres[1], 41)[:, None]
    heights = np.exp(-0.5 * ((across - centres) / spread) ** 2) @ shares
    depth = float(heights.min() / min(heights[0], heights[-1]))
    return Humps(
        float(np.log(chances).sum() + top.sum()), float(np.ptp(centres) / spread), depth, care
    )
