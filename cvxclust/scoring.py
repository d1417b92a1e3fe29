"""How good predictions and groupings are.

A lead is a prediction's score, signed so that it is positive where the prediction was right.
"""

from __future__ import annotations

import numpy as np

from cvxclust.linalg.factors import Array


def accuracy(leads: Array) -> float:
    """The share of positive leads. A tie counts as half."""
    return float(np.sign(leads).sum() / max(len(leads), 1) + 1) / 2
