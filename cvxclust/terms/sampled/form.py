"""``min lam ||T||_* + mu/2 ||T||_F^2 + sum_k f_k(S_k(T) + E_k e + b_k)``, read off a program.

T is the norm's argument, each f_k is smooth, and S reads a few cells of T. The free ``effects`` e
are all the other variables. If T is wide, ``cells`` and every factor are of its transpose.
"""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from cvxclust.base.linalg.cells import Cells, Reads
from cvxclust.base.linalg.factors import Array
from cvxclust.terms.atoms import Huber, Logistic, Nuclear, SquaredHinge, Squares
from cvxclust.terms.form.affine import Affine, Weighted
from cvxclust.terms.form.program import Block, Program, Term
from cvxclust.terms.maps import Entries, Map, Sparse

SMOOTH = Squares | SquaredHinge | Huber | Logistic
MOST_READS = 8  # Entries of x that a loss's row reads, on average. More are a dense map's.


@dataclass(frozen=True, eq=False)
class Sampled:
    """``losses`` is a program in e alone, whose terms are the rows that read any variable.

    ``live`` has their places in the terms of ``program``, and ``spans`` those in ``S(T)``.
    """

    program: Program
    norm: Term
    block: Block  # The variable that T is made of.
    losses: Program
    live: tuple[Array | slice, ...]
    spans: tuple[slice, ...]
    cells: Cells

    @property
    def atom(self) -> Nuclear:
        assert isinstance(self.norm.atom, Nuclear)
        return self.norm.atom

    @property
    def wide(self) -> bool:
        return self.cells.shape != self.norm.argument.shape

    @cached_property
    def rows(self) -> list[tuple[Term, slice]]:
        return list(zip(self.losses.terms, self.spans, strict=True))

    def arguments(self, read: Array, effects: Array) -> Array:
        """All the losses' arguments, in the place of ``read = S(T)``."""
        for term, span in self.rows:
            argument = term.argument
            read[span] += argument(effects) if argument.parts else argument.offset
        return read

    def gradient(self, z: Array) -> Array:
        parts: Any = [term.atom.gradient(z[span]) for term, span in self.rows]
        return (np.concatenate(parts) if len(parts) > 1 else parts[0]).astype(z.dtype, copy=False)

    def by_name(self, values: Array) -> dict[str, Array]:
        return {term.name: values[span] for term, span in self.rows}


def norm_and_block(program: Program) -> tuple[Term, Block] | None:
    """The nuclear norm and its variable, if the program has this form. It is quick to tell."""
    others = [term for term in program.terms if not isinstance(term.atom, SMOOTH)]
    if len(others) != 1 or len(program.terms) < 2 or program.cost is not None:
        return None
    (norm,), losses = others, [term.argument for term in program.terms if term is not others[0]]
    if not (isinstance(norm.atom, Nuclear) and norm.atom.weight > 0):
        return None
    if any(block.auxiliary or not block.is_plain for block in program.blocks):
        return None
    if any(sum(part.nonzeros for part in K.parts) > MOST_READS * K.size for K in losses):
        return None
    if isinstance(norm.argument, Weighted):
        span: Any = norm.argument.span
    elif (entries := norm.argument.entries) is not None and np.all(entries.weights != 0):
        span = entries.columns
    else:
        return None
    own = [block for block in program.blocks if isinstance(span, slice) and block.span == span]
    return (norm, own[0]) if own else None


def sampled(program: Program) -> Sampled | None:
    if (found := norm_and_block(program)) is None:
        return None
    norm, block = found
    terms, lives, spans, reads, constant, count = [], [], [], [], program.constant, 0
    for term in program.terms:
        if term is norm:
            continue
        live = _live_rows(term.argument)
        constant += _idle_value(term, live)
        argument, own = _split(term.argument, live, norm.argument, block, program.width, count)
        terms.append(replace(term, atom=_on_rows(term, live), argument=argument))
        lives.append(live)
        spans.append(slice(count, count := count + argument.size))
        reads += own
    if not reads:
        return None
    rows, columns = norm.argument.shape
    if rows < columns:
        reads = [part._replace(rows=part.columns, columns=part.rows) for part in reads]
    cells = Cells.of((max(rows, columns), min(rows, columns)), count, reads)
    effects = tuple(
        Block.plain(b.name, b.span.start - block.size * (b.span.start > block.span.start), shape)
        for b, shape in ((b, b.real.shape) for b in program.blocks if b is not block)
    )
    losses = Program(effects, tuple(terms), constant=constant)
    return Sampled(program, norm, block, losses, tuple(lives), tuple(spans), cells)


