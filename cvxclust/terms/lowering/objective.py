"""An objective as a linear cost and atoms, however the sum around them is spelled.

Each function here adds ``sum(weights * node)``. DCP has made that convex, so a concave atom comes
with weights of at most 0. An atom with no entry in ``READERS`` is lifted to cones.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms import atoms
from cvxclust.terms.form.affine import Affine, concatenate
from cvxclust.terms.form.program import NORM_ROWS
from cvxclust.terms.lowering import internals
from cvxclust.terms.lowering.constraints import add_unnamed, real_version, symmetric
from cvxclust.terms.lowering.expressions import Expressions, by_row
from cvxclust.terms.lowering.variables import as_real_matrix
from cvxclust.terms.maps import Entries

LARGE_MASK = 10_000  # Entries. From here the passes over a whole mask cost more than the calls.


class Objective:
    """``norms`` has the nuclear norms that were met, by their argument."""

    def __init__(self, read: Expressions) -> None:
        self.read, self.builder = read, read.builder
        self.norms: dict[int, list[tuple[Any, float]]] = {}

    def add(self, node: Any, weights: Any) -> None:
        weights = np.broadcast_to(np.asarray(weights, dtype=float), node.shape)
        if isinstance(node, internals.Indicator):
            add_unnamed(self.read, node.args)
        elif isinstance(node, cp.Variable) or node.is_constant():
            self._add_affine(node, weights)
        elif isinstance(node, internals.Add):
            for part in node.args:
                self.add(part, _gathered(weights, part.shape))
        elif isinstance(node, cp.Sum) and node.axis is None:
            self.add(node.args[0], weights.item())
        elif node.is_affine():
            self._add_affine(node, weights)
        elif isinstance(node, internals.Linear):
            self._pass_through(node, weights)
        elif not weights.any():  # It adds nothing, but its variables and its domain stay.
            self._add_unweighted(node)
        elif (real := self._real_version(node)) is not None:
            self.add(real, weights.reshape(real.shape))
        elif (
            type(node) not in READERS or READERS[type(node)](self, node, weights) is NotImplemented
        ):
            self._add_affine(node, weights)

    def finish(self) -> None:
        """The norms of one argument are one term. That of a semidefinite variable is its trace."""
        for found in self.norms.values():
            node, weight = found[0][0].args[0], sum(weight for _, weight in found)
            matrix = self.read.real(node)
            if isinstance(node, cp.Variable) and node.is_psd():
                self.builder.add_cost(matrix, weight * np.eye(node.shape[0]))
            elif weight:
                matrix = as_real_matrix(*self.read.parts(node))
                atom = atoms.Nuclear(weight / 2 if self.read.parts(node)[1] else weight)
                self.builder.add(atom, matrix, "Y", NORM_ROWS)

    def entrywise(
        self, atom: Callable[[Any], atoms.Atom], argument: Affine, weights: Array
    ) -> None:
        weights = np.broadcast_to(weights, argument.shape)
        if not weights.all():
            kept = np.flatnonzero(weights)
            argument, weights = argument.take(kept), weights.ravel()[kept]
        if weights.size:
            self.builder.add(atom(_compact(weights)), argument)

    def by_row(self, atom: Callable[[Any], atoms.Atom], rows: Affine, weights: Array) -> None:
        kept = np.flatnonzero(weights)
        rows = rows if len(kept) == weights.size else rows.take(rows.places()[kept])
        self.builder.add(atom(_compact(weights.ravel()[kept, None])), rows)

    def squares(self, node: Any, weights: Array) -> None:
        """``sum(weights * |node|^2)``."""
        weights = np.broadcast_to(weights, node.shape)
        if isinstance(node, cp.abs | internals.Negate):
            self.squares(node.args[0], weights)
        elif isinstance(node, cp.Pnorm) and node.p == 2:
            self.squares(node.args[0], _spread(node, weights))
        elif (
            isinstance(node, cp.maximum | cp.minimum) and (inner := _against_zero(node)) is not None
        ):
            argument = self.read.real(inner).broadcast(node.shape)
            argument = argument if isinstance(node, cp.maximum) else -argument
            self.entrywise(atoms.SquaredHinge, argument, 2 * weights)
        elif (masked := self._masked(node)) is not None:
            kept, argument = masked
            self.entrywise(atoms.Squares, argument, 2 * weights.flat[kept])
        else:
            argument = self.read.stacked(node)
            self.entrywise(atoms.Squares, argument, 2 * weights.reshape(_padded(node, argument)))

    def _masked(self, node: Any) -> tuple[Array, Affine] | None:
        """The places and the entries that a large mask of mostly zeros leaves of a product."""
        if not isinstance(node, cp.multiply) or node.size < LARGE_MASK or node.is_complex():
            return None
        other, mask = sorted(node.args, key=lambda part: part.is_constant())
        if not mask.is_constant() or mask.shape != node.shape:
            return None
        factor = self.read.constant(mask)
        if not 0 < len(kept := np.flatnonzero(factor != 0)) < node.size / 3:
            return None
        return kept, self.read.real(other).broadcast(node.shape).take(kept, factor.flat[kept])

    def _add_affine(self, node: Any, weights: Array) -> None:
        argument = self.read.real(node)
        if argument.shifted and not weights.all():  # A weight of 0 may hide a NaN.
            argument = replace(argument, offset=np.where(weights == 0, 0.0, argument.offset))
        self.builder.add_cost(argument, np.array(weights))

    def _add_unweighted(self, node: Any) -> None:
        for variable in node.variables():
            self.read.block(variable)
        if isinstance(node, cp.normNuc):
            _nuclear(self, node, np.zeros(()))
        add_unnamed(self.read, [rule for rule in node.domain if rule.is_dcp()])

    def _pass_through(self, node: Any, weights: Array) -> None:
        """The adjoint of a linear atom gives its arguments' weights."""
        args, width = [], 0
        for part in node.args:
            size = 0 if part.is_constant() else part.size
            probe = Affine(part.shape, (Entries(slice(width, width + size)),))
            args.append(self.read.stand_in(probe) if size else part)
            width += size
        result, slopes = self.read.real(node.copy(args)), np.zeros(width)
        result.add_adjoint(np.array(weights), slopes)
        self.builder.add_cost(Affine(result.shape, (), result.offset), np.array(weights))
        for part in (part for part in node.args if not part.is_constant()):
            own, slopes = slopes[: part.size], slopes[part.size :]
            self.add(part, own.reshape(part.shape))

    def _real_version(self, node: Any) -> Any:
        own = isinstance(node, cp.normNuc | cp.quad_over_lin | cp.abs | cp.norm1)
        own = own or (isinstance(node, cp.Pnorm) and node.p == 2)
        return None if own else real_version(self.read, node)


