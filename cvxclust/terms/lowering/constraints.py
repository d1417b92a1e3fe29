"""Each of CVXPY's constraints as one term."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Literal

import cvxpy as cp
import numpy as np

from cvxclust.base.errors import UnsupportedError
from cvxclust.terms import atoms
from cvxclust.terms.form.affine import Affine, concatenate
from cvxclust.terms.lowering import dual_values, internals
from cvxclust.terms.lowering.builder import Builder
from cvxclust.terms.lowering.expressions import Expressions
from cvxclust.terms.lowering.levels import level_set
from cvxclust.terms.lowering.rules import Statement
from cvxclust.terms.lowering.variables import as_real_matrix, integers, semidefinite

SPARSE_DUAL_FROM = 4_000_000  # Entries. From here a constraint on a mask has a sparse dual value.


def read_constraint(read: Expressions, rule: cp.Constraint) -> Statement:
    kind = type(rule)
    if kind in (internals.Equality, cp.Zero):
        return _entrywise(read, rule.expr, atoms.Box(0.0, 0.0))
    if kind in (internals.Inequality, cp.NonPos, cp.NonNeg):
        excess = -rule.args[0] if kind is cp.NonNeg else rule.expr
        if not excess.is_affine() and (found := level_set(read, excess)) is not None:
            read.restated.append(("level", excess, None))
            return found
        return _entrywise(read, excess, atoms.Box(upper=0.0))
    if kind is cp.PSD:
        real, imag = read.parts(rule.args[0])
        cone, argument = semidefinite(symmetric(as_real_matrix(real, imag)))
        if imag is not None:
            return Statement(cone, argument, partial(dual_values.hermitian, shape=real.shape))
        return Statement(cone, argument, _shaped(real.shape, -1.0), -1.0)
    if kind is cp.SOC:
        return _cone(read, rule, atoms.SecondOrderCone(), rule.axis)
    if kind is cp.RSOC:
        return _cone(read, rule, atoms.PowerCone(0.5), rule.axis, first=2.0)
    if kind is cp.ExpCone:
        return _cone(read, rule, atoms.ExponentialCone(), None)
    if kind in (cp.PowCone3D, internals.PowCone3DApprox):
        power = np.ravel(read.constants.dense(rule.alpha), "F")[:, None]
        return _cone(read, rule, atoms.PowerCone(power if len(power) > 1 else power.item()), None)
    if kind is cp.PowConeND:
        return _many_sided_power_cone(read, rule)
    if kind is cp.FiniteSet:
        raise integers(read.builder)
    raise UnsupportedError(
        f"There is no atom for the cone {kind.__name__}, in {read.builder.origin()}. "
        "Solve the problem in CVXPY, with solver='SCS'."
    )


def add_unnamed(
    read: Expressions, rules: Iterable[cp.Constraint], of_domain: Literal["", "closed", "open"] = ""
) -> None:
    """Add constraints that the user did not state as such: domains, and the cones of an atom."""
    for rule in rules:
        if rule.variables() or not rule.value(0.0):  # One of constants alone matters if it fails.
            atom, argument, *_ = read_constraint(read, rule)
            is_equality = atom.box is not None and atom.box.is_point
            read.builder.add(atom, argument, of_domain="" if is_equality else of_domain)


def add_domain(read: Expressions, atom: cp.Expression, rules: Iterable[cp.Constraint]) -> None:
    """Add the constraints outside which this atom has no value."""
    add_unnamed(read, rules, "closed" if internals.has_closed_domain(atom) else "open")


def single_entry(rule: cp.Constraint) -> tuple[cp.Variable, list[cp.Expression]] | None:
    """Return the variable and its indexing nodes, if the rule holds one entry against a constant.

    People write thousands of these in a loop, so they take a short way.
    """
    if type(rule) not in (internals.Equality, internals.Inequality) or rule.shape:
        return None
    node, other = rule.args if type(rule.args[1]) is cp.Constant else rule.args[::-1]
    steps = []
    while type(node) in internals.INDEXING:
        steps.append(node)
        node = node.args[0]
    plain = isinstance(node, cp.Variable) and type(other) is cp.Constant
    return (node, steps[::-1]) if plain and not (node.is_complex() or other.is_complex()) else None


def symmetric(matrices: Affine) -> Affine:
    """Return the symmetric part, which is all that CVXPY's semidefinite cone looks at."""
    if len(matrices.shape) == 2:
        return (matrices + matrices.transposed()).times(0.5)
    return (matrices + matrices.take(matrices.places().swapaxes(-1, -2))).times(0.5)


def _entrywise(read: Expressions, node: cp.Expression, box: atoms.Box) -> Statement:
    if node.size >= SPARSE_DUAL_FROM and (found := read.on_support(node)) is not None:
        places, entries = found
        return Statement(
            box, entries, partial(dual_values.scattered, places=places, shape=node.shape)
        )
    real, imag = read.parts(node)
    if imag is None or not box.is_point:
        return Statement(box, real, _shaped(node.shape), 1.0)
    convert = partial(dual_values.complex_parts, shape=node.shape)
    return Statement(box, concatenate([real, imag]), convert)


def _cone(
    read: Expressions, rule: cp.Constraint, cone: atoms.Atom, axis: int | None, first: float = 1.0
) -> Statement:
    """Lay out a cone a row. With no ``axis``, every argument has one entry for each cone."""
    heads = [read.real(part) for part in rule.args[:-1]]
    heads[0], last = heads[0].times(first), read.stacked(rule.args[-1])
    count, places = heads[0].size, last.places()
    if axis is None:
        places = places.ravel("F")
    elif axis == 0 and len(rule.args[-1].shape) == 2:
        places = places.swapaxes(0, 1)
    columns = [head.places().ravel("F")[:, None] + k * count for k, head in enumerate(heads)]
    columns.append(places.reshape(count, -1) + len(heads) * count)
    rows = concatenate([*heads, last]).take(np.hstack(columns))
    if rule.args[-1].is_complex():
        return Statement(cone, rows, dual_values.unknown)
    shapes, factors = [part.shape for part in rule.args], (first, *[1.0] * len(heads))
    convert = partial(dual_values.columns, shapes=shapes, axis=axis, factors=factors)
    return Statement(cone, rows, convert)


def _many_sided_power_cone(read: Expressions, rule: cp.PowConeND) -> Statement:
    """CVXPY restates it as a chain of cones of three entries.

    The same chain on two new variables shows how its dual is pulled back to the two arguments.
    """
    for part in rule.args:
        read.real(part)
    chain, *others = internals.as_small_cones(rule)
    add_unnamed(read, others)
    stated = read_constraint(read, chain)
    if read.builder.depth:
        return stated
    plain, own = [cp.Variable(part.shape) for part in rule.args], Expressions(Builder(), read.lift)
    arguments = [own.real(variable) for variable in plain]
    rows = read_constraint(own, internals.as_small_cones(rule.copy(plain))[0]).argument
    width = own.builder.width
    convert = partial(dual_values.pulled_back, rows=rows, arguments=arguments, width=width)
    return Statement(stated.atom, stated.argument, convert)


def _shaped(shape: tuple[int, ...], factor: float = 1.0) -> dual_values.Conversion:
    return partial(dual_values.shaped, shape=shape, factor=factor)
