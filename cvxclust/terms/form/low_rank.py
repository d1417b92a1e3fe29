"""A program restated so that one matrix is held as factors, and is never part of x.

The matrix T is the argument of a nuclear norm or of a semidefinite cone. It must be one variable X,
entry by entry: ``T = weights * X + shift``. Every other term then reads T through a ``MatrixMap``,
and the other variables through an ordinary map of a short x. If T is wide, its transpose is held.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from cvxclust.base.linalg.cells import Cells, Reads
from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.structured import LowRank
from cvxclust.terms.atoms import Atom
from cvxclust.terms.atoms.on_factors import OnFactors
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.lines import Lines, lines_of
from cvxclust.terms.form.matrix_maps import (
    FewCells,
    MatrixMap,
    MostCells,
    Sides,
    of_coefficients,
    selection_of,
)
from cvxclust.terms.form.program import Block, Cost, Definition, Duals, Program, Term
from cvxclust.terms.maps import Entries, Map, Product, Selection, Sparse
from cvxclust.terms.maps.entries import triangle_cell

__all__ = ["LowRankForm", "MatrixMap", "MatrixVariable"]

Split = tuple[MatrixMap | None, Map | None]


class MatrixVariable:
    """The variable X that T is made of. It splits maps of x into maps of T and of the short x.

    In the short x, X has one entry, and the later variables move up.
    """

    def __init__(self, block: Block, argument: Affine, symmetric: bool) -> None:
        self.block = block
        self.argument = argument  # T, as a function of x.
        self.symmetric = symmetric
        rows, columns = argument.shape
        self.wide = rows < columns
        self.shape = (columns, rows) if self.wide else (rows, columns)  # Of what is held.
        self.place = block.span.start

    @classmethod
    def of(cls, program: Program, term: Term) -> MatrixVariable | None:
        """Return the variable that is this term's argument, if the term can act on factors."""
        if (atom := term.atom.on_factors) is None:
            return None
        T, span = term.argument, None
        if atom.symmetric:
            span = T.whole.place if T.whole and T.whole.symmetric and not T.shifted else None
        elif T.weighted is not None:
            span = T.weighted.span
        elif T.entries is not None and T.entries.has_no_empty_row:
            span = T.entries.span
        for block in program.blocks:
            if block.span == span and block.imag is None and not block.auxiliary:
                return cls(block, T, atom.symmetric)
        return None

    def short_columns(self, columns: slice | Array) -> Array:
        """Return the places in the short x of columns that are not X's."""
        if isinstance(columns, slice):
            columns = np.arange(columns.start, columns.stop)
        return np.where(columns >= self.block.span.stop, columns - (self.block.size - 1), columns)

    def split_coefficients(self, part: Selection) -> Split:
        span, (m, n) = self.block.span, self.argument.shape
        if (entries := part.entries) is not None and self._is_read_whole(entries):
            weights = entries.weights / self._weights_at(slice(None))
            return MostCells(Entries(slice(0, m * n), weights), self.shape, self.place), None
        rows, columns, values = part.triplets()
        inside, rest = (columns >= span.start) & (columns < span.stop), None
        if not inside.all():
            others = self.short_columns(columns[~inside])
            rest = selection_of(rows[~inside], others, values[~inside], part.rows)
            rows, columns, values = rows[inside], columns[inside], values[inside]
        if not len(rows):
            return None, rest
        i, j = self._cells_of(columns)
        values = values / self._weights_at((i, j))
        i, j = (j, i) if self.wide else (i, j)
        return of_coefficients(Reads(rows, i, j, values), part.rows, self.shape, self.place), rest

    def split_product(self, product: Product) -> Split | None:
        whole = product.inner.whole
        if whole is None or whole.place != self.block.span:
            if (inner := product.inner.on_matrix(self)) is None:
                return None
            if inner[0] is None:
                return None, inner[1] and replace(product, inner=inner[1])
        elif whole.shape == product.shape:
            A, B = product.left, product.right
            if whole.flipped:
                A, B = (None if side is None else side.T for side in (B, A))
            if sides := self._sides(Lines(A, B, whole.flipped), whole.scale, product.outer):
                return sides, None
        if product.nonzeros > self.argument.size:
            return None
        return self.split_coefficients(Sparse(product.sparse()))

    def as_sides(self, argument: Affine) -> Sides | None:
        """Return the whole of a map as one product, if it only adds up a few of X's rows or columns."""
        parts, span = argument.parts, self.block.span
        (m, n), size = self.argument.shape, argument.size
        if self.symmetric or (size % m and size % n) or not 0 < 2 * size < m * n:
            return None
        listed = [part for part in parts if isinstance(part, Selection)]
        if not parts or len(listed) < len(parts):
            return None
        targets, columns, values = map(np.concatenate, zip(*(p.triplets() for p in listed), strict=True))
        if not len(columns) or columns.min() < span.start or columns.max() >= span.stop:
            return None
        lines = lines_of(Reads(targets, *self._cells_of(columns), values), size, (m, n))
        return lines and self._sides(lines, 1.0, Entries(slice(0, size)))

    def centre(self) -> LowRank | None:
        """Return ``-shift``, as the matrix is held. So X is made of ``T + centre``."""
        if (T := self.argument.weighted) is not None:
            found = (
                LowRank(T.rows[:, None], (T.columns * T.centre)[:, None])
                if T.centre.any()
                else None
            )
        elif self.argument.shifted:
            shift = np.broadcast_to(self.argument.offset, self.argument.shape)
            found = (
                LowRank(np.eye(len(shift)), -shift.T)
                if self.wide
                else LowRank(-shift, np.eye(shift.shape[1]))
            )
        else:
            return None
        return found and (LowRank(*found[::-1]) if self.wide else found)

    def factors_of_variable(self, matrix: LowRank) -> LowRank | None:
        """Return X for this T, unless the weights or the shift would raise its rank far."""
        lines, centre = self._line_weights(), self.centre()
        if lines is None or (centre is not None and centre.left.shape[1] > 1):
            return None
        if centre is not None:
            matrix = LowRank(*(np.hstack(pair) for pair in zip(matrix, centre, strict=True)))
        left, right = matrix[::-1] if self.wide else matrix
        return LowRank(left / lines[0][:, None], right / lines[1][:, None])

    def dense_variable(self, matrix: LowRank) -> Array:
        """Return X for this T, as a new array."""
        if (factors := self.factors_of_variable(matrix)) is not None:
            dense = factors.dense()
            if self.symmetric:  # Its two triangles may differ in their last bits.
                dense = np.add(dense, dense.T, out=dense)
                dense *= 0.5
            return dense.reshape(self.block.real.shape)
        T = LowRank(*matrix[::-1]).dense() if self.wide else matrix.dense()
        T -= self.argument.offset
        return (T.ravel() / self._weights_at(slice(None))).reshape(self.block.real.shape)

    def _sides(self, lines: Lines, scale: float, outer: Selection) -> Sides | None:
        """Return ``scale outer(A X B)`` as a map of the matrix that is held, less its shift."""
        if (weights := self._line_weights()) is None:
            return None
        A = scale * (1.0 if lines.left is None else lines.left) / weights[0]
        B = ((1.0 if lines.right is None else lines.right.T) / weights[1]).T
        A, B = (B.T, A.T) if self.wide else (A, B)
        shape, flipped = (len(A), B.shape[-1]), lines.flipped != self.wide
        if outer.entries is not None and outer.entries.span == slice(0, shape[0] * shape[1]):
            return Sides(A, B, MostCells(outer, shape, self.place, flipped))
        rows, places, values = outer.triplets()
        i, j = np.divmod(places, shape[0])[::-1] if flipped else np.divmod(places, shape[1])
        return Sides(A, B, of_coefficients(Reads(rows, i, j, values), outer.rows, shape, self.place))

    def _is_read_whole(self, entries: Entries) -> bool:
        """Do the rows read the matrix that is held, cell by cell and in order?"""
        if self.symmetric:
            return entries.whole is not None and entries.whole.place == self.block.span
        return entries.span == self.block.span and entries.has_no_empty_row and not self.wide

    def _cells_of(self, columns: Array) -> tuple[Array, Array]:
        places, side = columns - self.place, self.argument.shape[1]
        if self.symmetric:
            return triangle_cell(places, side)
        i = places // side
        return i, places - i * side

    def _weights_at(self, cells: tuple[Array, Array] | slice) -> Values:
        if isinstance(cells, tuple) and (T := self.argument.weighted) is not None:
            return T.rows[cells[0]] * T.columns[cells[1]]
        assert self.argument.entries is not None
        weights = self.argument.entries.weights
        if isinstance(weights, float) or isinstance(cells, slice):
            return weights
        return weights.reshape(self.argument.shape)[cells]

    def _line_weights(self) -> tuple[Array, Array] | None:
        """Return a weight for each row and for each column, if the weights are their products."""
        if (T := self.argument.weighted) is not None:
            return T.rows, T.columns
        weights, (m, n) = self._weights_at(slice(None)), self.argument.shape
        return (np.full(m, weights), np.ones(n)) if isinstance(weights, float) else None