def _magnitudes(to: Objective, node: Any, weights: Array) -> None:
    inner, weights = node.args[0], weights if isinstance(node, cp.abs) else _spread(node, weights)
    if inner.is_complex():
        to.by_row(atoms.RowNorms, to.read.stacked(inner).reshaped((inner.size, 2)), weights)
    elif not inner.is_affine():
        to.add(inner, weights if inner.is_nonneg() else -weights)
    else:
        to.entrywise(lambda w: atoms.Kink(-w, w), to.read.real(inner), weights)


def _larger(to: Objective, node: Any, weights: Array) -> Any:
    """``max(a, b) = b + pos(a - b)``."""
    if len(node.args) != 2:
        return NotImplemented
    a, b = sorted(node.args, key=lambda part: part.is_constant())
    a, b = (to.read.real(part).broadcast(node.shape) for part in (a, b))
    to.builder.add_cost(b, np.array(weights))
    lead = a + -b if isinstance(node, cp.maximum) else b + -a
    return to.entrywise(lambda w: atoms.Kink(0.0, w), lead, np.abs(weights))


def _power(to: Objective, node: Any, weights: Array) -> Any:
    if internals.exponent(node) == 1:
        return to.add(node.args[0], weights)
    return to.squares(node.args[0], weights) if internals.exponent(node) == 2 else NotImplemented


def _quad_over_lin(to: Objective, node: Any, weights: Array) -> Any:
    if not (node.args[1].is_constant() and (below := to.read.constant(node.args[1]).item()) > 0):
        return NotImplemented
    return to.squares(node.args[0], _spread(node, weights / below))


def _quad_form(to: Objective, node: Any, weights: Array) -> None:
    scale, root = internals.quadratic_root(to.read.matrix(node.args[1]))
    vector = to.read.real(node.args[0]).reshaped((node.args[0].size, 1))
    if root.size:
        to.entrywise(atoms.Squares, vector.after(root.T), 2 * scale * weights.item())


def _huber(to: Objective, node: Any, weights: Array) -> None:
    width = float(to.read.constant(node.M))
    to.entrywise(
        lambda w: atoms.Huber(2 * w, width), to.read.real(node.args[0]), weights * bool(width)
    )


def _smooth(atom: Callable[[Any], atoms.Atom], shift: float = 0.0) -> Callable[..., None]:
    def read(to: Objective, node: Any, weights: Array) -> None:
        argument = to.read.real(node.args[0]) + Affine(node.shape, (), shift)
        to.entrywise(atom, argument, np.abs(weights))

    return read


def _divergence(to: Objective, node: Any, weights: Array) -> Any:
    """``x log(x / y)``, less ``x - y`` for ``kl_div``, where one of the two is constant."""
    x, y = node.args
    if x.is_constant() and (to.read.constant(x) >= 0).all():
        to.add(-cp.multiply(x, cp.log(y)) - cp.entr(x), weights)
        add_unnamed(to.read, [] if to.read.constant(x).all() else [y >= 0])
    elif y.is_constant() and (to.read.constant(y) > 0).all():
        to.add(-cp.entr(x) - cp.multiply(x, cp.log(y)), weights)
    else:
        return NotImplemented
    return to.add(y - x, weights) if isinstance(node, cp.kl_div) else None


