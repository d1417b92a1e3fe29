"""The model that ``one_bit`` returns, and its solution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from cvxclust.base.arguments import positive
from cvxclust.base.limits import require_memory
from cvxclust.base.linalg.factors import Array
from cvxclust.base.pairwise.matrix import ComparisonMatrix
from cvxclust.formulations.one_bit.form import OneBit
from cvxclust.model.built_in import BuiltIn
from cvxclust.model.solution import Solution

if TYPE_CHECKING:
    import pandas as pd

    from cvxclust.base.pairwise.connections import Connections


class PathPoint(NamedTuple):
    """One lambda that validation tried, and how it did on the held-out comparisons."""

    lam: float
    rank: int
    accuracy: float
    log_loss: float


def path_table(points: Sequence[PathPoint]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(list(points), columns=list(PathPoint._fields))


@dataclass(frozen=True, eq=False, repr=False)
class OneBitSolution(Solution):
    model: OneBitModel

    def ratings(self, eta: float | None = None) -> Array:
        """Return the scores on the scale [0, eta], for display: ``eta/2 (1 + Z / max|Z|)``.

        ``eta`` is 5 unless the model has a box, whose ratings come back as they are. Scores that
        the certificate cannot tell from zero are not blown up: they all become ``eta/2``. A user
        or item in no comparison gets NaN, unless the model has additions, which may rate it.
        """
        form = self.model.formulation
        eta = positive("eta", (form.eta or 5.0) if eta is None else eta)
        require_memory(
            24 * math.prod(form.shape),
            "A rating for each of {:,} users and {:,} items".format(*form.shape),
            "Use solution.factors or solution.entries(users, items).",
        )
        if form.eta is None:
            ratings = on_scale(self.matrix, eta, self.tol * form.margin)
        else:
            ratings = np.clip(self.matrix * (eta / form.eta), 0.0, eta)
        if not self.model.extended:
            by_user, by_item = form.comparisons.counts
            ratings[by_user == 0] = ratings[:, by_item == 0] = np.nan
        return ratings


def on_scale(scores: Array, eta: float, negligible: float) -> Array:
    """Return ``eta/2 (1 + scores / max|scores|)``, or ``eta/2`` if every score is negligible."""
    largest = float(np.abs(scores).max())
    return eta / 2 * (1 + scores / (largest if largest > negligible else math.inf))


@dataclass(frozen=True, eq=False, repr=False)
class OneBitModel(BuiltIn[OneBitSolution]):
    formulation: OneBit
    tried: tuple[PathPoint, ...] = ()

    solution_type: ClassVar[type[Solution]] = OneBitSolution

    @property
    def comparisons(self) -> ComparisonMatrix:
        """The rows (user, winner, loser, tied), in the order of the dual y."""
        return self.formulation.comparisons

    @property
    def mu(self) -> float:
        return self.formulation.mu

    @cached_property
    def lam_max(self) -> float:
        """``||B' g_+ / w||_2``: from here on, the soft form's optimum is ``Z = 0``."""
        return self.formulation.largest_lam()

    @property
    def validation(self) -> pd.DataFrame:
        """With ``lam="validated"``, each lambda tried and how it did on held-out comparisons."""
        return path_table(self.tried)

    def connections(self) -> Connections:
        """Return which users and items no comparison touches, and which items none links."""
        from cvxclust.base.pairwise.connections import Connections

        return Connections.of(self.comparisons)


def soft_model(form: OneBit) -> OneBitModel:
    """Return the model without the box or the hard constraints, on which lambda is chosen."""
    return OneBitModel(replace(form, hard=False, eta=None))
