"""The result of a solve on any backend."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cvxclust.base.errors import ConvergenceWarning, CvxclustError, UnsupportedError
from cvxclust.base.linalg.factors import Array, Factors
from cvxclust.base.linalg.norms import factorise
from cvxclust.engines.outcome import Outcome
from cvxclust.engines.status import Record, Status
from cvxclust.model.reasons import named_ray, no_optimum_reason, shortfall
from cvxclust.pair import Pair
from cvxclust.terms.certificates.assessment import bound_rows, kkt_table, table
from cvxclust.terms.certificates.structure import factored_rows, structure_rows
from cvxclust.terms.lowering.lowered import Lowered

if TYPE_CHECKING:
    import pandas as pd

    from cvxclust.model.model import Model

DENSE_ROWS = 1_000_000  # Entries, up to which ``certificate`` makes a factored solution dense.


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """A primal-dual pair with its certificate. Its arrays are its own, and read-only.

    The objective and the bounds are in the problem's own sense, a maximum for ``Maximize``.
    """

    model: Model[Any]
    lowered: Lowered
    backend: str
    tol: float
    seconds: float
    outcome: Outcome

    def __post_init__(self) -> None:
        if self.outcome.pair is not None:
            self.pair.freeze()

    @property
    def status(self) -> Status:
        return self.outcome.status(self.tol)

    @property
    def reason(self) -> str:
        """Why there is no optimum, or what keeps this point from being certified."""
        if self.status.solved:
            return ""
        if self.outcome.ray is not None:
            return self.outcome.reason or no_optimum_reason(self.lowered, self.outcome)
        return " ".join(
            filter(None, [self.outcome.reason, shortfall(self.lowered, self.outcome, self.tol)])
        )

    @property
    def pair(self) -> Pair:
        if self.outcome.pair is None:
            raise CvxclustError(f"There is no solution ({self.status}): {self.reason}")
        return self.outcome.pair

    @cached_property
    def matrix(self) -> Array:
        """The value of ``model.variable``."""
        matrix = np.asarray(self.lowered.matrix(self.pair.primal))
        matrix.flags.writeable = False
        return matrix

    @cached_property
    def factors(self) -> Factors:
        """``(U, s, V)`` with ``matrix = U diag(s) V'``, less what is only rounding."""
        if (known := self.lowered.factors(self.pair)) is not None:
            return known
        if self.matrix.ndim != 2 or np.iscomplexobj(self.matrix):
            raise UnsupportedError("factors is for a real matrix. Decompose solution.matrix.")
        found = factorise(self.matrix)
        return found.above(1e-12 * found.values[0])

    def entries(self, rows: Any, columns: Any) -> Array:
        """``matrix[rows, columns]``. Arrays of indices do not make a factored solution's matrix."""
        plain = all(np.asarray(index).dtype.kind in "iu" for index in (rows, columns))
        if plain and (known := self.lowered.factors(self.pair)) is not None:
            return known.entries(rows, columns)
        return self.matrix[rows, columns]

    @property
    def dual(self) -> Mapping[str, Array]:
        return self.pair.dual

    @property
    def ray(self) -> dict[str, Any] | None:
        """A multiplier for each constraint if infeasible; a direction by variable if unbounded."""
        return named_ray(self.lowered, self.outcome)

    @property
    def objective(self) -> float:
        without_optimum = {Status.INFEASIBLE: np.inf, Status.UNBOUNDED: -np.inf}
        cost = without_optimum.get(self.status, self.outcome.assessment.objective)
        return -cost if self.model.maximise else cost

    @property
    def lower_bound(self) -> float:
        return -math.inf if self.model.maximise else self.outcome.assessment.lower_bound

    @property
    def upper_bound(self) -> float:
        """The certified bound of a maximisation."""
        return -self.outcome.assessment.lower_bound if self.model.maximise else math.inf

    @property
    def probable_bound(self) -> float:
        """The bound; or, where a proof would not fit in memory, one from a randomised test.

        Its chance of being wrong is under 1e-12. It is an upper bound for ``Maximize``.
        """
        found = self.outcome.assessment
        bound = max(found.lower_bound, found.probable_bound)
        return -bound if self.model.maximise else bound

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
        dual = self.lowered.rule_duals(self.outcome.pair)
        return kkt_table(self.lowered.named(self.outcome.assessment.checks, dual), self.tol)

    def certificate(self) -> pd.DataFrame:
        """The objective, the bound, the gap and the structure of the dual; or a ray's checks."""
        if self.outcome.ray is not None:
            return table(self.outcome.ray.rows)
        found = self.outcome.assessment
        rows = bound_rows(found, self.tol)
        if self.model.maximise:
            rows[0] = rows[0]._replace(value=self.objective)
            rows[1] = rows[1]._replace(condition="upper bound", value=self.upper_bound)
        point = self.lowered.factored_point(self.outcome.pair)
        if point and point.form.variable.block.size > DENSE_ROWS:
            rows += factored_rows(point, self.tol, found.scale)
        elif self.outcome.pair is not None and np.isfinite(self.objective):
            pair = Pair(self.pair.primal, self.model.completed(self.dual))
            rows += structure_rows(self.lowered.certifier, pair, self.tol, found.scale)
        return table(rows)

    def warn_unless_solved(self) -> None:
        if not self.status.solved:
            message = (
                f"{self.backend} ended with status {self.status}, not certified: {self.reason}"
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.matrix, dtype=dtype, copy=copy)

    def __getstate__(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}

    def __repr__(self) -> str:
        return (
            f"<Solution {self.status}: objective {self.objective:.8g}, gap {self.gap:.1e}, "
            f"{self.backend}, {self.iterations} iterations, {self.seconds:.3g} s>"
        )

    def _repr_html_(self) -> str:
        return f"<p>{repr(self)[1:-1]}</p>{self.kkt().to_html()}"
