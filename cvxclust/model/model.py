"""A convex problem with the user's additions, and the steps of a solve on any backend.

A solve lowers the model to terms, hands those to a backend as a job, wraps the outcome as a
solution, and leaves the point in the CVXPY variables.
"""

from __future__ import annotations

import math
import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar, cast

import numpy as np

from cvxclust.base.arguments import positive
from cvxclust.base.errors import InputError
from cvxclust.base.limits import refusing_on_memory_error
from cvxclust.base.linalg.factors import Array
from cvxclust.engines import tuning
from cvxclust.engines.backends import backend_named
from cvxclust.engines.outcome import Job, Outcome, Stated
from cvxclust.engines.status import Record, Settings, Status
from cvxclust.model.parameters import (
    check_values,
    holding,
    matching,
    parameters_in,
    present_values,
)
from cvxclust.model.progress import printing, progress_line
from cvxclust.model.solution import Solution
from cvxclust.pair import Pair
from cvxclust.terms.certificates.assessment import Assessment
from cvxclust.terms.deadline import OutOfTime, ending_at
from cvxclust.terms.form.program import Program
from cvxclust.terms.lowering.lowered import Lowered, dense_value

if TYPE_CHECKING:
    import cvxpy as cp
    import pandas as pd
    from cvxpy.utilities.canonical import Canonical
    from numpy.typing import ArrayLike

    from cvxclust.base.answers import Labels

S = TypeVar("S", bound=Solution)


