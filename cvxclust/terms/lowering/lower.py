"""Lowering a whole problem, or a user's additions to a program that is already listed."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from cvxclust.terms.atoms import Box
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.program import Program
from cvxclust.terms.lowering import dual_values, internals
from cvxclust.terms.lowering.audit import audit_maps
from cvxclust.terms.lowering.builder import Builder
from cvxclust.terms.lowering.constraints import read_constraint, single_entry
from cvxclust.terms.lowering.expressions import Expressions
from cvxclust.terms.lowering.lowered import Lowered, Subject
from cvxclust.terms.lowering.merging import MANY
from cvxclust.terms.lowering.miniatures import audit_atoms
from cvxclust.terms.lowering.nesting import lift
from cvxclust.terms.lowering.objective import Objective
from cvxclust.terms.lowering.rules import Rule, describe


class _SingleEntry(NamedTuple):
    """A constraint on one entry of a variable, which these indexing nodes pick."""

    number: int
    rule: cp.Constraint
    variable: cp.Variable
    steps: list[cp.Expression]


def lower(
    costs: Sequence[cp.Expression],
    constraints: Sequence[cp.Constraint],
    base: Program | None = None,
    shared: Mapping[str, cp.Variable] | None = None,
) -> Lowered:
    """Return the program that minimises the sum of ``costs`` under the ``constraints``.

    It adds to ``base``, whose variables are the ``shared`` ones. Parameters are read at their
    present values. The result has been checked against CVXPY's own evaluation.
    """
    builder = Builder(base)
    read = Expressions(builder, lift)
    for block in builder.blocks:
        variable = (shared or {})[block.name]
        read.declared[variable.id] = variable, block
    objective = Objective(read)
    for number, cost in enumerate(costs, start=1):
        is_stated = base is None and number == 1
        builder.origin = _the_objective if is_stated else partial(describe, "term", number, cost)
        builder.prefix = f"term {number}"
        objective.add(cost, 1.0)
    objective.finish()
    _add_constraints(read, constraints)
    subject = None if base else _subject(read, objective, costs[0])
    program = builder.program()
    rules = sorted(builder.rules, key=lambda r: math.inf if isinstance(r.title, str) else r.title)
    audit_maps(read, program, rules)
    audit_atoms(read)
    return Lowered(
        program,
        {block.name: variable for variable, block in read.declared.values() if not block.auxiliary},
        rules,
        subject,
        read.constants.varies,
        None if base else tuple(costs),
        tuple(builder.approximations),
        tuple(read.constants.parameters.values()),
    )


def _the_objective() -> str:
    return "the objective"


def _add_constraints(read: Expressions, constraints: Sequence[cp.Constraint]) -> None:
    builder = read.builder
    singles: dict[tuple[int, type], list[_SingleEntry]] = {}
    for number, rule in enumerate(constraints, start=1):
        builder.origin = partial(describe, "constraint", number, rule)
        builder.prefix = f"part of constraint {number}"
        if len(constraints) > MANY and (single := single_entry(rule)):
            alike = singles.setdefault((single[0].id, type(rule)), [])
            alike.append(_SingleEntry(number, rule, *single))
        else:
            builder.add_rule(number, rule, read_constraint(read, rule))
    for alike in singles.values():
        _add_single_entries(read, alike)


def _add_single_entries(read: Expressions, alike: list[_SingleEntry]) -> None:
    """Add constraints of one kind, on one entry each of one variable, as one term."""
    builder, variable = read.builder, alike[0].variable
    # The steps act on views of each axis's index, so that no array is as large as the variable.
    is_large = variable.size > 1_000_000
    indices = np.broadcast_arrays(*np.indices(variable.shape, sparse=True)) if is_large else []
    tables = list(indices) or [read.places(variable.shape)]
    cells, levels, signs = [], [], []
    for _, rule, _, steps in alike:
        for place in tables:
            for step in steps:
                place = internals.numeric(step, [place])
            cells.append(place)
        is_flipped = type(rule.args[1]) is not cp.Constant
        levels.append(rule.args[1 - is_flipped].value)
        signs.append(-1.0 if is_flipped else 1.0)
    places = np.reshape(cells, (len(alike), -1)).T
    places = np.ravel_multi_index(places, variable.shape) if is_large else places[0]
    weights, level = np.array(signs), np.array(levels, dtype=float)
    suspect = alike[int(np.argmin(np.isfinite(level)))]
    builder.origin = partial(describe, "constraint", suspect.number, suspect.rule)
    argument = read.real(variable).take(places, weights) + Affine.constant(-weights * level)
    name = f"constraint {alike[0].number}"
    box = Box(0.0, 0.0) if type(alike[0].rule) is internals.Equality else Box(upper=0.0)
    builder.add(box, argument, name, builder.table_rows._replace(primal=name))
    builder.rules += [
        Rule(one.number, one.rule, name, slice(row, row + 1), dual_values.first, 1.0)
        for row, one in enumerate(alike)
    ]


def _subject(read: Expressions, objective: Objective, cost: cp.Expression) -> Subject:
    """Return the first nuclear norm's argument, or else the largest matrix variable."""
    for found in objective.norms.values():
        matrix = found[0][0].args[0]
        return Subject(matrix, *read.parts(matrix), tuple(found))
    own = [variable for variable, block in read.declared.values() if not block.auxiliary]
    if not own:  # The problem is about nothing but its own value.
        return Subject(cost, *read.parts(cost))
    largest = max(own, key=lambda variable: (variable.ndim == 2, variable.size))
    return Subject(largest, *read.parts(largest))
