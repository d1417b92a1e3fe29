"""Each of CVXPY's constraints as one term."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

from cvxclust.base.errors import UnsupportedError
from cvxclust.terms import atoms
from cvxclust.terms.form.affine import Affine, concatenate
from cvxclust.terms.lowering import internals, prices
from cvxclust.terms.lowering.expressions import Expressions
from cvxclust.terms.lowering.levels import Found, level_set
from cvxclust.terms.lowering.variables import as_real_matrix, integers


def read_constraint(read: Expressions, rule: Any) -> Found | None:
    """None for a cone that has been added as several terms."""
    if isinstance(rule, internals.Equality | cp.Zero):
        real, imag = read.parts(rule.expr)
        if imag is None:
            return Found(atoms.Box(0.0, 0.0), real, _shaped(rule.shape), 1.0)
        price = partial(prices.complex_parts, shape=rule.shape)
        return Found(atoms.Box(0.0, 0.0), concatenate([real, imag]), price)
    if isinstance(rule, internals.Inequality | cp.NonPos | cp.NonNeg):
        excess = -rule.args[0] if isinstance(rule, cp.NonNeg) else rule.expr
        if not excess.is_affine() and (found := level_set(read, excess)) is not None:
            return found
        return Found(atoms.Box(upper=0.0), read.real(excess), _shaped(rule.shape), 1.0)
    if isinstance(rule, cp.PSD):
        real, imag = read.parts(rule.args[0])
        matrix = symmetric(as_real_matrix(real, imag))
        if imag is not None:
            return Found(
                atoms.Semidefinite(), matrix, partial(prices.hermitian, side=real.shape[0])
            )
        return Found(atoms.Semidefinite(), matrix, _shaped(real.shape, -1.0), -1.0)
    if isinstance(rule, cp.SOC):
        return _cone(read, rule, atoms.SecondOrderCone(), rule.axis)
    if isinstance(rule, cp.RSOC):
        return _cone(read, rule, atoms.PowerCone(0.5), rule.axis, first=2.0)
    if isinstance(rule, cp.ExpCone):
        return _cone(read, rule, atoms.ExponentialCone(), None)
    if isinstance(rule, cp.PowCone3D):
        power = np.ravel(read.constant(rule.alpha), "F")[:, None]
        return _cone(read, rule, atoms.PowerCone(power if len(power) > 1 else power.item()), None)
    if isinstance(rule, cp.PowConeND):
        for part in rule.args:
            read.real(part)
        add_unnamed(read, internals.as_small_cones(rule))
        return None
    if isinstance(rule, cp.FiniteSet):
        raise integers(read.builder)
    raise UnsupportedError(
        f"There is no atom for the cone {type(rule).__name__}, in {read.builder.origin()}. "
        "Solve the problem in CVXPY, with solver='SCS'."
    )


def add_unnamed(read: Expressions, rules: Iterable[Any]) -> None:
    """Constraints that the user did not state as such: domains, and the cones of an atom."""
    for rule in rules:
        if rule.variables() and (found := read_constraint(read, rule)) is not None:
            read.builder.add(found.atom, found.argument)


def single_entry(rule: Any) -> tuple[cp.Variable, list[Any]] | None:
    """The variable and its indexing nodes, if the rule holds one plain entry against a constant.

    People write thousands of these in a loop, so they take a short way.
    """
    if not isinstance(rule, internals.Equality | internals.Inequality) or rule.shape:
        return None
    node, other = rule.args if isinstance(rule.args[1], cp.Constant) else rule.args[::-1]
    steps = []
    while isinstance(node, internals.INDEXING):
        steps.append(node)
        node = node.args[0]
    plain = isinstance(node, cp.Variable) and isinstance(other, cp.Constant)
    return (node, steps[::-1]) if plain and not (node.is_complex() or other.is_complex()) else None


def symmetric(matrix: Affine) -> Affine:
    """The symmetric part, which is all that CVXPY's semidefinite cone looks at."""
    return (matrix + matrix.transposed()).times(0.5)


def real_version(read: Expressions, node: Any) -> Any:
    """A nonlinear atom of complex arguments in real terms; None if they are real already."""
    if isinstance(node, internals.PartialProblem) or not any(a.is_complex() for a in node.args):
        return None
    if (found := internals.real_form(node)) is None:
        name = type(node).__name__
        raise UnsupportedError(f"{name} takes no complex argument, in {read.builder.origin()}.")
    return found


def _cone(
    read: Expressions, rule: Any, cone: atoms.Atom, axis: int | None, first: float = 1.0
) -> Found:
    """A row a cone. With no ``axis``, every argument has one entry for each."""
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
        return Found(cone, rows, prices.unknown)
    shapes, factors = [part.shape for part in rule.args], (first, *[1.0] * len(heads))
    return Found(cone, rows, partial(prices.columns, shapes=shapes, axis=axis, factors=factors))


def _shaped(shape: tuple[int, ...], factor: float = 1.0) -> Any:
    return partial(prices.shaped, shape=shape, factor=factor)
