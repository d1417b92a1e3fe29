"""A formulation is its CVXPY statement. The built-in ones also list their terms and a kernel."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from cvxclust.base.arguments import moderate
from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array

if TYPE_CHECKING:
    import cvxpy as cp

    from cvxclust.engines.iteration import Iteration
    from cvxclust.engines.outcome import Job
    from cvxclust.terms.form.program import Program


class Statement(NamedTuple):
    """A program in CVXPY: minimise ``objective`` subject to the named ``constraints``."""

    objective: cp.Expression | float
    constraints: Mapping[str, cp.Constraint]


class Obstacle(NamedTuple):
    """Why no point is feasible, and the terms' multipliers that show it."""

    reason: str
    multipliers: Mapping[str, Array]


@dataclass(frozen=True, eq=False)
class Formulation(ABC):
    """A built-in program with its data. ``lam`` weighs its penalty. It is immutable.

    A formulation of your own needs none of this: ``from_problem`` makes a model of any problem.
    """

    lam: float

    name: ClassVar[str]
    attributes: ClassVar[Mapping[str, Any]] = {}  # Of its CVXPY variables.

    def __post_init__(self) -> None:
        if not (isinstance(self.lam, Real) and 0 <= self.lam < math.inf):
            raise InputError(f'lam must be "auto" or a finite number >= 0, not {self.lam!r}.')
        object.__setattr__(self, "lam", moderate("lam", float(self.lam)))

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The shape of every variable."""

    @property
    @abstractmethod
    def variable_names(self) -> tuple[str, ...]:
        """The keys of a pair's primal point. The first is the model's ``variable``."""

    @abstractmethod
    def state(self, variables: Mapping[str, cp.Variable]) -> Statement:
        """Return the program in CVXPY, on variables under the ``variable_names``."""

    @abstractmethod
    def program(self) -> Program:
        """Return the terms that ``state`` lowers to, so that a solve need not import CVXPY."""

    def fused(self) -> Callable[[Job], Iteration] | None:
        """Return the way to start a faster engine for ``program`` as it stands, if there is one."""
        return None

    def duals(self, known: Mapping[str, Array]) -> Mapping[str, Array]:
        """Return the terms' duals, from some of them or from the statement's constraints'."""
        return known

    def obstacle(self) -> Obstacle | None:
        """Return the evidence, if the data alone show that no point is feasible."""
        return None
