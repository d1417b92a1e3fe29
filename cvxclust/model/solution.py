"""The result of a solve on any backend."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from cvxclust.base.errors import ConvergenceWarning, CvxclustError
from cvxclust.base.linalg.factors import Array
from cvxclust.engines.outcome import Outcome
from cvxclust.engines.status import Record, Status
from cvxclust.pair import Pair, gap_scale
from cvxclust.terms.certificates import bound_rows, kkt_table, table

if TYPE_CHECKING:
    import pandas as pd

    from cvxclust.model.model import Model


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """A primal-dual pair with its certificate. Its arrays are its own, and read-only."""

    model: Model
    backend: str
    tol: float
    seconds: float
    outcome: Outcome

    def __post_init__(self) -> None:
        if self.outcome.pair is not None:
            for array in (*self.pair.primal.values(), *self.pair.dual.values()):
                array.flags.writeable = False

    @property
    def status(self) -> Status:
        return self.outcome.status(self.tol)

    @property
    def reason(self) -> str:
        """What the backend said, if there is no optimum or it failed."""
        return self.outcome.reason

    @property
    def pair(self) -> Pair:
        if self.outcome.pair is None:
            raise CvxclustError(f"There is no solution ({self.status}): {self.reason}")
        return self.outcome.pair

    @property
    def matrix(self) -> Array:
        """The value of ``model.variable``."""
        return next(iter(self.pair.primal.values()))

    @property
    def dual(self) -> Mapping[str, Array]:
        return self.pair.dual

    @property
    def objective(self) -> float:
        without_optimum = {Status.INFEASIBLE: np.inf, Status.UNBOUNDED: -np.inf}
        return without_optimum.get(self.status, self.outcome.assessment.objective)

    @property
    def lower_bound(self) -> float:
        return self.outcome.assessment.lower_bound

    @property
    def gap(self) -> float:
        return self.outcome.assessment.gap

    @property
    def iterations(self) -> int:
        return self.outcome.history[-1].iteration if self.outcome.history else 0

    @property
    def history(self) -> pd.DataFrame:
        """A row an ADMM iteration, or a row a call of a conic solver."""
        import pandas as pd

        rows = list(self.outcome.history)
        return pd.DataFrame(rows, columns=list(Record._fields)).set_index("iteration")

    def frame(self) -> pd.DataFrame:
        """``matrix`` under the input's own row and column labels."""
        import pandas as pd

        return pd.DataFrame(self.matrix, *(self.model.labels or ()), copy=True)

    def kkt(self) -> pd.DataFrame:
        """Feasibility, stationarity and complementarity: value, tolerance, passed."""
        return kkt_table(self.outcome.assessment, self.tol)

    def certificate(self) -> pd.DataFrame:
        """The objective, the lower bound, the gap and the structure of the dual."""
        rows = bound_rows(self.outcome.assessment, self.tol)
        if self.outcome.pair is not None and np.isfinite(self.objective):
            scale = gap_scale(self.objective, self.lower_bound)
            rows += self.model.structure(self.pair, self.tol, scale)
        return table(rows)

    def warn_unless_solved(self) -> None:
        if not self.status.solved:
            failed = [c.name for c in self.outcome.assessment.checks if not c.passes(self.tol)]
            detail = self.reason or ", ".join([f"gap {self.gap:.1e}", *failed])
            message = f"{self.backend} ended with status {self.status}, not certified: {detail}"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.matrix, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return (
            f"<Solution {self.status}: objective {self.objective:.8g}, gap {self.gap:.1e}, "
            f"{self.backend}, {self.iterations} iterations, {self.seconds:.3g} s>"
        )

    def _repr_html_(self) -> str:
        return f"<p>{repr(self)[1:-1]}</p>{self.kkt().to_html()}"
