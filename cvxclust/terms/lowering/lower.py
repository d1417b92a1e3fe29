"""Lowering a whole problem, or a user's additions to a program that is already listed."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

from cvxclust.terms.atoms import Box
from cvxclust.terms.form.program import ADDED_ROWS, Program
from cvxclust.terms.lowering import internals, prices
from cvxclust.terms.lowering.builder import MANY, Builder
from cvxclust.terms.lowering.constraints import read_constraint, single_entry
from cvxclust.terms.lowering.expressions import Expressions
from cvxclust.terms.lowering.lowered import Lowered, Rule, Subject, describe
from cvxclust.terms.lowering.nesting import lift
from cvxclust.terms.lowering.objective import Objective


def lower(
    costs: Sequence[cp.Expression],
    constraints: Sequence[cp.Constraint],
    base: Program | None = None,
    shared: Mapping[str, cp.Variable] | None = None,
) -> Lowered:
    """Minimise the sum of ``costs``, and ``base``, whose variables are the ``shared`` ones.

    Parameters are read at their present values.
    """
    builder = Builder(base)
    read = Expressions(builder, lift)
    for block in builder.blocks:
        variable = (shared or {})[block.name]
        read.declared[variable.id] = variable, block
    objective = Objective(read)
    for number, cost in enumerate(costs, start=1):
        stated = base is None and number == 1
        builder.origin = (
            (lambda: "the objective") if stated else partial(describe, "term", number, cost)
        )
        builder.prefix = f"term {number}"
        objective.add(cost, 1.0)
    objective.finish()
    _add_constraints(read, constraints)
    program = builder.program()
    variables = {block.name: v for v, block in read.declared.values() if not block.auxiliary}
    subject = None if base else _subject(read, objective)
    rules = sorted(
        builder.rules, key=lambda rule: math.inf if isinstance(rule.title, str) else rule.title
    )
    return Lowered(program, variables, rules, subject, read.varies)


def _add_constraints(read: Expressions, constraints: Sequence[Any]) -> None:
    builder = read.builder
    singles: dict[tuple[int, bool], list[tuple[int, Any, Any]]] = {}
    for number, rule in enumerate(constraints, start=1):
        builder.origin = partial(describe, "constraint", number, rule)
        builder.prefix = f"part of constraint {number}"
        if len(constraints) > MANY and (single := single_entry(rule)):
            key = single[0].id, isinstance(rule, internals.Equality)
            singles.setdefault(key, []).append((number, rule, single))
        elif (found := read_constraint(read, rule)) is not None:
            builder.add_rule(number, rule, *found)
    for (_, equal), alike in singles.items():
        _add_single_entries(read, alike, equal)


def _add_single_entries(read: Expressions, alike: list[tuple[int, Any, Any]], equal: bool) -> None:
    """Constraints on one entry each of one variable, as one term."""
    builder, variable = read.builder, alike[0][2][0]
    places, levels, signs = [], [], []
    for _, rule, (_, steps) in alike:
        place = read.places(variable.shape)
        for step in steps:
            place = internals.numeric(step, [place])
        flipped = not isinstance(rule.args[1], cp.Constant)
        places.append(place)
        levels.append(rule.args[1 - flipped].value)
        signs.append(-1.0 if flipped else 1.0)
    weights, level = np.array(signs), np.array(levels, dtype=float)
    number, rule, _ = alike[int(np.argmin(np.isfinite(level)))]
    builder.origin = partial(describe, "constraint", number, rule)
    entries = read.real(variable).take(np.array(places), weights)
    argument = entries + entries.constant(-weights * level)
    name = f"constraint {alike[0][0]}"
    box = Box(0.0, 0.0) if equal else Box(upper=0.0)
    builder.add(box, argument, name, ADDED_ROWS._replace(primal=name))
    builder.rules += [
        Rule(number, rule, name, slice(row, row + 1), prices.first, 1.0)
        for row, (number, rule, _) in enumerate(alike)
    ]


def _subject(read: Expressions, objective: Objective) -> Subject | None:
    """The first nuclear norm's argument; or else the largest matrix variable."""
    for found in objective.norms.values():
        matrix = found[0][0].args[0]
        return Subject(matrix, *read.parts(matrix), tuple(found))
    own = [variable for variable, block in read.declared.values() if not block.auxiliary]
    if not own:
        return None
    largest = max(own, key=lambda variable: (variable.ndim == 2, variable.size))
    return Subject(largest, *read.parts(largest))