def _lines(
    atom: Callable[[Any], atoms.Atom], signs: tuple[float, ...] = (1.0,)
) -> Callable[..., Any]:
    def read(to: Objective, node: Any, weights: Array) -> Any:
        if isinstance(node, cp.Pnorm) and node.p != 2:
            return NotImplemented
        inner = node.args[0]
        value, lines = to.read.stacked(inner), by_row(to.read.places(inner.shape), node.axis)
        if value.size > inner.size:
            lines = np.hstack([2 * lines, 2 * lines + 1])
        if len(signs) > 1:
            value, lines = concatenate([value, -value]), np.hstack([lines, lines + value.size])
        return to.by_row(atom, value.take(lines, signs[0]), np.abs(weights))

    return read


def _largest(to: Objective, node: Any, weights: Array) -> Any:
    inner = node.args[0]
    if node.size == 1 and isinstance(inner, cp.norm1) and inner.args[0].is_affine():
        lines = by_row(to.read.places(inner.args[0].shape), inner.axis)
        rows = to.read.real(inner.args[0]).take(lines)
        if not inner.args[0].is_complex():
            return to.builder.add(atoms.LargestRowSum(weights.item()), rows)
    return _lines(atoms.RowMax)(to, node, weights)


def _nuclear(to: Objective, node: Any, weights: Array) -> None:
    key = id(to.read.real(node.args[0]))
    to.norms.setdefault(key, []).append((node, weights.item()))


def _spectral(to: Objective, node: Any, weights: Array) -> None:
    matrix = as_real_matrix(to.read.real(node.args[0]), None)
    to.builder.add(atoms.Spectral(weights.item()), matrix)


def _log_det(to: Objective, node: Any, weights: Array) -> None:
    matrix = symmetric(as_real_matrix(to.read.real(node.args[0]), None))
    to.builder.add(atoms.NegativeLogDet(-weights.item()), matrix)


READERS: dict[type, Callable[[Objective, Any, Array], Any]] = {
    cp.abs: _magnitudes,
    cp.norm1: _magnitudes,
    cp.maximum: _larger,
    cp.minimum: _larger,
    cp.Power: _power,
    cp.PowerApprox: _power,
    cp.quad_over_lin: _quad_over_lin,
    cp.QuadForm: _quad_form,
    cp.HuberAtom: _huber,
    cp.logistic: _smooth(atoms.Logistic),
    cp.exp: _smooth(atoms.Exp),
    cp.log: _smooth(atoms.NegativeLog),
    cp.log1p: _smooth(atoms.NegativeLog, 1.0),
    cp.entr: _smooth(atoms.NegativeEntropy),
    cp.kl_div: _divergence,
    cp.rel_entr: _divergence,
    cp.Pnorm: _lines(atoms.RowNorms),
    cp.PnormApprox: _lines(atoms.RowNorms),
    cp.log_sum_exp: _lines(atoms.LogSumExp),
    cp.max: _largest,
    cp.min: _lines(atoms.RowMax, (-1.0,)),
    cp.norm_inf: _lines(atoms.RowMax, (1.0, -1.0)),
    cp.normNuc: _nuclear,
    cp.sigma_max: _spectral,
    cp.log_det: _log_det,
}


def _spread(node: Any, weights: Array) -> Array:
    """The weights of a reduction's results, on its argument's entries."""
    shape = node.args[0].shape
    if node.axis is None:
        return np.broadcast_to(weights.item(), shape)
    axes = np.atleast_1d(node.axis) % len(shape)
    return np.broadcast_to(
        weights.reshape([1 if k in axes else n for k, n in enumerate(shape)]), shape
    )


def _gathered(weights: Array, shape: tuple[int, ...]) -> Array:
    """The adjoint of broadcasting."""
    padded = (1,) * (weights.ndim - len(shape)) + shape
    axes = tuple(k for k, side in enumerate(padded) if side != weights.shape[k])
    return (weights.sum(axis=axes) if axes else weights).reshape(shape)


def _padded(node: Any, stacked: Affine) -> tuple[int, ...]:
    return node.shape + (1,) * (len(stacked.shape) - len(node.shape))


def _against_zero(node: Any) -> Any:
    """x, if the node is ``maximum(x, 0)`` or ``minimum(x, 0)``."""
    others = [part for part in node.args if not (part.is_constant() and part.is_zero())]
    return others[0] if len(others) == 1 and len(node.args) == 2 else None


def _compact(values: Array) -> float | Array:
    return float(values.flat[0]) if (values == values.flat[0]).all() else np.array(values)
