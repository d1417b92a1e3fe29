"""An objective as a linear cost and atoms, however the sum around them is spelled.

Each reader here adds ``sum(weights * node)``. DCP has made that convex, so a concave atom comes with
weights of at most 0. A reader returns False if it does not take this use of its atom. Then, as for
an atom with no entry in ``READERS``, the node is lifted to cones.
"""

from __future__ import annotations

from collections.abc import Callable

import cvxpy as cp
import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.terms import atoms
from cvxclust.terms.form.affine import Affine, concatenate
from cvxclust.terms.form.program import NORM_ROWS
from cvxclust.terms.lowering import internals, picking
from cvxclust.terms.lowering.builder import Builder
from cvxclust.terms.lowering.constraints import add_domain, add_unnamed, symmetric
from cvxclust.terms.lowering.expressions import Expressions, by_row
from cvxclust.terms.lowering.nesting import real_version
from cvxclust.terms.lowering.quadratic import quadratic_root
from cvxclust.terms.lowering.variables import as_real_matrix
from cvxclust.terms.maps import Entries

Weighted = Callable[[Values], atoms.Atom]  # An atom, from its positive weights.
Reader = Callable[["Objective", cp.Expression, Array], bool]
# These readers take complex arguments themselves, as does that of the Euclidean norm.
_COMPLEX = (cp.normNuc, cp.quad_over_lin, cp.abs, cp.norm1)


