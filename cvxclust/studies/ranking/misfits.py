"""The users who are far from the shared ranking, by the test that finds a clustering's outliers."""

from __future__ import annotations

import numpy as np
import pandas as pd

from cvxclust.base.linalg.factors import Array
from cvxclust.base.pairwise.matrix import ComparisonMatrix
from cvxclust.formulations.outliers.screening import fit_ordinary


def misfits(rows: ComparisonMatrix, shared: Array, ids: pd.Index) -> pd.DataFrame:
    """A row a user: person, answers (ties aside), disagreement, outlier.

    A user's own ratings cannot be the yardstick: a flexible fit reproduces even random choices.
    """
    users = len(ids)
    user, winner, loser = (column[~rows.tied] for column in (rows.user, rows.winner, rows.loser))
    against = (1 - np.sign(shared[winner] - shared[loser])) / 2
    wrong, answers = np.bincount(user, against, users), np.bincount(user, minlength=users)
    columns = {
        "person": ids,
        "answers": answers,
        "disagreement": wrong / np.where(answers > 0, answers, np.nan),
        "outlier": fit_ordinary(wrong, answers).unusual(wrong, answers),
    }
    return pd.DataFrame(columns)
