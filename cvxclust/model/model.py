"""A formulation with its data and the user's additions, ready for any backend."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

from cvxclust.base.answers import Labels
from cvxclust.base.errors import InputError
from cvxclust.engines import conic
from cvxclust.engines.admm import driver
from cvxclust.engines.admm.douglas_rachford import DouglasRachford
from cvxclust.engines.outcome import Outcome
from cvxclust.engines.status import Record, Settings, Status
from cvxclust.formulations.base import Formulation, Statement
from cvxclust.model.solution import Solution
from cvxclust.pair import NO_TILT, Pair
from cvxclust.terms.certificates import NO_POINT, Assessment, Row

if TYPE_CHECKING:
    import cvxpy as cp

    from cvxclust.terms.bridge.additions import Additions

_MODEL_VARIABLES: WeakValueDictionary[int, cp.Variable] = WeakValueDictionary()
_LAST_OUTCOMES: WeakKeyDictionary[Model, Outcome] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Immutable: ``subject_to``, ``plus`` and ``with_lam`` give new models on the same variable."""

    formulation: Formulation
    labels: Labels | None = None
    constraints: tuple[cp.Constraint, ...] = ()
    penalties: tuple[cp.Expression, ...] = ()
    # Filled on first use, since CVXPY is slow to import; derived models share the dict.
    _variables: dict[str, cp.Variable] = field(default_factory=dict)

    solution_type: ClassVar[type[Solution]] = Solution

    @property
    def lam(self) -> float:
        return self.formulation.lam

    @property
    def shape(self) -> tuple[int, int]:
        return self.formulation.shape

    @property
    def variables(self) -> dict[str, cp.Variable]:
        import cvxpy as cp

        for name in self.formulation.variable_names:
            if name not in self._variables:
                made = self._variables[name] = cp.Variable(self.shape, name=name)
                _MODEL_VARIABLES[made.id] = made
        return self._variables

    @property
    def variable(self) -> cp.Variable:
        return self.variables[self.formulation.variable_names[0]]

    @cached_property
    def statement(self) -> Statement:
        return self.formulation.state(self.variables)

    @cached_property
    def problem(self) -> cp.Problem:
        import cvxpy as cp

        objective = sum(self.penalties, self.statement.objective)
        constraints = [*self.statement.constraints.values(), *self.constraints]
        return cp.Problem(cp.Minimize(objective), constraints)

    @property
    def extended(self) -> bool:
        """Has the user added anything to the formulation?"""
        return bool(self.constraints or self.penalties)

    @cached_property
    def additions(self) -> Additions:
        from cvxclust.terms.bridge.additions import Additions

        return Additions(self.variables, self.named_constraints(), self.named_terms())

    def named_constraints(self) -> dict[str, cp.Constraint]:
        """The added constraints, under the names of their rows in the KKT table."""
        from cvxclust.terms.bridge.checks import named

        return named("constraint", self.constraints)

    def named_terms(self) -> dict[str, cp.Expression]:
        from cvxclust.terms.bridge.checks import named

        return named("term", self.penalties)

    def subject_to(self, *constraints: cp.Constraint | Iterable[cp.Constraint]) -> Self:
        """With these DCP constraints too. They may bring variables and parameters of their own."""
        from cvxclust.terms.bridge.checks import checked_constraints

        checked = checked_constraints(self.constraints, constraints)
        return replace(self, constraints=self._on_own_variables(checked))

    def plus(self, *penalties: cp.Expression | Iterable[cp.Expression]) -> Self:
        """With these convex, scalar terms added to the objective."""
        from cvxclust.terms.bridge.checks import checked_terms

        checked = checked_terms(self.penalties, penalties)
        return replace(self, penalties=self._on_own_variables(checked))

    def with_lam(self, lam: float) -> Self:
        return replace(self, formulation=replace(self.formulation, lam=lam))

    def require_backend(self, backend: str) -> None:
        """Refuse an unknown backend, or one that cannot hold this model, before any work."""
        if str(backend).lower() != "admm":
            conic.require_capacity(conic.solver_name(backend), self.shape)

    def assess(self, pair: Pair) -> Assessment:
        """Judge any primal-dual pair on this model."""
        if not all(np.isfinite(x.sum()) for x in (*pair.primal.values(), *pair.dual.values())):
            return NO_POINT
        if self.extended:
            return self.additions.assess(self.formulation, pair)
        return self.formulation.assess(pair)

    def structure(self, pair: Pair, tol: float, scale: float) -> list[Row]:
        tilt = self.additions.tilt(pair) if self.extended else NO_TILT
        return self.formulation.structure(pair, tol, scale, tilt)

    def solve(
        self,
        backend: str = "admm",
        *,
        tol: float = 1e-4,
        max_iter: int | None = None,
        time_limit: float | None = None,
        warm_start: Solution | None = None,
        callback: Callable[[Record], None] | None = None,
    ) -> Any:
        """Solve to a certified relative gap of ``tol``, or warn with ``ConvergenceWarning``.

        ``backend`` is "admm", "scs", "clarabel" or another installed CVXPY solver. ``warm_start``
        is a solution of a like model; one with CVXPY parameters starts from its last by default.
        ``callback`` receives each row of the history.
        """
        began = time.perf_counter()
        settings = Settings(tol, max_iter, time_limit, callback)
        name = "admm" if str(backend).lower() == "admm" else conic.solver_name(backend)
        warm = self._warm_outcome(warm_start)
        # A copy compiles the parameters' present values, and keeps them for its solution.
        varies = any(item.parameters() for item in (*self.constraints, *self.penalties))
        model = replace(self) if varies else self
        warm = warm or _LAST_OUTCOMES.get(self)
        if reason := model.formulation.obstacle():
            outcome = Outcome(Status.INFEASIBLE, reason=reason)
        elif name == "admm":
            outcome = model._solve_admm(settings, warm)
        else:
            outcome = model._solve_conic(name, settings, warm)
        if model.extended:
            model.additions.fill(outcome.pair)
        seconds = time.perf_counter() - began
        solution = self.solution_type(model, name.lower(), tol, seconds, outcome)
        if varies and solution.status.solved:
            _LAST_OUTCOMES[self] = outcome
        solution.warn_unless_solved()
        return solution

    def path(self, lams: Iterable[float], backend: str = "admm", **options: Any) -> Iterator[Any]:
        """The solution at each lambda in turn, each started from the last. Descend for speed."""
        solution = None
        for lam in lams:
            solution = self.with_lam(lam).solve(backend, warm_start=solution, **options)
            yield solution

    def _on_own_variables(self, items: tuple[Any, ...]) -> tuple[Any, ...]:
        """Another model's variable would pass for a free one, and constrain nothing here."""
        own = {variable.id for variable in self.variables.values()}
        for variable in (variable for item in items for variable in item.variables()):
            if variable.id in _MODEL_VARIABLES and variable.id not in own:
                raise InputError(
                    f"{variable.name()} is the variable of another model. Each call of a factory "
                    "makes its own: take model.variable from the model that you are adding to."
                )
        return items

    def _warm_outcome(self, warm_start: Solution | None) -> Outcome | None:
        if warm_start is None:
            return None
        other = warm_start.model if isinstance(warm_start, Solution) else None
        if other is None or (type(other), other.shape) != (type(self), self.shape):
            raise InputError(f"warm_start must be a solution of a model like {self!r}.")
        return warm_start.outcome if np.isfinite(warm_start.objective) else None

    def _solve_admm(self, settings: Settings, warm: Outcome | None) -> Outcome:
        if self.extended:
            from cvxclust.engines.admm.constrained.splitting import Constrained
            from cvxclust.terms.bridge.checks import require_admm_cones
            from cvxclust.terms.bridge.joint import JointProgram

            require_admm_cones(self.named_constraints() | self.named_terms())
            joint = JointProgram(self.formulation, self.additions)
            return driver.run(Constrained(joint, warm), self.assess, settings)
        splitting = DouglasRachford(self.formulation.term(), self.lam, warm)
        return driver.run(splitting, self.assess, settings)

    def _solve_conic(self, name: str, settings: Settings, warm: Outcome | None) -> Outcome:
        conic.require_capacity(name, self.shape)
        if self.extended:
            from cvxclust.terms.bridge.joint import JointProblem

            joint = JointProblem(self.formulation, self.additions)
            return conic.solve(joint.problem, name, joint.read_pair, self.assess, settings, warm)

        def read_pair() -> Pair:
            return self.formulation.read_pair(self.variables, self.statement)

        return conic.solve(self.problem, name, read_pair, self.assess, settings, warm)

    def __getstate__(self) -> dict[str, Any]:
        """Without the cached problem, which holds a solver's native objects once it is solved."""
        return {item.name: getattr(self, item.name) for item in fields(self)}

    def __repr__(self) -> str:
        added = len(self.constraints) + len(self.penalties)
        size = f"{self.shape[0]} x {self.shape[1]}, lam={self.lam:.6g}"
        return f"<{self.formulation.name} {size}{f', {added} added' if added else ''}>"
