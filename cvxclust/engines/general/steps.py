"""The step sizes: one that all terms share, and each term's own multiple of it.

A term converges fastest near the ratio of its dual's travel to its primal's. An active constraint
then grows stiff, and an idle one stops holding x back.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.engines import tuning
from cvxclust.engines.general.split import Split
from cvxclust.terms.form.units import Units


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
        self.stalled, self.last_residual = False, math.inf
        self.equality = tuning.EQUALITY
        self.ceiling = math.inf
        self.x: Array | None = None

    def rhos(self) -> list[float]:
        found = [
            share * (self.equality if s.is_equality else 1)
            for s, share in zip(self.splits, self.shares, strict=True)
        ]
        return [self.rho * min(share, tuning.STIFFEST) for share in found]

    def balanced(self, primal: float) -> float:
        """Return the ratio of the dual's size to the primal's: the best fixed step from afar."""
        dual = math.sqrt(sum(split.dual_squares * split.rho for split in self.splits))
        return dual / primal if dual and primal else self.first

    def restart(self, rho: float) -> None:
        """Forget all that has been learnt, and go on with this common step size."""
        self.rho, self.shares, self.ceiling, self.x = rho, [1.0] * len(self.splits), math.inf, None

    def brake(self) -> None:
        """The point is feasible and the gap is open, which a smaller step size closes sooner."""
        self.ceiling = self.rho / tuning.BRAKE

    def update(self, residual: float, x: Array, size: float) -> None:
        """x is in its own units."""
        travels = [split.travel() for split in self.splits]
        moving = [(s, *t) for s, t in zip(self.splits, travels, strict=True) if not s.is_equality]
        primal, dual = sum(z for _, z, _ in moving), sum(y for _, _, y in moving)
        if not primal and self.x is not None:
            primal = float(np.vdot(x - self.x, x - self.x))
        self.x = x
        wanted = self.rho * _change(self.rho * primal, dual / self.rho)
        natural = wanted / self.rho
        sizes = sum(split.dual_squares * split.rho for split in self.splits), size**2
        if all(sizes):
            balance = math.sqrt(sizes[0] / sizes[1])
            wanted = min(max(wanted, balance / tuning.BELOW), balance * tuning.ABOVE)
            wanted = min(max(wanted, self.rho / 10), self.rho * 10)
        wanted, self.ceiling = min(wanted, self.ceiling), tuning.RELEASE * self.ceiling
        change = min(max(wanted, 1e-9 * self.first), 1e9 * self.first) / self.rho
        self.rho *= change
        self.stalled, self.last_residual = residual > 0.7 * self.last_residual, residual
        total = sum(split.residual_squares for split in self.splits)
        for k, (split, (z, y)) in enumerate(zip(self.splits, travels, strict=True)):
            blocking = self.stalled and split.residual_squares > 0.3 * total and residual > 1e-12
            if split.is_equality:
                self.shares[k] *= tuning.LARGEST_CHANGE if blocking else 1.0
            elif len(moving) > 1:
                wanted = self.shares[k] * _change(split.rho * z, y / split.rho) / natural
                most = tuning.STIFFEST if blocking else max(tuning.SPREAD, self.shares[k])
                least = 1 / tuning.STIFFEST if blocking else min(1 / tuning.SPREAD, self.shares[k])
                self.shares[k] = min(max(wanted, least), most)


def _change(primal: float, dual: float) -> float:
    """Halfway, on a log scale, to the step size at which the two squared travels would be equal."""
    if not (primal or dual):
        return 1.0
    ratio = (dual / primal) ** 0.25 if primal else math.inf
    return min(max(ratio, 1 / tuning.LARGEST_CHANGE), tuning.LARGEST_CHANGE)
