"""For which lambda ``min lam ||L||_* - <A, L>, |L| <= 1`` returns the true answers L*.

Source: Tatli and Vinayak, sections II-C, III and V. Every statement is asymptotic: it holds with a
probability that tends to 1 as the smaller group and the smaller set of questions grow.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import inf, sqrt

import numpy as np
import pandas as pd

from cvxclust.base.arguments import check_count
from cvxclust.base.errors import InputError
from cvxclust.simulate import Planted, checks


@dataclass(frozen=True)
class Window:
    """The values of lambda strictly between ``low`` and ``high``.

    Attributes:
        low: The lower end.
        high: The upper end.

    Example:
        >>> import cvxclust as cc
        >>> window = cc.theory.Window(2, 5)
        >>> 3 in window, window.empty
        (True, False)
    """

    low: float
    high: float

    @property
    def empty(self) -> bool:
        """Whether no lambda lies inside."""
        return self.low >= self.high

    def __contains__(self, lam: float) -> bool:
        return self.low < lam < self.high

    def __str__(self) -> str:
        if self.empty:
            return f"empty (lambda would have to be over {self.low:.4g} and under {self.high:.4g})"
        return f"{self.low:.4g} < lambda < {self.high:.4g}"


@dataclass(frozen=True)
class TwoGroups:
    """A design: two groups of people, who agree on ``matched`` questions and differ on the rest.

    Below, m is the number of people, T of questions and ``n = m + T``; m0 and M0 are the smaller
    and the larger group; t0 and T0 the smaller and the larger of ``matched`` and ``mismatched``.

    Attributes:
        sizes: The number of people in each group.
        matched: The number of questions on which the groups agree.
        mismatched: The number on which they differ.
        rate: r, the chance that a question is answered.
        flip: q, the chance that an answer is flipped. It is under 0.5.

    Raises:
        InputError: If a count is not positive, or a chance is out of range.

    Example:
        >>> import cvxclust as cc
        >>> print(cc.theory.TwoGroups((250, 250), 300, 200, rate=0.8, flip=0.1).window)
        39.52 < lambda < 202.4
    """

    sizes: tuple[int, int]
    matched: int
    mismatched: int
    rate: float
    flip: float

    def __post_init__(self) -> None:
        if len(self.sizes) != 2:
            raise InputError(f"The theory covers two groups, and there are {len(self.sizes)}.")
        for size in self.sizes:
            check_count("A group cannot be empty: each of sizes", size)
        check_count("matched (questions on which the groups agree)", self.matched)
        check_count("mismatched (questions on which the groups differ)", self.mismatched)
        checks.check_rate(self.rate)
        checks.check_flip(self.flip)

    @classmethod
    def of(cls, planted: Planted) -> TwoGroups:
        """Read the design off a planted matrix.

        Args:
            planted: A result of ``simulate.planted_matrix``.

        Returns:
            Its design.

        Raises:
            InputError: Unless it has two groups and no outliers.
        """
        if len(planted.keys) != 2 or np.any(planted.labels < 0):
            raise InputError(
                f"The theory covers two groups and no outliers, and this study has "
                f"{len(planted.keys)} group(s) and {np.sum(planted.labels < 0)} outlier(s)."
            )
        first, second = np.bincount(planted.labels).tolist()
        matched = int(np.sum(planted.keys[0] == planted.keys[1]))
        mismatched = planted.keys.shape[1] - matched
        return cls((first, second), matched, mismatched, planted.rate, planted.flip)

    @property
    def people(self) -> int:
        """m, the number of people."""
        return sum(self.sizes)

    @property
    def questions(self) -> int:
        """T, the number of questions."""
        return self.matched + self.mismatched

    @property
    def omega(self) -> float:
        """``sqrt(m T + 4 sqrt(m0 M0 t0 T0))``, which is ``||L*||_*``."""
        return sqrt(self.people * self.questions + 4 * sqrt(self._least_block * self._most_block))

    @property
    def delta(self) -> float:
        """The signal: ``r (1 - 2q) omega sqrt(m0 t0) / (sqrt(m0 t0) + sqrt(M0 T0))``."""
        share = 1 / (1 + sqrt(self._most_block / self._least_block))
        return self.rate * (1 - 2 * self.flip) * self.omega * share

    @property
    def sigma_succ(self) -> float:
        """The noise: ``2 sqrt(n r (1 - r + 4 r q (1 - q)))``."""
        return _noise_bound(self.people + self.questions, self.rate, self.flip)

    @property
    def sigma_fail(self) -> float:
        """``sqrt(r q M0 T0 / (min(m, T) + 1))``, under which L* is not optimal."""
        return self._failure_bound(1.0)

    @property
    def sigma_fail_equal_groups(self) -> float | None:
        """Remark 4: ``sqrt(r q m T0 / (2 min(m, T) + 1))``. None unless the groups are equal."""
        return self._failure_bound(0.5) if self.sizes[0] == self.sizes[1] else None

    @property
    def window(self) -> Window:
        """Theorem III.1: L* is the unique optimum for ``Sigma_succ < lam < Delta``."""
        return Window(self.sigma_succ, self.delta)

    @property
    def sufficient_group(self) -> float:
        """Proposition 1: ``m0 > 4 n (1/r - 1 + 4q(1 - q)) / (t0 (1 - 2q)^2)`` opens the window.

        The paper words this as necessary. It is sufficient, and half of it is necessary.
        """
        return self._sufficient_block / min(self.matched, self.mismatched)

    @property
    def sufficient_questions(self) -> float:
        """Remark 2: the same bound on t0, given m0."""
        return self._sufficient_block / min(self.sizes)

    def regime(self, lam: float) -> str:
        """Say what Theorems III.1 and III.2 predict.

        Args:
            lam: The weight of the nuclear norm.

        Returns:
            "success", "failure" or "no prediction".
        """
        if not 0 <= lam < inf:
            raise InputError(f"lam must be finite and at least 0, not {lam}.")
        if lam in self.window:
            return "success"
        if lam < self.sigma_fail or lam > max(self.sigma_succ, self.delta):
            return "failure"
        return "no prediction"

    def table(self) -> pd.DataFrame:
        """Every quantity, a row each, with the columns value and meaning."""
        m0, t0 = min(self.sizes), min(self.matched, self.mismatched)
        rows = {
            "omega": (self.omega, "the nuclear norm of L*"),
            "Delta": (self.delta, "the signal: lambda must be under it"),
            "Sigma_succ": (self.sigma_succ, "the noise: lambda over it is enough"),
            "Sigma_fail": (self.sigma_fail, "lambda under it fails"),
            "Remark 4": (self.sigma_fail_equal_groups, "Sigma_fail, for equal groups"),
            "Proposition 1": (self.sufficient_group, f"a sufficient m0; it is {m0}"),
            "Remark 2": (self.sufficient_questions, f"a sufficient t0; it is {t0}"),
            "window": (max(0.0, self.delta - self.sigma_succ), f"its width: {self.window}"),
        }
        known = {name: row for name, row in rows.items() if row[0] is not None}
        return pd.DataFrame.from_dict(known, orient="index", columns=["value", "meaning"])

    @property
    def _least_block(self) -> int:
        return int(min(self.sizes)) * int(min(self.matched, self.mismatched))

    @property
    def _most_block(self) -> int:
        return int(max(self.sizes)) * int(max(self.matched, self.mismatched))

    @property
    def _sufficient_block(self) -> float:
        return (self.sigma_succ / (self.rate * (1 - 2 * self.flip))) ** 2

    def _failure_bound(self, polar_mass: float) -> float:
        """``polar_mass`` bounds the squared Frobenius norm of U V' on one block of L*."""
        flips = self.rate * self.flip * self._most_block
        return sqrt(flips / (min(self.people, self.questions) + polar_mass))


