"""The variable X that a matrix T is made of, when T is held as factors.

T is the argument of a nuclear norm or of a semidefinite cone. For a norm it is X entry by entry,
``T = weights * X + shift``; if that is wide, its transpose is held. For a cone there are three ways
in which people declare X. Each class splits a map of x into a ``MatrixMap`` of T, and an ordinary
map of the other variables. Those are in a *short x*, where X has one entry and the rest move up.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from cvxclust.base.linalg.cells import Reads
from cvxclust.base.linalg.factors import Array, Values, random_block
from cvxclust.base.linalg.structured import LowRank
from cvxclust.terms.atoms.base import ROUNDING
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.lines import Lines, lines_of
from cvxclust.terms.form.matrix_maps import (
    MatrixMap,
    MostCells,
    Sides,
    of_coefficients,
    selection_of,
)
from cvxclust.terms.form.program import Block, Program, Term
from cvxclust.terms.maps import Entries, Map, Product, Selection, Sparse, Whole
from cvxclust.terms.maps.entries import triangle_cell

Split = tuple[MatrixMap | None, Map | None]


class MatrixVariable:
    """X under a nuclear norm.

    Attributes:
        argument: T, as a function of x.
        shape: That of the matrix that is held.
        place: X's one entry in the short x.
    """

    symmetric = False

    def __init__(self, block: Block, argument: Affine) -> None:
        self.block = block
        self.argument = argument
        rows, columns = argument.shape
        self.wide = rows < columns
        self.shape = (columns, rows) if self.wide else (rows, columns)
        self.place = block.span.start

    def is_symmetry(self, term: Term) -> bool:
        """Is the term ``X == X.T``, for an X that is held symmetric but not declared so?"""
        return False

    def loses_by_symmetry(self, restated: Program) -> bool:
        """Could such an X do better if it were not symmetric?"""
        return False

    def short_columns(self, columns: slice | Array) -> Array:
        """Return the places in the short x of columns that are not X's."""
        if isinstance(columns, slice):
            columns = np.arange(columns.start, columns.stop)
        return np.where(columns >= self.block.span.stop, columns - (self.block.size - 1), columns)

    def split_coefficients(self, part: Selection) -> Split:
        """Return a listed map's part on T, and its part on the short x. Either may be None."""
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
        reads = self._reads(rows, columns, values)
        return of_coefficients(reads, part.rows, self.shape, self.place), rest

    def split_product(self, product: Product) -> Split | None:
        """Return the like for ``A X B``, or None if that would have to be written out at length."""
        whole = product.inner.whole
        if whole is None or whole.place != self.block.span:
            if (inner := product.inner.on_matrix(self)) is None:
                return None
            if inner[0] is None:
                return None, inner[1] and replace(product, inner=inner[1])
        elif whole.shape == product.shape and self.block.real.shape == self.argument.shape:
            A, B = product.left, product.right
            if whole.flipped:
                A, B = (None if side is None else side.T for side in (B, A))
            if sides := self._sides(Lines(A, B, whole.flipped), whole.scale, product.outer):
                return sides, None
        if product.nonzeros > self.argument.size:
            return None
        return self.split_coefficients(Sparse(product.sparse()))

    def as_sides(self, argument: Affine) -> Sides | None:
        """Return a map as one product, if it only adds up a few of X's rows or columns."""
        parts, span = argument.parts, self.block.span
        (m, n), size = self.argument.shape, argument.size
        if (size % m and size % n) or not 0 < 2 * size < m * n:
            return None
        listed = [part for part in parts if isinstance(part, Selection)]
        if not parts or len(listed) < len(parts):
            return None
        targets, columns, values = map(
            np.concatenate, zip(*(p.triplets() for p in listed), strict=True)
        )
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
            return factors.dense().reshape(self.block.real.shape)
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
        return Sides(
            A, B, of_coefficients(Reads(rows, i, j, values), outer.rows, shape, self.place)
        )

    def _reads(self, rows: Array, columns: Array, values: Array) -> Reads:
        """Return these coefficients on X as reads of the matrix that is held."""
        i, j = self._cells_of(columns)
        values = values / self._weights_at((i, j))
        return Reads(rows, j, i, values) if self.wide else Reads(rows, i, j, values)

    def _is_read_whole(self, entries: Entries) -> bool:
        """Do the rows read the matrix that is held, cell by cell and in order?"""
        return entries.span == self.block.span and entries.has_no_empty_row and not self.wide

    def _cells_of(self, columns: Array) -> tuple[Array, Array]:
        places, side = columns - self.place, self.argument.shape[1]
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


