"""A program restated so that one matrix is held as factors, and is never part of x.

The matrix T is the argument of a nuclear norm or of a semidefinite cone, and is made of one
variable X, which may be weighted and shifted (``matrix_variable.py``). Every other term then reads
T through a ``MatrixMap``, which undoes those weights, and the other variables through an ordinary
map of a short x.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from cvxclust.base.linalg.cells import Cells
from cvxclust.base.linalg.factors import Array
from cvxclust.terms.atoms import Atom
from cvxclust.terms.atoms.on_factors import OnFactors
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.matrix_maps import (
    FewCells,
)
from cvxclust.terms.form.matrix_variable import MatrixVariable, matrix_variable
from cvxclust.terms.form.program import Block, Cost, Definition, Duals, Program, Term


@dataclass(frozen=True, eq=False)
class LowRankForm:
    """``program`` is the ``stated`` one, restated around T. Its terms are all the others.

    Rows that read no variable, as a mask leaves them, are dropped from a term that splits by
    entries. ``live`` has the places of the rest, by the term's name. ``symmetry`` is the
    stated term ``X == X.T``, if there is one, which the factors meet by themselves.
    """

    stated: Program
    program: Program
    variable: MatrixVariable
    live: Mapping[str, Array]
    symmetry: Term | None = None

    @classmethod
    def of(cls, stated: Program) -> LowRankForm | None:
        """Return None unless the program has just one spectral term, which can act on factors."""
        if (variable := matrix_variable(stated)) is None:
            return None
        (norm,) = (term for term in stated.terms if term.atom.spectral)
        symmetry = next(filter(variable.is_symmetry, stated.terms), None)
        others = [term for term in stated.terms if term is not norm and term is not symmetry]
        others, live, constant = _without_idle_rows(others, stated.constant)
        try:
            terms = _restated_terms(others, variable)
            implied = _restated_terms((t for t in stated.implied if not t.atom.spectral), variable)
            costs = tuple(Cost(_restated(K.with_offset(0.0), variable), w) for K, w in stated.costs)
            definitions = tuple(_restated_definition(one, variable) for one in stated.definitions)
        except _NotOnFactors:
            return None
        constant += sum(float(np.sum(weights * K.offset)) for K, weights in costs if K.shifted)
        if not np.isfinite(constant):
            return None
        if symmetry is not None:  # It holds exactly, and keeps its row of the KKT table.
            implied += (replace(symmetry, argument=Affine((1,), ())),)
        program = replace(
            stated,
            blocks=tuple(_in_short_x(block, variable) for block in stated.blocks),
            terms=terms,
            costs=costs,
            constant=constant,
            definitions=definitions,
            inside={},
            low_rank=replace(norm, argument=Affine(variable.shape, ())),
            low_rank_place=stated.terms.index(norm),
            idle_place=variable.place,
            implied=implied,
        )
        if symmetry is None and variable.loses_by_symmetry(program):
            return None
        return cls(stated, program, variable, live, symmetry)

    @property
    def norm(self) -> Term:
        """The spectral term, with an argument of the shape that is held."""
        assert self.program.low_rank is not None
        return self.program.low_rank

    @property
    def atom(self) -> OnFactors:
        assert self.norm.atom.on_factors is not None
        return self.norm.atom.on_factors

    @property
    def dense_duals(self) -> list[str]:
        """The names of the terms whose duals follow from the others, and are as large as T."""
        return [term.name for term in (self.norm, self.symmetry) if term is not None]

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


def on_rows(atom: Atom, shape: tuple[int, ...], rows: Array) -> Atom:
    """Return an atom that splits by entries, on only these flat places of its argument."""
    return atom.mapped(lambda values: np.broadcast_to(values, shape).ravel()[rows])


class _NotOnFactors(Exception):
    """A map cannot be applied to factors."""


def _without_idle_rows(
    terms: list[Term], constant: float
) -> tuple[list[Term], dict[str, Array], float]:
    """Return the terms on their live rows, those rows, and the constant with the others' value."""
    kept, live = [], {}
    for term in terms:
        if (rows := _live_rows(term)) is not None:
            constant += _idle_value(term, rows)
            live[term.name] = rows
            atom = on_rows(term.atom, term.argument.shape, rows)
            term = replace(term, atom=atom, argument=term.argument.take(rows))
        kept.append(term)
    return kept, live, constant


def _restated_terms(terms: Iterable[Term], variable: MatrixVariable) -> tuple[Term, ...]:
    return tuple(replace(term, argument=_restated(term.argument, variable)) for term in terms)


def _restated(argument: Affine, variable: MatrixVariable) -> Affine:
    """Return the same array, as a function of T and the short x."""
    sides = variable.as_sides(argument)
    splits = [(sides, None)] if sides else [part.on_matrix(variable) for part in argument.parts]
    if None in splits:
        raise _NotOnFactors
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


def _restated_definition(definition: Definition, variable: MatrixVariable) -> Definition:
    span, function, arguments = definition
    start = int(variable.short_columns(np.array(span.start)))
    restated = tuple(_restated(argument, variable) for argument in arguments)
    return Definition(slice(start, start + span.stop - span.start), function, restated)


def _in_short_x(block: Block, variable: MatrixVariable) -> Block:
    if block is variable.block:
        return Block.plain(block.name, variable.place, (1,))
    if block.span.start < variable.place:
        return block
    start = int(variable.short_columns(np.array(block.span.start)))
    real = _restated(block.real, variable)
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