@dataclass
class Memory:
    """What a model keeps from one call to the next. A derived or unpickled model starts without.

    Attributes:
        lowered: Its terms, unless they depend on a Parameter and so would go stale.
        outcome: Its last certified solve, if it has Parameters. The next solve starts there.
    """

    lowered: Lowered | None = None
    outcome: Outcome | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model(ABC, Generic[S]):
    """A convex problem, ready for any backend. A factory or ``from_problem`` makes one.

    It is immutable: ``subject_to``, ``plus`` and ``with_lam`` give new models on the same variable.

    Attributes:
        labels: The input's row and column labels, or None.
        constraints: What ``subject_to`` has added.
        penalties: What ``plus`` has added.

    Example:
        >>> import cvxclust as cc
        >>> model = cc.metric_clustering([[1, 1], [1, 1]], 1.0)
        >>> print(model, model.solve().status)
        <metric_clustering 2 x 2, lam=1> optimal
    """

    labels: Labels | None = None
    constraints: tuple[cp.Constraint, ...] = ()
    penalties: tuple[cp.Expression, ...] = ()
    memory: Memory = field(default_factory=Memory, init=False)

    solution_type: ClassVar[type[Solution]] = Solution

    # What it is

    @property
    @abstractmethod
    def name(self) -> str:
        """The factory's name, or "problem" for a CVXPY problem.

        Example:
            >>> import cvxclust as cc
            >>> cc.metric_clustering([[1, 1], [1, 1]], 1.0).name
            'metric_clustering'
        """

    @property
    @abstractmethod
    def lam(self) -> float:
        """The weight of the nuclear norm, or NaN if the objective has none.

        Example:
            >>> import cvxclust as cc
            >>> cc.metric_clustering([[1, 1], [1, 1]], 0.5).lam
            0.5
        """

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """The shape of ``variable``.

        Example:
            >>> import cvxclust as cc
            >>> cc.metric_clustering([[1, 1, -1], [1, 1, 0]], 1.0).shape
            (2, 3)
        """

    @property
    @abstractmethod
    def variable(self) -> cp.Expression:
        """The matrix that the model is about, from which to build constraints and costs.

        For a CVXPY problem it is the first nuclear norm's argument, or else the largest matrix.

        Example:
            >>> import cvxclust as cc
            >>> cc.metric_clustering([[1, 1], [1, 1]], 1.0).variable.name()
            'L'
        """

    @property
    @abstractmethod
    def problem(self) -> cp.Problem:
        """The model with its additions, as a CVXPY problem.

        Example:
            >>> import cvxclust as cc
            >>> len(cc.metric_clustering([[1, 1], [1, 1]], 1.0).problem.constraints)
            2
        """

    @property
    def maximise(self) -> bool:
        """Whether the objective is a ``Maximize``.

        Example:
            >>> import cvxclust as cc
            >>> cc.metric_clustering([[1, 1], [1, 1]], 1.0).maximise
            False
        """
        return False

    @property
    def extended(self) -> bool:
        """Whether ``subject_to`` or ``plus`` has added anything.

        Example:
            >>> import cvxclust as cc
            >>> model = cc.metric_clustering([[1, 1], [1, 1]], 1.0)
            >>> model.extended, model.subject_to(model.variable[0, 0] == 0).extended
            (False, True)
        """
        return bool(self.constraints or self.penalties)

    @cached_property
    def parameters(self) -> tuple[cp.Parameter, ...]:
        """The model's CVXPY Parameters. Each solve reads their present values.

        Example:
            >>> import cvxclust as cc, cvxpy as cp
            >>> model, cap = cc.metric_clustering([[1, 1], [1, 1]], 1.0), cp.Parameter(name="cap")
            >>> [p.name() for p in model.subject_to(model.variable <= cap).parameters]
            ['cap']
        """
        return parameters_in(self._cvxpy_items())

    # Models that are derived from it

    @abstractmethod
    def with_lam(self, lam: float) -> Self:
        """Change the weight of the nuclear norm.

        Args:
            lam: The new weight, at least 0.

        Returns:
            A new model on the same variable.

        Raises:
            InputError: If ``lam`` is negative or not finite.
            UnsupportedError: If the objective has no nuclear norm.

        Example:
            >>> import cvxclust as cc
            >>> cc.metric_clustering([[1, 1], [1, 1]], 1.0).with_lam(3).lam
            3.0
        """

    def subject_to(self, *constraints: cp.Constraint | Iterable[cp.Constraint]) -> Self:
        """Add constraints. They may bring variables and parameters of their own.

        Args:
            *constraints: DCP constraints, or lists of them.

        Returns:
            A new model on the same variable.

        Raises:
            InputError: If one is no constraint, or is on another factory's variable.
            UnsupportedError: If one is not DCP.

        Example:
            >>> import cvxclust as cc
            >>> model = cc.metric_clustering([[1, 1], [1, 1]], 1.0)
            >>> model.subject_to(model.variable <= 0.5).solve().matrix.round(2).tolist()
            [[0.5, 0.5], [0.5, 0.5]]
        """
        from cvxclust.terms.lowering.checks import checked_constraints

        checked = checked_constraints(self.constraints, constraints)
        self._require_own_variables(checked)
        return replace(self, constraints=checked)

    def plus(self, *penalties: cp.Expression | Iterable[cp.Expression]) -> Self:
        """Add costs: they are added to a minimum, and subtracted from a maximum.

        Args:
            *penalties: Convex scalar expressions, or lists of them.

        Returns:
            A new model on the same variable.

        Raises:
            InputError: If one is no scalar expression, or is on another factory's variable.
            UnsupportedError: If one is not convex by CVXPY's rules.

        Example:
            >>> import cvxclust as cc, cvxpy as cp
            >>> model = cc.metric_clustering([[1, 1], [1, 1]], 1.0)
            >>> round(model.plus(cp.sum_squares(model.variable)).solve().objective, 3)
            -0.25
        """
        from cvxclust.terms.lowering.checks import checked_terms

        checked = checked_terms(self.penalties, penalties)
        self._require_own_variables(checked)
        return replace(self, penalties=checked)

    # Solving

    def solve(
        self,
        backend: str = "auto",
        *,
        tol: float = 1e-4,
        max_iter: int | None = None,
        time_limit: float | None = None,
        warm_start: Solution | bool | None = None,
        callback: Callable[[Record], None] | None = None,
        verbose: bool = False,
    ) -> S:
        """Solve to a certified gap, and fill the CVXPY variables and duals.

        A solve of more than a few seconds shows its progress in a terminal or a notebook. Ctrl-C
        raises as usual, and leaves the best point so far in the variables.

        Args:
            backend: "auto" runs our engines, and then Clarabel where that is the quicker way.
                "admm" is ours alone. "scs", "clarabel" and any other installed CVXPY solver get
                the problem as it was written.
            tol: The relative gap, and the tolerance of each KKT row. Default 1e-4.
            max_iter: The most iterations, of ours and Clarabel's together. Default 30,000 of ours.
            time_limit: The most seconds, likewise. Default none.
            warm_start: A solution of a model of the same kind and shape; True for the variables'
                ``.value``; or False for a cold start. By default a model with Parameters starts
                from its last solution.
            callback: Gets each row of the history. During the call, the row's ``matrix`` and
                ``pair`` are the iterate.
            verbose: Print some of those rows, and the result. Default False.

        Returns:
            The solution, whatever its status.

        Raises:
            InputError: If a setting is malformed, or a Parameter has no value.
            TooLargeError: If the solve would not fit in memory.
            UnsupportedError: If the backend cannot take the model.
            LoweringError: If CVXPY evaluates the problem otherwise than we do.

        Warns:
            ConvergenceWarning: Unless the status is "optimal" or "converged".

        Example:
            >>> import cvxclust as cc
            >>> solution = cc.metric_clustering([[1, 1], [1, 1]], 1.0).solve(tol=1e-6)
            >>> print(solution.status, round(solution.objective, 4))
            optimal -2.0
        """
        began, chosen = time.perf_counter(), backend_named(backend)
        if not (callback is None or callable(callback)):
            raise InputError(f"callback must be a function of one row, not {callback!r}.")
        settings = Settings(tol, max_iter, time_limit, printing(callback) if verbose else callback)
        with (
            refusing_on_memory_error(),
            progress_line(not (verbose or callback)) as heartbeat,
            ending_at(began + (time_limit or math.inf) + tuning.GRACE),
        ):
            job = Job(Lowered(Program((), ())), settings, began=began)
            try:
                job = self.job(settings, self._start(warm_start))
                job = replace(job, began=began, heartbeat=heartbeat)
                outcome = self._known_outcome(job) or chosen.solve(job)
            except OutOfTime:
                outcome = Outcome(Status.TIME_LIMIT, reason="The problem was still being read.")
            except KeyboardInterrupt:
                for best_pair in job.salvage:
                    self.fill(job.lowered, best_pair())
                raise
            finally:
                job.salvage.clear()  # It holds the whole state of the engine.
            answered = (outcome.backend or "admm") if chosen.name == "auto" else chosen.name
            solution = self.solution(job, answered, outcome)
            self.fill(job.lowered, outcome.pair)
        if job.lowered.varies and solution.status.solved:
            self.memory.outcome = outcome
        if verbose:
            print(solution)
        solution.warn_unless_solved()
        return solution

    def path(
        self,
        values: Iterable[ArrayLike],
        backend: str = "auto",
        *,
        parameter: cp.Parameter | str | None = None,
        **options: Any,
    ) -> Iterator[S]:
        """Solve at each value of a weight in turn, starting each solve from the one before.

        Args:
            values: Of the parameter's shape. Descending weights are the quickest order.
            backend: As in ``solve``. Default "auto".
            parameter: One of the model's Parameters, or its name. It has each value while the
                loop is at that solution, and gets its earlier value back afterwards. By default
                the values are those of ``lam``.
            **options: Those of ``solve``. ``warm_start`` is for the first solve, except that False
                makes them all cold.

        Returns:
            An iterator that solves when it is asked for the next solution.

        Raises:
            InputError: At once, if the model lacks the parameter or cannot take a listed value.
            UnsupportedError: If no parameter is given, and the objective has no nuclear norm.

        Example:
            >>> import cvxclust as cc, cvxpy as cp
            >>> x, mu = cp.Variable(), cp.Parameter(nonneg=True)
            >>> model = cc.from_problem(cp.Problem(cp.Minimize((x - 3) ** 2 + mu * cp.abs(x))))
            >>> [round(s.objective, 2) for s in model.path([4, 2, 0.5], parameter=mu)]
            [8.0, 5.0, 1.44]
        """
        backend_named(backend)
        if isinstance(values, str) or not np.iterable(values):
            raise InputError(f"path takes a list of values, not {values!r}.")
        listed = [] if isinstance(values, Iterator) else list(values)  # An iterator may not end.
        if parameter is None:
            self.with_lam(self.lam or 1.0)
            for value in listed:
                positive("lam", value, zero=True)
        moved = [] if parameter is None else matching(self.parameters, parameter)
        for one in moved:
            check_values(one, listed)
        return self._along(listed or values, moved, backend, options)

    def explain(self, backend: str = "auto") -> pd.DataFrame:
        """Say which terms the model was lowered to, and which engine will solve it, and why.

        Args:
            backend: As in ``solve``. Default "auto".

        Returns:
            A row a term, with its ``atom``, ``map``, ``shape`` and ``variables``. The columns
            ``engine`` and ``reason`` are the same in every row, and are printed once, in full.

        Raises:
            InputError: If the backend is unknown, or a Parameter has no value.

        Example:
            >>> import cvxclust as cc
            >>> table = cc.metric_clustering([[1, 1], [1, 1]], 1.0).explain()
            >>> list(table.atom), table.engine.iloc[0]
            (['Nuclear', 'Box', 'Linear'], 'fused')
        """
        from cvxclust.model.explanation import explanation

        job = self.job(Settings())
        return explanation(job.lowered, *backend_named(backend).describe(job))

    def require_backend(self, backend: str) -> None:
        """Refuse, before any work, a backend that could not solve this model.

        Args:
            backend: As in ``solve``.

        Raises:
            InputError: If it is unknown.
            TooLargeError: If it cannot hold the model.

        Example:
            >>> import cvxclust as cc
            >>> cc.metric_clustering([[1, 1], [1, 1]], 1.0).require_backend("clarabel")
        """
        backend_named(backend).require(self.job(Settings()))

    def assess(self, pair: Pair) -> Assessment:
        """Judge a primal-dual pair as it is. Unlike ``certify``, this never solves.

        Args:
            pair: A value for every variable, and duals for any of the terms.

        Returns:
            The ``objective``, the ``lower_bound``, the ``gap`` and the KKT ``checks``, all of the
            minimisation. Its ``passes(tol)`` is the verdict.

        Raises:
            InputError: If a variable is missing, or an array has the wrong shape.

        Example:
            >>> import cvxclust as cc
            >>> model = cc.metric_clustering([[1, 1], [1, 1]], 1.0)
            >>> model.assess(model.solve().pair).passes(1e-4)
            True
        """
        # No way to a bound comes near this tolerance, so all are tried and the best is kept.
        return self.job(Settings(tol=1e-300)).judge(pair).assessment

    # The steps of a solve, which the rest of the package also takes one at a time

    @property
    def lowered(self) -> Lowered:
        """The model's terms, at the present values of its Parameters.

        Example:
            >>> import cvxclust as cc
            >>> model = cc.metric_clustering([[1, 1], [1, 1]], 1.0)
            >>> [term.name for term in model.lowered.program.terms]
            ['Y', 'box']
        """
        found = self.memory.lowered or self._lower()
        self.memory.lowered = None if found.varies else found
        return found

    def job(self, settings: Settings, warm: Outcome | None = None) -> Job:
        """Gather what a backend needs for one solve.

        Args:
            settings: The tolerance, the limits and the callback.
            warm: Where to start. Default none.

        Returns:
            The job, whose clock starts now.

        Example:
            >>> import cvxclust as cc
            >>> from cvxclust.engines.status import Settings
            >>> cc.metric_clustering([[1, 1], [1, 1]], 1.0).job(Settings(1e-6)).settings.tol
            1e-06
        """
        lowered = self.lowered
        return Job(lowered, settings, warm, None, lambda: self._stated(lowered), self.completed)

    def completed(self, dual: Mapping[str, Array]) -> Mapping[str, Array]:
        """Add to some duals those that a built-in formulation derives from them.

        Args:
            dual: Arrays by the name of the term.

        Returns:
            Those, and any that follow.

        Example:
            >>> import cvxclust as cc, numpy as np
            >>> model = cc.outlier_merge([[1, 1], [1, 1]], 1.0, 2.0)
            >>> sorted(model.completed({"Y": np.zeros((2, 2))}))
            ['Y', 'box']
        """
        return dual

    def term_duals(
        self, lowered: Lowered, value_of: Callable[[cp.Constraint], Array | None]
    ) -> dict[str, Array]:
        """Translate duals in CVXPY's convention to those of the terms.

        Args:
            lowered: This model's terms.
            value_of: Gives the dual value of one of ``problem.constraints``, or None.

        Returns:
            An array for each term whose dual follows from those values.

        Example:
            >>> import cvxclust as cc, cvxpy as cp, numpy as np
            >>> x = cp.Variable(2)
            >>> model = cc.from_problem(cp.Problem(cp.Minimize(cp.sum(x)), [x >= 1]))
            >>> model.term_duals(model.lowered, lambda constraint: np.ones(2))
            {'constraint 1': array([1., 1.])}
        """
        return lowered.term_duals(value_of)

    def solution(self, job: Job, backend: str, outcome: Outcome) -> S:
        """Wrap an outcome. A small one that passes is first checked by CVXPY's own evaluation.

        Args:
            job: The job that was solved.
            backend: Who answered.
            outcome: What it returned.

        Returns:
            A solution of this model's own class.

        Raises:
            LoweringError: If CVXPY finds another objective at the point, or a broken constraint.

        Example:
            >>> import cvxclust as cc
            >>> from cvxclust.engines.own import Own
            >>> from cvxclust.engines.status import Settings
            >>> model = cc.metric_clustering([[1, 1], [1, 1]], 1.0)
            >>> job = model.job(Settings())
            >>> print(model.solution(job, "admm", Own().solve(job)).status)
            optimal
        """
        lowered, tol = job.lowered, job.settings.tol
        if outcome.pair is not None and outcome.assessment.passes(tol):
            lowered.audit(outcome.pair, outcome.assessment, tol)
        values = present_values(self.parameters if lowered.varies else ())
        wrapped = self.solution_type(self, lowered, backend, tol, job.seconds, outcome, values)
        return cast("S", wrapped)

    def fill(self, lowered: Lowered, pair: Pair | None) -> None:
        """Leave a pair in the variables' ``.value`` and the constraints' ``.dual_value``.

        Args:
            lowered: The terms that the pair is of.
            pair: The pair, or None to empty them.

        Warns:
            UserWarning: If a matrix that is held as factors would not fit, and stays empty.

        Example:
            >>> import cvxclust as cc
            >>> model = cc.metric_clustering([[1, 1], [1, 1]], 1.0)
            >>> model.fill(model.solve().lowered, None)
            >>> print(model.variable.value)
            None
        """
        lowered.fill(pair)
        warn_of_empty_values(lowered.variables, pair)

    @abstractmethod
    def _lower(self) -> Lowered:
        """Return the terms, made anew."""

    def _cvxpy_items(self) -> list[Canonical]:
        """Return the CVXPY objects that the model is made of."""
        return [*self.constraints, *self.penalties]

    def _known_outcome(self, job: Job) -> Outcome | None:
        """Return the outcome, if it is clear without a backend."""
        return None

    def _variables(self, lowered: Lowered) -> Mapping[str, cp.Variable]:
        """Return the CVXPY variables, under the names that a pair gives them."""
        return lowered.variables

    def _require_own_variables(self, items: Sequence[Canonical]) -> None:
        """Refuse additions whose variables could be mistaken for the model's own."""

    def _stated(self, lowered: Lowered) -> Stated:
        """Return the problem for a CVXPY solver, with the way to read the pair that it leaves."""

        def read_pair() -> Pair:
            primal = {name: dense_value(x) for name, x in self._variables(lowered).items()}
            return Pair(primal, self.term_duals(lowered, lambda rule: rule.dual_value))

        return Stated(self.problem, read_pair)

    def _start(self, warm_start: Solution | bool | None) -> Outcome | None:
        """Return what ``solve`` starts from."""
        if warm_start is None:
            return self.memory.outcome
        if isinstance(warm_start, bool | np.bool_):
            return self._start_at_values() if warm_start else None
        other = warm_start.model if isinstance(warm_start, Solution) else None
        if other is None or (type(other), other.shape) != (type(self), self.shape):
            raise InputError(f"warm_start must be True, False or a solution of one like {self!r}.")
        return warm_start.outcome if math.isfinite(warm_start.objective) else None

    def _start_at_values(self) -> Outcome | None:
        """Return the variables' finite values; or the last solve, if it left those there."""
        from cvxclust.terms.lowering.internals import value_of

        variables = self._variables(self.lowered).items()
        values = {name: dense_value(x) for name, x in variables if value_of(x) is not None}
        values = {name: value for name, value in values.items() if np.isfinite(value).all()}
        if (last := self.memory.outcome) is not None and last.pair is not None:
            left = last.pair.primal
            if all(name in left and np.array_equal(x, left[name]) for name, x in values.items()):
                return last
        return Outcome.start(Pair(values, {})) if values else None

    def _along(
        self,
        values: Iterable[ArrayLike],
        moved: Sequence[cp.Parameter],
        backend: str,
        options: dict[str, Any],
    ) -> Iterator[S]:
        """Yield the solutions of ``path``. The values are lambdas if no parameter is ``moved``."""
        start = options.pop("warm_start", None)
        for value in values:
            model = self if moved else self.with_lam(cast("float", value))
            with holding([(parameter, value) for parameter in moved]):
                solution = model.solve(backend, warm_start=start, **options)
                start = False if start is False else solution
                yield solution

    def __copy__(self) -> Self:
        return replace(self)

    def __getstate__(self) -> dict[str, object]:
        """Leave out the cached problem, which holds a solver's native objects once it is solved."""
        return {item.name: getattr(self, item.name) for item in fields(self)} | {"memory": Memory()}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        if items := self._cvxpy_items():
            from cvxclust.terms.lowering.internals import renumber

            renumber(cast("list[cp.Expression]", items))

    def __repr__(self) -> str:
        try:
            size = " x ".join(map(str, self.shape))
            size += "" if math.isnan(self.lam) else f", lam={self.lam:.6g}"
        except InputError:  # Those two are read from the terms, and a Parameter has no value yet.
            size = f"with parameters {', '.join(p.name() for p in self.parameters)}"
        added = len(self.constraints) + len(self.penalties)
        return f"<{self.name} {size}{f', {added} added' if added else ''}>"


def warn_of_empty_values(variables: Mapping[str, cp.Variable], pair: Pair | None) -> None:
    """Tell the user of each variable that a pair has just left without a value."""
    if pair is None or not variables:
        return
    from cvxclust.terms.lowering.internals import value_of

    for name, variable in variables.items():
        if value_of(variable) is None:
            warnings.warn(
                f"{name}.value is left empty: its {variable.size:,} entries would not fit in "
                "memory. Use solution.factors or solution.entries(rows, columns).",
                stacklevel=4,
            )