class Objective:
    """``norms`` has the nuclear norms that were met, with their weights, by their argument."""

    def __init__(self, read: Expressions) -> None:
        self.read = read
        self.builder = read.builder
        self.norms: dict[int, list[tuple[cp.Expression, float]]] = {}

    def add(self, node: cp.Expression, weights: Values) -> None:
        """Add ``sum(weights * node)``."""
        kind, weights = type(node), np.broadcast_to(np.asarray(weights, dtype=float), node.shape)
        if kind is internals.Indicator:
            add_unnamed(self.read, node.args)
        elif isinstance(node, cp.Variable) or node.is_constant():
            self._add_affine(node, weights)
        elif kind is internals.Add:
            for part in node.args:
                self.add(part, _gathered(weights, part.shape))
        elif kind is cp.Sum and node.axis is None and not self._is_short_sum(node.args[0]):
            self.add(node.args[0], weights.item())
        elif kind in (internals.Negate, internals.Divide, cp.multiply) and node.size == 1:
            self._add_multiple(node, weights)
        elif node.is_affine():
            self._add_affine(node, weights)
        elif isinstance(node, internals.Linear):
            self._pass_through(node, weights)
        elif not weights.any():
            self._add_unweighted(node)
        elif (real := self._real_version(node)) is not None:
            self.add(real, weights.reshape(real.shape))
        elif kind in READERS and READERS[kind](self, node, weights):
            self.read.restated.append(("cost", node, weights))
        else:
            self._add_affine(node, weights)

    def finish(self) -> None:
        """The norms of one argument are one term. That of a semidefinite variable is its trace."""
        for found in self.norms.values():
            node, weight = found[0][0].args[0], sum(weight for _, weight in found)
            real, imag = self.read.parts(node)
            if isinstance(node, cp.Variable) and node.is_psd():
                diagonal = real.take(np.arange(real.shape[0]) * (real.shape[0] + 1))
                self.builder.add_cost(diagonal, np.full(diagonal.shape, weight))
            elif weight:
                atom = atoms.Nuclear(weight / 2 if imag else weight)
                self.builder.add(atom, as_real_matrix(real, imag), "Y", NORM_ROWS)

    def entrywise(self, atom: Weighted, argument: Affine, weights: Values) -> None:
        """Add an atom of each entry. The entries of no weight keep only its domain."""
        weights = np.broadcast_to(weights, argument.shape)
        if not weights.all():
            if (domain := atom(1.0).domain()) is not None:
                self.builder.add(
                    domain, argument.take(np.flatnonzero(weights == 0)), of_domain="open"
                )
            kept = np.flatnonzero(weights)
            argument, weights = argument.take(kept), weights.ravel()[kept]
        if weights.size:
            self.builder.add(atom(_compact(weights)), argument)

    def loss(self, atom: Weighted, node: cp.Expression, weights: Array) -> None:
        """Add an atom that is zero at zero, so that what a mask hides of ``node`` can be left out."""
        if (masked := self.read.on_support(node)) is not None:
            places, argument = masked
            self.entrywise(atom, argument, weights.flat[places])
        else:
            argument = self.read.stacked(node)
            padding = (1,) * (len(argument.shape) - node.ndim)
            self.entrywise(atom, argument, weights.reshape(node.shape + padding))

    def by_row(self, atom: Weighted, rows: Affine, weights: Array) -> None:
        kept = np.flatnonzero(weights)
        rows = rows if len(kept) == weights.size else rows.take(rows.places()[kept])
        self.builder.add(atom(_compact(weights.ravel()[kept, None])), rows)

    def squares(self, node: cp.Expression, weights: Array) -> None:
        """Add ``sum(weights * |node|^2)``."""
        kind, weights = type(node), np.broadcast_to(weights, node.shape)
        if kind in (cp.abs, internals.Negate):
            self.squares(node.args[0], weights)
        elif internals.is_length(node):
            self.squares(node.args[0], _spread(node, weights))
        elif kind in (cp.maximum, cp.minimum) and (inner := _against_zero(node)) is not None:
            argument = self.read.real(inner).broadcast(node.shape)
            argument = argument if kind is cp.maximum else -argument
            self.entrywise(lambda w: atoms.SquaredHinge(2 * w), argument, weights)
        else:
            self.loss(lambda w: atoms.Squares(2 * w), node, weights)

    def _is_short_sum(self, node: cp.Expression) -> bool:
        """Can the sum of this node be read without a weight for each of its entries?"""
        if isinstance(node, cp.Variable):
            return node.ndim == 2 and node.size >= picking.LARGE_MASK
        return node.is_affine() and picking.support(self.read, node) is not None

    def _add_affine(self, node: cp.Expression, weights: Array) -> None:
        argument = self.read.real(node)
        if argument.shifted and not weights.all():  # A weight of 0 may hide a NaN.
            argument = argument.with_offset(np.where(weights == 0, 0.0, argument.offset))
        self.builder.add_cost(argument, weights)

    def _add_multiple(self, node: cp.Expression, weights: Array) -> None:
        """The commonest linear atoms of all need no adjoint to be worked out."""
        if any(part.is_complex() for part in node.args):
            self._add_affine(node, weights)
            return
        part = next(part for part in node.args if not part.is_constant())
        factors = [self.read.constants.dense(x).item() for x in node.args if x is not part]
        with np.errstate(all="ignore"):
            factor = np.prod(factors) if factors else -1.0
            scaled = weights / factor if type(node) is internals.Divide else weights * factor
        self.add(part, scaled.reshape(part.shape))

    def _add_unweighted(self, node: cp.Expression) -> None:
        """It adds nothing, but its variables and its domain stay."""
        if not internals.has_numeric(node) or any(part.is_complex() for part in node.args):
            self._add_affine(node, np.zeros(node.shape))
            return
        self.read.constants.note_parameters(node.parameters())
        if type(node) is cp.normNuc:
            _nuclear(self, node, np.zeros(()))
        domain = internals.own_domain(node)
        add_domain(self.read, node, [rule for rule in domain if rule.is_dcp()])
        for part in node.args:
            self.add(part, 0.0)

    def _pass_through(self, node: cp.Expression, weights: Array) -> None:
        """The adjoint of a linear atom gives its arguments' weights."""
        if any(part.is_complex() for part in node.args):
            self._add_affine(node, weights)
            return
        args, width = [], 0
        own = Expressions(Builder(), self.read.lift)  # Its x is just the arguments' entries.
        for part in node.args:
            size = 0 if part.is_constant() else part.size
            probe = Affine(part.shape, (Entries(slice(width, width + size)),))
            args.append(
                own.stand_in(probe) if size else cp.Constant(self.read.constants.matrix(part))
            )
            width += size
        result, pulled = own.real(node.copy(args)), np.zeros(width)
        if own.builder.definitions:  # A long running sum has no adjoint of its own.
            self._add_affine(node, weights)
            return
        result.add_adjoint(np.array(weights), pulled)
        self.builder.add_cost(Affine(result.shape, (), result.offset), weights)
        for part in (part for part in node.args if not part.is_constant()):
            self.add(part, pulled[: part.size].reshape(part.shape))
            pulled = pulled[part.size :]

    def _real_version(self, node: cp.Expression) -> cp.Expression | None:
        is_own = type(node) in _COMPLEX or internals.is_length(node)
        return None if is_own else real_version(self.read, node)


