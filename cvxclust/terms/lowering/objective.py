"""An objective as a linear cost and atoms, however the sum around them is spelled.

The weights of the sum are passed down through the linear atoms, by their adjoints, until they reach
an affine expression or a curved atom. DCP has made each weighted atom convex, so a concave one
comes with weights of at most 0. An atom that no reader takes is lifted to cones.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import cvxpy as cp
import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.terms import atoms
from cvxclust.terms.form.affine import Affine, joined_values
from cvxclust.terms.form.program import NORM_ROWS
from cvxclust.terms.lowering import internals
from cvxclust.terms.lowering.builder import Builder
from cvxclust.terms.lowering.constants import SHORT
from cvxclust.terms.lowering.constraints import add_domain, add_unnamed
from cvxclust.terms.lowering.expressions import SEVERAL, Expressions, Restated
from cvxclust.terms.lowering.merging import MANY
from cvxclust.terms.lowering.outlines import (
    alike,
    has_complex_argument,
    is_complex,
    is_constant,
    is_dcp,
    is_linear,
    outline,
)
from cvxclust.terms.lowering.picks import compact
from cvxclust.terms.lowering.places import Shape, arrangement, diagonal
from cvxclust.terms.lowering.real_forms import real_version
from cvxclust.terms.lowering.restriction import without_idle_entries
from cvxclust.terms.lowering.support import LARGE_MASK, support
from cvxclust.terms.lowering.variables import as_real_matrix
from cvxclust.terms.maps import Entries

Weighted = Callable[[Values], atoms.Atom]  # An atom, from its positive weights.
# Adds ``sum(weights * node)``, or returns False if it does not take this use of its atom.
Reader = Callable[["Objective", cp.Expression, Array], bool]
# The readers of these take complex arguments themselves, as does that of the Euclidean norm.
_COMPLEX = (cp.normNuc, cp.quad_over_lin, cp.abs, cp.norm1)


class Objective:
    """Adds weighted expressions to a program's cost.

    ``readers`` go by the exact type of CVXPY's atom. ``norms`` collects the nuclear norms that were
    met, with their weights, by their argument.
    """

    def __init__(self, read: Expressions, readers: Mapping[type, Reader]) -> None:
        self.read = read
        self.builder = read.builder
        self.readers = readers
        self.norms: dict[int, list[tuple[cp.Expression, float]]] = {}

    def add(self, node: cp.Expression, weights: Values) -> None:
        """Add ``sum(weights * node)``."""
        kind, weights = type(node), _spread_to(weights, node.shape)
        if kind is internals.Indicator:
            add_unnamed(self.read, node.args)
        elif isinstance(node, cp.Variable) or is_constant(node):
            self._add_affine(node, weights)
        elif kind is internals.Add:
            self._add_all(node.args, [_gathered(weights, part.shape) for part in node.args])
        elif kind is cp.Sum and node.size == 1 and not self._is_short_sum(node.args[0]):
            self.add(node.args[0], weights.item())
        elif (multiple := self._as_multiple(node)) is not None:
            part, factor = multiple
            self.add(part, factor * compact(weights.reshape(part.shape)))
        elif is_linear(node):
            self._add_affine(node, weights)
        elif isinstance(node, internals.Linear):
            self._pass_through(node, weights)
        elif (real := self._real_version(node)) is not None:
            self.add(real, weights.reshape(real.shape))
        elif not np.any(compact(weights)):
            self._add_unweighted(node)
        elif kind in self.readers and self.readers[kind](self, node, weights):
            self.read.restated.append(Restated("cost", node, np.sign(np.sum(compact(weights)))))
        else:
            self._add_affine(node, weights)

    def finish(self) -> None:
        """Add the nuclear norms, as one term for each argument.

        That of a semidefinite variable is its trace, and so a linear cost.
        """
        for found in self.norms.values():
            node, weight = found[0][0].args[0], sum(weight for _, weight in found)
            real, imag = self.read.parts(node)
            if isinstance(node, cp.Variable) and node.is_psd():
                entries = real.take(diagonal(real.shape[0]))
                self.builder.add_cost(entries, np.full(entries.shape, weight))
            elif weight:
                atom = atoms.Nuclear(weight / 2 if imag else weight)
                self.builder.add(atom, as_real_matrix(real, imag), "Y", NORM_ROWS)

    # What the readers add

    def entrywise(self, atom: Weighted, argument: Affine, weights: Values) -> None:
        """Add an atom of each entry. The entries of no weight keep only its domain."""
        weights = compact(_spread_to(weights, argument.shape))
        if not np.all(weights):
            weights = _spread_to(weights, argument.shape).ravel()
            if (domain := atom(1.0).domain()) is not None:
                idle = argument.take(np.flatnonzero(weights == 0))
                self.builder.add(domain, idle, of_domain="open")
            kept = np.flatnonzero(weights)
            argument, weights = argument.take(kept), compact(weights[kept])
        if argument.size:
            own = weights if isinstance(weights, float) else np.array(weights)
            self.builder.add(atom(own), argument)

    def loss(self, atom: Weighted, node: cp.Expression, weights: Array) -> None:
        """Add an atom that is zero at zero, so that what a mask hides of ``node`` is left out."""
        if (masked := self.read.on_support(node)) is not None:
            places, argument = masked
            self.entrywise(atom, argument, _at(weights, places))
        else:
            argument = self.read.with_both_parts(node)
            padding = (1,) * (len(argument.shape) - node.ndim)
            self.entrywise(atom, argument, weights.reshape(node.shape + padding))

    def by_row(self, atom: Weighted, rows: Affine, weights: Array) -> None:
        """Add an atom of each row that has a weight. It must be finite everywhere."""
        kept = np.flatnonzero(weights)
        rows = rows if len(kept) == weights.size else rows.take(rows.places()[kept])
        self.builder.add(atom(compact(weights.ravel()[kept, None])), rows)

    # The steps down

    def _add_all(self, parts: Sequence[cp.Expression], weights: Sequence[Array]) -> None:
        """Add each part with its weights. Those that one line of a loop wrote go together."""
        forms = map(_form, parts) if len(parts) > MANY else range(len(parts))
        for places in alike(forms):
            nodes, own = [parts[k] for k in places], [weights[k] for k in places]
            if len(nodes) >= SEVERAL and is_linear(nodes[0]):
                joined = joined_values(own, [node.size for node in nodes])
                self._add_cost(self.read.all_of(nodes), joined)
            elif (stack := self.read.stacked(nodes)) is not None:
                self.add(stack, np.reshape(own, stack.shape))
            else:
                for node, its_weights in zip(nodes, own, strict=True):
                    self.add(node, its_weights)

    def _is_short_sum(self, node: cp.Expression) -> bool:
        """Can the sum of this node be read without a weight for each of its entries?"""
        if isinstance(node, cp.Variable):
            return node.ndim == 2 and node.size >= LARGE_MASK
        return is_linear(node) and support(self.read.constants, node) is not None

    def _add_affine(self, node: cp.Expression, weights: Array) -> None:
        self._add_cost(self.read.real(node), weights)

    def _add_cost(self, argument: Affine, weights: Array) -> None:
        if argument.shifted and not weights.all():  # A weight of 0 may hide a NaN.
            argument = argument.with_offset(np.where(weights == 0, 0.0, argument.offset))
        self.builder.add_cost(argument, weights)

    def _as_multiple(self, node: cp.Expression) -> tuple[cp.Expression, float] | None:
        """Return x and c if the node is ``c x``, for which no adjoint need be worked out."""
        kind = type(node)
        if kind not in (internals.Negate, internals.Divide, cp.multiply):
            return None
        if has_complex_argument(node):
            return None
        if kind is internals.Negate:
            return node.args[0], -1.0
        factor, part = node.args if is_constant(node.args[0]) else node.args[::-1]
        value = self.read.constants.matrix(factor)
        value = compact(value) if isinstance(value, np.ndarray) else None
        if not isinstance(value, float) or part.size != node.size:
            return None
        return part, value if kind is cp.multiply else float(np.divide(1.0, value))

    def _add_unweighted(self, node: cp.Expression) -> None:
        """Keep the variables and the domain of an atom whose weight is zero."""
        if not internals.has_numeric(node):
            self._add_affine(node, np.zeros(node.shape))
            return
        self.read.constants.note_parameters(internals.hidden_parameters(node))
        if type(node) is cp.normNuc:  # It still says which matrix the problem is about.
            self.readers[cp.normNuc](self, node, np.zeros(()))
        add_domain(self.read, node, filter(is_dcp, internals.own_domain(node)))
        for part in node.args:
            self.add(part, 0.0)

    def _pass_through(self, node: cp.Expression, weights: Array) -> None:
        """Add a linear atom of curved arguments. Its adjoint gives those arguments' weights."""
        if (found := without_idle_entries(self.read, node)) is not None:
            self.add(found[1], _at(weights, found[0]))
            return
        pulled = None if has_complex_argument(node) else self._pulled_back(node, weights)
        if pulled is None:
            self._add_affine(node, weights)
            return
        self._add_all(*zip(*pulled, strict=True))

    def _pulled_back(
        self, node: cp.Expression, weights: Array
    ) -> list[tuple[cp.Expression, Array]] | None:
        """Return the arguments in which a linear atom is linear, each with its weights."""
        if type(node) in internals.REARRANGING:
            self.builder.require_room(sum(part.size for part in node.args))
            parts, (places, signs) = node.args, arrangement(node)
            width = sum(part.size for part in parts)
            pulled = np.bincount(places.ravel(), (weights * signs).ravel(), width)
        else:
            # The atom is read again, on stand-ins whose x is just the arguments' entries.
            own, parts, width = Expressions(Builder(), self.read.lift), [], 0
            args = list(node.args)
            for slot, part in enumerate(args):
                if is_constant(part):
                    args[slot] = cp.Constant(self.read.constants.matrix(part))
                else:
                    span = slice(width, width := width + part.size)
                    args[slot] = own.stand_in(Affine(part.shape, (Entries(span),)))
                    parts.append(part)
            result, pulled = own.real(internals.copied(node, args)), np.zeros(width)
            if own.builder.definitions:  # A long running sum has no adjoint of its own.
                return None
            result.add_adjoint(np.array(weights), pulled)
            self.builder.add_cost(Affine(result.shape, (), result.offset), weights)
        each = np.split(pulled, np.cumsum([part.size for part in parts[:-1]], dtype=int))
        return [(part, own.reshape(part.shape)) for part, own in zip(parts, each, strict=True)]

    def _real_version(self, node: cp.Expression) -> cp.Expression | None:
        is_own = type(node) in _COMPLEX or internals.is_length(node)
        return None if is_own else real_version(self.read, node)


def _form(node: cp.Expression) -> object:
    """Addends that agree in this can be read together."""
    if is_complex(node) or not 0 < node.size <= SHORT:
        return id(node)
    return "linear" if is_linear(node) else outline(node)


def _spread_to(weights: Values, shape: Shape) -> Array:
    array = np.asarray(weights, dtype=float)
    return array if array.shape == shape else np.broadcast_to(array, shape)


def _at(weights: Array, places: Array) -> Values:
    return weights.flat[places] if any(weights.strides) else float(weights.flat[0])


def _gathered(weights: Array, shape: Shape) -> Array:
    """Return the adjoint of broadcasting from this shape."""
    if weights.shape == shape:
        return weights
    padded = (1,) * (weights.ndim - len(shape)) + shape
    axes = tuple(k for k, side in enumerate(padded) if side != weights.shape[k])
    return np.reshape(weights.sum(axis=axes) if axes else weights, shape)
