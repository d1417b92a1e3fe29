"""What a formulation provides. A new one is a subclass in a file of its own."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from cvxclust.base.arguments import moderate
from cvxclust.base.errors import InputError
from cvxclust.engines.fused.base import Term
from cvxclust.pair import NO_TILT, Pair, Tilt
from cvxclust.terms.certificates import Assessment, Row

if TYPE_CHECKING:
    import cvxpy as cp


class Statement(NamedTuple):
    """A program in CVXPY: minimise ``objective`` subject to the named ``constraints``."""

    objective: cp.Expression
    constraints: Mapping[str, cp.Constraint]


@dataclass(frozen=True, eq=False)
class Formulation(ABC):
    """``min lam ||T||_* + f(T)`` with its data. Instances are immutable.

    ``tilt`` is how users' additions enter: their affine minorant joins the dual's linear cost.
    """

    lam: float

    name: ClassVar[str]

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
        """The program, in CVXPY."""

    @abstractmethod
    def read_pair(
        self, variables: Mapping[str, cp.Variable], solved: Statement, tilt: Tilt = NO_TILT
    ) -> Pair:
        """The pair that a conic solver left in the variables and constraints."""

    @abstractmethod
    def term(self) -> Term:
        """A fresh f for the ADMM."""

    @abstractmethod
    def assess(self, pair: Pair, tilt: Tilt = NO_TILT) -> Assessment:
        """The objective and KKT rows with the tilt added, and a bound valid for any dual point."""

    @abstractmethod
    def structure(self, pair: Pair, tol: float, scale: float, tilt: Tilt = NO_TILT) -> list[Row]:
        """The certificate's rows on the form of the dual. ``scale`` is the gap's denominator."""

    def obstacle(self) -> str | None:
        """Why no point is feasible, if the data alone shows it."""
        return None
