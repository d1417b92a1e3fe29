"""The result of a solve on any backend, or of ``certify``: a pair, its verdict and its tables."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

import numpy as np

from cvxclust.base.errors import ConvergenceWarning, CvxclustError, UnsupportedError
from cvxclust.base.linalg.factors import Array, Factors
from cvxclust.base.linalg.norms import factorise
from cvxclust.engines.outcome import Outcome
from cvxclust.engines.status import Record, Status
from cvxclust.model.parameters import Assignment
from cvxclust.model.reasons import named_ray, no_optimum_reason, shortfall
from cvxclust.pair import Pair
from cvxclust.terms.certificates.assessment import bound_rows, kkt_table, table
from cvxclust.terms.certificates.structure import factored_rows, structure_rows
from cvxclust.terms.lowering.lowered import Lowered

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike, DTypeLike

    from cvxclust.base.answers import Labels

DENSE_ROWS = 1_000_000  # Entries, up to which ``certificate`` makes a factored solution dense.


class _Solvable(Protocol):
    """All that a solution asks of its model."""

    @property
    def labels(self) -> Labels | None: ...

    @property
    def maximise(self) -> bool: ...

    def completed(self, dual: Mapping[str, Array]) -> Mapping[str, Array]: ...


class _Diagnosis(Protocol):
    """What ``certify`` attaches. Its tests take solves, so they run when one of these is used."""

    @property
    def reason(self) -> str: ...

    def table(self) -> pd.DataFrame: ...


M = TypeVar("M", bound=_Solvable, covariant=True)


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Generic[M]):
    """A primal-dual pair with its certificate. Its arrays are its own, and read-only.

    The objective and the bounds are in the problem's own sense: a maximum for ``Maximize``.

    Attributes:
        model: The model that was solved.
        lowered: Its terms, at the values that its Parameters had then.
        backend: Who found the point: "admm" for our engines, a conic solver's name, or "candidate".
        tol: The tolerance that the status refers to.
        seconds: The time from the call to the result.
        outcome: What the backend returned.
        assignment: The model's Parameters, each with the value that it had.
        diagnosis: For a candidate, the way to find out what is wrong with it.

    Example:
        >>> import cvxclust as cc
        >>> solution = cc.metric_clustering([[1, 1], [1, 1]], 1.0).solve()
        >>> print(solution.status, solution.backend)
        optimal admm
    """

    model: M
    lowered: Lowered
    backend: str
    tol: float
    seconds: float
    outcome: Outcome
    assignment: Assignment = ()
    diagnosis: _Diagnosis | None = None

    def __post_init__(self) -> None:
        if self.outcome.pair is not None:
            self.pair.freeze()

    # The verdict

    @property
    def status(self) -> Status:
        """How the solve ended. It equals its name as a string, and ``status.solved`` is success.

        Example:
            >>> import cvxclust as cc
            >>> status = cc.metric_clustering([[1, 1], [1, 1]], 1.0).solve().status
            >>> status == "optimal", status.solved
            (True, True)
        """
        return self.outcome.status(self.tol)

    @cached_property
    def reason(self) -> str:
        """Why there is no optimum, or what keeps this point from being certified; else empty.

        For a candidate it begins with what ``diagnose`` finds, which takes a few solves.

        Example:
            >>> import cvxclust as cc
            >>> model = cc.metric_clustering([[1, 1], [1, 1]], 1.0)
            >>> "above the optimum" in cc.certify(model, [[0.5, 0.5], [0.5, 0.5]]).reason
            True
        """
        if self.status.solved:
            return ""
        if self.outcome.ray is not None:
            return self.outcome.reason or no_optimum_reason(self.lowered, self.outcome)
        found = self.diagnosis.reason if self.diagnosis else ""
        sentences = found, self.outcome.reason, shortfall(self.lowered, self.outcome, self.tol)
        return " ".join(filter(None, sentences))

    @property
    def objective(self) -> float:
        """The objective at the point. It is infinite for an infeasible or unbounded problem.

        Example:
            >>> import cvxclust as cc
            >>> round(cc.metric_clustering([[1, 1], [1, 1]], 1.0).solve().objective, 3)
            -2.0
        """
        without_optimum = {Status.INFEASIBLE: math.inf, Status.UNBOUNDED: -math.inf}
        cost = without_optimum.get(self.status, self.outcome.assessment.objective)
        return -cost if self.model.maximise else cost

    @property
    def lower_bound(self) -> float:
        """A certified bound under a minimum, whatever the status; or ``-inf``.

        Example:
            >>> import cvxclust as cc
            >>> cc.metric_clustering([[1, 1], [1, 1]], 1.0).solve().lower_bound <= -2
            True
        """
        return -math.inf if self.model.maximise else self.outcome.assessment.lower_bound

    @property
    def upper_bound(self) -> float:
        """A certified bound over a maximum, whatever the status; or ``inf``.

        Example:
            >>> import cvxclust as cc, cvxpy as cp
            >>> x = cp.Variable()
            >>> round(cc.solve(cp.Problem(cp.Maximize(x), [x <= 3])).upper_bound, 3)
            3.0
        """
        return -self.outcome.assessment.lower_bound if self.model.maximise else math.inf

    @property
    def probable_bound(self) -> float:
        """The bound; or, where a proof would not fit in memory, one from a randomised test.

        Its chance of being wrong is under 1e-12. It is an upper bound for ``Maximize``.

        Example:
            >>> import cvxclust as cc
            >>> solution = cc.metric_clustering([[1, 1], [1, 1]], 1.0).solve()
            >>> solution.probable_bound == solution.lower_bound
            True
        """
        bound = self.outcome.assessment.best_bound
        return -bound if self.model.maximise else bound

    @property
    def gap(self) -> float:
        """The objective's distance from the bound, over the larger of the two; or ``inf``.

        Example:
            >>> import cvxclust as cc
            >>> cc.metric_clustering([[1, 1], [1, 1]], 1.0).solve().gap <= 1e-4
            True
        """
        return self.outcome.assessment.gap

    @property
    def ray(self) -> dict[str, object] | None:
        """The evidence that there is no optimum, or None.

        If infeasible, it has a multiplier by constraint. If unbounded, a direction by variable.

        Example:
            >>> import cvxclust as cc, cvxpy as cp, warnings
            >>> with warnings.catch_warnings(action="ignore"):
            ...     solution = cc.solve(cp.Problem(cp.Minimize(cp.Variable(name="x"))))
            >>> bool(solution.ray["x"] < 0)
            True
        """
        return named_ray(self.lowered, self.outcome)

    # The point

    @property
    def pair(self) -> Pair:
        """Every variable's value in ``primal``, and every term's dual in ``dual``, by name.

        Raises:
            CvxclustError: If the solve found no point, as when the problem is infeasible.

        Example:
            >>> import cvxclust as cc
            >>> list(cc.outlier_merge([[1, 1], [1, 1]], 1.0, 2.0).solve().pair.primal)
            ['L', 'S']
        """
        if self.outcome.pair is None:
            raise CvxclustError(f"There is no solution ({self.status}): {self.reason}")
        return self.outcome.pair

    @cached_property
    def matrix(self) -> Array:
        """The value of ``model.variable``, read-only, of shape ``model.shape``.

        Raises:
            CvxclustError: If the solve found no point.
            TooLargeError: If it is held as factors, and would not fit in memory.

        Example:
            >>> import cvxclust as cc
            >>> cc.metric_clustering([[1, -1], [1, -1]], 1.0).solve().matrix.round(2).tolist()
            [[1.0, -1.0], [1.0, -1.0]]
        """
        matrix = np.asarray(self.lowered.matrix(self.pair.primal))
        matrix.flags.writeable = False
        return matrix

    @cached_property
    def factors(self) -> Factors:
        """``(U, s, V)`` with ``matrix = U diag(s) V'``, less what is only rounding.

        Their shapes are (m, k), (k,) and (n, k). A solve on factors forms no matrix for this.

        Raises:
            UnsupportedError: If ``matrix`` is complex, or is no matrix.

        Example:
            >>> import cvxclust as cc
            >>> U, s, V = cc.metric_clustering([[1, -1], [1, -1]], 1.0).solve().factors
            >>> s[0].round(2).item()
            2.0
        """
        if (known := self.lowered.factors(self.pair)) is not None:
            return known
        if self.matrix.ndim != 2 or np.iscomplexobj(self.matrix):
            raise UnsupportedError("factors is for a real matrix. Decompose solution.matrix.")
        found = factorise(self.matrix)
        return found.above(1e-12 * found.values[0])

    def entries(self, rows: ArrayLike | slice, columns: ArrayLike | slice) -> Array:
        """Read some entries. With arrays of indices, a solve on factors forms no matrix.

        Args:
            rows: Indices from 0, of any shape that broadcasts with ``columns``.
            columns: Likewise.

        Returns:
            ``matrix[rows, columns]``.

        Example:
            >>> import cvxclust as cc
            >>> solution = cc.metric_clustering([[1, -1], [1, -1]], 1.0).solve()
            >>> solution.entries([0, 1], [0, 1]).round(2).tolist()
            [1.0, -1.0]
        """
        plain = all(np.asarray(index).dtype.kind in "iu" for index in (rows, columns))
        if plain and (known := self.lowered.factors(self.pair)) is not None:
            return known.entries(rows, columns)
        return self.matrix[rows, columns]  # type: ignore[index]

    def frame(self) -> pd.DataFrame:
        """Label the matrix.

        Returns:
            A copy of ``matrix``, under the input's own row and column labels.

        Example:
            >>> import cvxclust as cc, pandas as pd
            >>> votes = pd.DataFrame([[1, -1], [1, -1]], ["ann", "bo"], ["tea", "tax"])
            >>> round(cc.metric_clustering(votes, 1.0).solve().frame().loc["bo", "tax"])
            -1
        """
        import pandas as pd

        return pd.DataFrame(self.matrix, *(self.model.labels or ()), copy=True)

    @property
    def dual(self) -> Mapping[str, Array]:
        """The dual arrays, under the names that ``model.explain()`` gives the terms.

        Example:
            >>> import cvxclust as cc
            >>> cc.metric_clustering([[1, 1], [1, 1]], 1.0).solve().dual["Y"].shape
            (2, 2)
        """
        return self.pair.dual

    @property
    def parameters(self) -> dict[str, object]:
        """The value that each of the model's Parameters had in this solve, by name.

        Example:
            >>> import cvxclust as cc, cvxpy as cp
            >>> x, cap = cp.Variable(), cp.Parameter(name="cap")
            >>> model = cc.from_problem(cp.Problem(cp.Maximize(x), [x <= cap]))
            >>> [float(s.parameters["cap"]) for s in model.path([2, 1], parameter=cap)]
            [2.0, 1.0]
        """
        return {parameter.name(): value for parameter, value in self.assignment}

    # How the solve went

    @property
    def iterations(self) -> int:
        """How many iterations the solve took. After a hand-over, Clarabel's count too.

        Example:
            >>> import cvxclust as cc
            >>> cc.metric_clustering([[1, 1], [1, 1]], 1.0).solve(max_iter=50).iterations <= 50
            True
        """
        return self.outcome.history[-1].iteration if self.outcome.history else 0

    @property
    def history(self) -> pd.DataFrame:
        """A row for each iteration of our engines, and for each call of a conic solver.

        ``objective``, ``lower_bound`` and ``gap`` are those of the minimisation, so the first two
        are negated for ``Maximize``. They are NaN in iterations that did not compute them.

        Example:
            >>> import cvxclust as cc
            >>> history = cc.metric_clustering([[1, 1], [1, 1]], 1.0).solve().history
            >>> bool(history.gap.iloc[-1] <= 1e-4)
            True
        """
        import pandas as pd

        rows = list(self.outcome.history)
        return pd.DataFrame(rows, columns=list(Record._fields)).set_index("iteration")

    # Tables

    def kkt(self) -> pd.DataFrame:
        """Tabulate the optimality conditions.

        Returns:
            A row for each constraint, for dual feasibility and for each part of the gap, with its
            ``value``, its ``tolerance`` and whether it ``passed``. A constraint of the user's has
            its multiplier in ``dual``. docs/certificates.md gives each row's formula.

        Example:
            >>> import cvxclust as cc
            >>> bool(cc.metric_clustering([[1, 1], [1, 1]], 1.0).solve().kkt().passed.all())
            True
        """
        dual = self.lowered.rule_duals(self.outcome.pair)
        return kkt_table(self.lowered.named(self.outcome.assessment.checks, dual), self.tol)

    def certificate(self) -> pd.DataFrame:
        """Tabulate the evidence for the status.

        Returns:
            The objective, the bound, the gap and the structure of a nuclear norm's dual; or else a
            ray's checks. Each row has a ``value``, a ``tolerance`` and ``passed``.
            docs/certificates.md gives each row's formula.

        Example:
            >>> import cvxclust as cc
            >>> table = cc.metric_clustering([[1, 1], [1, 1]], 1.0).solve().certificate()
            >>> list(table.index[:4])
            ['objective', 'lower bound', 'gap', 'rank']
        """
        if self.outcome.ray is not None:
            return table(self.outcome.ray.rows)
        found = self.outcome.assessment
        rows = bound_rows(found, self.tol)
        if self.model.maximise:
            rows[0] = rows[0]._replace(value=self.objective)
            rows[1] = rows[1]._replace(condition="upper bound", value=self.upper_bound)
            rows[3:] = [row._replace(value=self.probable_bound) for row in rows[3:]]
        point = self.lowered.factored_point(self.outcome.pair)
        if point and point.form.variable.block.size > DENSE_ROWS:
            rows += factored_rows(point, self.tol, found.scale)
        elif self.outcome.pair is not None and np.isfinite(self.objective):
            pair = Pair(self.pair.primal, self.model.completed(self.dual))
            rows += structure_rows(self.lowered.certifier, pair, self.tol, found.scale)
        return table(rows)

    def diagnose(self) -> pd.DataFrame:
        """Say where and how a candidate that ``certify`` rejected is wrong.

        The first call takes a few warm solves, under the ``time_limit`` that ``certify`` was given.

        Returns:
            A row a finding, and none for an optimal point. The index says what was checked:
            "objective", "constraint", "rank", "lam" or another weight, a way to rearrange the
            candidate, and the furthest "row", "column" and "entry". The columns are:

            - ``of``: the variable or the constraint.
            - ``place``: the label of a row or a column, or a tuple of them for an entry.
            - ``candidate`` and ``expected``: its figure, beside the optimum's or the model's.
            - ``share``: the place's part of the squared distance from the optimum.
            - ``cause``: True if a test confirmed this as what is wrong, and False if one ruled it
              out. It is missing if there was no test, or the test's solve did not end.
            - ``note``: the finding in words.

        Raises:
            UnsupportedError: If the point is an uncertified one of our own solve. Pass it to
                ``certify`` first.

        Example:
            >>> import cvxclust as cc, cvxpy as cp, numpy as np
            >>> X, M = cp.Variable((2, 2)), np.diag([5.0, 3.0])
            >>> problem = cp.Problem(cp.Minimize(cp.sum_squares(X - M) / 2 + cp.normNuc(X)))
            >>> found = cc.certify(problem, np.diag([3.0, 1.0])).diagnose()
            >>> print(found.note["lam"])
            It is optimal for lam = 2, which is 2 times the model's 1.
        """
        if self.diagnosis is not None:
            return self.diagnosis.table()
        if not self.status.solved:
            raise UnsupportedError(
                "diagnose() is for a candidate. For a solve that ended early, read its reason, or "
                "use cc.certify(solution.model, solution).diagnose()."
            )
        from cvxclust.model.findings import findings_table

        return findings_table([])

    def warn_unless_solved(self) -> None:
        """Give the warning that ``solve`` gives.

        Warns:
            ConvergenceWarning: With the status and the reason, unless ``status.solved``.

        Example:
            >>> import cvxclust as cc
            >>> cc.metric_clustering([[1, 1], [1, 1]], 1.0).solve().warn_unless_solved()
        """
        if not self.status.solved:
            message = (
                f"{self.backend} ended with status {self.status}, not certified: {self.reason}"
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.matrix, dtype=dtype, copy=copy)

    def __getstate__(self) -> dict[str, object]:
        """Leave out the cached arrays, which can be made again."""
        return {item.name: getattr(self, item.name) for item in fields(self)}

    def __repr__(self) -> str:
        return (
            f"<Solution {self.status}: objective {self.objective:.8g}, gap {self.gap:.1e}, "
            f"{self.backend}, {self.iterations} iterations, {self.seconds:.3g} s>"
        )

    def _repr_html_(self) -> str:
        return f"<p>{repr(self)[1:-1]}</p>{self.kkt().to_html()}"
