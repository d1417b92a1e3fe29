"""A lowered program, written out as the checker's instance.

This step is trusted: the checker proves things of whatever instance it is given. So nothing here
is simplified. Each term keeps its atom's name and parameters, and its map becomes a list of
coefficients. ``rounding.py`` adds how far those numbers may be from the user's problem.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cvxclust.base.errors import UnsupportedError
from cvxclust.exact.checker.fields import Section, Shape, Values
from cvxclust.exact.checker.instance import RULES, Program
from cvxclust.exact.limits import require_program
from cvxclust.terms import atoms

if TYPE_CHECKING:
    from cvxclust.exact.rounding import Rounding
    from cvxclust.model.model import Model
    from cvxclust.terms.form.affine import Affine
    from cvxclust.terms.form.program import Term
    from cvxclust.terms.lowering.lowered import Lowered


def stated(lowered: Lowered, model: Model) -> tuple[Program, Rounding | None]:
    """Return the instance as the checker reads it, and how it differs from the user's problem.

    A built-in formulation lists its own terms. With nothing added to it, nothing is rounded.
    Raises ``UnsupportedError`` or ``TooLargeError``, with the reason, if no proof covers it.
    """
    program = lowered.program
    if not program.width:
        raise UnsupportedError("A proof needs a problem with a variable, and this one has none.")
    matrix, width = _matrix(lowered), program.width
    implied = [term for term in program.implied if not term.internal]
    arguments = [term.argument for term in (*program.terms, *implied)]
    require_program(matrix.shape, width + sum(K.size for K in arguments))
    require_program(matrix.shape, sum(K.nonzeros for K in arguments))
    instance = {
        "name": model.name,
        "maximise": model.maximise,
        "variables": program.counts,
        "cost": 0.0 if program.cost is None else program.cost,
        "constant": program.constant,
        "matrix": _affine(matrix, width),
        "terms": {term.name: _term(term, width) for term in program.terms},
    }
    if not lowered.variables:
        return Program(instance), None
    from cvxclust.exact.rounding import rounding_of  # It loads CVXPY.

    rounding = rounding_of(lowered, model.penalties)
    optional = {
        "implied": {term.name: _term(term, width) for term in implied},
        "rounding": rounding.share,
        "approximations": rounding.unbounded,
    }
    return Program(instance | {key: x for key, x in optional.items() if x}), rounding


def _matrix(lowered: Lowered) -> Affine:
    """Return the array whose signs are sought.

    In a built-in formulation that is the argument of the nuclear norm, which is listed first; or
    with no norm, the first variable.
    """
    if lowered.subject is not None and lowered.subject.real.size:
        return lowered.subject.real
    for term in lowered.program.terms[:1]:
        if term.atom.spectral:
            return term.argument
    return lowered.program.blocks[0].real


def _term(term: Term, width: int) -> Section:
    """A rule goes by its atom's name, which a class from elsewhere may have as well."""
    kind = type(term.atom).__name__
    if kind not in RULES or type(term.atom) is not getattr(atoms, kind):
        raise UnsupportedError(
            f"A proof has no exact rule for the atom {kind}, in {term.name}. "
            "Rely on the float64 certificate of the solution."
        )
    shape = term.argument.shape or (1,)
    each = shape if term.atom.splits == "entries" else (shape[0], 1)
    section: dict[str, object] = {"atom": kind, "internal": term.internal}
    if term.of_domain and not term.internal:
        section["domain"] = term.of_domain
    for name, value in term.atom.parameters().items():
        if name != "side" or np.isfinite(value).any():  # Most boxes have no cap on their scale.
            section[name] = _compact(value, each)
    return section | _affine(term.argument, width)


def _affine(K: Affine, width: int) -> dict[str, object]:
    """Maps of single entries are listed one after another, so that no sum of them is rounded."""
    shape = K.shape or (1,)
    section = {"shape": shape, "offset": _compact(K.offset, shape)}
    if (entries := K.entries) is not None:
        place = (
            {"columns": entries.columns} if entries.span is None else {"first": entries.span.start}
        )
        return section | place | {"weights": entries.weights}
    singles = [part.entries for part in K.parts if part.entries is not None]
    if singles and len(singles) == len(K.parts):
        rows = np.tile(np.arange(K.size), len(singles))
        columns = np.concatenate([part.indices for part in singles])
        weights = np.concatenate([np.broadcast_to(part.weights, K.size) for part in singles])
        return section | {"rows": rows, "columns": columns, "weights": _compact(weights)}
    matrix = K.sparse(width).tocoo(copy=True)
    return section | {"rows": matrix.row, "columns": matrix.col, "weights": _compact(matrix.data)}


def _compact(values: Values, shape: Shape | None = None) -> Values:
    """Return one number if all are equal, and otherwise an array of this shape."""
    array = np.asarray(values, dtype=float)
    if array.size and (array == array.flat[0]).all():
        return float(array.flat[0])
    return np.broadcast_to(array, shape or array.shape)