def merging_window(
    members: int, questions: int, *, rate: float, flip: float, distance: float
) -> Window:
    """Theorem III.3: where one outlier merges into one group of m ``members``, as +-its key.

        2 sqrt(n r (1 - r + 4 r q' (1 - q'))) < lam < r (1 - 2q) (1 - 2d) sqrt((m + 1) T)

    d is the smaller of ``distance`` and its complement, ``q' = q + d - 2 q d`` and
    ``n = m + 1 + T``.

    Args:
        members: m, the number of people in the group.
        questions: T, the number of questions.
        rate: r, the chance that a question is answered.
        flip: q, the chance that an answer is flipped. It is under 0.5.
        distance: The share of the questions on which the outlier differs from the key.

    Returns:
        The values of lambda for which the outlier merges.

    Raises:
        InputError: If a count is not positive, or a share is out of range.

    Example:
        >>> import cvxclust as cc
        >>> 40 in cc.theory.merging_window(79, 100, rate=0.9, flip=0.05, distance=0.15)
        True
    """
    check_count("A group cannot be empty: members", members)
    check_count("questions", questions)
    checks.check_rate(rate)
    checks.check_flip(flip)
    checks.check_share("distance", distance)
    d = min(distance, 1 - distance)
    low = _noise_bound(members + 1 + questions, rate, flip + d - 2 * flip * d)
    return Window(low, rate * (1 - 2 * flip) * (1 - 2 * d) * sqrt((members + 1) * questions))


def _noise_bound(side: int, rate: float, flip: float) -> float:
    """Lemma 2: ``||A - E A||_2`` is at most about ``2 sigma sqrt(n)``."""
    return 2 * sqrt(side * rate * (1 - rate + 4 * rate * flip * (1 - flip)))
