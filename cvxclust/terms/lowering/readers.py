"""The CVXPY atoms that are costs of our own, with a prox, and so need no auxiliary variable.

Each reader adds ``sum(weights * node)`` to an ``Objective``, or returns False if it does not take
this use of its atom. ``miniatures`` checks each one that was used against CVXPY's evaluation.
"""

from __future__ import annotations

import cvxpy as cp
import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms import atoms
from cvxclust.terms.form.affine import Affine, concatenate
from cvxclust.terms.lowering import internals
from cvxclust.terms.lowering.constraints import symmetric
from cvxclust.terms.lowering.levels import norm_rows
from cvxclust.terms.lowering.objective import Objective, Reader, Weighted
from cvxclust.terms.lowering.outlines import is_affine, is_complex, is_constant
from cvxclust.terms.lowering.places import by_row
from cvxclust.terms.lowering.quadratic import quadratic_root
from cvxclust.terms.lowering.variables import as_real_matrix


def _magnitudes(to: Objective, node: cp.Expression, weights: Array) -> bool:
    """Read ``abs`` or ``norm1``. A complex entry's magnitude is the length of its two parts."""
    inner, weights = node.args[0], weights if type(node) is cp.abs else _spread(node, weights)
    if is_complex(inner):
        real, imag = to.read.parts(inner)
        pairs = to.read.with_both_parts(inner) if imag else real
        to.by_row(atoms.RowNorms, pairs.reshaped((inner.size, pairs.size // inner.size)), weights)
    elif not is_affine(inner):  # DCP allows that only if its sign is known.
        to.add(inner, weights if inner.is_nonneg() else -weights)
    else:
        to.loss(lambda w: atoms.Kink(-w, w), inner, weights)
    return True


def _larger(to: Objective, node: cp.Expression, weights: Array) -> bool:
    """Read the ``maximum`` or ``minimum`` of two arrays, as ``max(a, b) = b + pos(a - b)``.

    Here b is the constant, if there is one. But a constant on the far side of zero, as in
    ``minimum(y, 1e20)``, would swamp the value, and there the two change places.
    """
    if len(node.args) != 2:
        return False
    a, b = sorted(node.args, key=lambda part: is_constant(part))
    a, b = (to.read.real(part).broadcast(node.shape) for part in (a, b))
    sign = 1.0 if type(node) is cp.maximum else -1.0
    swapped = np.broadcast_to(sign * b.offset < np.minimum(sign * a.offset, 0.0), node.shape)
    for base, other, chosen in ((b, a, ~swapped), (a, b, swapped)):
        if chosen.any():
            own = weights if chosen.all() else weights * chosen
            to.builder.add_cost(base.with_offset(np.where(chosen, base.offset, 0.0)), own)
            lead = (other - base).times(sign)
            to.entrywise(lambda w: atoms.Kink(0.0, w), lead, np.abs(own) * np.isfinite(lead.offset))
    return True


def _squares(to: Objective, node: cp.Expression, weights: Array) -> None:
    """Add ``sum(weights * |node|^2)``."""
    kind, weights = type(node), np.broadcast_to(weights, node.shape)
    if kind in (cp.abs, internals.Negate):
        _squares(to, node.args[0], weights)
    elif internals.is_length(node):
        _squares(to, node.args[0], _spread(node, weights))
    elif kind in (cp.maximum, cp.minimum) and (inner := _against_zero(node)) is not None:
        argument = to.read.real(inner).broadcast(node.shape)
        argument = argument if kind is cp.maximum else -argument
        to.entrywise(lambda w: atoms.SquaredHinge(2 * w), argument, weights)
    else:
        to.loss(lambda w: atoms.Squares(2 * w), node, weights)


def _power(to: Objective, node: cp.Expression, weights: Array) -> bool:
    """Read a first power or a square. Any other power needs cones."""
    if (exponent := internals.exponent(node)) == 1:
        to.add(node.args[0], weights)
    elif exponent == 2:
        _squares(to, node.args[0], weights)
    return exponent in (1, 2)


def _quad_over_lin(to: Objective, node: cp.Expression, weights: Array) -> bool:
    """Read ``quad_over_lin`` with a constant, positive denominator, as weighted squares."""
    if not is_constant(node.args[1]):
        return False
    if not (below := to.read.constants.dense(node.args[1]).item()) > 0:
        return False
    _squares(to, node.args[0], _spread(node, weights / below))
    return True


def _quad_form(to: Objective, node: cp.Expression, weights: Array) -> bool:
    """Read ``x'P x`` as the weighted squares of ``F'x``, for a root F of P."""
    own, factor = quadratic_root(to.builder, to.read.constants.matrix(node.args[1]))
    vector = to.read.real(node.args[0]).reshaped((node.args[0].size, 1))
    if factor.shape[1]:
        each = 2 * weights.item() * np.reshape(own, (-1, 1))
        to.entrywise(atoms.Squares, vector.after(factor.T), each)
    return True


def _huber(to: Objective, node: cp.Expression, weights: Array) -> bool:
    """Read ``huber``. CVXPY's is twice the usual one, and is zero if its width is."""
    width = float(to.read.constants.dense(node.M).item())
    to.loss(
        lambda w: atoms.Huber(2 * w, width),
        node.args[0],
        weights if width else np.zeros(node.shape),
    )
    return True


def of_each_entry(atom: Weighted, shift: float = 0.0) -> Reader:
    """Return the reader of a CVXPY atom that is ``atom(entry + shift)``, or its negative."""

    def read(to: Objective, node: cp.Expression, weights: Array) -> bool:
        argument = to.read.real(node.args[0]) + Affine(node.shape, (), shift)
        to.entrywise(atom, argument, np.abs(weights))
        return True

    return read


def _divergence(to: Objective, node: cp.Expression, weights: Array) -> bool:
    """Read ``rel_entr`` or ``kl_div`` with one constant side, as an entropy or a logarithm.

    The first is ``x log(x / y)``, and the second is that less ``x - y``.
    """
    x, y = node.args
    if is_constant(x) and (to.read.constants.dense(x) >= 0).all():
        to.add(-cp.multiply(x, cp.log(y)) - cp.entr(x), weights)
    elif is_constant(y) and (to.read.constants.dense(y) > 0).all():
        to.add(-cp.entr(x) - cp.multiply(x, cp.log(y)), weights)
    else:
        return False
    if type(node) is cp.kl_div:
        to.add(y - x, weights)
    return True


def _lengths(to: Objective, node: cp.Expression, weights: Array) -> bool:
    if not internals.is_length(node):
        return False
    to.by_row(atoms.RowNorms, norm_rows(to.read, node.args[0], node.axis), weights)
    return True


def _of_each_line(atom: Weighted, signs: tuple[float, ...] = (1.0,)) -> Reader:
    """Return the reader of a reduction that is ``atom`` of each line, taken with all the signs."""

    def read(to: Objective, node: cp.Expression, weights: Array) -> bool:
        value = to.read.real(node.args[0])
        lines = by_row(to.builder.places(value.shape), node.axis)
        if len(signs) > 1:
            value, lines = concatenate([value, -value]), np.hstack([lines, lines + value.size])
        to.by_row(atom, value.take(lines, signs[0]), np.abs(weights))
        return True

    return read


def _largest(to: Objective, node: cp.Expression, weights: Array) -> bool:
    """Read ``max``. That of some ``norm1`` is how CVXPY writes an induced norm of a matrix."""
    sums = node.args[0]
    if node.size == 1 and type(sums) is cp.norm1:
        inner = sums.args[0]
        if is_affine(inner) and not is_complex(inner):
            rows = to.read.real(inner).take(by_row(to.builder.places(inner.shape), sums.axis))
            to.builder.add(atoms.LargestRowSum(weights.item()), rows)
            return True
    return _of_each_line(atoms.RowMax)(to, node, weights)


def _nuclear(to: Objective, node: cp.Expression, weights: Array) -> bool:
    """Note a nuclear norm, which ``Objective.finish`` adds with the others of its argument."""
    real, imag = to.read.parts(node.args[0])
    to.norms.setdefault(id(real) + id(imag), []).append((node, weights.item()))
    return True


def _spectral(to: Objective, node: cp.Expression, weights: Array) -> bool:
    to.builder.add(atoms.Spectral(weights.item()), as_real_matrix(to.read.real(node.args[0]), None))
    return True


def _log_det(to: Objective, node: cp.Expression, weights: Array) -> bool:
    matrix = symmetric(as_real_matrix(to.read.real(node.args[0]), None))
    to.builder.add(atoms.NegativeLogDet(-weights.item()), matrix)
    return True


# By the exact type of CVXPY's atom. An atom of your own is added with a line like these.
READERS: dict[type, Reader] = {
    cp.abs: _magnitudes,
    cp.norm1: _magnitudes,
    cp.maximum: _larger,
    cp.minimum: _larger,
    cp.Power: _power,
    cp.PowerApprox: _power,
    cp.quad_over_lin: _quad_over_lin,
    cp.QuadForm: _quad_form,
    cp.HuberAtom: _huber,
    cp.logistic: of_each_entry(atoms.Logistic),
    cp.exp: of_each_entry(atoms.Exp),
    cp.log: of_each_entry(atoms.NegativeLog),
    cp.log1p: of_each_entry(atoms.NegativeLog, 1.0),
    cp.entr: of_each_entry(atoms.NegativeEntropy),
    cp.kl_div: _divergence,
    cp.rel_entr: _divergence,
    cp.Pnorm: _lengths,
    cp.PnormApprox: _lengths,
    cp.log_sum_exp: _of_each_line(atoms.LogSumExp),
    cp.max: _largest,
    cp.min: _of_each_line(atoms.RowMax, (-1.0,)),
    cp.norm_inf: _of_each_line(atoms.RowMax, (1.0, -1.0)),
    cp.normNuc: _nuclear,
    cp.sigma_max: _spectral,
    cp.log_det: _log_det,
}


def _spread(node: cp.Expression, weights: Array) -> Array:
    """Return the weights of a reduction's results, on its argument's entries."""
    shape = node.args[0].shape
    if node.axis is None:
        return np.broadcast_to(weights.item(), shape)
    axes = np.atleast_1d(node.axis) % len(shape)
    kept = [1 if axis in axes else side for axis, side in enumerate(shape)]
    return np.broadcast_to(weights.reshape(kept), shape)


def _against_zero(node: cp.Expression) -> cp.Expression | None:
    """Return x, if the node is ``maximum(x, 0)`` or ``minimum(x, 0)``."""
    others = [part for part in node.args if not (is_constant(part) and part.is_zero())]
    return others[0] if len(others) == 1 and len(node.args) == 2 else None
