"""A nonlinear atom inside another expression becomes an auxiliary variable, held by cones.

The variable is also defined as the atom's true value, by CVXPY's own evaluation. So the certificate
judges a point on the user's own expression, and the cones count only in the lower bound.
"""

from __future__ import annotations

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy import sparse

from cvxclust.base.errors import UnsupportedError
from cvxclust.base.linalg.factors import Array
from cvxclust.terms import atoms
from cvxclust.terms.form.affine import Affine, concatenate
from cvxclust.terms.form.program import Definition, Term
from cvxclust.terms.lowering import internals
from cvxclust.terms.lowering.constraints import add_domain, add_unnamed
from cvxclust.terms.lowering.expressions import Expressions, by_row
from cvxclust.terms.lowering.quadratic import quadratic_root

FAR = 1e150  # In place of an infinity, which compiled loops must not meet.


@dataclass(frozen=True, eq=False)
class TrueValue:
    """A CVXPY atom's value, with the arguments that must be nonnegative held at 0.

    Where it has none, the result is ``FAR`` on the side that makes the point worst.
    """

    atom: cp.Expression
    nonnegative: tuple[bool, ...]

    def __call__(self, arguments: list[Array]) -> Array:
        pairs = zip(arguments, self.nonnegative, strict=True)
        inside = [np.maximum(x, 0) if is_held else x for x, is_held in pairs]
        worst = FAR if self.atom.is_atom_convex() else -FAR
        try:
            with np.errstate(all="ignore"):
                value = np.asarray(internals.numeric(self.atom, inside)).real.astype(float)
        except np.linalg.LinAlgError:  # The inverse of a singular matrix.
            return np.full(self.atom.shape, worst)
        return np.clip(np.where(np.isnan(value), worst, value), -FAR, FAR)


def lift(read: Expressions, node: cp.Expression) -> Affine:
    """Return the affine expression, of auxiliary variables, that stands for a nonlinear node."""
    builder, kind = read.builder, type(node)
    read.constants.note_parameters(internals.hidden_parameters(node))
    if kind is internals.Indicator:
        add_unnamed(read, node.args)
        return Affine((), ())
    if kind is internals.PartialProblem:  # Its own variables join the others.
        add_unnamed(read, node.args[0].constraints)
        return read.real(node.args[0].objective.expr)
    if (real := real_version(read, node)) is not None:
        return read.real(real).reshaped(node.shape)
    if kind in internals.POWERS and internals.exponent(node) == 1:
        return read.real(node.args[0])
    arguments = tuple(read.real(part) for part in node.args)
    if not internals.has_numeric(node):
        return _cone_form(read, node)
    plain = [_plain(read, part, x) for part, x in zip(node.args, arguments, strict=True)]
    atom = (
        kind(plain[0], internals.exponent(node)) if kind in internals.POWERS else node.copy(plain)
    )
    domain = internals.own_domain(atom)
    add_domain(read, atom, [rule for rule in domain if type(rule) is not internals.Equality])
    _require_symmetry(read, domain)

    first_block = len(builder.blocks)
    builder.depth += 1
    value = _own_form(read, atom) or _cone_form(read, atom)
    own = [block for block in builder.blocks[first_block:] if block.real is value]
    if not own:
        own = [builder.auxiliary(node.shape)]
        link = own[0].real - value.reshaped(node.shape)
        builder.add(atoms.Box(0.0, 0.0), link.reshaped((node.size,)))
    builder.depth -= 1

    floors = [rule.args[1] for rule in domain if _is_sign_rule(rule)]
    nonnegative = tuple(any(part is floor for floor in floors) for part in plain)
    builder.definitions.append(Definition(own[0].span, TrueValue(atom, nonnegative), arguments))
    return own[0].real.reshaped(node.shape)


