"""Many alike terms as one, so that no loop of the solver runs over what a user's loop wrote."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from cvxclust.terms.atoms import Atom, SemidefiniteStack
from cvxclust.terms.form.affine import Affine, concatenate, joined_values
from cvxclust.terms.form.program import Cost, Term
from cvxclust.terms.lowering.rules import Rule
from cvxclust.terms.maps import Product

MANY = 12  # More terms of one kind than this become one.
SMALL_CONE = 20  # The largest side at which semidefinite cones are decomposed together.


def merged(terms: Sequence[Term], rules: Sequence[Rule]) -> tuple[list[Term], list[Rule]]:
    """Return the terms with each kind joined, and the rules moved along with their rows."""
    if len(terms) <= MANY:
        return list(terms), list(rules)
    ruled, kinds = {rule.term for rule in rules}, dict[Hashable, list[Term]]()
    for term in terms:
        kinds.setdefault(_kind(term, term.name in ruled), []).append(term)
    found, moves = list[Term](), dict[str, tuple[str, int]]()
    for alike in kinds.values():
        if len(alike) <= MANY:
            found += alike
            continue
        found.append(joined := _joined(alike))
        starts = np.cumsum([0] + [term.argument.size for term in alike]).tolist()
        moves |= {term.name: (joined.name, at) for term, at in zip(alike, starts, strict=False)}
    order = {term.name: place for place, term in enumerate(terms)}
    return sorted(found, key=lambda term: order[term.name]), [_moved(r, moves) for r in rules]


def merged_costs(costs: Sequence[Cost]) -> list[Cost]:
    """Return the addends of the cost, with the scalar ones as one."""
    scalars = [cost for cost in costs if cost.argument.size == 1]
    others = [cost for cost in costs if cost.argument.size > 1]
    if not scalars:
        return others
    weights = np.concatenate([cost.weights for cost in scalars], axis=None)
    return [*others, Cost(concatenate([cost.argument for cost in scalars]), weights)]


def stays_alone(atom: Atom, argument: Affine) -> bool:
    """Would this term lose its meaning, or its structure, as some rows of a longer one?"""
    is_cone = atom.on_factors is not None and atom.on_factors.symmetric
    if atom.splits == "whole" and not (is_cone and argument.shape[0] <= SMALL_CONE):
        return True
    products = [part.product for part in argument.parts if part.product is not None]
    return any(map(_sums_a_variable, products)) and not np.any(argument.offset)


def _kind(term: Term, is_ruled: bool) -> Hashable:
    """Return a key that terms share if they can be joined. One that stays alone gets its name."""
    atom, argument = term.atom, term.argument
    if stays_alone(atom, argument):
        return term.name
    width = 1 if atom.splits == "entries" else argument.shape[1]
    is_equality = atom.box is not None and atom.box.is_point
    traits = is_equality, argument.entries is None, term.internal, term.of_domain, is_ruled
    return type(atom), width, *traits


def _sums_a_variable(product: Product) -> bool:
    """``sum(X)`` and its like may put X on a face of its cone, which shows only in their form."""
    sides = [side for side in (product.left, product.right) if side is not None]
    return product.inner.whole is not None and all(np.ptp(side) == 0 for side in sides)


def _joined(terms: list[Term]) -> Term:
    """Return one term with the rows of all these, which have one ``_kind``.

    It is their sum, since each atom is itself a sum over entries or rows. A parameter that differs
    among them becomes an array.
    """
    first, argument = terms[0], concatenate([term.argument for term in terms])
    if first.atom.splits == "whole":
        stack = argument.reshaped((len(terms), first.argument.size))
        return replace(first, atom=SemidefiniteStack(), argument=stack)
    by_row = first.atom.splits == "rows"
    shapes = [(t.argument.shape[0], 1) if by_row else t.argument.shape for t in terms]
    each, parameters = [term.atom.parameters() for term in terms], {}
    for name in each[0]:
        values = [own[name] for own in each]
        if all(isinstance(value, float) and value == values[0] for value in values):
            continue
        spread = (
            value if isinstance(value, float) else np.broadcast_to(value, shape)
            for value, shape in zip(values, shapes, strict=True)
        )
        joined = joined_values(spread, [math.prod(shape) for shape in shapes])
        parameters[name] = joined[:, None] if by_row else joined
    if by_row:
        width = first.argument.shape[1]
        argument = argument.reshaped((argument.size // width, width))
    return replace(first, atom=replace(first.atom, **parameters), argument=argument)


def _moved(rule: Rule, moves: dict[str, tuple[str, int]]) -> Rule:
    if rule.term not in moves:
        return rule
    name, first = moves[rule.term]
    return rule._replace(term=name, rows=slice(first + rule.rows.start, first + rule.rows.stop))