def _live_rows(argument: Affine) -> Array | slice:
    """A mask that multiplies the argument leaves rows that read nothing."""
    weights = [part.weights if isinstance(part, Entries) else 1.0 for part in argument.parts]
    if not weights or any(isinstance(weight, float) for weight in weights):
        return slice(None)
    used: Any = weights[0] != 0
    for weight in weights[1:]:
        used |= weight != 0
    return slice(None) if used.all() else np.flatnonzero(used)


def _at(values: float | Array, shape: tuple[int, ...], rows: Array | slice) -> Any:
    return values if isinstance(values, float) else np.broadcast_to(values, shape).ravel()[rows]


def _on_rows(term: Term, rows: Array | slice) -> Any:
    atom: Any = term.atom
    shape = term.argument.shape
    return replace(atom, **{f.name: _at(getattr(atom, f.name), shape, rows) for f in fields(atom)})


def _idle_value(term: Term, live: Array | slice) -> float:
    if isinstance(live, slice):
        return 0.0
    offset = np.broadcast_to(term.argument.offset, term.argument.shape).ravel()
    idle = offset != 0 if not isinstance(term.atom, Logistic) else np.ones(len(offset), bool)
    idle[live] = False
    return _on_rows(term, idle).value(offset[idle]) if idle.any() else 0.0


def _triples(part: Map, live: Array | slice) -> tuple[Array, Array, Array]:
    """The rows, columns and values of a map's entries."""
    if not isinstance(part, Entries):
        matrix = part.sparse().tocoo()
        return matrix.row, matrix.col.astype(np.int64), matrix.data
    if isinstance(part.columns, slice) and not isinstance(live, slice):
        columns = live + part.columns.start
    else:
        columns = part.indices[live]
    weights = np.broadcast_to(part.weights, part.rows)[live]
    return np.arange(len(columns), dtype=np.uint32), columns, weights


def _split(
    argument: Affine, live: Array | slice, T: Affine, block: Block, width: int, first: int
) -> tuple[Affine, list[Reads]]:
    """``E e + b``, and S with its targets counted from ``first``."""
    size = argument.size if isinstance(live, slice) else len(live)
    offset, reads, others = _at(argument.offset, argument.shape, live), [], []
    for part in argument.parts:
        rows, columns, values = _triples(part, live)
        if width > block.size:
            inside = (columns >= block.span.start) & (columns < block.span.stop)
            if not inside.all():
                moved = columns - block.size * (columns >= block.span.stop)
                others.append((values[~inside], rows[~inside], moved[~inside]))
                rows, columns, values = rows[inside], columns[inside], values[inside]
            columns = columns - block.span.start
        if not len(rows):
            continue
        i = columns // T.shape[1]
        i, j = i.astype(np.uint32), (columns - i * T.shape[1]).astype(np.uint32)
        if isinstance(T, Weighted):
            weights, centre = T.rows[i] * T.columns[j], T.centre[j] if T.centre.any() else 0.0
        else:
            weights = _at(T.entries.weights, (T.size,), columns)  # type: ignore[union-attr]
            centre = T.shifted and -_at(T.offset, T.shape, columns) / weights
        if np.any(centre):
            offset = offset + np.bincount(rows, values * centre, size)
        reads.append(Reads(rows + first, i, j, values / weights))
    if not others:
        return Affine((size,), (), offset), reads
    from scipy import sparse

    values, rows, columns = map(np.concatenate, zip(*others, strict=True))
    matrix = sparse.csr_array((values, (rows, columns)), (size, width - block.size))
    return Affine((size,), (Sparse(matrix),), offset), reads
