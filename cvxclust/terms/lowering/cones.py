"""CVXPY's second-order, exponential and power cone constraints, laid out as a cone a row."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import cvxpy as cp
import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms import atoms
from cvxclust.terms.form.affine import Affine, concatenate
from cvxclust.terms.form.program import Definition
from cvxclust.terms.lowering import dual_values, internals
from cvxclust.terms.lowering.expressions import Expressions
from cvxclust.terms.lowering.outlines import is_complex
from cvxclust.terms.lowering.picks import compact
from cvxclust.terms.lowering.rules import Statement

ROW_CONES = (cp.SOC, cp.RSOC, cp.ExpCone, cp.PowCone3D, internals.PowCone3DApprox)


def row_cones(read: Expressions, rules: Sequence[cp.Constraint]) -> Statement:
    """Return the term of one of ``ROW_CONES``, or of several real ones of the same shapes and axis.

    Its ``dual_values`` are those of one constraint, from that constraint's rows.
    """
    first, count = rules[0], len(rules)
    kind, slots = type(first), range(len(first.args))
    axis = first.axis if kind in (cp.SOC, cp.RSOC) else None
    factors = (2.0 if kind is cp.RSOC else 1.0, *(1.0 for _ in slots[1:]))
    values = [read.all_of([rule.args[k] for rule in rules]).times(factors[k]) for k in slots[:-1]]
    if is_complex(last := first.args[-1]):
        values.append(read.with_both_parts(last))
    else:
        values.append(read.all_of([rule.args[-1] for rule in rules]))

    # Each argument but the last has an entry for each cone, and CVXPY counts cones in F order.
    cones, start, columns = first.args[0].size, 0, []
    for part, value in zip(first.args, values, strict=True):
        places = value.places().reshape(count, *part.shape, -1) + start
        if part.ndim >= 2 and axis != 1:
            places = places.transpose(0, *range(part.ndim, 0, -1), -1)
        columns.append(places.reshape(count * cones, -1))
        start += value.size
    shapes = [part.shape for part in first.args]
    convert = partial(dual_values.columns, shapes=shapes, axis=axis, factors=factors)
    return Statement(_atom(read, rules), concatenate(values).take(np.hstack(columns)), convert)


def many_sided_power_cones(read: Expressions, rule: cp.PowConeND) -> Statement:
    """Return the term of ``|z| <= prod W^alpha``, as a tree of cones of three entries.

    Two sides are replaced by their weighted geometric mean, until the last mean is z's bound. Each
    mean on the way is an auxiliary variable that is defined as just that, so only the cone at the
    root can be broken, or the signs of W.
    """
    sides, bounded = (read.real(part) for part in rule.args)
    count, given = bounded.size, sides.size + bounded.size
    places, shares = (
        np.moveaxis(x, rule.axis, -1).reshape(count, -1)
        for x in (sides.places(), read.constants.dense(rule.alpha))
    )
    entries, rows, powers = concatenate([sides, bounded]), [], []
    for firsts, is_pair in _halvings(places.shape[1]):
        left, right = firsts[is_pair], firsts[is_pair] + 1
        sums = shares[:, left] + shares[:, right]
        powers.append((shares[:, left] / sums).ravel())
        if len(firsts) == 1:
            means = np.arange(sides.size, given).reshape(count, 1)
        else:
            block = read.builder.auxiliary(sums.shape)
            pair = tuple(entries.take(places[:, own].ravel()) for own in (left, right))
            mean = partial(_geometric_mean, power=powers[-1])
            read.builder.definitions.append(Definition(block.span, mean, pair))
            means, entries = block.real.places() + entries.size, concatenate([entries, block.real])
        rows.append(np.stack([places[:, left], places[:, right], means], -1).reshape(-1, 3))
        places, shares = places[:, firsts], shares[:, firsts]
        places[:, is_pair], shares[:, is_pair] = means, sums
    table = np.vstack(rows)
    layout = Affine.identity(slice(0, entries.size), (entries.size,)).take(table)
    convert = partial(dual_values.pulled_back, rows=layout, shapes=[x.shape for x in rule.args])
    cone = atoms.PowerCone(compact(np.concatenate(powers)[:, None]))
    return Statement(cone, entries.take(table), convert)


def _halvings(width: int) -> list[tuple[Array, Array]]:
    """Return the levels of the tree that halves so many sides, from its leaves to its root.

    A level has the place of each node's first child, and whether it has two. This is the tree of
    CVXPY's own conversion, and so of stored proofs.
    """
    sizes, levels = np.array([width]), []
    while (is_pair := sizes > 1).any():
        levels.append((np.cumsum(1 + is_pair) - 1 - is_pair, is_pair))
        halves = np.column_stack([sizes // 2, sizes - sizes // 2]).ravel()
        sizes = halves[halves > 0]
    return levels[::-1]


def _atom(read: Expressions, rules: Sequence[cp.Constraint]) -> atoms.Atom:
    """Return our cone for these constraints, which are of one class."""
    kind = type(rules[0])
    if kind is cp.SOC:
        return atoms.SecondOrderCone()
    if kind is cp.RSOC:
        return atoms.PowerCone(0.5)
    if kind is cp.ExpCone:
        return atoms.ExponentialCone()
    powers = [read.constants.dense(rule.alpha).ravel("F") for rule in rules]
    return atoms.PowerCone(compact(np.concatenate(powers)[:, None]))


def _geometric_mean(sides: list[Array], power: Array) -> Array:
    left, right = (np.maximum(side, 0.0) for side in sides)
    return left**power * right ** (1 - power)
