"""What a user may add to a model, and the names that messages and tables give it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.problems.problem_form import ProblemForm
from scipy import sparse

from cvxclust.base.errors import InputError, UnsupportedError

_ADMM_CONES = (cp.Zero, cp.NonNeg, cp.SOC, cp.constraints.RSOC)


def describe(kind: str, number: int, item: Any) -> str:
    """``constraint 2 (L[0, 0] == 1)``, with the label in place of the formula if it has one."""
    text = item.label or " ".join(str(item).split())
    return f"{kind} {number} ({text if len(text) <= 60 else text[:56] + ' ...'})"


def named(kind: str, items: Sequence[Any], first: int = 1) -> dict[str, Any]:
    return {describe(kind, number, item): item for number, item in enumerate(items, first)}


def checked_constraints(earlier: Sequence[Any], given: Iterable[Any]) -> tuple[cp.Constraint, ...]:
    """``earlier``, then constraints or lists of them. One given twice counts once."""
    constraints = {id(constraint): constraint for constraint in earlier}
    for constraint in _flattened(given):
        number = len(constraints) + 1
        if not isinstance(constraint, cp.Constraint):
            raise InputError(
                f"Constraint {number} is a {type(constraint).__name__}, not a CVXPY constraint. "
                "Build it from model.variable, as in model.variable[0] == model.variable[1]."
            )
        require_convex(describe("Constraint", number, constraint), constraint, constraint.is_dcp())
        constraints[id(constraint)] = constraint
    return tuple(constraints.values())


def checked_terms(earlier: Sequence[Any], given: Iterable[Any]) -> tuple[cp.Expression, ...]:
    """``earlier``, then terms for the objective or lists of them, as scalar expressions."""
    terms = list(earlier)
    for number, term in enumerate(_flattened(given), start=len(earlier) + 1):
        if isinstance(term, int | float | np.number) and not isinstance(term, bool):
            term = cp.Constant(term)
        if not isinstance(term, cp.Expression):
            hint = "subject_to" if isinstance(term, cp.Constraint) else "model.variable"
            raise InputError(
                f"Term {number} is a {type(term).__name__}, not a CVXPY expression. Use {hint}."
            )
        if term.size != 1:
            raise InputError(
                f"{describe('Term', number, term)} has shape {term.shape}, and the objective "
                "must be a scalar. Sum it with cp.sum."
            )
        require_convex(describe("Term", number, term), term, term.is_convex())
        terms.append(cp.sum(term) if term.shape else term)
    return tuple(terms)


def require_values(items: Mapping[str, Any]) -> None:
    """Every parameter is set and no number is NaN. Only a constraint may hold an infinity."""
    for name, item in items.items():
        for leaf in (*item.parameters(), *item.constants()):
            value = leaf.value
            if value is None:
                raise InputError(f"The parameter {leaf.name()} in {name} has no value. Set it.")
            numbers = value.tocoo().data if sparse.issparse(value) else value
            if np.isnan(numbers).any():
                raise InputError(f"There is a NaN in {name}. Leave those entries out.")
            if isinstance(item, cp.Expression) and np.isinf(numbers).any():
                raise InputError(f"There is an infinity in {name}. Use a constraint for that.")


def require_admm_cones(items: Mapping[str, Any]) -> None:
    """Refuse the first constraint or term that needs a cone which the ADMM lacks."""
    for name, item in items.items():
        alone = (0, [item]) if isinstance(item, cp.Constraint) else (item, [])
        cones = ProblemForm(cp.Problem(cp.Minimize(alone[0]), alone[1])).cones()
        if others := sorted(cone.__name__ for cone in cones if cone not in _ADMM_CONES):
            raise UnsupportedError(
                f"The ADMM cannot take {name}, which needs the cone {' and '.join(others)}. It "
                "takes equalities, inequalities, second-order cones and a quadratic objective. "
                "Use the backend 'scs', or 'clarabel' for a small problem."
            )


def require_convex(name: str, item: Any, convex: bool) -> None:
    """Refuse what no backend takes: integers, complex numbers, and what is not DCP."""
    variables = item.variables()
    integral = any(v.attributes["boolean"] or v.attributes["integer"] for v in variables)
    if integral or isinstance(item, cp.FiniteSet):
        raise UnsupportedError(
            f"{name} has integer values. None of 'admm', 'scs' and "
            "'clarabel' takes those: it needs a mixed-integer semidefinite solver, such as "
            "SCIP-SDP. Or relax them to an interval."
        )
    if any(leaf.is_complex() for leaf in (*variables, *item.parameters(), *item.constants())):
        raise UnsupportedError(
            f"{name} is complex. State its real and imaginary parts, "
            "or solve the problem in CVXPY with solver='SCS'."
        )
    if not convex:
        raise UnsupportedError(
            f"{name} is not convex by CVXPY's rules (DCP), so no backend "
            "can take it. Restate it with convex atoms."
        )


def _flattened(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        if isinstance(item, list | tuple | Iterator):
            yield from _flattened(item)
        else:
            yield item
