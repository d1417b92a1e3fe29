"""The factory for one-bit comparisons, with its default weights."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from cvxclust.errors import InputError
from cvxclust.factories.one_bit_lam import RIDGE, default_weights, largest_lam
from cvxclust.formulations.one_bit import OneBit
from cvxclust.linalg.factors import Array
from cvxclust.model import Model
from cvxclust.pairwise.inputs import comparison_matrix
from cvxclust.pairwise.matrix import ComparisonMatrix
from cvxclust.pairwise.scaling import Scaling
from cvxclust.solution import Solution


@dataclass(frozen=True, eq=False, repr=False)
class OneBitSolution(Solution):
    model: OneBitModel

    def ratings(self, eta: float | None = None) -> Array:
        """The scores on the scale [0, eta], for display: ``eta/2 (1 + Z / max|Z|)``.

        ``eta`` is 5 unless the model has a box, whose ratings come back as they are. Scores that
        the certificate cannot tell from zero are not blown up: they all become ``eta/2``.
        """
        form = self.model.formulation
        eta = _positive("eta", (form.eta or 5.0) if eta is None else eta)
        if form.eta is not None:
            return np.clip(self.matrix * (eta / form.eta), 0.0, eta)
        largest = float(np.abs(self.matrix).max())
        if largest <= self.tol * form.margin:
            return np.full(form.shape, eta / 2)
        return eta / 2 * (1 + self.matrix / largest)


@dataclass(frozen=True, eq=False, repr=False)
class OneBitModel(Model):
    formulation: OneBit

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
        return largest_lam(self.formulation)


def one_bit(
    comparisons: Any,
    lam: float | str = "auto",
    *,
    shape: tuple[int, int] | None = None,
    tied: Any = None,
    hard: bool = False,
    eta: float | None = None,
    margin: float | None = None,
    mu: float | None = None,
    weighted: bool = True,
    offsets: Any = None,
) -> OneBitModel:
    """``min 1/2 ||(g - B Z)_+||^2 + lam ||w o Z||_* + mu/2 ||w o Z||_F^2``, Z users x items.

    Args:
        comparisons: Rows of (user, winner, loser): an array of indices, a DataFrame of ids, or
            the ``Comparisons`` that ``read_study`` gives.
        lam: The weight of the nuclear norm. "auto" is the level of the noise in the data.
        shape: (users, items) for an array, if its largest indices do not show that.
        tied: True for each row whose two items the user likes equally.
        hard: Demand ``B Z >= g`` in place of the first term.
        eta: Keep the variable, then the ratings ``M = Z + eta/2``, within [0, eta].
        margin: g, the lead that a winner should have: 1, or ``eta / (4 (items - 1))`` in a box.
        mu: The weight of the squared norm: 0.02 x the comparisons per entry. It may be 0.
        weighted: Let w grow with each user's and item's comparisons. Otherwise it is 1.
        offsets: A score for each item that all users share, free of the penalties. The variable
            is then ``Z + offsets``, and the first term is of that sum.
    """
    rows, labels = comparison_matrix(comparisons, shape, tied)
    users, items = rows.shape
    eta = None if eta is None else _positive("eta", eta)
    if margin is None:
        margin = 1.0 if eta is None else eta / (4 * (items - 1))
    centre = _centre(items, eta, offsets)
    scaling = (Scaling.by_counts if weighted else Scaling.uniform)(rows, centre)
    ridge = RIDGE * len(rows) / (users * items) if mu is None else _positive("mu", mu, zero=True)
    automatic = isinstance(lam, str) and lam == "auto"
    weight: Any = 1.0 if automatic else lam
    margin = _positive("margin", margin)
    form = OneBit(weight, rows, scaling, ridge, margin, bool(hard), eta, labels)
    if automatic:
        weight, ridge = default_weights(form, keep_mu=mu is not None)
        form = replace(form, lam=weight, mu=ridge)
    return OneBitModel(form, labels)


def _positive(name: str, value: Any, *, zero: bool = False) -> float:
    if isinstance(value, Real) and 0 <= value < math.inf and (value or zero):
        return float(value)
    raise InputError(f"{name} must be a finite number {'>=' if zero else '>'} 0, not {value!r}.")


def _centre(items: int, eta: float | None, offsets: Any) -> Array:
    if offsets is None:
        return np.full(items, 0.0 if eta is None else eta / 2)
    if eta is not None:
        raise InputError("offsets and eta both set the centre of the ratings. Give one of them.")
    centre = np.asarray(offsets)
    if centre.shape != (items,) or centre.dtype.kind not in "iuf" or not np.isfinite(centre).all():
        raise InputError(f"offsets must be {items:,} finite numbers, one for each item.")
    return centre.astype(np.float64)
