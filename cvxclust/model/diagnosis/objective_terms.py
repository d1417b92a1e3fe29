"""The terms that a user summed into an objective, each with its weight and a name for that."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import cvxpy as cp
import numpy as np

from cvxclust.model.model import Model
from cvxclust.model.user_problem import ProblemModel
from cvxclust.terms.lowering import internals

LONGEST_NAME = 40


def term_weights(model: Model) -> list[tuple[str, float, Callable[[float], Model]]]:
    """Return each term's name and weight, with the way to make the model at a multiple of it.

    The nuclear norm that ``lam`` weighs is left out. Terms weighed by a Parameter come first, then
    those weighed by a number: such a weight is the likelier one to be wrong.
    """
    roots = [model.objective.expr] if isinstance(model, ProblemModel) else []
    terms = [term for root in (*roots, *model.penalties) for term in _addends(root)]
    subject, found = model.lowered.subject, []
    norms = {id(node) for node, _ in subject.norms} if subject else set()
    for number, term in enumerate(terms, start=1):
        factors, core = _factored(term)
        if term.is_constant() or id(core) in norms:
            continue
        named = [factor for factor in factors if isinstance(factor, cp.Parameter)]
        if len(named) == 1:
            name, factors = named[0].name(), [named[0]]
        else:
            text = term.label or core.label or " ".join(str(core).split())
            kind = "term" if roots else "added term"
            name = f"the weight of {text if len(text) <= LONGEST_NAME else f'{kind} {number}'}"
        if value := abs(float(np.prod([np.asarray(factor.value).item() for factor in factors]))):
            rank = (not named, value == 1, -number)
            found.append((rank, (name, value, partial(_scaled, model, term))))
    return [weight for _, weight in sorted(found, key=lambda one: one[0])]


def _addends(node: cp.Expression) -> Iterator[cp.Expression]:
    """Yield the terms of a sum, looking inside a sum that is scaled as a whole."""
    core = _factored(node)[1]
    if type(core) is internals.Add:
        for part in _arguments(core):
            yield from _addends(part)
    else:
        yield node


def _factored(node: cp.Expression) -> tuple[list[cp.Expression], cp.Expression]:
    """Return the constant factors of a scalar term, and what they multiply. Its sign is dropped."""
    kind = type(node)
    varying = [part for part in _arguments(node) if not part.is_constant()]
    is_multiple = kind in (internals.Negate, internals.Divide, cp.multiply)
    if not is_multiple or len(varying) != 1 or node.size != 1 or node.is_complex():
        return [], node
    factors, core = _factored(varying[0])
    constants = [part for part in _arguments(node) if part.is_constant()]
    return [*factors, *(1 / x if kind is internals.Divide else x for x in constants)], core


def _arguments(node: cp.Expression) -> list[cp.Expression]:
    """Every expression has them, though CVXPY's base class does not declare that."""
    return list(getattr(node, "args", ()))


def _scaled(model: Model, term: cp.Expression, ratio: float) -> Model:
    swaps = [(term, ratio * term)]
    penalties = tuple(internals.substituted(penalty, swaps) for penalty in model.penalties)
    if not isinstance(model, ProblemModel):
        return replace(model, penalties=penalties)
    objective = type(model.objective)(internals.substituted(model.objective.expr, swaps))
    return replace(model, objective=objective, penalties=penalties)
