"""An instance in a form that does not depend on how its terms happen to be listed.

Another release, or another processor, can lower one problem to terms that differ in their order, in
which of them are joined, and in the last bits of their coefficients. The canonical form removes the
first two differences, and a few of spelling:

- Every term is cut into its *pieces*: the entries, rows or matrices that its atom is a sum over.
  The pieces of each kind are sorted.
- A kink ``max(l z, r z)`` is ``(l + r) z / 2 + (r - l) |z| / 2``. The first part joins the cost.
- A square ``w z^2 / 2`` takes its weight into z. It, ``|z|`` and a box get a definite sign of z.
- A nested ``||x||^2 <= a b`` becomes the second-order cone ``||(b - a, 2 x)|| <= a + b``.
- What is zero at every x is dropped, and so is a constraint that repeats another.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cvxclust.exact.checker.fields import Array
from cvxclust.exact.checker.instance import Affine, Program, Term
from cvxclust.exact.checker.rules import Constraint, finite

_ZERO_AT_ZERO = ("Kink", "Squares", "SquaredHinge", "Huber")


class Tolerance(NamedTuple):
    """By how much two numbers may differ.

    Attributes:
        own: As a share of themselves.
        of_row: As a share of their row's size, with x at the sizes ``low``.
        of_constant: For the objective's constant, at most this much.
        any_root: Squares may be those of another root of the same quadratic form.
    """

    own: float
    of_row: float
    low: Array
    of_constant: float
    any_root: bool


class Kind(NamedTuple):
    """What pieces must share to be compared. ``length`` counts the entries of one's argument."""

    atom: str
    length: int
    constrains: bool
    marks: Hashable


class Pieces(NamedTuple):
    """Pieces of one kind. Each has ``length`` consecutive rows of K, and a row of the others."""

    K: sparse.csr_array
    offsets: Array
    parameters: Array
    is_domain: Array

    @property
    def length(self) -> int:
        return self.offsets.shape[1]

    @property
    def number(self) -> int:
        return len(self.offsets)

    def taken(self, chosen: Array) -> Pieces:
        """Return the pieces at these places, or those that this mask keeps."""
        places = np.arange(self.number)[chosen]
        rows = (places[:, None] * self.length + np.arange(self.length)).ravel()
        return Pieces(self.K[rows], *(array[places] for array in self[1:4]))

    def times(self, factors: Array) -> Pieces:
        """Multiply each piece of one entry by its factor."""
        K = sparse.diags_array(factors) @ self.K
        return self._replace(K=K, offsets=factors[:, None] * self.offsets)

    def keys(self) -> Array:
        """Return a number for each piece, which is near only for pieces that nearly agree.

        It is a sum of all the piece's numbers with arbitrary weights, each first brought to a size
        near 1, so that a large one does not drown the others.
        """
        K, shape = self.K, self.offsets.shape
        sizes = (abs(K) @ np.ones(K.shape[1])).reshape(shape).sum(axis=1, keepdims=True)
        sizes[sizes == 0] = 1.0
        directions = (K @ _arbitrary(K.shape[1], 0)).reshape(shape) / sizes
        relative = np.hstack([self.offsets, np.clip(self.parameters, -1e101, 1e101)]) / sizes
        numbers = np.hstack([directions, np.log(sizes) / 100, np.arcsinh(relative) / 100])
        return (numbers * _arbitrary(numbers.shape[1], 1)).sum(axis=1)

    def agree(self, others: Pieces, tolerance: Tolerance) -> Array:
        """Return for each piece whether all its numbers agree with those of the other's."""
        own, low = tolerance.own, tolerance.low
        of_row = tolerance.of_row * (abs(others.K) @ low + np.abs(others.offsets).ravel())
        beyond = sparse.coo_array(abs(self.K - others.K) - own * abs(others.K))
        differs = np.zeros(self.K.shape[0], bool)
        differs[beyond.row[beyond.data * low[beyond.col] > of_row[beyond.row]]] = True
        distances = np.abs(self.offsets - others.offsets).ravel()
        differs |= distances > own * np.abs(others.offsets).ravel() + of_row
        a, b = self.parameters, others.parameters
        is_near = np.abs(finite(a) - finite(b)) <= own * np.abs(finite(b))
        is_near &= np.isinf(a) == np.isinf(b)
        return ~differs.reshape(self.offsets.shape).any(axis=1) & is_near.all(axis=1)


