"""Reading a few entries of a large expression, or all the entries of many small ones.

``trace(L @ X)`` and ``(X - M)[i, j]`` need only some entries of an expression that is as large as
the matrix. A loop writes thousands of expressions such as ``u @ Z @ u``, and a map for each of
their nodes would cost far more than its numbers. In both cases the wanted entries are passed down
the trees instead, as ``Picks``, until they reach a variable. Nodes that are alike are passed
together, as one array with a leading axis, so the work in Python is one small step a node.

Each step is exact: it replaces an entry of a linear atom by the weighted entries of its arguments
that make it up. Every argument is visited, even with no picks, so that no variable or domain is
lost.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.terms.deadline import require_time
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.lowering import internals
from cvxclust.terms.lowering.constants import SHORT, Constants, Matrix
from cvxclust.terms.lowering.merging import MANY
from cvxclust.terms.lowering.outlines import has_complex_argument, is_constant, outline
from cvxclust.terms.lowering.picks import Picks, by_owner, compact, gathered
from cvxclust.terms.lowering.places import (
    addends_of_places,
    arrangement,
    before_broadcast,
    by_row,
    diagonal,
    sources,
)
from cvxclust.terms.lowering.support import support
from cvxclust.terms.maps import Map, algebra

FEW = 3  # Picks are passed down one expression if it has over this many entries for each of them,
SMALL = 100  # and over this many in all.
PICKS_A_NODE = 3000  # So many cost about as much as reading one node as a map.

Nodes = Sequence[cp.Expression]


class _Reached(NamedTuple):
    """Picks that have reached an array whose map is known; or, with no array, constant entries."""

    value: Affine | None
    picks: Picks
    entries: Array | None = None


class Picker:
    """Passes picks down expressions, and sums what they reach.

    Where they can go no further, ``whole`` reads some alike nodes, one after another. ``has_read``
    says whether a node's whole map is at hand already.
    """

    def __init__(
        self,
        constants: Constants,
        whole: Callable[[Nodes], Affine],
        has_read: Callable[[cp.Expression], bool],
    ) -> None:
        self.constants = constants
        self.whole = whole
        self.has_read = has_read

    def picked(self, nodes: Nodes, picks: Picks) -> Affine:
        """Return those sums of the entries of real expressions, which are numbered in turn."""
        return _assembled(list(self._reached(nodes, picks, are_alike=False)), picks.length)

    def own_picks(self, node: cp.Expression) -> Affine | None:
        """Return a linear node as a vector, if it needs only a few entries of its argument."""
        if max(part.size for part in node.args) <= max(SMALL, FEW * node.size):
            return None
        return self.passed_down(node)

    def passed_down(self, node: cp.Expression) -> Affine | None:
        """Return a linear node as a vector, if its entries can be passed to its arguments."""
        steps = self._passed_down([node], Picks.of(np.arange(node.size)))
        return None if steps is None else _assembled(list(steps), node.size)

    def _reached(self, nodes: Nodes, picks: Picks, are_alike: bool = True) -> Iterator[_Reached]:
        """Yield where the picks end. The arguments in one slot of alike nodes are alike too."""
        for alike, own in _sorted(nodes, picks, are_alike):
            require_time()
            first = alike[0]
            if is_constant(first):
                yield _Reached(None, own, self.constants.at(alike, own.places))
                continue
            is_worthwhile = len(alike) > 1 or (
                first.size > max(SMALL, FEW * len(own.places)) and not self.has_read(first)
            )
            steps = self._passed_down(alike, own) if is_worthwhile else None
            yield from self._read_whole(alike, own) if steps is None else steps

    def _read_whole(self, nodes: Nodes, picks: Picks) -> Iterator[_Reached]:
        """Large nodes are read one by one, since joining them would list all their entries."""
        if len(nodes) == 1 or nodes[0].size <= SHORT:
            yield _Reached(self.whole(nodes), picks)
            return
        owners, places = np.divmod(picks.places, nodes[0].size)
        for node, chosen in zip(nodes, by_owner(owners, len(nodes)), strict=True):
            yield _Reached(self.whole([node]), picks.subset(chosen, places[chosen]))

    def _passed_down(self, nodes: Nodes, picks: Picks) -> Iterator[_Reached] | None:
        """Return what the picks of alike nodes reach, or None if they cannot be passed down."""
        first = nodes[0]
        kind = type(first)
        if isinstance(first, cp.Variable) or has_complex_argument(first):
            return None
        if not internals.have_the_same_settings(nodes):
            return None
        if kind is internals.Add:
            return self._through_sum(nodes, picks)
        if kind is internals.Negate:
            return self._reached(_arguments(nodes), picks.moved(picks.places, -1.0))
        if kind in internals.WRAPS or kind in (cp.conj, cp.real):
            return self._reached(_arguments(nodes), picks)
        if kind in (cp.multiply, internals.Divide):
            return self._through_weights(nodes, picks)
        if kind is cp.MulExpression:
            return self._through_product(nodes, picks)
        if kind in (cp.Sum, cp.Trace):
            return self._through_reduction(nodes, picks)
        if kind in internals.INDEXING:
            return self._reached(
                _arguments(nodes), picks.moved(indexed_places(nodes, picks.places))
            )
        if kind in internals.MOVING:
            owners, own = _owners(nodes, picks.places)
            places, weights = sources(first, own)
            moved = picks.moved(owners * first.args[0].size + places, weights)
            return self._reached(_arguments(nodes), moved)
        if kind in internals.REARRANGING and len(nodes) > 1:
            self.constants.builder.require_room(first.size)
            owners, own = _owners(nodes, picks.places)
            table, weights = arrangement(first)
            places = owners * sum(part.size for part in first.args) + table.ravel()[own]
            moved = picks.moved(
                places, weights if np.ndim(weights) == 0 else np.ravel(weights)[own]
            )
            return self._reached([part for node in nodes for part in node.args], moved, False)
        return None

    def _through_sum(self, nodes: Nodes, picks: Picks) -> Iterator[_Reached]:
        """The addends of a long sum are themselves the work of a loop, so they go on together."""
        parts = nodes[0].args
        each = [_in_argument(nodes, slot, picks.places) for slot in range(len(parts))]
        if len(parts) <= MANY:
            for slot, places in enumerate(each):
                yield from self._reached(_arguments(nodes, slot), picks.moved(places))
            return
        firsts = len(nodes) * np.cumsum([0, *(part.size for part in parts[:-1])])
        places = (np.array(each).T + firsts).ravel()
        addends = [node.args[slot] for slot in range(len(parts)) for node in nodes]
        yield from self._reached(addends, picks.expanded(places, len(parts)), are_alike=False)

    def _through_weights(self, nodes: Nodes, picks: Picks) -> Iterator[_Reached]:
        """Pass picks through an entrywise product or quotient, by changing their weights."""
        slot = 0 if is_constant(nodes[0].args[0]) else 1
        values = self.constants.at(_arguments(nodes, slot), _in_argument(nodes, slot, picks.places))
        factors = compact(values if type(nodes[0]) is cp.multiply else 1 / values)
        moved = picks.moved(_in_argument(nodes, 1 - slot, picks.places), factors)
        return self._reached(_arguments(nodes, 1 - slot), moved)

    def _through_reduction(self, nodes: Nodes, picks: Picks) -> Iterator[_Reached] | None:
        """An entry of a sum or a trace picks a line of its argument, less what a mask hides."""
        first, inner = nodes[0], _arguments(nodes)
        size, shape = inner[0].size, inner[0].shape
        if type(first) is cp.Trace:
            lines = np.arange(first.size)[:, None] * shape[-1] ** 2 + diagonal(shape[-1])
        elif first.size == 1 and support(self.constants, inner[0]) is not None:
            return self._through_masked_sums(inner, picks)
        elif len(nodes) > 1 and size <= PICKS_A_NODE:
            lines = by_row(np.arange(size).reshape(shape), first.axis if shape else None)
        else:
            return None
        owners, own = _owners(nodes, picks.places)
        places = (np.reshape(owners * size, (-1, 1)) + lines[own]).ravel()
        return self._reached(inner, picks.expanded(places, lines.shape[1]))

    def _through_masked_sums(self, inner: Nodes, picks: Picks) -> Iterator[_Reached] | None:
        """Pass each sum's picks to the entries that its mask keeps, if every sum has a mask."""
        lines = []
        for owner, node in enumerate(inner):
            if (places := support(self.constants, node)) is None:
                return None
            lines.append(places + owner * node.size)
        stored, counts = _lines(np.cumsum([0, *map(len, lines)]), picks.places)
        return self._reached(inner, picks.expanded(np.concatenate(lines)[stored], counts))

    def _through_product(self, nodes: Nodes, picks: Picks) -> Iterator[_Reached] | None:
        """An entry of ``A @ X`` picks the entries of X that the nonzeros of one row of A meet."""
        slot = 0 if is_constant(nodes[0].args[0]) else 1
        factor, other = nodes[0].args[slot], nodes[0].args[1 - slot]
        if not (0 < factor.ndim <= 2 and 0 < other.ndim <= 2 and factor.size):
            return None
        if (forms := self._dense_forms(nodes, picks)) is not None:
            return iter([forms])
        matrix = self._rows_met(_arguments(nodes, slot), slot)
        inner, count = matrix.shape[1], matrix.shape[0] // len(nodes)
        nonzeros = np.count_nonzero(matrix) if isinstance(matrix, np.ndarray) else matrix.nnz
        if nonzeros > matrix.shape[0] * max(inner / FEW, FEW):  # It is dense.
            expected = len(picks.places) * nonzeros / matrix.shape[0]
            if len(nodes) == 1 or expected > PICKS_A_NODE * len(nodes):
                return None

        # Each pick is of one row of that matrix, and of one line ``across`` the other operand.
        owners, own = _owners(nodes, picks.places)
        lines = other.size // inner
        row, across = np.divmod(own, lines) if slot == 0 else np.divmod(own, count)[::-1]
        starts, columns, data = _compressed(matrix)
        rows = owners * count + row
        self.constants.builder.require_room((starts[rows + 1] - starts[rows]).sum())
        stored, counts = _lines(starts, rows)
        bases = np.repeat(owners * other.size + (across if slot == 0 else across * inner), counts)
        places = bases + columns[stored].astype(np.int64) * (lines if slot == 0 else 1)
        expanded = picks.expanded(places, counts, data[stored])
        return self._reached(_arguments(nodes, 1 - slot), expanded)

    def _rows_met(self, factors: Nodes, slot: int) -> Matrix:
        """Return the rows of left factors, or the columns of right ones, one under another."""
        if factors[0].ndim == 1:
            return self.constants.stack(factors)
        values = [self.constants.matrix(factor) for factor in factors]
        rows = [value.T if slot else value for value in values]
        if len(rows) == 1:
            return rows[0]
        if all(isinstance(own, np.ndarray) for own in rows):
            return np.vstack(rows)
        return sparse.vstack([sparse.csr_array(own) for own in rows], format="csr")

    def _dense_forms(self, nodes: Nodes, picks: Picks) -> _Reached | None:
        """Many of ``u @ Z @ v``, with long dense u and v, are the diagonal of ``U Z V'``."""
        first = nodes[0]
        left = first.args[0]
        if len(nodes) == 1 or first.shape or type(left) is not cp.MulExpression:
            return None
        matrix = left.args[1]
        if not is_constant(left.args[0]) or matrix.ndim != 2 or matrix.size <= PICKS_A_NODE:
            return None
        if is_constant(left) or any(node.args[0].args[1] is not matrix for node in nodes):
            return None
        if has_complex_argument(left):
            return None
        U = self.constants.stack([node.args[0].args[0] for node in nodes])
        V = self.constants.stack(_arguments(nodes, 1))
        if np.count_nonzero(U) * np.count_nonzero(V) <= PICKS_A_NODE * len(nodes) ** 2:
            return None
        if (value := self.whole([matrix])).shifted:
            return None
        forms = value.reshaped(matrix.shape).after(U).before(V.T)
        return _Reached(forms, picks.moved(picks.places * (len(nodes) + 1)))


