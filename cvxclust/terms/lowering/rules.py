"""A user's constraint, as rows of a term. Loading this does not import CVXPY."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from cvxclust.terms.atoms import Atom
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.lowering.dual_values import Conversion

if TYPE_CHECKING:
    import cvxpy as cp


class Statement(NamedTuple):
    """A constraint's term, with the ``dual_values`` and the ``sign`` of its ``Rule``."""

    atom: Atom
    argument: Affine
    dual_values: Conversion
    sign: float = 0.0


class Rule(NamedTuple):
    """A constraint of the user's, or an attribute of a variable: some flat ``rows`` of a term's.

    Attributes:
        title: The constraint's number, or the attribute's name.
        dual_values: Gives CVXPY's dual values from those rows of the term's dual.
        sign: Times CVXPY's dual, it gives those rows back. It is 0 if no factor does.
    """

    title: int | str
    constraint: cp.Constraint | None
    term: str
    rows: slice
    dual_values: Conversion
    sign: float = 0.0

    @property
    def name(self) -> str:
        """The name under which the rule appears in the KKT table and in messages."""
        if isinstance(self.title, str) or self.constraint is None:
            return str(self.title)
        return describe("constraint", self.title, self.constraint)


def describe(kind: str, number: int, item: cp.Expression | cp.Constraint) -> str:
    """Return ``constraint 2 (L[0, 0] == 1)``, with its label for the formula if it has one."""
    text = item.label or " ".join(str(item).split())
    return f"{kind} {number} ({text if len(text) <= 60 else text[:56] + ' ...'})"
