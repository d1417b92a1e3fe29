"""The dual point by which Tatli and Vinayak prove that L* is optimal (their section V).

A witness that passes proves L* optimal. One that fails refutes nothing: another dual may pass.
"""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import svd
from cvxclust.base.linalg.norms import spectral_norm
from cvxclust.pair import relative_gap
from cvxclust.simulate import Planted
from cvxclust.simulate.geometry import Floats
from cvxclust.simulate.matrices import Signs
from cvxclust.theory.thresholds import TwoGroups

_ROUNDING = 1e-9


def polar_factor(planted: Planted) -> Floats:
    """Lemma 1: U V' of a two-group ``L* = U S V'``, in closed form (people x questions).

    With ``mu_ab`` the square root of the size of the block (group a, matched or mismatched b), the
    entries there are ``L*_ij (mu_ab + mu_a'b') / (omega mu_ab)``, a'b' being the opposite block.

    Args:
        planted: A result of ``simulate.planted_matrix``.

    Returns:
        The matrix U V'.

    Raises:
        InputError: Unless it has two groups and no outliers.

    Example:
        >>> import cvxclust as cc
        >>> planted = cc.simulate.planted_matrix(100, 120, mismatch=0.4, rate=0.9, flip=0.05)
        >>> nuclear_norm = (cc.theory.polar_factor(planted) * planted.truth).sum()
        >>> bool(abs(nuclear_norm - cc.theory.TwoGroups.of(planted).omega) < 1e-8)
        True
    """
    design = TwoGroups.of(planted)
    mu = np.sqrt(np.outer(design.sizes, (design.matched, design.mismatched)))
    magnitude = (mu + mu[::-1, ::-1]) / (design.omega * mu)
    mismatched = (planted.keys[0] != planted.keys[1]).astype(int)
    return planted.truth * magnitude[np.ix_(planted.labels, mismatched)]


def merged_truth(planted: Planted) -> Signs:
    """Theorem III.3's L^c: L* with each outlier's row replaced by the nearest of +-a key.

    Args:
        planted: A result of ``simulate.planted_matrix``.

    Returns:
        A matrix of +1 and -1, people x questions.

    Example:
        >>> import cvxclust as cc
        >>> lone = cc.simulate.Outliers(private=1)
        >>> planted = cc.simulate.planted_matrix(10, 40, groups=1, outliers=lone)
        >>> bool((cc.theory.merged_truth(planted) == planted.keys[0]).all())
        True
    """
    agreement = planted.truth.astype(float) @ planted.keys.T
    nearest = np.abs(agreement).argmax(axis=1)
    backwards = np.take_along_axis(agreement, nearest[:, None], axis=1) < 0
    merged = np.where(backwards, -planted.keys[nearest], planted.keys[nearest])
    return np.where(planted.labels[:, None] < 0, merged, planted.truth)


def dual_witness(answers: ArrayLike, truth: ArrayLike, lam: float) -> Floats:
    """``Y = lam U V' + P_perp(A - E A)``, for a +-1 matrix ``truth = U S V'`` of any rank.

    ``P_perp(X) = (I - U U') X (I - V V')``. It removes ``E A = r (1 - 2q) L*`` by itself, so the
    witness needs neither r nor q.

    Args:
        answers: A, people x questions, of +1, -1, and 0 for unanswered.
        truth: L*, of +1 and -1, in the same shape.
        lam: The weight of the nuclear norm, over 0.

    Returns:
        Y, people x questions.

    Raises:
        InputError: If the shapes differ, or an entry or ``lam`` is out of range.

    Example:
        >>> import cvxclust as cc
        >>> planted = cc.simulate.planted_matrix(100, 120, mismatch=0.4, rate=0.9, flip=0.05)
        >>> cc.theory.dual_witness(planted.answers, planted.truth, lam=20).shape
        (100, 120)
    """
    A, L = _checked(answers, truth, lam)
    U, _, V = compact_svd(L)
    off_rows = A - U @ (U.T @ A)
    return lam * U @ V.T + off_rows - (off_rows @ V) @ V.T


def witness_table(
    answers: ArrayLike, truth: ArrayLike, lam: float, dual: ArrayLike | None = None
) -> pd.DataFrame:
    """Check the optimality conditions of ``truth`` at ``Y = lam (U V' + W)``.

    The first three rows say that ``Y / lam`` is a subgradient of the nuclear norm, the fourth that
    the box's multipliers ``L* o (A - Y)`` are not negative. The last follows from them, and is
    computed apart as a check.

    Args:
        answers: A, people x questions, of +1, -1, and 0 for unanswered.
        truth: L*, of +1 and -1, in the same shape.
        lam: The weight of the nuclear norm, over 0.
        dual: Y, in the same shape. By default it is the paper's witness.

    Returns:
        A row for each condition, with its ``value``, its ``tolerance`` and whether it ``passed``.

    Raises:
        InputError: If the shapes differ, or an entry or ``lam`` is out of range.

    Example:
        >>> import cvxclust as cc
        >>> planted = cc.simulate.planted_matrix(100, 120, mismatch=0.4, rate=0.9, flip=0.05)
        >>> bool(cc.theory.witness_table(planted.answers, planted.truth, lam=20).passed.all())
        True
    """
    A, L = _checked(answers, truth, lam)
    Y = dual_witness(A, L, lam) if dual is None else np.asarray(dual, dtype=float)
    U, singular_values, V = compact_svd(L)
    W = Y / lam - U @ V.T
    primal = lam * singular_values.sum() - np.vdot(A, L)
    bound = -np.abs(A - Y / max(1.0, spectral_norm(Y) / lam)).sum()
    rows = {
        "max |U'W|": (np.abs(U.T @ W).max(), _ROUNDING),
        "max |W V|": (np.abs(W @ V).max(), _ROUNDING),
        "||W||_2": (spectral_norm(W), 1.0),
        "-min L* o (A - Y)": (-np.min(L * (A - Y)), 0.0),
        "gap": (relative_gap(primal, bound, 1.0), _ROUNDING),
    }
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["value", "tolerance"])
    return table.assign(passed=table["value"] <= table["tolerance"])


def compact_svd(truth: Floats) -> tuple[Floats, Floats, Floats]:
    """U, the non-zero singular values and V, at the cost of the few distinct rows of ``truth``."""
    _, first, row, counts = np.unique(
        np.packbits(truth > 0, axis=1),
        axis=0,
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    weight = np.sqrt(counts)[:, None]
    left, values, right = svd(weight * truth[first])
    kept = values > _ROUNDING * values[0]
    return (left / weight)[row.ravel()][:, kept], values[kept], right[:, kept]


def _checked(answers: ArrayLike, truth: ArrayLike, lam: float) -> tuple[Floats, Floats]:
    A, L = np.asarray(answers, dtype=float), np.asarray(truth, dtype=float)
    if A.ndim != 2 or A.shape != L.shape or A.size == 0:
        raise InputError(
            f"answers and truth must be matrices of one shape, not {A.shape} and {L.shape}."
        )
    if not np.all(np.abs(L) == 1):
        raise InputError("Every entry of truth must be +1 or -1.")
    if not np.isin(A, (-1, 0, 1)).all():
        raise InputError("Every entry of answers must be +1, -1, or 0 for unanswered.")
    if not 0 < lam < np.inf:
        raise InputError(f"The witness needs a finite lam over 0, not {lam}.")
    return A, L