def real_version(read: Expressions, node: cp.Expression) -> cp.Expression | None:
    """Return a nonlinear atom of complex arguments in real terms; None if they are real already."""
    if not internals.has_numeric(node) or not any(part.is_complex() for part in node.args):
        return None
    read.restated.append(("complex", node, None))
    if type(node) is cp.quad_over_lin and node.axis is not None:  # CVXPY's own mixes up the axes.
        halves = (part(node.args[0]) for part in (cp.real, cp.imag))
        return sum(node.copy([half, node.args[1]]) for half in halves)
    if (found := internals.real_form(node)) is None:
        name = type(node).__name__
        raise UnsupportedError(f"{name} takes no complex argument, in {read.builder.origin()}.")
    return found


def _cone_form(read: Expressions, atom: cp.Expression) -> Affine:
    name, origin = type(atom).__name__, read.builder.origin
    try:
        found = internals.cone_form(atom)
    except (ValueError, NotImplementedError) as error:
        raise UnsupportedError(f"CVXPY has no cones for {name}, in {origin()}: {error}") from error
    if found is None:
        raise UnsupportedError(f"There is no atom or cone for {name}, in {origin()}.")
    value = read.real(found[0])
    add_unnamed(read, found[1])
    return value


def _own_form(read: Expressions, atom: cp.Expression) -> Affine | None:
    """Return the value under our own cones, for the atoms whose CVXPY form will not do."""
    if type(atom) is cp.quad_over_lin:
        # ``||x||^2 <= t y``. CVXPY's form adds t to y, which fails when their units differ.
        x, y = (read.real(part) for part in atom.args)
        t, lines = read.builder.auxiliary(atom.shape).real, by_row(x.places(), atom.axis)
        ends = np.column_stack([np.arange(t.size), np.full(t.size, t.size)])
        rows = concatenate([t, y, x]).take(np.hstack([ends, lines + t.size + 1]))
        read.builder.add(atoms.PowerCone(0.5), rows)
        return t
    if type(atom) is cp.QuadForm:  # CVXPY's form drops small eigenvalues.
        weights, factor = quadratic_root(read.builder, read.constants.matrix(atom.args[1]))
        if not factor.shape[1]:
            return Affine((), ())
        scale = float(np.ravel(weights)[np.argmax(np.abs(weights))])
        if not isinstance(weights, float):
            factor = factor @ sparse.diags_array(np.sqrt(weights / scale))
        squares = cp.sum_squares(factor.T @ cp.vec(atom.args[0], order="C"))
        value = _cone_form(read, squares).times(scale)
        return value.with_offset(value.offset)  # A copy: stored proofs have its link at any scale.
    if type(atom) in internals.P_NORMS and atom.p != 2 and atom.size > 1:
        # CVXPY's form is for one norm only.
        value = read.real(atom.args[0])
        lines = (read.stand_in(value.take(line)) for line in by_row(value.places(), atom.axis))
        return concatenate([_cone_form(read, cp.Pnorm(line, atom.p)) for line in lines])
    return None


def _plain(read: Expressions, part: cp.Expression, value: Affine) -> cp.Expression:
    """Return the argument as CVXPY's cones take it: affine, and free of parameters."""
    if part.is_constant():
        return part if type(part) is cp.Constant else cp.Constant(read.constants.matrix(part))
    return part if part.is_affine() else read.stand_in(value)


def _require_symmetry(read: Expressions, domain: list[cp.Constraint]) -> None:
    """An eigenvalue's cones imply that its matrix is symmetric. A point is held to that as well."""
    builder = read.builder
    for rule in domain:
        if type(rule) is internals.Equality and not rule.args[1].is_symmetric():
            name, difference = builder.unique("symmetry"), read.real(rule.expr)
            term = Term(
                name, atoms.Box(0.0, 0.0), difference, builder.table_rows, builder.depth > 0
            )
            builder.implied.append(term)


def _is_sign_rule(rule: cp.Constraint) -> bool:
    is_inequality = type(rule) is internals.Inequality
    return is_inequality and rule.args[0].is_constant() and rule.args[0].is_zero()
