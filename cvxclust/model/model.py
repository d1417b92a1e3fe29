"""A convex problem and the user's additions to it, ready for any backend."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Self, TypeVar, cast

import numpy as np

from cvxclust.base.answers import Labels
from cvxclust.base.errors import InputError
from cvxclust.base.limits import refusing_on_memory_error
from cvxclust.engines.backends import backend_named
from cvxclust.engines.outcome import Job, Outcome, Stated
from cvxclust.engines.status import Record, Settings
from cvxclust.model.progress import printing, progress_line
from cvxclust.model.solution import Solution
from cvxclust.model.tables import explanation
from cvxclust.pair import Pair
from cvxclust.terms.certificates.assessment import Assessment
from cvxclust.terms.lowering.lowered import Lowered, dense_value

if TYPE_CHECKING:
    import cvxpy as cp
    import pandas as pd

S = TypeVar("S", bound=Solution)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model(ABC, Generic[S]):
    """Immutable: ``subject_to``, ``plus`` and ``with_lam`` give new models on the same variable."""

    labels: Labels | None = None
    constraints: tuple[cp.Constraint, ...] = ()
    penalties: tuple[cp.Expression, ...] = ()
    # The last outcome of a model with parameters, from which its next solve starts.
    _last: list[Outcome] = field(default_factory=list, init=False)

    solution_type: ClassVar[type[Solution]] = Solution

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def lam(self) -> float:
        """The weight of the nuclear norm."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @property
    @abstractmethod
    def variable(self) -> cp.Expression:
        """The matrix that the model is about."""

    @property
    @abstractmethod
    def problem(self) -> cp.Problem: ...

    @abstractmethod
    def with_lam(self, lam: float) -> Self: ...

    @abstractmethod
    def _lower(self) -> Lowered: ...

    @property
    def maximise(self) -> bool:
        return False

    @property
    def extended(self) -> bool:
        """Has the user added anything?"""
        return bool(self.constraints or self.penalties)

    @property
    def lowered(self) -> Lowered:
        """The model's terms, at the present values of any parameters."""
        if (found := vars(self).get("_lowered")) is None:
            found = self._lower()
            vars(self)["_lowered"] = None if found.varies else found
        return found

    def subject_to(self, *constraints: cp.Constraint | Iterable[cp.Constraint]) -> Self:
        """With these DCP constraints too. They may bring variables and parameters of their own."""
        from cvxclust.terms.lowering.checks import checked_constraints

        checked = checked_constraints(self.constraints, constraints)
        return replace(self, constraints=self._on_own_variables(checked))

    def plus(self, *penalties: cp.Expression | Iterable[cp.Expression]) -> Self:
        """With these convex, scalar terms as further costs."""
        from cvxclust.terms.lowering.checks import checked_terms

        checked = checked_terms(self.penalties, penalties)
        return replace(self, penalties=self._on_own_variables(checked))

    def explain(self, backend: str = "auto") -> pd.DataFrame:
        """A row a term: its atom, its map and its variables; and the engine, with the reason."""
        job = self.job(Settings())
        return explanation(job.lowered, *backend_named(backend).describe(job))

    def require_backend(self, backend: str) -> None:
        """Refuse an unknown backend, or one that cannot hold this model, before any work."""
        backend_named(backend).require(self.job(Settings()))

    def assess(self, pair: Pair) -> Assessment:
        """Judge any primal-dual pair on this model."""
        return self.job(Settings(tol=1e-300)).judge(pair).assessment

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
        """Solve to a certified relative gap of ``tol``, or warn with ``ConvergenceWarning``.

        ``backend`` is "admm", "scs", "clarabel" or another installed CVXPY solver. ``warm_start``
        is a solution of a like model. A model with CVXPY parameters starts from its last solution,
        unless it is False. ``callback`` receives each row of the history, whose ``matrix`` and
        ``pair`` are the iterate during the call.
        """
        began, chosen = time.perf_counter(), backend_named(backend)
        settings = Settings(tol, max_iter, time_limit, printing(callback) if verbose else callback)
        with refusing_on_memory_error(), progress_line(not (verbose or callback)) as heartbeat:
            job = self.job(settings, self._warm_outcome(warm_start))
            job = replace(job, began=began, heartbeat=heartbeat)
            try:
                outcome = self._known_outcome(job) or chosen.solve(job)
            except KeyboardInterrupt:
                for best_pair in job.salvage:
                    self.fill(job.lowered, best_pair())
                raise
            finally:
                job.salvage.clear()
            solution = self.solution(job, outcome.backend or chosen.name, outcome)
            self.fill(job.lowered, outcome.pair)
        if job.lowered.varies and solution.status.solved:
            self._last[:] = [outcome]
        if verbose:
            print(solution)
        solution.warn_unless_solved()
        return solution

    def path(self, lams: Iterable[float], backend: str = "auto", **options: Any) -> Iterator[S]:
        """The solution at each lambda in turn, each started from the last. Descend for speed."""
        given = options.pop("warm_start", None)
        start: Solution | Literal[False] | None = given
        for lam in lams:
            solution = self.with_lam(lam).solve(backend, warm_start=start, **options)
            start = given is not False and solution
            yield solution

    def job(self, settings: Settings, warm: Outcome | None = None) -> Job:
        lowered = self.lowered
        return Job(lowered, settings, warm, None, lambda: self._stated(lowered), self.completed)

    def completed(self, dual: Mapping[str, Any]) -> Mapping[str, Any]:
        """With the duals that the formulation derives from these."""
        return dual

    def term_duals(self, lowered: Lowered, value_of: Callable[[Any], Any]) -> dict[str, Any]:
        """The duals that follow from ``value_of(constraint)``, in CVXPY's convention."""
        return lowered.term_duals(value_of)

    def solution(self, job: Job, backend: str, outcome: Outcome) -> S:
        """Wrap an outcome. One that passes is first checked against CVXPY's own evaluation."""
        lowered, tol = job.lowered, job.settings.tol
        if outcome.pair is not None and outcome.assessment.passes(tol):
            lowered.audit(outcome.pair, outcome.assessment, tol)
        name = "admm" if backend == "auto" else backend
        return cast("S", self.solution_type(self, lowered, name, tol, job.seconds, outcome))

    def cvxpy_items(self) -> list[Any]:
        """The CVXPY objects that the model is made of."""
        return [*self.constraints, *self.penalties]

    def _known_outcome(self, job: Job) -> Outcome | None:
        return None

    def fill(self, lowered: Lowered, pair: Pair | None) -> None:
        lowered.fill(pair)

    def _stated(self, lowered: Lowered) -> Stated:
        def read_pair() -> Pair:
            primal = {
                name: dense_value(variable) for name, variable in self._named(lowered).items()
            }
            return Pair(primal, self.term_duals(lowered, lambda rule: rule.dual_value))

        return Stated(self.problem, read_pair)

    def _named(self, lowered: Lowered) -> Mapping[str, cp.Variable]:
        return lowered.variables

    def _on_own_variables(self, items: tuple[Any, ...]) -> tuple[Any, ...]:
        return items

    def _warm_outcome(self, warm_start: Solution | bool | None) -> Outcome | None:
        if warm_start is None or isinstance(warm_start, bool):
            return self._last[0] if self._last and warm_start is not False else None
        other = warm_start.model if isinstance(warm_start, Solution) else None
        if other is None or (type(other), other.shape) != (type(self), self.shape):
            raise InputError(f"warm_start must be a solution of a model like {self!r}.")
        return warm_start.outcome if np.isfinite(warm_start.objective) else None

    def __copy__(self) -> Self:
        return replace(self)

    def __getstate__(self) -> dict[str, Any]:
        """Without the cached problem, which holds a solver's native objects once it is solved."""
        return {item.name: getattr(self, item.name) for item in fields(self)} | {"_last": []}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if items := self.cvxpy_items():
            from cvxclust.terms.lowering.internals import renumber

            renumber(items)

    def __repr__(self) -> str:
        added = len(self.constraints) + len(self.penalties)
        size = " x ".join(map(str, self.shape)) + (
            "" if np.isnan(self.lam) else f", lam={self.lam:.6g}"
        )
        return f"<{self.name} {size}{f', {added} added' if added else ''}>"