def _magnitudes(to: Objective, node: cp.Expression, weights: Array) -> bool:
    inner, weights = node.args[0], weights if type(node) is cp.abs else _spread(node, weights)
    if inner.is_complex():
        real, imag = to.read.parts(inner)
        pairs = to.read.stacked(inner) if imag else real
        to.by_row(atoms.RowNorms, pairs.reshaped((inner.size, pairs.size // inner.size)), weights)
    elif not inner.is_affine():  # DCP allows that only if its sign is known.
        to.add(inner, weights if inner.is_nonneg() else -weights)
    else:
        to.loss(lambda w: atoms.Kink(-w, w), inner, weights)
    return True


def _larger(to: Objective, node: cp.Expression, weights: Array) -> bool:
    """``max(a, b) = b + pos(a - b)``, where b is the constant if there is one.

    A constant on the far side of zero, as in ``minimum(y, 1e20)``, would swamp the value. There
    the two change places.
    """
    if len(node.args) != 2:
        return False
    a, b = sorted(node.args, key=lambda part: part.is_constant())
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


def _power(to: Objective, node: cp.Expression, weights: Array) -> bool:
    if (exponent := internals.exponent(node)) not in (1, 2):
        return False
    (to.add if exponent == 1 else to.squares)(node.args[0], weights)
    return True


def _quad_over_lin(to: Objective, node: cp.Expression, weights: Array) -> bool:
    if not node.args[1].is_constant():
        return False
    if not (below := to.read.constants.dense(node.args[1]).item()) > 0:
        return False
    to.squares(node.args[0], _spread(node, weights / below))
    return True


def _quad_form(to: Objective, node: cp.Expression, weights: Array) -> bool:
    own, factor = quadratic_root(to.builder, to.read.constants.matrix(node.args[1]))
    vector = to.read.real(node.args[0]).reshaped((node.args[0].size, 1))
    if factor.shape[1]:
        each = 2 * weights.item() * np.reshape(own, (-1, 1))
        to.entrywise(atoms.Squares, vector.after(factor.T), each)
    return True


def _huber(to: Objective, node: cp.Expression, weights: Array) -> bool:
    width = float(to.read.constants.dense(node.M))
    to.loss(lambda w: atoms.Huber(2 * w, width), node.args[0], weights * bool(width))
    return True


def of_each_entry(atom: Weighted, shift: float = 0.0) -> Reader:
    """Return the reader of a CVXPY atom that is ``atom`` of each entry plus ``shift``, or minus that."""

    def read(to: Objective, node: cp.Expression, weights: Array) -> bool:
        argument = to.read.real(node.args[0]) + Affine(node.shape, (), shift)
        to.entrywise(atom, argument, np.abs(weights))
        return True

    return read


def _divergence(to: Objective, node: cp.Expression, weights: Array) -> bool:
    """``x log(x / y)``, less ``x - y`` for ``kl_div``, where one of the two is constant."""
    x, y = node.args
    if x.is_constant() and (to.read.constants.dense(x) >= 0).all():
        to.add(-cp.multiply(x, cp.log(y)) - cp.entr(x), weights)
        if x.is_zero():  # CVXPY then counts the product as a constant.
            add_domain(to.read, node, [y >= 0])
    elif y.is_constant() and (to.read.constants.dense(y) > 0).all():
        to.add(-cp.entr(x) - cp.multiply(x, cp.log(y)), weights)
    else:
        return False
    if type(node) is cp.kl_div:
        to.add(y - x, weights)
    return True


def _of_each_line(atom: Weighted, signs: tuple[float, ...] = (1.0,)) -> Reader:
    """Return the reader of a reduction that is ``atom`` of each line, taken with each of the signs."""

    def read(to: Objective, node: cp.Expression, weights: Array) -> bool:
        if type(node) in internals.P_NORMS and node.p != 2:
            return False
        inner = node.args[0]
        value, lines = to.read.stacked(inner), by_row(to.read.places(inner.shape), node.axis)
        if value.size > inner.size:
            lines = np.hstack([2 * lines, 2 * lines + 1])
        if len(signs) > 1:
            value, lines = concatenate([value, -value]), np.hstack([lines, lines + value.size])
        to.by_row(atom, value.take(lines, signs[0]), np.abs(weights))
        return True

    return read


def _largest(to: Objective, node: cp.Expression, weights: Array) -> bool:
    sums = node.args[0]
    if node.size == 1 and type(sums) is cp.norm1:
        inner = sums.args[0]
        if inner.is_affine() and not inner.is_complex():
            rows = to.read.real(inner).take(by_row(to.read.places(inner.shape), sums.axis))
            to.builder.add(atoms.LargestRowSum(weights.item()), rows)
            return True
    return _of_each_line(atoms.RowMax)(to, node, weights)


def _nuclear(to: Objective, node: cp.Expression, weights: Array) -> bool:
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
    cp.Pnorm: _of_each_line(atoms.RowNorms),
    cp.PnormApprox: _of_each_line(atoms.RowNorms),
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


def _gathered(weights: Array, shape: tuple[int, ...]) -> Array:
    """Return the adjoint of broadcasting from this shape."""
    padded = (1,) * (weights.ndim - len(shape)) + shape
    axes = tuple(k for k, side in enumerate(padded) if side != weights.shape[k])
    return (weights.sum(axis=axes) if axes else weights).reshape(shape)


def _against_zero(node: cp.Expression) -> cp.Expression | None:
    """Return x, if the node is ``maximum(x, 0)`` or ``minimum(x, 0)``."""
    others = [part for part in node.args if not (part.is_constant() and part.is_zero())]
    return others[0] if len(others) == 1 and len(node.args) == 2 else None


def _compact(values: Array) -> Values:
    is_uniform = not any(values.strides) or (values == values.flat[0]).all()
    return float(values.flat[0]) if is_uniform else np.array(values)
