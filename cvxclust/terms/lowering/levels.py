"""``atom(affine) <= constant`` as a box or a ball, with no auxiliary variable."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.terms import atoms
from cvxclust.terms.form.program import Term
from cvxclust.terms.lowering import dual_values, internals
from cvxclust.terms.lowering.expressions import Expressions, by_row
from cvxclust.terms.lowering.rules import Statement
from cvxclust.terms.lowering.variables import as_real_matrix

_REDUCTIONS = (cp.max, cp.min, cp.norm_inf)


class _Level(NamedTuple):
    """``factor * node <= level``, in a constraint of this ``shape``."""

    node: cp.Expression
    factor: float
    level: Array
    shape: tuple[int, ...]


class _Interval(NamedTuple):
    """Where a function is within its level, and its slope at the edge."""

    lower: Values
    upper: Values
    slope: Values = 1.0
    side: Values = np.inf  # The level, in the units of the argument.


def level_set(read: Expressions, excess: cp.Expression) -> Statement | None:
    """Return the term for ``excess <= 0``, if that holds a known atom under a constant."""
    if (found := _peeled(read, excess)) is None or not found.node.args:
        return None
    if (box := _box(read, found)) is not None:
        return box
    is_radius = found.factor > 0 and (np.isfinite(found.level) & (found.level >= 0)).all()
    return _ball(read, found) if is_radius else None


def _peeled(read: Expressions, excess: cp.Expression) -> _Level | None:
    """Move the constant addends and the scalar factors around an atom to the other side."""
    node, factor, level = excess, 1.0, np.zeros(excess.shape)
    while (kind := type(node)) in (internals.Add, internals.Negate, cp.multiply, internals.Divide):
        varying = [part for part in node.args if not part.is_constant()]
        others = [read.constants.dense(part) for part in node.args if part.is_constant()]
        if len(varying) != 1 or varying[0].size != node.size or any(map(np.iscomplexobj, others)):
            return None
        if kind is internals.Add:
            level = level - factor * sum(others)
        elif kind is internals.Negate:
            factor = -factor
        elif np.ptp(others[0]) == 0 and (scalar := float(others[0].flat[0])):
            factor *= scalar if kind is cp.multiply else 1 / scalar
        else:
            return None
        node = varying[0]
    if not (factor and np.isfinite(factor)) or np.isnan(level).any():
        return None
    level = np.broadcast_to(level, excess.shape).reshape(node.shape)
    return _Level(node, factor, level, excess.shape)


def _box(read: Expressions, found: _Level) -> Statement | None:
    """Some atoms are within a level just where each entry of their argument is in an interval."""
    node, factor, level, shape = found
    inner = node.args[0]
    if len(node.args) != 1 or inner.is_complex() or not inner.is_affine():
        return None
    with np.errstate(all="ignore"):
        interval = _interval(node, level / factor)
    if interval is None or not np.all((interval.slope > 0) & np.isfinite(interval.slope)):
        return None
    size, value = abs(factor), read.real(inner)
    if internals.own_domain(node):  # The box has a tolerance, and the atom's domain has none.
        builder = read.builder
        name, edge = (
            builder.unique("domain"),
            "closed" if internals.has_closed_domain(node) else "open",
        )
        domain = value.reshaped(value.shape or (1,))
        builder.implied.append(
            Term(name, atoms.Box(lower=0.0), domain, builder.table_rows, builder.depth > 0, edge)
        )
    argument = value.times(size)
    if type(node) in _REDUCTIONS:
        argument = argument.take(by_row(argument.places(), node.axis))
    argument = argument.reshaped((node.size, argument.size // node.size))
    ends = (_column(size * end) for end in (interval.lower, interval.upper, interval.side))
    convert = partial(
        dual_values.dual_norm,
        kind="sum of each row",
        rows=node.size,
        shape=shape,
        factor=1 / interval.slope,
    )
    return Statement(atoms.Box(*ends), argument, convert)


def _interval(node: cp.Expression, edge: Array) -> _Interval | None:
    """Return where a convex atom is at most ``edge``, or a concave one at least that."""
    kind = type(node)
    if kind in (cp.abs, cp.norm_inf) and (edge >= 0).all():
        return _Interval(-edge, edge, side=np.where(edge > 0, edge, np.inf))
    if kind is cp.max:
        return _Interval(-np.inf, edge)
    if kind is cp.min:
        return _Interval(edge, np.inf)
    if kind is cp.exp and (edge > 0).all():
        return _Interval(-np.inf, np.log(edge), edge, 1.0)
    if kind is cp.log:
        return _Interval(np.exp(edge), np.inf, np.exp(-edge), np.exp(edge))
    if kind in internals.POWERS and (edge > 0).all() and (p := internals.exponent(node)) != 1:
        root = edge ** (1 / p)
        least = 0.0 if internals.own_domain(node) else -root
        lower, upper = (least, root) if p > 1 else (root, np.inf)
        return _Interval(lower, upper, abs(p) * edge / root, root / max(abs(p), 1))
    return None


def _ball(read: Expressions, found: _Level) -> Statement | None:
    """A norm, a sum of Euclidean norms, or a squared Euclidean norm under a level."""
    node, factor, level, shape = found
    kind, power = type(node), 1.0
    if kind in (cp.normNuc, cp.sigma_max):
        return _matrix_ball(read, found)
    if kind in internals.POWERS and internals.is_length(node.args[0]):
        if internals.exponent(node) != 2:
            return None
        node, power = node.args[0], 2.0
    elif kind is cp.quad_over_lin and node.args[1].is_constant():
        if not (below := read.constants.dense(node.args[1]).item()) > 0:
            return None
        factor, power = factor / below, 2.0
    is_sum = node.size == 1 and kind in (cp.Sum, cp.norm1)
    node = node.args[0] if is_sum and kind is cp.Sum else node
    by_entry = type(node) is cp.abs or (is_sum and kind is cp.norm1)
    if not (power == 2 or by_entry or internals.is_length(node)) or not node.args[0].is_affine():
        return None

    inner = node.args[0]
    argument, places = read.stacked(inner), read.places(inner.shape)
    lines = places.reshape(-1, 1) if by_entry else by_row(places, node.axis)
    is_complex = argument.size > inner.size
    argument = argument.take(np.hstack([2 * lines, 2 * lines + 1]) if is_complex else lines)
    radius = level ** (1 / power)
    ball = atoms.NormBudget(level.item()) if is_sum else atoms.RowBalls(_column(radius), power)
    convert = partial(
        dual_values.dual_norm,
        kind="longest row" if is_sum else "length of each row",
        rows=argument.shape[0],
        shape=shape,
        factor=1.0 if power == 1 else 0.5 / np.maximum(radius, 1e-300),
    )
    argument = argument.times(factor ** (1 / power))
    return Statement(ball if level.any() else atoms.Box(0.0, 0.0), argument, convert)


def _matrix_ball(read: Expressions, found: _Level) -> Statement | None:
    node, factor, level, shape = found
    if not node.args[0].is_affine():
        return None
    real, imag = read.parts(node.args[0])
    argument, is_nuclear = as_real_matrix(real, imag), type(node) is cp.normNuc
    if is_nuclear and imag is not None:  # The real form has each singular value twice.
        factor /= 2
    ball = (atoms.NuclearBall if is_nuclear else atoms.SpectralBall)(level.item())
    kind = "spectral" if is_nuclear else "nuclear"
    convert = partial(dual_values.dual_norm, kind=kind, rows=argument.shape[0], shape=shape)
    return Statement(ball if level.any() else atoms.Box(0.0, 0.0), argument.times(factor), convert)


def _column(values: Values) -> Values:
    flat = np.ravel(values)
    return float(flat[0]) if (flat == flat[0]).all() else flat[:, None].astype(float)