class SymmetricVariable(MatrixVariable):
    """X is declared symmetric, so x has its upper triangle. T is ``scale`` times X."""

    symmetric = True

    def __init__(self, block: Block, argument: Affine, scale: float) -> None:
        super().__init__(block, argument)
        self.scale = scale

    def as_sides(self, argument: Affine) -> Sides | None:
        return None

    def dense_variable(self, matrix: LowRank) -> Array:
        """One array for both factors makes NumPy compute one triangle, and mirror it exactly."""
        root = matrix.left / math.sqrt(abs(self.scale))
        dense = np.dot(root, root.T)
        return dense if self.scale > 0 else np.negative(dense, out=dense)

    def _is_read_whole(self, entries: Entries) -> bool:
        return entries.whole is not None and entries.whole.place == self.block.span

    def _cells_of(self, columns: Array) -> tuple[Array, Array]:
        return triangle_cell(columns - self.place, self.shape[0])

    def _weights_at(self, cells: tuple[Array, Array] | slice) -> Values:
        return self.scale


class SquareVariable(SymmetricVariable):
    """X is a plain square variable, and T is a multiple of its symmetric part, as in ``X >> 0``.

    Only symmetric X are tried. That loses nothing if a constraint asks for it, or if no term can
    tell X from its transpose.
    """

    def is_symmetry(self, term: Term) -> bool:
        box, pair = term.atom.box, _with_transpose(term.argument)
        if box is None or not box.is_point or np.any(box.lower) or pair is None:
            return False
        return pair[0].place == self.block.span and pair[0].scale == -pair[1].scale

    def loses_by_symmetry(self, restated: Program) -> bool:
        """Each map is tried on a random matrix and on its transpose."""
        u, v = np.hsplit(random_block(self.shape[0], 2, np.float64), 2)
        for K in restated.arguments:
            one, other = (
                sum(p.apply(LowRank(*uv)) for p in K.matrix_parts) for uv in ((u, v), (v, u))
            )
            if np.any(np.abs(one - other) > ROUNDING * sum(p.row_sums(1) for p in K.matrix_parts)):
                return True
        return False

    def _is_read_whole(self, entries: Entries) -> bool:
        return MatrixVariable._is_read_whole(self, entries)

    def _cells_of(self, columns: Array) -> tuple[Array, Array]:
        return MatrixVariable._cells_of(self, columns)


