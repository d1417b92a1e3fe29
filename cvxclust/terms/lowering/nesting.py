"""A curved atom inside another expression becomes an auxiliary variable, held by cones.

The variable is also defined as the atom's true value, by CVXPY's own evaluation. So the certificate
judges a point on the user's own expression, and the cones count only in the lower bound.
"""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np

from cvxclust.terms import atoms
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.program import Block, Definition
from cvxclust.terms.lowering import internals, noise
from cvxclust.terms.lowering.constraints import add_domain, add_unnamed, symmetric, transposes
from cvxclust.terms.lowering.expressions import Expressions
from cvxclust.terms.lowering.graph_forms import graph_form
from cvxclust.terms.lowering.outlines import is_constant
from cvxclust.terms.lowering.perspectives import perspective
from cvxclust.terms.lowering.real_forms import real_version
from cvxclust.terms.lowering.true_value import TrueValue


def lift(read: Expressions, node: cp.Expression) -> Affine:
    """Return the affine expression, of auxiliary variables, that stands for a curved node."""
    if not internals.has_numeric(node):
        return _of_a_problem(read, node).reshaped(node.shape)
    read.constants.note_parameters(internals.hidden_parameters(node))
    if (real := real_version(read, node)) is not None:
        return read.real(real).reshaped(node.shape)
    if type(node) in internals.POWERS and internals.exponent(node) == 1:
        return read.real(node.args[0])

    atom = _on_plain_arguments(read, node)
    # A sparse matrix is kept in the atom, and is not read as an argument.
    given = atom.args[:1] if type(atom) is cp.QuadForm else atom.args
    arguments = tuple(read.real(part) for part in given)
    domain = internals.own_domain(atom)
    add_domain(read, atom, [rule for rule in domain if type(rule) is not internals.Equality])
    for rule in domain:  # The cones imply that a matrix is symmetric. A point is held to that too.
        if type(rule) is internals.Equality and not rule.args[1].is_symmetric():
            read.builder.imply("symmetry", atoms.Box(0.0, 0.0), read.real(rule.expr))
    block = _held_variable(read, atom)
    floors = [rule.args[1] for rule in domain if _is_sign_rule(rule)]
    nonnegative = tuple(any(part is floor for floor in floors) for part in atom.args)
    value = TrueValue(atom, nonnegative, node.is_atom_convex())
    read.builder.definitions.append(Definition(block.span, value, arguments))
    return block.real.reshaped(node.shape)


def _of_a_problem(read: Expressions, node: cp.Expression) -> Affine:
    """Return the map of an atom that holds a problem, whose constraints join the program's.

    Such an atom is a least value over its own variables. The program minimises too, so it can take
    those variables as its own.
    """
    kind = type(node)
    if kind is internals.Indicator:
        add_unnamed(read, node.args)
        return Affine((), ())
    if kind is internals.PartialProblem:
        add_unnamed(read, node.args[0].constraints)
        return read.real(node.args[0].objective.expr)
    if kind is internals.PerspectiveAtom:
        return perspective(read, node)
    # A support function is the least value of its set's dual problem.
    atom = node.copy([read.stand_in(read.real(node.args[0]))])
    with read.builder.hiding():
        return graph_form(read, atom)


def _on_plain_arguments(read: Expressions, node: cp.Expression) -> cp.Expression:
    """Return the atom on constants and stand-ins.

    CVXPY's cones then meet no parameter, no curved argument, and no value that an earlier solve
    left in a variable.
    """
    plain = []
    for part in node.args:
        shape = node.shape if isinstance(node, internals.Elementwise) else part.shape
        if is_constant(part):
            plain.append(_constant(read, part, shape, may_be_sparse=type(node) is cp.QuadForm))
        elif type(node) in internals.OF_SYMMETRIC and len(shape) > 1 and shape[-1] == shape[-2]:
            plain.append(_matrix_stand_in(read, node, part))
        else:
            plain.append(read.stand_in(read.real(part).broadcast(shape)))
    kind: Any = type(node)
    if kind in internals.POWERS:
        return kind(plain[0], internals.exponent(node), node.max_denom)
    if kind in (cp.HuberAtom, internals.HuberPerspectiveAtom):  # Its width may change later.
        return kind(*plain, float(read.constants.dense(node.M).item()))
    return node.copy(plain)


def _matrix_stand_in(read: Expressions, atom: cp.Expression, part: cp.Expression) -> cp.Variable:
    """Return a stand-in for a matrix, declared symmetric if the matrix is so at every point.

    CVXPY's cones then need no equalities to make it so.
    """
    value = read.real(part)
    if type(atom) is internals.MatrixFrac and part is not atom.args[1]:
        return read.stand_in(value)
    if value.whole is not None and value.whole.symmetric and not value.shifted:
        return read.stand_in(value, symmetric=True)
    is_declared = type(atom) in (cp.von_neumann_entr, cp.quantum_rel_entr)  # They ask for that.
    if is_declared or noise.is_symmetric(read.builder, value, transposes(value)):
        return read.stand_in(symmetric(value), symmetric=True)
    return read.stand_in(value)


def _constant(
    read: Expressions, node: cp.Expression, shape: tuple[int, ...], may_be_sparse: bool
) -> cp.Constant:
    if may_be_sparse:
        return cp.Constant(read.constants.matrix(node))
    return cp.Constant(np.broadcast_to(read.constants.dense(node), shape))


def _held_variable(read: Expressions, atom: cp.Expression) -> Block:
    """Add the atom's cones, and return the one new variable that they hold to its value."""
    builder, first_block = read.builder, len(read.builder.blocks)
    with builder.nested():
        value = graph_form(read, atom)
        for block in builder.blocks[first_block:]:
            if block.real is value:
                return block
        block = builder.auxiliary(atom.shape)
        link = block.real - value.broadcast(atom.shape)
        builder.add(atoms.Box(0.0, 0.0), link.reshaped((atom.size,)))
    return block


def _is_sign_rule(rule: cp.Constraint) -> bool:
    is_inequality = type(rule) is internals.Inequality
    return is_inequality and is_constant(rule.args[0]) and rule.args[0].is_zero()
