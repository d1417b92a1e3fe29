"""The model of a built-in formulation. It imports CVXPY only when asked for a CVXPY object."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.engines.outcome import Job, Outcome
from cvxclust.engines.status import Settings, Status
from cvxclust.model.formulation import Formulation, Statement
from cvxclust.model.model import Model, S
from cvxclust.pair import Pair
from cvxclust.terms.certificates.rays import Rays
from cvxclust.terms.lowering.lowered import Lowered

if TYPE_CHECKING:
    import cvxpy as cp

_MARK = "of_a_cvxclust_model"


@dataclass
class _Shared:
    """What a model shares with those derived from it: variables, and values to put in them."""

    variables: dict[str, cp.Variable] = field(default_factory=dict)
    primal: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class BuiltIn(Model[S]):
    formulation: Formulation
    _shared: _Shared = field(default_factory=_Shared, kw_only=True)

    @property
    def name(self) -> str:
        return self.formulation.name

    @property
    def lam(self) -> float:
        return self.formulation.lam

    @property
    def shape(self) -> tuple[int, int]:
        return self.formulation.shape

    @property
    def variables(self) -> dict[str, cp.Variable]:
        import cvxpy as cp

        shared = self._shared
        if not shared.variables:
            for name in self.formulation.variable_names:
                shared.variables[name] = cp.Variable(
                    self.shape, name, **self.formulation.attributes
                )
                setattr(shared.variables[name], _MARK, True)
            self._hand_over()
        return shared.variables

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

    def with_lam(self, lam: float) -> Self:
        return replace(self, formulation=replace(self.formulation, lam=lam))

    def job(self, settings: Settings, warm: Outcome | None = None) -> Job:
        fused = None if self.extended else self.formulation.fused()
        return replace(super().job(settings, warm), fused=fused)

    def completed(self, dual: Mapping[str, Any]) -> Mapping[str, Any]:
        return self.formulation.duals(dual)

    def cvxpy_items(self) -> list[Any]:
        return [*self._shared.variables.values(), *super().cvxpy_items()]

    def _lower(self) -> Lowered:
        if not self.extended:
            return Lowered(self.formulation.program())
        from cvxclust.terms.lowering.lower import lower

        return lower(self.penalties, self.constraints, self.formulation.program(), self.variables)

    def _known_outcome(self, job: Job) -> Outcome | None:
        if (obstacle := self.formulation.obstacle()) is None:
            return None
        near = np.zeros(job.lowered.program.width)
        ray = Rays(job.lowered.certifier).infeasibility(obstacle.multipliers, near)
        return ray and Outcome(Status.INFEASIBLE, reason=obstacle.reason, ray=ray)

    def fill(self, lowered: Lowered, pair: Pair | None) -> None:
        self._shared.primal = pair.primal if pair else {}
        if lowered.variables:
            lowered.fill(pair)
        else:
            self._hand_over()

    def _hand_over(self) -> None:
        for name, variable in self._shared.variables.items():
            from cvxclust.terms.lowering.internals import set_value

            value = self._shared.primal.get(name)
            set_value(variable, None if value is None else np.array(value))

    def _named(self, lowered: Lowered) -> Mapping[str, cp.Variable]:
        return lowered.variables or self.variables

    def term_duals(self, lowered: Lowered, value_of: Callable[[Any], Any]) -> dict[str, Any]:
        own = {name: value_of(rule) for name, rule in self.statement.constraints.items()}
        given = all(value is not None for value in own.values())
        return lowered.term_duals(value_of) | (own if given else {})

    def _on_own_variables(self, items: tuple[Any, ...]) -> tuple[Any, ...]:
        """Another model's variable would pass for a free one, and constrain nothing here."""
        own = {variable.id for variable in self.variables.values()}
        for variable in (variable for item in items for variable in item.variables()):
            if _MARK in vars(variable) and variable.id not in own:
                raise InputError(
                    f"{variable.name()} is the variable of another model. Each call of a factory "
                    "makes its own: take model.variable from the model that you are adding to."
                )
        return items
