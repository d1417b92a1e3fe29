"""The settings that every estimator hands to its study."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state


class StudyEstimator(BaseEstimator):
    lam: float | str
    backend: str
    tol: float
    random_state: int | np.random.RandomState | None

    def _settings(self) -> dict[str, Any]:
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        return {"lam": self.lam, "backend": self.backend, "tol": self.tol, "seed": int(seed)}