@dataclass(frozen=True, eq=False)
class LowRankForm:
    """``program`` is the ``stated`` one, restated around T. Its terms are all the others.

    Rows that read no variable, as a mask leaves them, are dropped from a term that splits by
    entries. ``live`` has the places of the rest, by the term's name.
    """

    stated: Program
    program: Program
    variable: MatrixVariable
    live: Mapping[str, Array]

    @classmethod
    def of(cls, stated: Program) -> LowRankForm | None:
        """Return None unless the program has just one spectral term, which can act on factors."""
        variable = matrix_variable(stated)
        if variable is None:
            return None
        (norm,) = (term for term in stated.terms if term.atom.spectral)
        terms, costs, live, constant = [], [], {}, stated.constant
        for term in (term for term in stated.terms if term is not norm):
            rows = _live_rows(term)
            if rows is not None:
                constant += _idle_value(term, rows)
                live[term.name] = rows
                atom = on_rows(term.atom, term.argument.shape, rows)
                term = replace(term, atom=atom, argument=term.argument.take(rows))
            if (argument := _restated(term.argument, variable)) is None:
                return None
            terms.append(replace(term, argument=argument))
        for cost in stated.costs:
            if (argument := _restated(cost.argument.with_offset(0.0), variable)) is None:
                return None
            costs.append(Cost(argument, cost.weights))
            constant += float(np.sum(cost.weights * argument.offset)) if argument.shifted else 0.0
        implied = []
        for term in (term for term in stated.implied if not term.atom.spectral):
            if (argument := _restated(term.argument, variable)) is None:
                return None
            implied.append(replace(term, argument=argument))
        definitions = [_restated_definition(item, variable) for item in stated.definitions]
        if not np.isfinite(constant) or None in definitions:
            return None
        program = replace(
            stated,
            blocks=tuple(_in_short_x(block, variable) for block in stated.blocks),
            terms=tuple(terms),
            costs=tuple(costs),
            constant=constant,
            definitions=tuple(filter(None, definitions)),
            inside={},
            low_rank=replace(norm, argument=Affine(variable.shape, ())),
            low_rank_place=stated.terms.index(norm),
            idle_place=variable.place,
            implied=tuple(implied),
        )
        return cls(stated, program, variable, live)

    @property
    def norm(self) -> Term:
        """The spectral term, with an argument of the shape that is held."""
        assert self.program.low_rank is not None
        return self.program.low_rank

    @property
    def atom(self) -> OnFactors:
        assert self.norm.atom.on_factors is not None
        return self.norm.atom.on_factors

    def own_duals(self, stated: Mapping[str, Array]) -> Duals:
        """Return those of the stated program's duals that fit, on the live rows."""
        shapes = {term.name: term.argument.shape for term in self.stated.terms}
        duals = {}
        for term in (term for term in self.program.terms if term.name in stated):
            y = np.asarray(stated[term.name], dtype=float)
            if y.shape == shapes[term.name]:
                duals[term.name] = y.ravel()[self.live[term.name]] if term.name in self.live else y
        return duals

    def stated_dual(self, name: str, y: Array) -> Array:
        """Return a term's dual on all of its rows. An idle row has its atom's own gradient."""
        if name not in self.live:
            return y
        (term,) = (term for term in self.stated.terms if term.name == name)
        offset = np.broadcast_to(term.argument.offset, term.argument.shape).copy()
        whole = term.atom.gradient(offset)
        whole = _subgradient(term.atom, offset) if whole is None else whole
        whole.flat[self.live[name]] = y
        return whole


