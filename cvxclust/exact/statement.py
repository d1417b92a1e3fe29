"""A lowered program, written out as the checker's instance. This step is trusted."""

from __future__ import annotations

from typing import Any

import numpy as np

from cvxclust.base.errors import UnsupportedError
from cvxclust.exact.checker.instance import RULES, Program
from cvxclust.exact.limits import require_program
from cvxclust.model.model import Model
from cvxclust.terms.atoms import Nuclear
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.program import Term
from cvxclust.terms.lowering.lowered import Lowered
from cvxclust.terms.maps import Entries


def stated(lowered: Lowered, model: Model[Any]) -> Program:
    """The instance as the checker reads it, or an error that says why no proof covers it."""
    program, matrix = lowered.program, _matrix(lowered)
    arguments = [term.argument for term in program.terms]
    require_program(matrix.shape, program.width + sum(K.size for K in arguments))
    require_program(matrix.shape, sum(part.nonzeros for K in arguments for part in K.parts))
    instance = {
        "name": model.name,
        "maximise": model.maximise,
        "variables": program.counts,
        "cost": 0.0 if program.cost is None else program.cost,
        "constant": program.constant,
        "matrix": _affine(matrix, program.width),
        "terms": {term.name: _term(term, program.width) for term in program.terms},
    }
    return Program(instance)


def _matrix(lowered: Lowered) -> Affine:
    """The nuclear norm's argument, which a formulation lists first, or else the first variable."""
    if lowered.subject is not None:
        return lowered.subject.real
    terms = lowered.program.terms
    return (
        terms[0].argument if isinstance(terms[0].atom, Nuclear) else lowered.program.blocks[0].real
    )


def _term(term: Term, width: int) -> dict[str, Any]:
    atom: Any = term.atom
    if (kind := type(atom).__name__) not in RULES:
        raise UnsupportedError(
            f"A proof has no exact rule for the atom {kind}, in {term.name}. "
            "Rely on the float64 certificate of the solution."
        )
    shape = term.argument.shape or (1,)
    each = shape if atom.splits == "entries" else (shape[0], 1)
    parameters = {
        name: _compact(value, each) for name, value in atom.parameters().items() if name != "side"
    }
    return {"atom": kind, "internal": term.internal} | parameters | _affine(term.argument, width)


def _affine(K: Affine, width: int) -> dict[str, Any]:
    shape = K.shape or (1,)
    section = {"shape": shape, "offset": _compact(K.offset, shape)}
    if (entries := K.entries) is not None:
        columns = entries.columns
        place = {"first": columns.start} if isinstance(columns, slice) else {"columns": columns}
        return section | place | {"weights": entries.weights}
    parts = [part for part in K.parts if isinstance(part, Entries)]
    if parts and len(parts) == len(K.parts):
        rows = np.tile(np.arange(K.size), len(parts))
        columns = np.concatenate([part.indices for part in parts])
        weights = np.concatenate([np.broadcast_to(part.weights, K.size) for part in parts])
        return section | {"rows": rows, "columns": columns, "weights": _compact(weights)}
    matrix = K.sparse(width).tocoo(copy=True)
    return section | {"rows": matrix.row, "columns": matrix.col, "weights": _compact(matrix.data)}


def _compact(values: Any, shape: tuple[int, ...] | None = None) -> Any:
    """One number, if all are equal."""
    array = np.asarray(values, dtype=float)
    if array.size and (array == array.flat[0]).all():
        return float(array.flat[0])
    return np.broadcast_to(array, shape or array.shape)
