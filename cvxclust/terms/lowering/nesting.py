"""A nonlinear atom inside another expression becomes an auxiliary variable, held by cones.

The variable is also defined as the atom's true value, so the certificate judges a point on the
user's own expression, and never on the cones.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from cvxclust.base.errors import UnsupportedError
from cvxclust.base.linalg.factors import Array
from cvxclust.terms import atoms
from cvxclust.terms.form.affine import Affine, concatenate
from cvxclust.terms.form.program import Definition
from cvxclust.terms.lowering import internals
from cvxclust.terms.lowering.constraints import add_unnamed, real_version
from cvxclust.terms.lowering.expressions import Expressions, by_row

FAR = 1e150  # In place of an infinity, which compiled loops must not meet.


@dataclass(frozen=True, eq=False)
class TrueValue:
    """A CVXPY atom's value, with the arguments that must be nonnegative held at 0."""

    atom: Any
    nonnegative: tuple[bool, ...]

    def __call__(self, arguments: list[Array]) -> Array:
        held = [
            np.maximum(x, 0) if hold else x
            for x, hold in zip(arguments, self.nonnegative, strict=True)
        ]
        worst = FAR if self.atom.is_atom_convex() else -FAR
        with np.errstate(all="ignore"):
            value = np.asarray(internals.numeric(self.atom, held), dtype=float)
        return np.clip(np.where(np.isnan(value), worst, value), -FAR, FAR)


def lift(read: Expressions, node: Any) -> Affine:
    builder = read.builder
    if isinstance(node, internals.Indicator):
        add_unnamed(read, node.args)
        return Affine((), ())
    if isinstance(node, internals.PartialProblem):  # Its own variables join the others.
        add_unnamed(read, node.args[0].constraints)
        return read.real(node.args[0].objective.expr)
    if (real := real_version(read, node)) is not None:
        return read.real(real).reshaped(node.shape)
    if isinstance(node, cp.Power) and internals.exponent(node) == 1:
        return read.real(node.args[0])
    arguments = tuple(read.real(part) for part in node.args)
    plain = [_plain(read, part, x) for part, x in zip(node.args, arguments, strict=True)]
    atom = _frozen(node, plain)
    if not internals.has_numeric(node):
        return _cone_form(read, node)
    domain = internals.own_domain(atom)
    add_unnamed(read, [rule for rule in domain if not isinstance(rule, internals.Equality)])
    first_block = len(builder.blocks)
    builder.depth += 1
    value = _rotated(read, atom) or _cone_form(read, atom)
    own = [block for block in builder.blocks[first_block:] if block.real is value]
    if not own:
        own = [builder.auxiliary(node.shape)]
        builder.add(
            atoms.Box(0.0, 0.0), (own[0].real + -value.reshaped(node.shape)).reshaped((node.size,))
        )
    builder.depth -= 1
    floors = [rule.args[1] for rule in domain if _is_sign_rule(rule)]
    nonnegative = tuple(any(part is floor for floor in floors) for part in plain)
    builder.definitions.append(Definition(own[0].span, TrueValue(atom, nonnegative), arguments))
    return own[0].real.reshaped(node.shape)


def _cone_form(read: Expressions, atom: Any) -> Affine:
    if (found := internals.cone_form(atom)) is None:
        name = type(atom).__name__
        raise UnsupportedError(f"There is no atom or cone for {name}, in {read.builder.origin()}.")
    value = read.real(found[0])
    add_unnamed(read, found[1])
    return value


def _rotated(read: Expressions, atom: Any) -> Affine | None:
    """``||x||^2 <= t y``. CVXPY's form adds t to y, which fails when their units differ."""
    if not isinstance(atom, cp.quad_over_lin):
        return None
    x, y = (read.real(part) for part in atom.args)
    t, lines = read.builder.auxiliary(atom.shape).real, by_row(x.places(), atom.axis)
    ends = np.column_stack([np.arange(t.size), np.full(t.size, t.size)])
    rows = concatenate([t, y, x]).take(np.hstack([ends, lines + t.size + 1]))
    read.builder.add(atoms.PowerCone(0.5), rows)
    return t


def _plain(read: Expressions, part: Any, value: Affine) -> Any:
    """The argument as CVXPY's cones take it: affine, and free of parameters."""
    if part.is_constant():
        return cp.Constant(read.matrix(part)) if part.parameters() else part
    return part if part.is_affine() else read.stand_in(value)


def _frozen(node: Any, arguments: list[Any]) -> Any:
    if isinstance(node, cp.Power):  # Its exponent may be a parameter.
        return type(node)(arguments[0], internals.exponent(node))
    return node.copy(arguments)


def _is_sign_rule(rule: Any) -> bool:
    return (
        isinstance(rule, internals.Inequality)
        and rule.args[0].is_constant()
        and rule.args[0].is_zero()
    )
