"""Each of CVXPY's constraints as one term."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Literal

import cvxpy as cp
import numpy as np

from cvxclust.base.errors import UnsupportedError
from cvxclust.base.linalg.norms import largest
from cvxclust.terms import atoms
from cvxclust.terms.atoms.base import ROUNDING
from cvxclust.terms.form.affine import Affine, concatenate
from cvxclust.terms.lowering import dual_values, internals
from cvxclust.terms.lowering.cones import ROW_CONES, many_sided_power_cones, row_cones
from cvxclust.terms.lowering.expressions import Expressions
from cvxclust.terms.lowering.levels import SPARSE_DUAL_FROM, level_set
from cvxclust.terms.lowering.noise import is_symmetric, without_noise
from cvxclust.terms.lowering.outlines import is_affine
from cvxclust.terms.lowering.rules import Statement
from cvxclust.terms.lowering.variables import as_real_matrix, integers, semidefinite

EQUALITIES = (internals.Equality, cp.Zero)
INEQUALITIES = (internals.Inequality, cp.NonPos, cp.NonNeg)


def read_constraint(read: Expressions, rule: cp.Constraint) -> Statement:
    """Return a constraint's term. Any terms that it rests on are added to the program."""
    kind = type(rule)
    if kind in EQUALITIES:
        equality = _entrywise(read, rule.expr, atoms.Box(0.0, 0.0))
        if _asks_symmetry_of_a_symmetric_matrix(read, rule):
            return equality._replace(argument=Affine(equality.argument.shape, ()))
        return equality
    if kind in INEQUALITIES:
        node = excess(rule)
        found = None if is_affine(node) or read.is_homogeneous else level_set(read, node)
        return found or _entrywise(read, node, atoms.Box(upper=0.0))
    if not rule.args[0].size:  # There are no cones.
        for part in rule.args:
            read.parts(part)
        return Statement(atoms.Box(), Affine((0,), ()), dual_values.unknown)
    if kind is cp.PSD:
        return _semidefinite(read, rule.args[0])
    if kind in ROW_CONES:
        return row_cones(read, [rule])
    if kind is cp.PowConeND:
        return many_sided_power_cones(read, rule)
    if kind in (cp.RelEntrConeQuad, cp.OpRelEntrConeQuad):
        return _quadrature_cone(read, rule)
    if kind is cp.FiniteSet:
        raise integers(read.builder)
    raise UnsupportedError(
        f"There is no atom for the cone {kind.__name__}, in {read.builder.origin()}. "
        "Solve the problem in CVXPY, with solver='SCS'."
    )


def excess(rule: cp.Constraint) -> cp.Expression:
    """Return what an equality holds at zero, or an inequality at zero or under."""
    return -rule.args[0] if type(rule) is cp.NonNeg else rule.expr


def add_unnamed(
    read: Expressions, rules: Iterable[cp.Constraint], of_domain: Literal["", "closed", "open"] = ""
) -> None:
    """Add constraints that the user did not state as such: domains, and the cones of an atom."""
    for rule in rules:
        atom, argument, *_ = read_constraint(read, rule)
        if not argument.parts and _holds(atom, argument):
            continue  # One of constants alone matters only if it fails.
        is_equality = atom.box is not None and atom.box.is_point
        read.builder.add(atom, argument, of_domain="" if is_equality else of_domain)


def add_domain(read: Expressions, atom: cp.Expression, rules: Iterable[cp.Constraint]) -> None:
    """Add the constraints outside which this atom has no value."""
    add_unnamed(read, rules, "closed" if internals.has_closed_domain(atom) else "open")


def symmetric(matrices: Affine) -> Affine:
    """Return the symmetric part, which is all that CVXPY's semidefinite cone looks at."""
    return (matrices + transposes(matrices)).times(0.5)


def transposes(matrices: Affine) -> Affine:
    """Return the transpose of a matrix, or of each of a stack."""
    if len(matrices.shape) == 2:
        return matrices.transposed()
    return matrices.take(matrices.places().swapaxes(-1, -2))


def _asks_symmetry_of_a_symmetric_matrix(read: Expressions, rule: cp.Constraint) -> bool:
    """Is it ``F == F.T``, for a real F that is symmetric at every x but for its data's rounding?"""
    if len(rule.args) != 2:  # ``Zero(expression)`` has no second side.
        return False
    for matrix, other in (rule.args, rule.args[::-1]):
        if type(other) is cp.transpose and other.args[0] is matrix and matrix.ndim == 2:
            real, imag = read.parts(matrix)
            # A variable has no data to round, and may be too large to probe.
            has_data = not all(part.whole for part in real.parts)
            return imag is None and has_data and is_symmetric(read.builder, real, transposes(real))
    return False


def _holds(constraint: atoms.Atom, constant: Affine) -> bool:
    """Does a constraint hold on this constant argument?

    A singular matrix may be outside its cone by the rounding of its entries, which is allowed.
    """
    z, domain = constant(np.zeros(0)).reshape(constant.shape or (1,)), constraint.domain()
    if domain is None or not z.size:
        return True
    if np.isnan(z).any():
        return False
    rounding = np.full(z.shape, ROUNDING * largest(z) if domain.spectral else 0.0)
    return bool(domain.contains(z, rounding).all())


def _entrywise(read: Expressions, node: cp.Expression, box: atoms.Box) -> Statement:
    """Return the term that holds each entry of the node in the box.

    Of a very large masked node only the entries that the mask keeps become rows. A complex equality
    becomes its real rows and then its imaginary ones.
    """
    if node.size >= SPARSE_DUAL_FROM and (found := read.on_support(node)) is not None:
        places, entries = found
        listed = partial(dual_values.shaped, shape=places.shape)
        convert = partial(dual_values.scattered, places=places, shape=node.shape, convert=listed)
        return Statement(box, entries, convert)
    real, imag = read.parts(node)
    if imag is None or not box.is_point:
        return Statement(box, real, partial(dual_values.shaped, shape=node.shape), 1.0)
    convert = partial(dual_values.complex_parts, shape=node.shape)
    parts = without_noise(read.builder, real, imag), without_noise(read.builder, imag, real)
    return Statement(box, concatenate(parts), convert)


def _semidefinite(read: Expressions, node: cp.Expression) -> Statement:
    """Return the term of ``node >> 0``. A complex matrix becomes a real one of twice the side."""
    real, imag = read.parts(node)
    cone, argument = semidefinite(symmetric(as_real_matrix(real, imag)))
    if imag is not None:
        return Statement(cone, argument, partial(dual_values.hermitian, shape=node.shape))
    convert = partial(dual_values.shaped, shape=node.shape, factor=-1.0)
    return Statement(cone, argument, convert, -1.0)


def _quadrature_cone(read: Expressions, rule: cp.Constraint) -> Statement:
    """Return the first cone of a relative-entropy constraint, and add the others.

    CVXPY defines these constraints as that system of cones, so the system is exact for them.
    """
    parts = [read.parts(part) for part in rule.args]
    if type(rule) is cp.RelEntrConeQuad:
        plain = [read.stand_in(real.reshaped((real.size,))) for real, _ in parts]
    else:
        if any(imag for _, imag in parts):
            parts = [(real, imag or Affine(real.shape, ())) for real, imag in parts]
        plain = [read.stand_in(as_real_matrix(*part)) for part in parts]
    lead, *others = internals.quadrature_cones(rule, plain)
    with read.builder.hiding():
        add_unnamed(read, others)
        atom, argument, *_ = read_constraint(read, lead)
    return Statement(atom, argument, dual_values.unknown)