def _sorted(nodes: Nodes, picks: Picks, are_alike: bool) -> Iterator[tuple[Nodes, Picks]]:
    """Yield each group of distinct, alike nodes, with the picks of their entries alone."""
    if len(nodes) == 1:
        yield nodes, picks
        return
    identities = list(map(id, nodes))
    distinct = dict(zip(identities, nodes, strict=True))
    if len(distinct) == 1:
        yield nodes[:1], picks.moved(picks.places % max(nodes[0].size, 1))
        return
    if len(distinct) == len(nodes) and (are_alike or len(set(map(outline, nodes))) == 1):
        yield nodes, picks
        return

    groups: dict[int, list[cp.Expression]] = {}
    for node in distinct.values():
        groups.setdefault(outline(node), []).append(node)
    where: dict[int, tuple[int, int, int]] = {}  # A node's group, its first place there, its size.
    for group, alike in enumerate(groups.values()):
        size = alike[0].size
        where |= {id(node): (group, member * size, size) for member, node in enumerate(alike)}
    group_of, firsts, sizes = np.array([where[identity] for identity in identities]).T
    ends = np.cumsum(sizes)
    owners = np.searchsorted(ends, picks.places, side="right")
    places = picks.places + (firsts - ends + sizes)[owners]
    for alike, chosen in zip(groups.values(), by_owner(group_of[owners], len(groups)), strict=True):
        yield alike, picks.subset(chosen, places[chosen])


