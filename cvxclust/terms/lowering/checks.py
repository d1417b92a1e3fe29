"""Refusing, by name, what is not a convex cost or constraint, before any of it is lowered."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import cvxpy as cp
import numpy as np

from cvxclust.base.errors import InputError, TooLargeError, UnsupportedError
from cvxclust.terms.lowering.outlines import is_convex, is_dcp
from cvxclust.terms.lowering.rules import describe


@contextmanager
def refusing_deep_trees() -> Iterator[None]:
    """Turn Python's ``RecursionError`` into an error that says how to restate the problem."""
    try:
        yield
    except RecursionError:
        raise TooLargeError(
            "An expression is nested more deeply than Python can follow. Give its steps a variable "
            "of their own, as in x[t + 1] == A @ x[t]."
        ) from None


@refusing_deep_trees()
def checked_constraints(
    earlier: Sequence[cp.Constraint], given: Iterable[object]
) -> tuple[cp.Constraint, ...]:
    """Return ``earlier``, then the ``given`` constraints or lists of them, each only once.

    Anything that is not a DCP constraint is refused by its number.
    """
    constraints = {id(constraint): constraint for constraint in earlier}
    for constraint in _flattened(given):
        number = len(constraints) + 1
        if not isinstance(constraint, cp.Constraint):
            raise InputError(
                f"Constraint {number} is a {type(constraint).__name__}, not a CVXPY constraint. "
                "Build it from model.variable, as in model.variable[0] == model.variable[1]."
            )
        if not is_dcp(constraint):
            require_convex("Constraint", number, constraint)
        constraints[id(constraint)] = constraint
    return tuple(constraints.values())


def once(constraints: Iterable[cp.Constraint]) -> list[cp.Constraint]:
    """Return the constraints without repeats, in their order."""
    return list({id(constraint): constraint for constraint in constraints}.values())


def checked_terms(
    earlier: Sequence[cp.Expression], given: Iterable[object]
) -> tuple[cp.Expression, ...]:
    """Return ``earlier``, then the ``given`` terms or lists of them, as convex scalars."""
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
        require_convex("Term", number, term)
        terms.append(cp.sum(term) if term.shape else term)
    return tuple(terms)


@refusing_deep_trees()
def require_convex(kind: str, number: int | None, item: cp.Expression | cp.Constraint) -> None:
    """Refuse what is not DCP. Lowering refuses the rest of what no backend takes."""
    if not (is_dcp(item) if isinstance(item, cp.Constraint) else is_convex(item)):
        raise UnsupportedError(
            f"{describe(kind, number, item) if number else kind} is not convex by CVXPY's rules "
            "(DCP), so no backend can take it. Restate it with convex atoms."
        )


def _flattened(items: Iterable[object]) -> Iterator[object]:
    for item in items:
        if not isinstance(item, cp.Constraint) and isinstance(item, list | tuple | Iterator):
            yield from _flattened(item)
        else:
            yield item
