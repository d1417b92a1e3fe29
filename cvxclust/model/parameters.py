"""Finding a model's CVXPY Parameters, checking values for them, and setting those for a while.

Loading this does not import CVXPY: a model that has a Parameter has loaded it already.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from cvxclust.base.errors import InputError

if TYPE_CHECKING:
    import cvxpy as cp
    from cvxpy.utilities.canonical import Canonical

# Parameters with a value for each. It is no dict, since CVXPY makes a constraint of ``==``.
Assignment = Sequence[tuple["cp.Parameter", object]]


def parameters_in(items: Sequence[Canonical]) -> tuple[cp.Parameter, ...]:
    """Return each Parameter of these expressions and constraints once, in the order met.

    CVXPY's own ``parameters()`` misses those inside a perspective or a support function.
    """
    if not items:
        return ()
    from cvxclust.terms.lowering.internals import has_numeric, hidden_parameters

    found = [parameter for item in items for parameter in item.parameters()]
    waiting: list[Any] = list(items)  # Nodes of every kind that CVXPY has.
    seen = set[int]()
    while waiting:
        if id(node := waiting.pop()) not in seen:
            seen.add(id(node))
            waiting += node if isinstance(node, list) else node.args  # A subproblem's constraints.
            if not has_numeric(node):
                found += hidden_parameters(node)
    return tuple({id(parameter): parameter for parameter in found}.values())


def matching(parameters: Sequence[cp.Parameter], wanted: object) -> list[cp.Parameter]:
    """Return the one of a model's ``parameters`` that is ``wanted``, or all that have that name.

    Raises:
        InputError: If there is none.
    """
    is_name = isinstance(wanted, str)
    if found := [p for p in parameters if p is wanted or (is_name and p.name() == wanted)]:
        return found
    import cvxpy as cp

    if not isinstance(wanted, str | cp.Parameter):
        raise InputError(f"Expected a cvxpy.Parameter or its name, not a {type(wanted).__name__}.")
    name = wanted if isinstance(wanted, str) else wanted.name()
    names = [parameter.name() for parameter in parameters]
    if name in names:
        raise InputError(f"The model's parameter {name!r} is another object than the one given.")
    known = f"Its parameters are {', '.join(names)}." if names else "It has none."
    raise InputError(
        f"The model has no parameter {name!r}. {known} "
        f"Write cp.Parameter(nonneg=True, name={name!r}) in the place of that number."
    )


def present_values(parameters: Iterable[cp.Parameter]) -> Assignment:
    """Return each parameter with the value that it has now, which may be None."""
    return tuple((parameter, _value_of(parameter)) for parameter in parameters)


def assign(assignment: Assignment) -> None:
    """Give each parameter its value.

    Raises:
        InputError: If CVXPY refuses a value, as of the wrong shape or sign.
    """
    for parameter, value in assignment:
        try:
            parameter.value = value
        except (TypeError, ValueError, NotImplementedError) as error:
            raise InputError(
                f"The parameter {parameter.name()} cannot be {value!r}: {error}"
            ) from None


def check_values(parameter: cp.Parameter, values: Iterable[object]) -> None:
    """Raise ``InputError`` unless the parameter can take each value. It keeps its present one."""
    for value in values:
        if value is None or np.asarray(value).dtype.kind in "US":
            raise InputError(f"The parameter {parameter.name()} needs a number, not {value!r}.")
        with holding([(parameter, value)]):
            pass


@contextmanager
def holding(assignment: Assignment) -> Iterator[None]:
    """Set these values, and afterwards put the earlier ones back.

    A parameter that somebody else has set meanwhile is left alone. So a generator that is
    abandoned inside this context undoes nothing of the user's when it is at last collected.
    """
    changes = [(p, value) for p, value in assignment if _value_of(p) is not value]
    before = present_values(parameter for parameter, _ in changes)
    assign(changes)
    ours = present_values(parameter for parameter, _ in changes)
    try:
        yield
    finally:
        kept = (_value_of(parameter) is value for parameter, value in ours)
        assign([earlier for earlier, is_ours in zip(before, kept, strict=True) if is_ours])


def _value_of(parameter: cp.Parameter) -> object:
    from cvxclust.terms.lowering.internals import value_of

    return value_of(cast("cp.Variable", parameter))