def _assembled(reached: list[_Reached], length: int) -> Affine:
    """Return the sum of what the picks have reached."""
    offset: Values = 0.0
    on_x: list[Picks] = []
    others: list[Map] = []
    for value, picks, entries in reached:
        if value is not None and value.shifted:
            entries = np.broadcast_to(value.offset, value.shape).flat[picks.places]
        if entries is not None and entries.any():
            offset = offset + picks.summed(entries)
        for part in value.parts if value is not None and len(picks.places) else ():
            if part.entries is None:
                others.append(part.then(picks.selection()))
            else:
                columns, weights = part.entries.lookup(picks.places)
                on_x.append(picks.moved(np.asarray(columns), weights))
    if len(on_x) > 2 * algebra.MOST_PARTS:
        on_x = [Picks.joined(on_x)]
    parts = algebra.added([*(picks.selection() for picks in on_x), *others], length)
    return Affine((length,), parts, offset)


def _arguments(nodes: Nodes, slot: int = 0) -> Nodes:
    return [node.args[slot] for node in nodes]


def _owners(nodes: Nodes, places: Array) -> tuple[int | Array, Array]:
    """Return which of the alike nodes each place is in, and the place within that node."""
    if len(nodes) == 1:
        return 0, places
    owners = places // nodes[0].size
    return owners, places - owners * nodes[0].size


