"""A problem's constraints, of which those that one line of a loop wrote become one term.

Each keeps its own ``Rule``, with its rows of that term, so it keeps its name and its dual value.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from functools import partial
from itertools import accumulate, pairwise

import cvxpy as cp

from cvxclust.base.errors import CvxclustError
from cvxclust.terms.atoms import Box
from cvxclust.terms.lowering import dual_values, internals
from cvxclust.terms.lowering.builder import Builder
from cvxclust.terms.lowering.cones import ROW_CONES, row_cones
from cvxclust.terms.lowering.constants import SHORT
from cvxclust.terms.lowering.constraints import EQUALITIES, read_constraint, symmetric
from cvxclust.terms.lowering.dual_values import Conversion, DualNorm
from cvxclust.terms.lowering.expressions import SEVERAL, Expressions
from cvxclust.terms.lowering.levels import level_set
from cvxclust.terms.lowering.merging import MANY, stays_alone
from cvxclust.terms.lowering.outlines import alike, is_affine, is_complex, outline, skeleton
from cvxclust.terms.lowering.rules import Rule, Statement, describe
from cvxclust.terms.lowering.variables import semidefinite

Rules = Sequence[cp.Constraint]


def add_constraints(read: Expressions, constraints: Rules) -> None:
    """Add the user's constraints, which are numbered from 1."""
    skeletons: dict[int, Hashable] = {}
    forms = (_form(rule, skeletons) for rule in constraints)
    for places in alike(forms if len(constraints) > MANY else range(len(constraints))):
        numbered = [(place + 1, constraints[place]) for place in places]
        try:
            is_added = len(places) >= SEVERAL and _add_together(read, numbered)
        except CvxclustError:
            _add_one_by_one(read, numbered)  # It raises the same, and names the one at fault.
            raise
        if not is_added:
            _add_one_by_one(read, numbered)


def _form(rule: cp.Constraint, skeletons: dict[int, Hashable]) -> Hashable:
    """Constraints that agree in this can be read together. ``skeletons`` go by their outlines."""
    kind: type = type(rule)
    if kind in (internals.Equality, internals.Inequality):
        if (own := outline(node := rule.expr)) not in skeletons:
            is_apart = is_complex(node) or not 0 < node.size <= SHORT
            skeletons[own] = None if is_apart else hash(skeleton(node)) if is_affine(node) else own
        return id(rule) if skeletons[own] is None else (kind, skeletons[own])
    if kind in (cp.PSD, *ROW_CONES) and all(0 < part.size <= SHORT for part in rule.args):
        if any(map(is_complex, rule.args)) or (kind is cp.PSD and rule.args[0].ndim > 2):
            return id(rule)
        return kind, getattr(rule, "axis", None), *(part.shape for part in rule.args)
    return id(rule)


def _add_one_by_one(read: Expressions, numbered: list[tuple[int, cp.Constraint]]) -> None:
    for number, rule in numbered:
        _begin(read.builder, number, rule)
        read.builder.add_rule(number, rule, read_constraint(read, rule))


def _add_together(read: Expressions, numbered: list[tuple[int, cp.Constraint]]) -> bool:
    """Add constraints of one form as one term. Return False if they are better left apart."""
    builder, rules = read.builder, [rule for _, rule in numbered]
    _begin(builder, *numbered[0])

    # What the first becomes alone, in a program of its own, shows what kind of term they are.
    trial = Expressions(Builder(), read.lift)
    alone = read_constraint(trial, rules[0])
    if stays_alone(alone.atom, alone.argument) or (found := _together(read, rules, alone)) is None:
        return False
    stated, conversions = found
    sizes = [stated.argument.size // len(rules)] * len(rules)
    if stated.sign == 1:  # Only these may differ in their shapes.
        sizes = [math.prod(rule.expr.shape) for rule in rules]

    name = f"constraint {numbered[0][0]}"
    name = builder.add(stated.atom, stated.argument, name, builder.rows_of(name)).name
    spans = pairwise(accumulate(sizes, initial=0))
    builder.rules += [
        Rule(number, rule, name, slice(*span), convert, stated.sign)
        for (number, rule), span, convert in zip(numbered, spans, conversions, strict=True)
    ]
    return True


def _together(
    read: Expressions, rules: Rules, alone: Statement
) -> tuple[Statement, list[Conversion]] | None:
    """Return the one term of all the rules, and the way to each one's dual values."""
    kind = type(rules[0])
    if kind in ROW_CONES:
        return (stated := row_cones(read, rules)), [stated.dual_values] * len(rules)
    nodes = [rule.expr for rule in rules]
    if kind is cp.PSD:
        matrices = read.all_of(nodes).reshaped((len(nodes), *nodes[0].shape))
        stated = Statement(*semidefinite(symmetric(matrices)), alone.dual_values, alone.sign)
        return stated, [alone.dual_values] * len(rules)
    shapes = [node.shape for node in nodes]
    if alone.sign:
        box = Box(0.0, 0.0) if kind in EQUALITIES else Box(upper=0.0)
        by_shape = {shape: partial(dual_values.shaped, shape=shape) for shape in set(shapes)}
        stated = Statement(box, read.all_of(nodes), dual_values.unknown, 1.0)
        return stated, [by_shape[shape] for shape in shapes]
    if (stack := read.stacked(nodes)) is None or (level := level_set(read, stack)) is None:
        return None
    whole = level.dual_values
    assert isinstance(whole, DualNorm)
    return level, [whole.of_member(member, shape) for member, shape in enumerate(shapes)]


def _begin(builder: Builder, number: int, rule: cp.Constraint) -> None:
    builder.origin = partial(describe, "constraint", number, rule)
    builder.prefix = f"part of constraint {number}"