class Canonical:
    """A program in canonical form, with the entry j of its x moved to ``places[j]``.

    With ``is_earlier``, what files of versions 1 and 2 do not hold is left out: the implied
    constraints, the marks of domains, and the caps on a box's scale.

    Attributes:
        matrix: The array whose signs are sought, as one piece.
        cost: With the linear parts of the kinks.
        cost_sizes: The sum of the magnitudes that each entry of ``cost`` is made of.
        constants: The addends of the objective's constant.
        kinds: The sorted pieces of each kind.
    """

    def __init__(
        self, program: Program, places: Array, tolerance: Tolerance, is_earlier: bool
    ) -> None:
        self._places = places
        self._is_earlier = is_earlier
        self._found: dict[Kind, list[Pieces]] = {}
        self.matrix = self._pieces(program.matrix, 1, [], False)
        self.cost = np.array(program.cost)[np.argsort(places)]
        self.cost_sizes = np.abs(self.cost)
        self.constants = [float(program.constant)]
        for term in program.terms:
            self._add(term, term.internal)
            if (domain := term.rule.domain()) not in (None, term.rule):  # It may be stated again.
                self._add(term._replace(rule=domain), term.internal)
        for term in () if is_earlier else program.implied:
            self._add(term, "implied")
        self.kinds = {kind: _sorted(kind, each, tolerance) for kind, each in self._found.items()}

    def _add(self, term: Term, role: Hashable) -> None:
        """Keep a term's pieces, each restated in the one spelling that its equivalents share."""
        rule, K, atom = term.rule, term.argument, term.atom
        given = dict(rule.parameters)
        if atom == "Box":
            side = given.pop("side", np.array(math.inf))
            given |= {} if self._is_earlier else {"side": side}
        columns = [np.broadcast_to(x, rule.part_shape).ravel() for x in given.values()]
        pieces = self._pieces(K, math.prod(rule.part_shape), columns, bool(term.domain))
        pieces = pieces.taken(~_says_nothing(atom, pieces))
        width = K.shape[-1] if rule.splits == "whole" else 0  # It tells a matrix's shape.
        marks = role, "" if self._is_earlier else term.domain

        if atom == "Kink":
            pieces = self._without_linear_part(pieces)
        elif atom == "Box":
            pieces = _boxes_with_definite_sign(pieces)
        elif atom == "Squares":
            pieces = pieces.times(_signs(pieces) * np.sqrt(pieces.parameters[:, 0]))
            pieces = pieces._replace(parameters=pieces.parameters[:, :0])
        elif atom in ("RowNorms", "RowBalls", "NormBudget") and pieces.number == 1:
            pieces = _without_empty_rows(pieces, width or 1)
        elif atom.startswith("Semidefinite"):
            atom, width = "Semidefinite", 0
        elif atom == "PowerCone" and term.internal:
            is_square = pieces.parameters[:, 0] == 0.5
            self._keep("SecondOrderCone", term, (*marks, 0), _rotated(pieces.taken(is_square)))
            pieces = pieces.taken(~is_square)
        self._keep(atom, term, (*marks, width), pieces)

    def _keep(self, atom: str, term: Term, marks: Hashable, pieces: Pieces) -> None:
        if pieces.number:
            kind = Kind(atom, pieces.length, isinstance(term.rule, Constraint), marks)
            self._found.setdefault(kind, []).append(pieces)

    def _pieces(self, K: Affine, count: int, parameters: list[Array], is_domain: bool) -> Pieces:
        """Return the map cut into so many equal pieces, with its columns in the canonical order."""
        cells, shape = (K.rows, self._places[K.columns]), (K.size, len(self._places))
        matrix = sparse.csr_array((K.weights, cells), shape)
        matrix.eliminate_zeros()
        offsets = np.broadcast_to(K.offset, K.shape).reshape(count, -1)
        columns = np.reshape(parameters, (len(parameters), count)).T
        return Pieces(matrix, offsets, columns, np.full(count, is_domain))

    def _without_linear_part(self, kinks: Pieces) -> Pieces:
        """Return the kinks as multiples of ``abs``, and move their linear parts to the cost."""
        left, right = kinks.parameters.T
        middle = (left + right) / 2
        self.cost += kinks.K.T @ middle
        self.cost_sizes += abs(kinks.K).T @ np.abs(middle)
        self.constants += (middle * kinks.offsets[:, 0]).tolist()
        return kinks.times(_signs(kinks))._replace(parameters=(right - left)[:, None])


