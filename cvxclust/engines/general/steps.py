"""The step sizes: one that all terms share, and each term's own multiple of it.

A term converges fastest near the ratio of its dual's travel to its primal's. An active constraint
then grows stiff, and an idle one stops holding x back.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from cvxclust.engines import tuning
from cvxclust.engines.general.split import Split
from cvxclust.terms.units import Units


def first_rho(units: Units) -> float:
    """From what a norm, or else the objective, is worth at the sizes that the data suggest."""
    program = units.program
    norms = [units.worth(t) / t.argument.size for t in program.terms if t.atom.spectral]
    others = [units.worth(t) for t in program.terms if not t.atom.spectral] + [units.cost_worth()]
    usable = [worth for worth in others if 0 < worth < math.inf]
    if max(norms, default=0.0) > 0:
        return tuning.FIRST_RHO * max(norms)
    return float(np.exp(np.mean(np.log(usable)))) / program.width if usable else 1.0


class Steps:
    def __init__(self, splits: Sequence[Split], rho: float) -> None:
        self.splits, self.rho, self.first = splits, rho, rho
        self.shares = [1.0] * len(splits)
        self.spread, self.last_residual = tuning.SPREAD, math.inf
        self.equality = tuning.EQUALITY

    def rhos(self) -> list[float]:
        found = [
            share * (self.equality if s.is_equality else 1)
            for s, share in zip(self.splits, self.shares, strict=True)
        ]
        return [self.rho * min(share, tuning.STIFFEST) for share in found]

    def update(self, residual: float) -> None:
        travels = [split.travel() for split in self.splits]
        moving = [(s, *t) for s, t in zip(self.splits, travels, strict=True) if not s.is_equality]
        leading = [item for item in moving if item[0].term.atom.spectral][:1] or moving
        primal = sum(split.rho * z for split, z, _ in leading)
        dual = sum(y / split.rho for split, _, y in leading)
        change = _change(primal, dual) if any(map(any, travels)) else 1.0
        change = min(max(self.rho * change, 1e-9 * self.first), 1e9 * self.first) / self.rho
        self.rho *= change
        stalled, self.last_residual = residual > 0.7 * self.last_residual, residual
        total = sum(split.apart for split in self.splits)
        for k, (split, (z, y)) in enumerate(zip(self.splits, travels, strict=True)):
            blocking = stalled and split.apart > 0.3 * total
            if split.is_equality:
                self.shares[k] *= tuning.LARGEST_CHANGE if blocking else 1.0
            elif len(leading) > 1 or split is not leading[0][0]:
                wanted = self.shares[k] * _change(split.rho * z, y / split.rho) / change
                most = tuning.STIFFEST if blocking else max(tuning.SPREAD, self.shares[k])
                self.shares[k] = min(max(wanted, 1 / tuning.SPREAD), most)


def _change(primal: float, dual: float) -> float:
    """Halfway, on a log scale, to the step size at which the two squared travels would be equal."""
    if not (primal or dual):
        return 1.0
    ratio = (dual / primal) ** 0.25 if primal else math.inf
    return min(max(ratio, 1 / tuning.LARGEST_CHANGE), tuning.LARGEST_CHANGE)