def matrix_variable(program: Program) -> MatrixVariable | None:
    """Return the variable that a program could hold as factors. This is quick to tell."""
    spectral = [term for term in program.terms if term.atom.spectral]
    if len(spectral) != 1 or spectral[0].internal:
        return None
    return MatrixVariable.of(program, spectral[0])


def on_rows(atom: Atom, shape: tuple[int, ...], rows: Array) -> Atom:
    """Return an atom that splits by entries, on only these flat places of its argument."""
    return atom.mapped(lambda values: np.broadcast_to(values, shape).ravel()[rows])


def _restated(argument: Affine, variable: MatrixVariable) -> Affine | None:
    sides = variable.as_sides(argument)
    splits = [(sides, None)] if sides else [part.on_matrix(variable) for part in argument.parts]
    if None in splits:
        return None
    on_matrix = [split[0] for split in splits if split and split[0] is not None]
    others = tuple(split[1] for split in splits if split and split[1] is not None)
    listed = [part.cells for part in on_matrix if part.cells is not None]
    if len(listed) > 1:  # One pass over the factors' rows is quicker than several.
        on_matrix = [part for part in on_matrix if part.cells is None]
        on_matrix.append(FewCells(Cells.joined(listed), variable.place))
    restated = Affine(argument.shape, others, argument.offset, tuple(on_matrix))
    if on_matrix and (centre := variable.centre()) is not None:
        shift = sum(part.apply(centre) for part in on_matrix)
        return restated.with_offset(argument.offset + np.reshape(shift, argument.shape))
    return restated


