"""``atom(affine) <= constant`` as a box or a ball, with no auxiliary variable."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms import atoms
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.lowering import internals, prices
from cvxclust.terms.lowering.expressions import Expressions, by_row
from cvxclust.terms.lowering.variables import as_real_matrix


class Found(NamedTuple):
    """A constraint's term, and the ``price`` and ``sign`` of its ``Rule``."""

    atom: atoms.Atom
    argument: Affine
    price: Callable[[Array], list[Any]]
    sign: float = 0.0


def level_set(read: Expressions, excess: Any) -> Found | None:
    """The term for ``excess <= 0``, if that is ``factor * node <= level`` for a known node."""
    node, factor, level = excess, 1.0, np.zeros(excess.shape)
    while isinstance(node, internals.Linear) and not isinstance(node, cp.Sum):
        varying = [part for part in node.args if not part.is_constant()]
        others = [read.constant(part) for part in node.args if part.is_constant()]
        if len(varying) != 1 or varying[0].size != node.size:
            return None
        if isinstance(node, internals.Add):
            level = level - factor * sum(others)
        elif isinstance(node, internals.Negate):
            factor = -factor
        elif isinstance(node, cp.multiply | internals.Divide) and np.ptp(others[0]) == 0:
            scalar = float(others[0].flat[0])
            factor *= scalar if isinstance(node, cp.multiply) else 1 / scalar
        else:
            break
        node = varying[0]
    if not (factor and np.isfinite(factor)) or np.isnan(level).any():
        return None
    level = np.broadcast_to(level, excess.shape).reshape(node.shape)
    found = _interval(read, node, factor, level, excess.shape)
    if found or factor < 0 or not (np.isfinite(level) & (level >= 0)).all():
        return found
    return _ball(read, node, factor, level, excess.shape)


def _interval(
    read: Expressions, node: Any, factor: float, level: Array, shape: Any
) -> Found | None:
    """Atoms that are at most a level just where each entry of their argument is in a range."""
    inner = node.args[0]
    if len(node.args) != 1 or inner.is_complex() or not inner.is_affine():
        return None
    size, edge = abs(factor), level / factor
    lower: Any = -np.inf
    upper: Any = np.inf
    slope: Any = 1.0
    with np.errstate(all="ignore"):
        if isinstance(node, cp.abs | cp.norm_inf) and (edge >= 0).all():
            lower, upper = -edge, edge
        elif isinstance(node, cp.max | cp.exp) and (isinstance(node, cp.max) or (edge > 0).all()):
            upper, slope = (edge, 1.0) if isinstance(node, cp.max) else (np.log(edge), edge)
        elif isinstance(node, cp.min | cp.log):
            lower, slope = (
                (edge, 1.0) if isinstance(node, cp.min) else (np.exp(edge), np.exp(-edge))
            )
        elif isinstance(node, cp.Power) and (edge > 0).all() and internals.exponent(node) != 1:
            p = internals.exponent(node)
            root = edge ** (1 / p)
            signed = not internals.own_domain(node)
            lower, upper = (-root if signed else 0.0, root) if p > 1 else (root, np.inf)
            slope = abs(p) * edge / root
        else:
            return None
    reduces = isinstance(node, cp.max | cp.min | cp.norm_inf)
    argument = read.real(inner).times(size)
    argument = argument.take(by_row(argument.places(), node.axis)) if reduces else argument
    argument = argument.reshaped((node.size, argument.size // node.size))
    box = atoms.Box(*(_column(size * side) for side in (lower, upper)))
    price = partial(
        prices.dual_norm, kind="sum of each row", rows=node.size, shape=shape, factor=1 / slope
    )
    return Found(box, argument, price)


def _ball(read: Expressions, node: Any, factor: float, level: Array, shape: Any) -> Found | None:
    power, kind = 1.0, "length of each row"
    if isinstance(node, cp.Power) and internals.exponent(node) == 2 and _is_length(node.args[0]):
        node, power = node.args[0], 2.0
    elif isinstance(node, cp.quad_over_lin) and node.args[1].is_constant():
        if not (below := read.constant(node.args[1]).item()) > 0:
            return None
        factor, power = factor / below, 2.0
    inner, scale = node.args[0], factor ** (1 / power)
    if isinstance(node, cp.Sum) and node.axis is None and not inner.is_affine():
        if not (isinstance(inner, cp.abs) or _is_length(inner)):
            return None
        node, inner, kind = inner, inner.args[0], "longest row"
    elif isinstance(node, cp.norm1) and node.size == 1:
        kind = "longest row"
    elif isinstance(node, cp.normNuc | cp.sigma_max):
        kind = "spectral" if isinstance(node, cp.normNuc) else "nuclear"
    elif not (power == 2 or _is_length(node) or isinstance(node, cp.abs)):
        return None
    if not inner.is_affine():
        return None
    atom: atoms.Atom
    gain: Any = 1.0
    if kind in ("spectral", "nuclear"):
        argument = as_real_matrix(*read.parts(inner))
        twice = 2.0 if kind == "spectral" and argument.size > inner.size else 1.0
        scale, ball = scale / twice, atoms.NuclearBall if kind == "spectral" else atoms.SpectralBall
        atom = ball(level.item())
    else:
        argument, places = read.stacked(inner), read.places(inner.shape)
        lines = (
            places.reshape(-1, 1)
            if isinstance(node, cp.abs | cp.norm1)
            else by_row(places, node.axis)
        )
        argument = argument.take(
            np.hstack([2 * lines, 2 * lines + 1]) if argument.size > inner.size else lines
        )
        radius = level ** (1 / power)
        gain = 1.0 if power == 1 else 0.5 / np.maximum(radius, 1e-300)
        atom = (
            atoms.NormBudget(level.item())
            if kind == "longest row"
            else atoms.RowBalls(_column(radius), power)
        )
    price = partial(prices.dual_norm, kind=kind, rows=argument.shape[0], shape=shape, factor=gain)
    return Found(atom if level.any() else atoms.Box(0.0, 0.0), argument.times(scale), price)


def _is_length(node: Any) -> bool:
    return isinstance(node, cp.Pnorm) and node.p == 2


def _column(values: Any) -> float | Array:
    flat = np.ravel(values)
    return float(flat[0]) if (flat == flat[0]).all() else flat[:, None].astype(float)
