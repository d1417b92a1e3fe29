"""The model of a built-in formulation. It imports CVXPY only when asked for a CVXPY object.

Its public members are documented on ``Model``.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array
from cvxclust.engines.outcome import Job, Outcome
from cvxclust.engines.status import Settings, Status
from cvxclust.model.formulation import Formulation, Statement
from cvxclust.model.model import Model, S, warn_of_empty_values
from cvxclust.pair import Pair
from cvxclust.terms.certificates.rays import Rays
from cvxclust.terms.lowering.lowered import Lowered

if TYPE_CHECKING:
    import cvxpy as cp
    from cvxpy.utilities.canonical import Canonical

_MARK = "of_a_cvxclust_model"  # An attribute of the variables that a factory has made.


@dataclass
class _Shared:
    """What a model shares with those derived from it.

    Attributes:
        variables: The CVXPY variables, once somebody has asked for them.
        pair: The last solve's, whose values go into variables that are made after it.
    """

    variables: dict[str, cp.Variable] = field(default_factory=dict)
    pair: Pair | None = None


@dataclass(frozen=True, eq=False, repr=False)
class BuiltIn(Model[S]):
    """What ``metric_clustering``, ``outlier_merge`` and ``one_bit`` return.

    Attributes:
        formulation: The program, with its data.

    Example:
        >>> import cvxclust as cc
        >>> cc.metric_clustering([[1, 1], [1, 0]], 1.0).formulation.answers.tolist()
        [[1, 1], [1, 0]]
    """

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
        """The formulation's CVXPY variables, by name. Each has the model's shape.

        Example:
            >>> import cvxclust as cc
            >>> list(cc.outlier_merge([[1, 1], [1, 1]], 1.0, 2.0).variables)
            ['L', 'S']
        """
        import cvxpy as cp

        variables, attributes = self._shared.variables, self.formulation.attributes
        if not variables:
            for name in self.formulation.variable_names:
                variables[name] = cp.Variable(self.shape, name, **attributes)
                setattr(variables[name], _MARK, True)
            self._set_values()
        return variables

    @property
    def variable(self) -> cp.Variable:
        return self.variables[self.formulation.variable_names[0]]

    @cached_property
    def statement(self) -> Statement:
        """The formulation's own objective and named constraints in CVXPY, without additions.

        Example:
            >>> import cvxclust as cc
            >>> list(cc.metric_clustering([[1, 1], [1, 1]], 1.0).statement.constraints)
            ['upper', 'lower']
        """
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

    def completed(self, dual: Mapping[str, Array]) -> Mapping[str, Array]:
        return self.formulation.duals(dual)

    def term_duals(
        self, lowered: Lowered, value_of: Callable[[cp.Constraint], Array | None]
    ) -> dict[str, Array]:
        # The formulation translates those of its own constraints in ``completed``, all at once.
        constraints = self.statement.constraints
        own = {name: y for name, rule in constraints.items() if (y := value_of(rule)) is not None}
        return lowered.term_duals(value_of) | (own if len(own) == len(constraints) else {})

    def fill(self, lowered: Lowered, pair: Pair | None) -> None:
        self._shared.pair = pair
        if lowered.variables:
            super().fill(lowered, pair)
        else:
            self._set_values()

    def _lower(self) -> Lowered:
        if not self.extended:
            return Lowered(self.formulation.program())
        from cvxclust.terms.lowering.lower import lower

        return lower(self.penalties, self.constraints, self.formulation.program(), self.variables)

    def _cvxpy_items(self) -> list[Canonical]:
        return [*self._shared.variables.values(), *super()._cvxpy_items()]

    def _known_outcome(self, job: Job) -> Outcome | None:
        """The data may show that no point is feasible. The ray is checked like any other."""
        if (obstacle := self.formulation.obstacle()) is None:
            return None
        near = np.zeros(job.lowered.program.width)
        ray = Rays(job.lowered.certifier).infeasibility(obstacle.multipliers, near)
        return None if ray is None else Outcome(Status.INFEASIBLE, reason=obstacle.reason, ray=ray)

    def _variables(self, lowered: Lowered) -> Mapping[str, cp.Variable]:
        return lowered.variables or self.variables

    def _require_own_variables(self, items: Sequence[Canonical]) -> None:
        """Another model's variable would pass for a free one, and constrain nothing here."""
        own = {variable.id for variable in self.variables.values()}
        for variable in (variable for item in items for variable in item.variables()):
            if _MARK in vars(variable) and variable.id not in own:
                raise InputError(
                    f"{variable.name()} is the variable of another model. Each call of a factory "
                    "makes its own: take model.variable from the model that you are adding to."
                )

    def _set_values(self) -> None:
        """Put the last pair in the formulation's variables, if those have been made."""
        variables, pair = self._shared.variables, self._shared.pair
        for name, variable in variables.items():
            from cvxclust.terms.lowering.internals import set_value

            set_value(variable, None if pair is None else pair.copy_of(name))
        warn_of_empty_values(variables, pair)
