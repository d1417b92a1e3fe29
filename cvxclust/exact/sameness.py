"""Whether two instances state the same problem, though they may not be written alike.

Another release, or another processor, can lower one problem to terms that differ in form: in their
order, in which of them are joined, and in the last bits of their coefficients. So each instance is
brought to a canonical form, and those are compared number by number.

- Every term is cut into its *pieces*: the entries, rows or matrices that its atom is a sum over.
  The pieces of each kind are sorted.
- A kink ``max(l z, r z)`` is ``(l + r) z / 2 + (r - l) |z| / 2``. The first part joins the cost.
- A square ``w z^2 / 2`` takes its weight into z. It, ``|z|`` and a box get a definite sign of z.
- A piece that says nothing is dropped, and so is a constraint that repeats another.

Two numbers agree if they differ by no more than their own last bits. So no large number can hide a
change in a small one. The result is only ever wrong by saying "not the same".
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cvxclust.exact.checker.fields import Array
from cvxclust.exact.checker.instance import Affine, Program, Term
from cvxclust.exact.checker.rules import Constraint, finite

LAST_BITS = 32 * float(np.finfo(float).eps)
MOST_OF_A_ROW = 1e-12  # A coefficient that is a sum may differ by up to this share of its row.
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


def is_same(
    stored: Program,
    model: Program,
    tolerance: Tolerance,
    meets_domains: Callable[[], bool] | None = None,
) -> bool:
    """Is a proof's ``stored`` instance the same problem as the instance of a ``model``?

    ``meets_domains`` is given for a file of version 1 or 2. Those did not mark domains or list the
    implied constraints, and left out the domain of a term with no weight. Such a proof is still
    true of the model if its point lies in that domain, which this function is to tell.
    """
    if stored.maximise != model.maximise or not np.array_equal(stored.counts, model.counts):
        return False
    if stored.matrix.shape != model.matrix.shape:
        return False
    one, other = (_pieces(program.matrix, program.width, 1, []) for program in (stored, model))
    if not _agree(one, other, tolerance).all():
        return False
    is_earlier = meets_domains is not None
    ours, theirs = (Canonical(program, is_earlier) for program in (stored, model))
    if not ours.has_the_cost_of(theirs, tolerance):
        return False
    lacks_domain = False
    for kind in ours.kinds.keys() | theirs.kinds.keys():
        first, second = (form.sorted(kind, tolerance) for form in (ours, theirs))
        if is_earlier and second is not None and second.is_domain.any():
            is_lacking = second.is_domain & ~_is_among(second, first, tolerance)
            second = None if is_lacking.all() else second.taken(~is_lacking)
            lacks_domain |= bool(is_lacking.any())
        if not _are_same(kind, first, second, tolerance):
            return False
    return not lacks_domain or (meets_domains is not None and meets_domains())


class Kind(NamedTuple):
    atom: str
    shape: Hashable  # Of one piece's argument.
    constrains: bool
    marks: Hashable


class Canonical:
    """An instance's pieces by kind, and its cost once the kinks' linear parts have joined it.

    Attributes:
        cost_sizes: The sum of the magnitudes that each entry of ``cost`` is made of.
        constants: The addends of the objective's constant.
    """

    def __init__(self, program: Program, is_earlier: bool) -> None:
        self.width = program.width
        self.cost = np.array(program.cost)
        self.cost_sizes = np.abs(self.cost)
        self.constants = [float(program.constant)]
        self.kinds: dict[Kind, list[Pieces]] = {}
        for term in program.terms:
            self._add(term, term.internal, is_earlier)
            if (domain := term.rule.domain()) not in (None, term.rule):  # It may be stated again.
                self._add(term._replace(rule=domain), term.internal, is_earlier)
        for term in () if is_earlier else program.implied:
            self._add(term, "implied", is_earlier)

    def has_the_cost_of(self, other: Canonical, tolerance: Tolerance) -> bool:
        sizes = np.maximum(self.cost_sizes, other.cost_sizes)
        allowed = tolerance.own * sizes + tolerance.of_row * (sizes @ tolerance.low) / tolerance.low
        constants = [*self.constants, *(-x for x in other.constants)]
        bulk = math.fsum(map(abs, constants))
        of_constant = tolerance.own * bulk + tolerance.of_row * (bulk + sizes @ tolerance.low)
        is_near = abs(math.fsum(constants)) <= min(of_constant, tolerance.of_constant)
        return is_near and bool((np.abs(self.cost - other.cost) <= allowed).all())

    def sorted(self, kind: Kind, tolerance: Tolerance) -> Pieces | None:
        """Return the pieces of a kind in the order of their keys, or None if there are none."""
        if not (each := self.kinds.get(kind)):
            return None
        K = sparse.vstack([pieces.K for pieces in each], format="csr")
        pieces = Pieces(K, *(np.concatenate([own[k] for own in each]) for k in (1, 2, 3)))
        pieces = pieces.taken(np.argsort(_keys(pieces), kind="stable"))
        if not kind.constrains:
            return pieces
        places = np.arange(pieces.number)
        repeats = _agree(pieces.taken(places[1:]), pieces.taken(places[:-1]), tolerance)
        firsts = np.flatnonzero(np.append(True, ~repeats))
        only_domain = np.logical_and.reduceat(pieces.is_domain, firsts)
        return pieces.taken(firsts)._replace(is_domain=only_domain)

    def _add(self, term: Term, role: Hashable, is_earlier: bool) -> None:
        rule, K = term.rule, term.argument
        given = dict(rule.parameters)
        if term.atom == "Box":
            side = given.pop("side", np.array(math.inf))
            given |= {} if is_earlier else {"side": side}
        columns = [np.broadcast_to(x, rule.part_shape).ravel() for x in given.values()]
        pieces = _pieces(K, self.width, math.prod(rule.part_shape), columns, bool(term.domain))
        pieces = pieces.taken(~_says_nothing(term.atom, pieces))
        if term.atom == "Kink":
            pieces = self._without_linear_part(pieces)
        elif term.atom == "Box":
            pieces = _boxes_with_definite_sign(pieces)
        elif term.atom == "Squares":
            pieces = pieces.times(_signs(pieces) * np.sqrt(pieces.parameters[:, 0]))
            pieces = pieces._replace(parameters=pieces.parameters[:, :0])
        atom, shape = term.atom, K.shape if rule.splits == "whole" else pieces.length
        if atom in ("Semidefinite", "SemidefiniteStack"):
            atom, shape = "Semidefinite", pieces.length
        marks = role, "" if is_earlier else term.domain
        if pieces.number:
            kind = Kind(atom, shape, isinstance(rule, Constraint), marks)
            self.kinds.setdefault(kind, []).append(pieces)

    def _without_linear_part(self, kinks: Pieces) -> Pieces:
        left, right = kinks.parameters.T
        middle = (left + right) / 2
        self.cost += kinks.K.T @ middle
        self.cost_sizes += abs(kinks.K).T @ np.abs(middle)
        self.constants += (middle * kinks.offsets[:, 0]).tolist()
        return kinks.times(_signs(kinks))._replace(parameters=(right - left)[:, None])


def _pieces(
    K: Affine, width: int, count: int, parameters: list[Array], is_domain: bool = False
) -> Pieces:
    matrix = sparse.csr_array((K.weights, (K.rows, K.columns)), (K.size, width))
    matrix.eliminate_zeros()
    offsets = np.broadcast_to(K.offset, K.shape).reshape(count, -1)
    columns = np.reshape(parameters, (len(parameters), count)).T
    return Pieces(matrix, offsets, columns, np.full(count, is_domain))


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


def _keys(pieces: Pieces) -> Array:
    """Return a number for each piece, which is near only for pieces that nearly agree.

    It is a sum of all the piece's numbers with arbitrary weights, each first brought to a size near
    1, so that a large one does not drown the others.
    """
    K, shape = pieces.K, pieces.offsets.shape
    sizes = (abs(K) @ np.ones(K.shape[1])).reshape(shape).sum(axis=1, keepdims=True)
    sizes[sizes == 0] = 1.0
    directions = (K @ _arbitrary(K.shape[1], 0)).reshape(shape) / sizes
    relative = np.hstack([pieces.offsets, np.clip(pieces.parameters, -1e101, 1e101)]) / sizes
    numbers = np.hstack([directions, np.log(sizes) / 100, np.arcsinh(relative) / 100])
    return (numbers * _arbitrary(numbers.shape[1], 1)).sum(axis=1)


def _agree(first: Pieces, second: Pieces, tolerance: Tolerance) -> Array:
    """Return for each pair of pieces whether all their numbers agree."""
    own, low = tolerance.own, tolerance.low
    of_row = tolerance.of_row * (abs(second.K) @ low + np.abs(second.offsets).ravel())
    beyond = sparse.coo_array(abs(first.K - second.K) - own * abs(second.K))
    differs = np.zeros(first.K.shape[0], bool)
    differs[beyond.row[beyond.data * low[beyond.col] > of_row[beyond.row]]] = True
    distances = np.abs(first.offsets - second.offsets).ravel()
    differs |= distances > own * np.abs(second.offsets).ravel() + of_row
    a, b = first.parameters, second.parameters
    is_near = np.abs(finite(a) - finite(b)) <= own * np.abs(finite(b))
    is_near &= np.isinf(a) == np.isinf(b)
    return ~differs.reshape(first.offsets.shape).any(axis=1) & is_near.all(axis=1)


def _is_among(pieces: Pieces, others: Pieces | None, tolerance: Tolerance) -> Array:
    """Return for each piece whether it agrees with one of the others, which are sorted."""
    found = np.zeros(pieces.number, bool)
    if others is not None:
        following = np.searchsorted(_keys(others), _keys(pieces))
        for places in (following - 1, following):
            found |= _agree(others.taken(np.clip(places, 0, others.number - 1)), pieces, tolerance)
    return found


def _are_same(
    kind: Kind, first: Pieces | None, second: Pieces | None, tolerance: Tolerance
) -> bool:
    if first is None or second is None or first.number != second.number:
        return first is second
    if _agree(first, second, tolerance).all():
        return True
    if not (kind.atom == "Squares" and tolerance.any_root):
        return False
    (one, sizes), (other, _) = (tuple(_quadratic_forms(pieces)) for pieces in (first, second))
    return bool((abs(one - other) - 8 * tolerance.own * sizes).max() <= 0)


def _quadratic_forms(squares: Pieces) -> Iterator[sparse.sparray]:
    """Yield the matrix of the squares' sum, as a form in (x, 1); then that of their magnitudes."""
    rows = sparse.hstack([squares.K, sparse.csr_array(squares.offsets)], format="csr")
    yield rows.T @ rows
    lengths = np.sqrt((rows * rows).sum(axis=0))
    pattern = sparse.coo_array(abs(rows).T @ abs(rows))
    yield sparse.coo_array(
        (lengths[pattern.row] * lengths[pattern.col], pattern.coords), pattern.shape
    )