def _restated_definition(definition: Definition, variable: MatrixVariable) -> Definition | None:
    span, function, arguments = definition
    restated = [_restated(argument, variable) for argument in arguments]
    if None in restated:
        return None
    start = int(variable.short_columns(np.array(span.start)))
    return Definition(slice(start, start + span.stop - span.start), function, tuple(filter(None, restated)))


def _in_short_x(block: Block, variable: MatrixVariable) -> Block:
    if block is variable.block:
        return Block.plain(block.name, variable.place, (1,))
    if block.span.start < variable.place:
        return block
    start = int(variable.short_columns(np.array(block.span.start)))
    real = _restated(block.real, variable)
    assert real is not None
    imag = block.imag and _restated(block.imag, variable)
    return replace(block, span=slice(start, start + block.size), real=real, imag=imag)


def _live_rows(term: Term) -> Array | None:
    """Return the rows that read some variable, if a mask has left others that read none."""
    parts = [part.entries for part in term.argument.parts]
    if term.atom.splits != "entries" or any(p is None or p.has_no_empty_row for p in parts):
        return None
    used = np.zeros(term.argument.size, dtype=bool)
    for part in parts:
        used |= part is not None and part.weights != 0
    return None if used.all() or not used.any() else np.flatnonzero(used)


def _idle_value(term: Term, live: Array) -> float:
    """Return the term's value on its other rows. It is infinite if they break a constraint."""
    argument = term.argument
    idle = np.ones(argument.size, dtype=bool)
    idle[live] = False
    atom = on_rows(term.atom, argument.shape, idle)
    offset = np.broadcast_to(argument.offset, argument.shape).ravel()[idle]
    domain = atom.domain()
    if domain is not None and np.any(domain.violation(offset, offset).distance):
        return np.inf
    return atom.value(offset)


def _subgradient(atom: Atom, z: Array) -> Array:
    """A prox step gives a subgradient at its end, which a very short step keeps at z."""
    step = 1e-7 * (float(np.abs(z[z != 0]).min()) if z.any() else 1.0)
    return atom.project_dual((z - atom.prox(z, step)) / step)