def _sorted(kind: Kind, each: list[Pieces], tolerance: Tolerance) -> Pieces:
    """Return the pieces in the order of their keys, with each constraint only once."""
    K = sparse.vstack([pieces.K for pieces in each], format="csr")
    pieces = Pieces(K, *(np.concatenate([own[k] for own in each]) for k in (1, 2, 3)))
    pieces = pieces.taken(np.argsort(pieces.keys(), kind="stable"))
    if not kind.constrains:
        return pieces
    places = np.arange(pieces.number)
    repeats = pieces.taken(places[1:]).agree(pieces.taken(places[:-1]), tolerance)
    firsts = np.flatnonzero(np.append(True, ~repeats))
    only_domain = np.logical_and.reduceat(pieces.is_domain, firsts)
    return pieces.taken(firsts)._replace(is_domain=only_domain)


def _says_nothing(atom: str, pieces: Pieces) -> Array:
    """Return for each piece whether it is 0 at every x, as a masked entry of a loss is."""
    if atom not in ("Box", *_ZERO_AT_ZERO):
        return np.zeros(pieces.number, bool)
    is_constant, offset = np.diff(pieces.K.indptr) == 0, pieces.offsets[:, 0]
    if atom != "Box":
        return is_constant & (offset == 0)
    lower, upper = pieces.parameters[:, 0], pieces.parameters[:, 1]
    is_met = is_constant & (lower <= offset) & (offset <= upper)
    return is_met | (np.isinf(lower) & np.isinf(upper))


def _without_empty_rows(norm: Pieces, width: int) -> Pieces:
    """Drop what a mask hides of one norm's argument, which has rows of this many entries."""
    is_read = (np.diff(norm.K.indptr) > 0) | (norm.offsets[0] != 0)
    kept = np.repeat(is_read.reshape(-1, width).any(axis=1), width)
    return norm._replace(K=norm.K[kept], offsets=norm.offsets[:, kept]) if kept.any() else norm


def _rotated(cones: Pieces) -> Pieces:
    """Return power cones (a, b, x) of exponent 1/2 as second-order cones (a + b, b - a, 2 x)."""
    turn = sparse.block_diag([np.array([[1, 1], [-1, 1]]), 2 * sparse.eye_array(cones.length - 2)])
    K = sparse.kron(sparse.eye_array(cones.number), turn, format="csr") @ cones.K
    return Pieces(K, (turn @ cones.offsets.T).T, cones.parameters[:, :0], cones.is_domain)


def _signs(pieces: Pieces) -> Array:
    """Return for each piece of one entry a sign that turns z and -z into the same piece."""
    leading = pieces.K @ _arbitrary(pieces.K.shape[1], 0)
    return np.where(np.where(leading, leading, pieces.offsets[:, 0]) < 0, -1.0, 1.0)


def _boxes_with_definite_sign(boxes: Pieces) -> Pieces:
    signs, parameters = _signs(boxes), boxes.parameters.copy()
    parameters[signs < 0, :2] = -parameters[signs < 0, 1::-1]
    return boxes.times(signs)._replace(parameters=parameters)


def _arbitrary(count: int, seed: int) -> Array:
    return np.random.default_rng(seed).uniform(1, 2, count)
