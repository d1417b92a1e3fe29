"""The users who are far from the shared ranking, by the test that finds a clustering's outliers."""

from __future__ import annotations

import numpy as np
import pandas as pd

from cvxclust.formulations.outliers.screening import fit_ordinary
from cvxclust.studies.ranking.result import Ranking


def misfits(result: Ranking) -> pd.DataFrame:
    """A row a user: person, answers (ties aside), disagreement, outlier.

    A user's own ratings cannot be the yardstick: a flexible fit reproduces even random choices.
    """
    rows, users = result.comparisons, len(result.users)
    user, winner, loser = (column[~rows.tied] for column in (rows.user, rows.winner, rows.loser))
    against = (1 - np.sign(result.shared[winner] - result.shared[loser])) / 2
    wrong, answers = np.bincount(user, against, users), np.bincount(user, minlength=users)
    columns = {
        "person": result.users,
        "answers": answers,
        "disagreement": wrong / np.where(answers > 0, answers, np.nan),
        "outlier": fit_ordinary(wrong, answers).unusual(wrong, answers),
    }
    return pd.DataFrame(columns)
