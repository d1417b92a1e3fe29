"""A point of arbitrary numbers, at which a map and CVXPY's expression for it are compared."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cvxclust.base.linalg.factors import Array, random_block
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.program import Block, Program
from cvxclust.terms.lowering.evaluation import NoValue
from cvxclust.terms.maps import Whole
from cvxclust.terms.maps.entries import triangle_cell

DENSE_PROBE = 100_000  # Entries of x, or of a value, up to which a probe forms them.
PICKED = 1000  # Rows of a map that are compared, when x is too long to form.
PERIOD = 4099  # A prime, so that no stride of an array meets the same number again.


class Probe:
    """A point x that repeats a table of random numbers.

    If it is long it is never formed, and ``x`` is None. The entry (i, j) of a matrix variable is
    then ``table[i + j]``, or ``table[2 i + j]`` if it is not symmetric, so that CVXPY can index a
    view of the table.
    """

    def __init__(self, program: Program) -> None:
        self.program = program
        self.table = random_block(PERIOD, 1, np.float64)[:, 0]
        self.x: Array | None = None
        if program.width <= DENSE_PROBE:
            self.x = program.defined(self._repeated(program.width))
        self._images: dict[int, tuple[Affine, Array]] = {}

    def value(self, block: Block) -> Array:
        """Return a variable's value, which may be a view."""
        if self.x is not None:
            return block.value(self.x)
        if (whole := _matrix_of(block)) is not None:
            (rows, columns), step = whole.shape, _step(whole)
            windows = sliding_window_view(self._repeated(step * rows + columns), columns)
            return windows[::step][:rows]
        if block.imag is not None or block.real.size > DENSE_PROBE:
            raise NoValue
        return self.image(block.real, np.arange(block.real.size)).reshape(block.real.shape)

    def rows(self, count: int) -> slice | Array:
        """Return which of that many rows to compare."""
        if self.x is None:
            return np.linspace(0, count - 1, min(count, PICKED)).astype(np.int64)
        return slice(0, count)

    def image(self, value: Affine, rows: slice | Array) -> Array:
        """Return these rows of ``K x + b``."""
        if self.x is not None:
            if id(value) not in self._images:
                self._images[id(value)] = value, value(self.x).ravel()
            return self._images[id(value)][1][rows]
        if self.program.definitions or not all(part.is_explicit for part in value.parts):
            raise NoValue
        rows = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
        value = value if len(rows) == value.size else value.take(rows)
        image = np.zeros(value.size) + np.ravel(value.offset)
        for part in value.parts:
            targets, columns, weights = part.triplets()
            image += np.bincount(targets, weights * self._entries(columns), value.size)
        return image

    def _repeated(self, length: int) -> Array:
        return np.tile(self.table, -(-length // PERIOD))[:length]

    def _entries(self, columns: Array) -> Array:
        """Return these entries of the x that is not formed."""
        places, blocks = columns.copy(), self.program.blocks
        owners = np.searchsorted(self.program.starts, columns, side="right") - 1
        for owner in np.flatnonzero(np.bincount(owners)):
            if (whole := _matrix_of(blocks[owner])) is not None:
                inside = owners == owner
                own, side = columns[inside] - whole.place.start, whole.shape[1]
                i, j = triangle_cell(own, side) if whole.symmetric else np.divmod(own, side)
                places[inside] = _step(whole) * i + j
        return self.table[places % PERIOD]


def _matrix_of(block: Block) -> Whole | None:
    return block.real.whole if block.imag is None else None


def _step(whole: Whole) -> int:
    return 1 if whole.symmetric else 2
