"""The factory for one-bit comparisons, with its default weights."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cvxclust.base.arguments import positive
from cvxclust.base.errors import InputError
from cvxclust.base.limits import require_matrix
from cvxclust.base.linalg.factors import Array
from cvxclust.base.pairwise.inputs import comparison_matrix
from cvxclust.base.pairwise.scaling import Scaling
from cvxclust.engines.fused.hinge import BYTES_PER_ENTRY
from cvxclust.formulations.one_bit.form import OneBit
from cvxclust.formulations.one_bit.model import OneBitModel, PathPoint
from cvxclust.formulations.one_bit.noise import RIDGE, default_weights
from cvxclust.formulations.one_bit.validation import validated_lam
from cvxclust.readers.sources import comparisons_in


def one_bit(
    comparisons: Any,
    lam: float | str = "auto",
    *,
    shape: tuple[int, int] | None = None,
    tied: ArrayLike | None = None,
    hard: bool = False,
    eta: float | None = None,
    margin: float | None = None,
    mu: float | None = None,
    weighted: bool = True,
    offsets: ArrayLike | None = None,
    loss: str = "hinge",
) -> OneBitModel:
    """Return the model ``min 1/2 ||(g - B Z)_+||^2 + lam ||w o Z||_* + mu/2 ||w o Z||_F^2``.

    Z is the users x items matrix of scores, and ``B Z`` has each winner's lead over the loser.

    Args:
        comparisons: Rows of (user, winner, loser): an array of indices, a DataFrame of ids, or
            a study, as a path or as ``read_study`` gives it.
        lam: The weight of the nuclear norm. "auto" is the level of the noise in the data, and
            "validated" the value on a path that best predicts held-out comparisons.
        shape: (users, items) for an array, if its largest indices do not show that.
        tied: True for each row whose two items the user likes equally.
        hard: Demand ``B Z >= g`` in place of the first term.
        eta: Keep the variable, then the ratings ``M = Z + eta/2``, within [0, eta].
        margin: g, the lead that a winner should have. It is 1, or in a box ``eta / 8``, or for
            the hard form in a box ``eta / (4 (items - 1))``, at which any chain fits.
        mu: The weight of the squared norm: 0.02 x the comparisons per entry. It may be 0.
        weighted: Let w grow with each user's and item's comparisons. Otherwise it is 1.
        offsets: A score for each item that all users share, free of the penalties. The variable
            is then ``Z + offsets``, and the first term is of that sum.
        loss: "logistic" makes the first term ``sum log(1 + exp(-B Z))``, which has no margin.

    Returns:
        A model whose ``variable`` is users x items. It also has ``lam_max``, ``comparisons``,
        ``validation`` and ``connections()``, and its solutions have ``ratings()``.

    Raises:
        InputError: If the comparisons are malformed, or two settings conflict.
        TooLargeError: If the hard form or the box would not fit in memory.

    Example:
        >>> import cvxclust as cc
        >>> scores = cc.one_bit([(0, 0, 1), (0, 1, 2), (1, 2, 0)]).solve().matrix
        >>> bool(scores[0, 0] > scores[0, 1] > scores[0, 2])
        True
    """
    if loss not in ("hinge", "logistic"):
        raise InputError(f'loss must be "hinge" or "logistic", not {loss!r}.')
    if (logistic := loss == "logistic") and (hard or margin is not None):
        raise InputError("The logistic loss has no margin and no hard form. Use loss='hinge'.")
    rows, labels = comparison_matrix(comparisons_in(comparisons), shape, tied)
    users, items = rows.shape
    if hard or eta is not None:  # These forms have no factored engine.
        require_matrix(rows.shape, BYTES_PER_ENTRY)
    eta = None if eta is None else positive("eta", eta)
    if margin is None:
        margin = 1.0 if eta is None or logistic else eta / (4 * (items - 1) if hard else 8)
    else:
        margin = positive("margin", margin)
    centre = _centre(items, eta, offsets)
    scaling = (Scaling.by_counts if weighted else Scaling.uniform)(rows, centre)
    ridge = RIDGE * len(rows) / (users * items) / (4 if logistic else 1)  # Its curvature at 0.
    ridge = ridge if mu is None else positive("mu", mu, zero=True)
    rule = lam if isinstance(lam, str) and lam in ("auto", "validated") else None
    weight: Any = 1.0 if rule else lam
    form = OneBit(weight, rows, scaling, ridge, margin, bool(hard), eta, labels, logistic)
    tried: tuple[PathPoint, ...] = ()
    if rule == "validated":
        weight, tried = validated_lam(form)
    elif rule == "auto":
        weight, ridge = default_weights(form, keep_mu=mu is not None)
    return OneBitModel(replace(form, lam=weight, mu=ridge), tried, labels=labels)


def _centre(items: int, eta: float | None, offsets: ArrayLike | None) -> Array:
    """Return each item's score at Z = 0: the user's offsets, or the middle of the box."""
    if offsets is None:
        return np.full(items, 0.0 if eta is None else eta / 2)
    if eta is not None:
        raise InputError("offsets and eta both set the centre of the ratings. Give one of them.")
    centre = np.asarray(offsets)
    if centre.shape != (items,) or centre.dtype.kind not in "iuf" or not np.isfinite(centre).all():
        raise InputError(f"offsets must be {items:,} finite numbers, one for each item.")
    return centre.astype(np.float64)
