"""Lowering a whole problem, or a user's additions to a program that is already listed."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial

import cvxpy as cp
import numpy as np

from cvxclust.terms.atoms import Box
from cvxclust.terms.form.program import Program
from cvxclust.terms.lowering import internals, noise
from cvxclust.terms.lowering.audit import audit_maps
from cvxclust.terms.lowering.builder import Builder
from cvxclust.terms.lowering.checks import refusing_deep_trees
from cvxclust.terms.lowering.constraint_lists import add_constraints
from cvxclust.terms.lowering.constraints import transposes
from cvxclust.terms.lowering.expressions import Expressions
from cvxclust.terms.lowering.lowered import Lowered, Subject
from cvxclust.terms.lowering.miniatures import audit_atoms
from cvxclust.terms.lowering.nesting import lift
from cvxclust.terms.lowering.objective import Objective
from cvxclust.terms.lowering.readers import READERS
from cvxclust.terms.lowering.rules import describe


@refusing_deep_trees()
@np.errstate(all="ignore")  # The builder refuses what is not finite, by name.
def lower(
    costs: Sequence[cp.Expression],
    constraints: Sequence[cp.Constraint],
    base: Program | None = None,
    shared: Mapping[str, cp.Variable] | None = None,
    stated: cp.Expression | None = None,
) -> Lowered:
    """Return the program that minimises the sum of ``costs`` under the ``constraints``.

    It adds to ``base``, whose variables are the ``shared`` ones. Parameters are read at their
    present values. The result has been checked against CVXPY's own evaluation. ``stated``
    is the objective as the user wrote it, which CVXPY must be able to evaluate at the point.
    """
    builder = Builder(base)
    read = Expressions(builder, lift)
    for block in builder.blocks:
        variable = (shared or {})[block.name]
        read.declared[variable.id] = variable, block
    objective = Objective(read, READERS)
    for number, cost in enumerate(costs, start=1):
        is_stated = base is None and number == 1
        builder.origin = _the_objective if is_stated else partial(describe, "term", number, cost)
        builder.prefix = f"term {number}"
        objective.add(cost, 1.0)
    objective.finish()
    if type(stated) is cp.log_det:
        _hold_symmetric(read, stated.args[0])
    add_constraints(read, constraints)
    subject = None if base else _subject(read, objective, costs[0])
    program = builder.program()
    rules = sorted(builder.rules, key=lambda r: math.inf if isinstance(r.title, str) else r.title)
    audit_maps(read, program, rules)
    audit_atoms(read)
    return Lowered(
        program,
        _variables(read),
        rules,
        subject,
        read.constants.varies,
        None if base else tuple(costs),
        tuple(builder.approximations),
        tuple(read.constants.parameters.values()),
    )


def _the_objective() -> str:
    return "the objective"


def _hold_symmetric(read: Expressions, matrix: cp.Expression) -> None:
    """Hold a point to the symmetry of a matrix, without changing the terms.

    They read only the symmetric part of a ``log_det``'s argument, as CVXPY's cones do. But where
    that atom is the whole objective, CVXPY refuses to evaluate it unless it is symmetric.
    """
    if not (matrix.is_hermitian() or matrix.is_complex() or matrix.is_constant()):
        value = read.real(matrix)
        if not noise.is_symmetric(read.builder, value, transposes(value)):
            read.builder.imply("symmetry", Box(0.0, 0.0), value - transposes(value))


def _variables(read: Expressions) -> dict[str, cp.Variable]:
    """Return the user's variables by their blocks' names, and give each empty one its value."""
    found = {}
    for variable, block in read.declared.values():
        if not block.size:
            internals.set_value(variable, np.zeros(variable.shape))
        elif not block.auxiliary:
            found[block.name] = variable
    return found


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