class HermitianVariable(MatrixVariable):
    """``X = A + iB`` is Hermitian, and T stands for ``[[A, -B], [B, A]]``.

    T need not have that pattern. Each entry of X is read as the mean of its two places in T, and
    those means make a semidefinite X of any semidefinite T.
    """

    symmetric = True

    @classmethod
    def fits(cls, block: Block, argument: Affine) -> bool:
        """Is the argument that real matrix, at a random value of this variable?"""
        if block.imag is None or argument.entries is None or argument.shifted:
            return False
        side = argument.shape[0] // 2
        if block.size != side**2 or block.real.shape != (side, side) or block.real.whole is None:
            return False
        columns = argument.entries.indices[
            np.broadcast_to(argument.entries.weights, argument.size) != 0
        ]
        if columns.min() < block.span.start or columns.max() >= block.span.stop:
            return False
        x = np.random.default_rng(0).standard_normal(
            max(block.span.stop, argument.entries.indices.max() + 1)
        )
        A, B = block.real(x), block.imag(x)
        return np.array_equal(argument(x), np.block([[A, -B], [B, A]]))

    def as_sides(self, argument: Affine) -> Sides | None:
        return None

    def factors_of_variable(self, matrix: LowRank) -> LowRank | None:
        return None

    def dense_variable(self, matrix: LowRank) -> Array:
        upper, lower = np.vsplit(matrix.left, 2)
        across = np.dot(lower, upper.T)
        both = np.hstack([upper, lower])
        return (np.dot(both, both.T) + 1j * (across - across.T)) / 2

    def _is_read_whole(self, entries: Entries) -> bool:
        return False

    def _reads(self, rows: Array, columns: Array, values: Array) -> Reads:
        """x has A's upper triangle, and then B's without its diagonal."""
        side, places = self.shape[0] // 2, columns - self.place
        is_real = places < side * (side + 1) // 2
        of_A = triangle_cell(np.where(is_real, places, 0), side)
        of_B = triangle_cell(np.where(is_real, 0, places - side * (side + 1) // 2), side - 1)
        i, j = np.where(is_real, of_A[0], of_B[0]), np.where(is_real, of_A[1], of_B[1] + 1)
        shift, sign = np.where(is_real, 0, side), np.where(is_real, 0.5, -0.5)
        twice = (i + shift, i + side - shift), (j, j + side), (0.5 * values, sign * values)
        return Reads(np.repeat(rows, 2), *(np.stack(pair, axis=1).ravel() for pair in twice))


def matrix_variable(program: Program) -> MatrixVariable | None:
    """Return the variable that a program could hold as factors. This is quick to tell."""
    spectral = [term for term in program.terms if term.atom.spectral]
    if len(spectral) != 1 or spectral[0].internal or (atom := spectral[0].atom.on_factors) is None:
        return None
    T = spectral[0].argument
    for block in (block for block in program.blocks if not block.auxiliary):
        if atom.symmetric and HermitianVariable.fits(block, T):
            return HermitianVariable(block, T)
        if block.imag is not None:
            continue
        if not atom.symmetric:
            if _span_read_by_entry(T) == block.span:
                return MatrixVariable(block, T)
        elif T.whole and T.whole.symmetric and T.whole.place == block.span and not T.shifted:
            return SymmetricVariable(block, T, T.whole.scale)
        elif (pair := _with_transpose(T)) and pair[0].place == block.span:
            return (
                SquareVariable(block, T, 2 * pair[0].scale)
                if pair[0].scale == pair[1].scale
                else None
            )
    return None


def symmetry_dual(T: Affine, difference: Affine, both: Array) -> Array:
    """Return the dual of ``b (X - X') == 0``, where the cone is on ``T = a (X + X')``.

    ``both`` is the dual that T would need if the cone took it all. The cone takes its symmetric
    part.
    """
    of_cone, of_difference = _with_transpose(T), _with_transpose(difference)
    assert of_cone is not None and of_difference is not None
    return (both - both.T) * (of_cone[0].scale / (2 * of_difference[0].scale))


def _span_read_by_entry(T: Affine) -> slice | None:
    if T.weighted is not None:
        return T.weighted.span
    return T.entries.span if T.entries is not None and T.entries.has_no_empty_row else None


def _with_transpose(argument: Affine) -> tuple[Whole, Whole] | None:
    """Return the parts of ``a X + b X'``, in that order, if the argument is that."""
    if argument.weighted is not None or argument.shifted or len(argument.parts) != 2:
        return None
    first, second = (part.whole for part in argument.parts)
    if (
        first is None
        or second is None
        or first.place != second.place
        or first.flipped == second.flipped
    ):
        return None
    return (second, first) if first.flipped else (first, second)
