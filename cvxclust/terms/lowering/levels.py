"""``atom(affine) <= constant`` as a box or a ball, with no auxiliary variable."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.norms import lengths, nuclear_norm, spectral_norm
from cvxclust.terms import atoms
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.lowering import dual_values, internals
from cvxclust.terms.lowering.dual_values import DualNorm
from cvxclust.terms.lowering.expressions import Expressions, Restated
from cvxclust.terms.lowering.outlines import is_affine, is_complex, is_constant
from cvxclust.terms.lowering.picks import compact
from cvxclust.terms.lowering.places import Axis, by_row
from cvxclust.terms.lowering.rules import Statement
from cvxclust.terms.lowering.variables import as_real_matrix

SPARSE_DUAL_FROM = 4_000_000  # Entries. From here a constraint on a mask has a sparse dual value.
_REDUCTIONS = (cp.max, cp.min, cp.norm_inf)


class _Level(NamedTuple):
    """``factor * node <= level``, in a constraint of this ``shape``.

    The level is one number, or has the node's shape.
    """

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
    if (level := _peeled(read, excess)) is None:
        return None
    if not (level.node.args and internals.has_numeric(level.node)):
        return None
    is_radius = level.factor > 0 and np.all(np.isfinite(level.level) & (level.level >= 0))
    found = _box(read, level) or (_ball(read, level) if is_radius else None)
    if found is not None:
        read.restated.append(Restated("level", excess))
    return found


def norm_rows(read: Expressions, node: cp.Expression, axis: Axis) -> Affine:
    """Return rows whose lengths are the node's Euclidean norms along an axis.

    A complex entry counts as two real ones, and what a mask hides of a whole array is left out.
    """
    if axis is None and (masked := read.on_support(node)) is not None:
        return masked[1].reshaped((1, masked[1].size))
    value = read.with_both_parts(node)
    if axis is None:
        return value.reshaped((1, value.size))
    lines = by_row(read.builder.places(node.shape), axis)
    return value.take(np.hstack([2 * lines, 2 * lines + 1]) if value.size > node.size else lines)


def _peeled(read: Expressions, excess: cp.Expression) -> _Level | None:
    """Move the constant addends and the scalar factors around an atom to the other side."""
    node, factor = excess, 1.0
    level: Values = 0.0
    while (kind := type(node)) in (internals.Add, internals.Negate, cp.multiply, internals.Divide):
        varying = [part for part in node.args if not is_constant(part)]
        if len(varying) != 1 or varying[0].size != node.size or any(map(is_complex, node.args)):
            return None
        others = [compact(read.constants.dense(part)) for part in node.args if is_constant(part)]
        if kind is internals.Add:
            level = level - factor * sum(others)
        elif kind is internals.Negate:
            factor = -factor
        elif isinstance(others[0], float) and others[0]:
            factor *= others[0] if kind is cp.multiply else 1 / others[0]
        else:
            return None
        node = varying[0]
    if not (factor and np.isfinite(factor)) or np.isnan(level).any():
        return None
    if np.ndim(level):
        level = np.broadcast_to(level, excess.shape).reshape(node.shape)
    return _Level(node, factor, np.asarray(level), excess.shape)


def _box(read: Expressions, found: _Level) -> Statement | None:
    """Return the constraint as a box on the atom's argument, or None if it is not one.

    Some atoms are within a level just where each entry of their argument is in an interval.
    """
    node, factor, level, shape = found
    inner = node.args[0]
    if len(node.args) != 1 or is_complex(inner) or not is_affine(inner):
        return None
    interval = _interval(node, level / factor)
    if interval is None or not np.all((interval.slope > 0) & np.isfinite(interval.slope)):
        return None
    size = abs(factor)
    box = atoms.Box(*(_column(size * x) for x in (interval.lower, interval.upper, interval.side)))
    slopes = compact(np.asarray(1 / interval.slope))
    convert = DualNorm(dual_values.row_magnitudes, inner.size // node.size, shape, slopes)

    is_sparse = type(node) is cp.abs and not level.shape and node.size >= SPARSE_DUAL_FROM
    if is_sparse and (masked := read.on_support(inner)) is not None:
        places, value = masked
        listed = replace(convert, shape=places.shape)
        scattered = partial(dual_values.scattered, places=places, shape=shape, convert=listed)
        return Statement(box, value.times(size).reshaped((value.size, 1)), scattered)

    value = read.real(inner)
    if internals.own_domain(node):  # The box has a tolerance, and the atom's domain has none.
        is_closed = internals.has_closed_domain(node)
        read.builder.imply("domain", atoms.Box(lower=0.0), value, "closed" if is_closed else "open")
    argument = value.times(size)
    if type(node) in _REDUCTIONS and node.axis is not None:
        argument = argument.take(by_row(argument.places(), node.axis))
    return Statement(box, argument.reshaped((node.size, convert.width)), convert)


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
    """Return the constraint as a ball, or None if it is not one.

    It is one for a norm, a sum of Euclidean norms, or a squared Euclidean norm under a level.
    """
    node, factor, level, shape = found
    kind, power = type(node), 1.0
    if kind in (cp.normNuc, cp.sigma_max):
        return _matrix_ball(read, found)
    if kind in internals.POWERS and internals.is_length(node.args[0]):
        if internals.exponent(node) != 2:
            return None
        node, power = node.args[0], 2.0
    elif kind is cp.quad_over_lin and is_constant(node.args[1]):
        if not (below := read.constants.dense(node.args[1]).item()) > 0:
            return None
        factor, power = factor / below, 2.0
    is_sum = node.size == 1 and kind in (cp.Sum, cp.norm1)
    node = node.args[0] if is_sum and kind is cp.Sum else node
    by_entry = type(node) is cp.abs or (is_sum and kind is cp.norm1)
    if not (power == 2 or by_entry or internals.is_length(node)) or not is_affine(node.args[0]):
        return None

    inner = node.args[0]
    if by_entry:
        masked = read.on_support(inner) if is_sum else None
        argument = read.with_both_parts(inner) if masked is None else masked[1]
        width = argument.size // inner.size or 1
        argument = argument.reshaped((argument.size // width, width))
    else:
        argument = norm_rows(read, inner, node.axis)
    radius = level ** (1 / power)
    ball = atoms.NormBudget(level.item()) if is_sum else atoms.RowBalls(_column(radius), power)
    norm = dual_values.longest_row if is_sum else lengths
    slopes = 1.0 if power == 1 else compact(np.asarray(0.5 / np.maximum(radius, 1e-300)))
    convert = DualNorm(norm, argument.shape[1], shape, slopes)
    argument = argument.times(factor ** (1 / power))
    return Statement(ball if level.any() else atoms.Box(0.0, 0.0), argument, convert)


def _matrix_ball(read: Expressions, found: _Level) -> Statement | None:
    """Return the ball of a nuclear or a spectral norm, or None unless its argument is affine."""
    node, factor, level, shape = found
    if not is_affine(node.args[0]):
        return None
    real, imag = read.parts(node.args[0])
    argument, is_nuclear = as_real_matrix(real, imag), type(node) is cp.normNuc
    if is_nuclear and imag is not None:  # The real form has each singular value twice.
        factor /= 2
    ball = (atoms.NuclearBall if is_nuclear else atoms.SpectralBall)(level.item())
    norm = spectral_norm if is_nuclear else nuclear_norm
    convert = DualNorm(norm, argument.shape[1], shape)
    return Statement(ball if level.any() else atoms.Box(0.0, 0.0), argument.times(factor), convert)


def _column(values: Values) -> Values:
    return compact(np.reshape(values, (-1, 1)))