def _in_argument(nodes: Nodes, slot: int, places: Array) -> Array:
    """Return the places among the arguments in this slot that broadcast to these of the nodes."""
    shape, smaller = nodes[0].shape, nodes[0].args[slot].shape
    if smaller == shape:
        return places
    padded = (1,) * (len(shape) - len(smaller)) + smaller
    return before_broadcast(places, (len(nodes), *shape), (len(nodes), *padded))


def indexed_places(nodes: Nodes, places: Array) -> Array:
    """Return the places among their arguments that indexing nodes take to these."""
    size, inner = nodes[0].size, nodes[0].args[0]
    addends = addends_of_places(inner.shape)
    if len(nodes) > 1 and inner.size <= SHORT * len(nodes):  # One table then serves them all.
        addends = [sum(addends[1:], addends[0])]
    found = _owners(nodes, places)[0] * inner.size
    for addend in addends:
        taken = internals.indexed(nodes, addend)
        if size <= FEW * SMALL or size * len(nodes) <= FEW * len(places):
            found = found + np.ravel(taken if len(nodes) > 1 else taken[0])[places]
        else:
            found = found + gathered(len(nodes), size, places, _entries_of(taken))
    return np.asarray(found)


def _entries_of(arrays: list[Array]) -> Callable[[int, Array], Array]:
    return lambda k, places: arrays[k].flat[places]


def _lines(starts: Array, lines: Array) -> tuple[Array, Array]:
    """Return the numbers from ``starts[i]`` to ``starts[i + 1]`` for each line i, and how many."""
    counts = starts[lines + 1] - starts[lines]
    shifts = starts[lines] - np.cumsum(counts) + counts
    return np.repeat(shifts, counts) + np.arange(counts.sum()), counts


def _compressed(matrix: Matrix) -> tuple[Array, Array, Array]:
    """Return where each row starts, and the columns and values of the nonzeros."""
    if isinstance(matrix, np.ndarray):
        rows, columns = np.nonzero(matrix)
        return np.searchsorted(rows, np.arange(len(matrix) + 1)), columns, matrix[rows, columns]
    rows = sparse.csr_array(matrix)
    return rows.indptr, rows.indices, rows.data
