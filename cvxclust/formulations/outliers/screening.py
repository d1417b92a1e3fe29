"""Is a person's share of wrong answers more than an ordinary person's?

An ordinary person's count is binomial at the rate q. Real people also differ in care, which adds
a correlation between one person's slips. Both are estimated from the people who pass, the
correlation from the careful side of the distribution alone, where there are no outliers.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.norms import row_blocks

LEVEL = 1e-3  # The chance of flagging an ordinary person.
LOWEST_RATE = 0.005  # Without a floor, one slip would stand out in a study that has no noise.
# gamma_i over sqrt(answers_i). From 1 on, no deviation gains as much as it costs.
SUSPECT, TRUSTED = 0.6, 1.01


class Ordinary(NamedTuple):
    """The chance of a wrong answer, and the correlation between one person's answers."""

    rate: float
    correlation: float = 0.0

    def effective_share(self, answered: Array) -> Array:
        """Return ``1 / (1 + (n - 1) rho)``: the discount for n answers with the correlation rho.

        They tell as much as n times this many independent answers would.
        """
        return 1 / (1 + np.maximum(answered - 1, 0) * self.correlation)

    def tail(self, wrong: Array, answered: Array) -> Array:
        """Return the chance of ``wrong`` or more, by a binomial on the effective count."""
        share = self.effective_share(answered)
        return binomial_tail(wrong * share, answered * share, self.rate)

    def unusual(self, wrong: Array, answered: Array) -> Array:
        return self.tail(wrong, answered) < LEVEL


def binomial_tail(hits: Array, trials: Array, chance: Array | float) -> Array:
    """Return the chance of ``hits`` or more in so many ``trials``. Neither need be whole."""
    from scipy.special import betainc

    return np.where(hits > 0, betainc(np.maximum(hits, 1e-9), trials - hits + 1, chance), 1.0)


def fit_ordinary(wrong: Array, answered: Array) -> Ordinary:
    """Estimate the ordinary person from each person's counts. Over half must be ordinary.

    It starts from the median share of wrong answers, and is fitted again to those who pass.
    """
    wrong, answered = wrong[answered > 0], answered[answered > 0]
    if not len(answered):
        return Ordinary(0.5)
    shares = wrong / answered
    rate = np.quantile(shares, 0.5, weights=answered, method="inverted_cdf")
    ordinary = Ordinary(float(np.clip(rate, LOWEST_RATE, 0.5)))
    kept = np.ones(len(answered), dtype=bool)
    for sweep in range(4):
        ordinary = ordinary._replace(
            correlation=_correlation(shares[kept], answered[kept], ordinary.rate)
        )
        before, kept = kept, ~ordinary.unusual(wrong, answered)
        if not kept.any():
            break
        rate = wrong[kept].sum() / answered[kept].sum()
        ordinary = ordinary._replace(rate=float(np.clip(rate, LOWEST_RATE, 0.5)))
        if sweep and np.array_equal(before, kept):
            break
    return ordinary


def _correlation(shares: Array, answered: Array, rate: float) -> float:
    """Estimate it by moments: squared scores under the rate average ``1 + (n - 1) rho``."""
    careful = shares < rate
    squares = (shares[careful] - rate) ** 2 * answered[careful] / (rate * (1 - rate))
    excess = float((squares - 1).sum()) / max(1.0, float((answered[careful] - 1).sum()))
    return min(max(excess, 0.0), 1.0)


def mistakes(answers: Array, expected: Array) -> tuple[Array, Array]:
    """Count each person's answers against the sign of ``expected``, and all where it has one."""
    wrong, answered = np.empty((2, len(answers)))
    for rows in row_blocks(answers.shape):
        products = answers[rows] * expected[rows]
        wrong[rows] = np.count_nonzero(products < 0, axis=1)
        answered[rows] = np.count_nonzero(products, axis=1)
    return wrong, answered


def gamma_for(suspect: Array, counts: Array) -> Array:
    """Return outlier merge's weights, which make a deviation cheap for the suspects alone."""
    return np.where(suspect, SUSPECT, TRUSTED) * np.sqrt(np.maximum(counts, 1))


def suspects(answers: Array, expected: Array) -> Array:
    """Return who contradicts the signs of ``expected`` more often than ordinary people do."""
    counts = mistakes(answers, expected)
    return fit_ordinary(*counts).unusual(*counts)
