"""A curved atom inside another expression becomes an auxiliary variable, held by cones.

The variable is also defined as the atom's true value, by CVXPY's own evaluation. So the certificate
judges a point on the user's own expression, and the cones count only in the lower bound.
"""

from __future__ import annotations

import cvxpy as cp

from cvxclust.terms import atoms
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.program import Block, Definition
from cvxclust.terms.lowering import internals
from cvxclust.terms.lowering.constraints import add_domain, add_unnamed
from cvxclust.terms.lowering.expressions import Expressions
from cvxclust.terms.lowering.graph_forms import graph_form
from cvxclust.terms.lowering.outlines import is_affine, is_constant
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
    arguments = tuple(read.real(part) for part in atom.args)
    domain = internals.own_domain(atom)
    add_domain(read, atom, [rule for rule in domain if type(rule) is not internals.Equality])
    for rule in domain:  # The cones imply that a matrix is symmetric. A point is held to that too.
        if type(rule) is internals.Equality and not rule.args[1].is_symmetric():
            read.builder.imply("symmetry", atoms.Box(0.0, 0.0), read.real(rule.expr))
    block = _held_variable(read, atom)
    floors = [rule.args[1] for rule in domain if _is_sign_rule(rule)]
    value = TrueValue(atom, tuple(any(part is floor for floor in floors) for part in atom.args))
    read.builder.definitions.append(Definition(block.span, value, arguments))
    return block.real.reshaped(node.shape)


def _of_a_problem(read: Expressions, node: cp.Expression) -> Affine:
    """These hold constraints or variables of their own, which join the program's."""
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
    """Return the atom as CVXPY's cones take it: of affine arguments that are free of parameters."""
    plain = []
    for part in node.args:
        if is_constant(part):
            part = part if type(part) is cp.Constant else cp.Constant(read.constants.matrix(part))
        elif not is_affine(part):
            part = read.stand_in(read.real(part))
        is_spread = isinstance(node, internals.Elementwise) and part.size > 1
        plain.append(
            cp.broadcast_to(part, node.shape) if is_spread and part.shape != node.shape else part
        )
    if type(node) in internals.POWERS:
        return type(node)(plain[0], internals.exponent(node), node.max_denom)
    if type(node) in (cp.HuberAtom, internals.HuberPerspectiveAtom):  # Its width may change later.
        return type(node)(*plain, float(read.constants.dense(node.M).item()))
    return node.copy(plain)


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
