"""Lambda for one-bit comparisons by validation, down a path of warm starts."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cvxclust.base import scoring
from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array, Factors
from cvxclust.base.pairwise import holdout
from cvxclust.base.pairwise.matrix import ComparisonMatrix
from cvxclust.engines.admm.douglas_rachford import DouglasRachford
from cvxclust.engines.admm.schedule import relaxation
from cvxclust.formulations.one_bit import OneBit

if TYPE_CHECKING:
    import pandas as pd

FRACTIONS = 0.85 * 0.74 ** np.arange(16)  # Of lam_max.
# The least fall in log loss to go on for. Low lambdas are slow, so large matrices ask for more.
WORTHWHILE, WORTHWHILE_IF_LARGE, LARGE = 0.003, 0.01, 2_000_000


class Probe:
    """The soft form's ADMM without a certificate. It steers choices, and is never reported."""

    def __init__(self, form: OneBit, lam: float) -> None:
        self.scaling, self.steps = form.scaling, 0
        self.admm = DouglasRachford(replace(form, lam=lam, hard=False, eta=None).term(), lam)

    def move_to(self, lam: float, steps: int = 20) -> None:
        """Iterate at ``lam`` from where the last call ended, until T moves by under 2%."""
        self.admm.lam = lam
        for step in range(1, steps + 1):
            self.steps += 1
            moved = self.admm.step(relaxation(self.steps))
            if self.steps % 3 == 0:
                rho = self.admm.rho
                self.admm.set_rho(min(max(self.admm.balanced_rho(), rho / 3), 2 * rho))
            if step >= 3 and max(moved.dual, moved.primal / 5) < 0.02:
                break

    def leads(self, rows: ComparisonMatrix) -> Array:
        """``B M`` for any comparisons."""
        T, (a, b, centre) = self.admm.low_rank, self.scaling
        high = T.take(rows.cells[0]) / b[rows.winner] - T.take(rows.cells[1]) / b[rows.loser]
        return high / a[rows.user] + centre[rows.winner] - centre[rows.loser]


class PathPoint(NamedTuple):
    lam: float
    rank: int
    accuracy: float
    log_loss: float


class Path(NamedTuple):
    points: tuple[PathPoint, ...]
    best: PathPoint
    factors: list[Factors]  # Each split's T at the best point.


def walk(
    forms: Sequence[OneBit],
    held_out: Sequence[ComparisonMatrix],
    total: int,
    lams: Iterable[float] | None = None,
) -> Path:
    """Lower lambda on every training form, until the held-out loss stops falling.

    Lambda is stated for all ``total`` comparisons. It tracks their noise, so a training form gets
    the square root of its share of it.
    """
    shares = [math.sqrt(len(form.comparisons) / total) for form in forms]
    if lams is None:
        lams = FRACTIONS * (forms[0].largest_lam() / shares[0] or forms[0].margin)
    worthwhile = WORTHWHILE_IF_LARGE if math.prod(forms[0].shape) > LARGE else WORTHWHILE
    probes: list[Probe] = []
    points: list[PathPoint] = []
    best, factors = PathPoint(math.nan, 0, math.nan, math.inf), []
    for lam in map(float, lams):
        probes = probes or [Probe(f, lam * s) for f, s in zip(forms, shares, strict=True)]
        for probe, share in zip(probes, shares, strict=True):
            probe.move_to(lam * share)
        leads = np.concatenate([p.leads(rows) for p, rows in zip(probes, held_out, strict=True)])
        loss, rank = holdout.calibrate(leads).log_loss, probes[0].admm.factors.rank
        points.append(PathPoint(lam, rank, scoring.accuracy(leads), loss))
        gain = best.log_loss - loss
        if gain > 2e-4:
            best, factors = points[-1], [probe.admm.factors for probe in probes]
        if gain < worthwhile and len(points) >= 4:
            break
    return Path(tuple(points), best, factors)


def validated_lam(form: OneBit) -> tuple[float, tuple[PathPoint, ...]]:
    """The best lambda for the soft form, and all that were tried."""
    parts = holdout.partition(form.comparisons, seed=0)
    if parts is None:
        raise InputError(
            f'lam="validated" needs at least {holdout.FEWEST} different comparisons, to hold some '
            'out. Use lam="auto".'
        )
    training, held_out = zip(*holdout.splits(form.comparisons, parts), strict=True)
    path = walk([replace(form, comparisons=rows) for rows in training], held_out, len(parts))
    return path.best.lam, path.points


def path_table(points: Sequence[PathPoint]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(list(points), columns=list(PathPoint._fields))
