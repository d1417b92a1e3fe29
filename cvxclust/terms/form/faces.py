"""Equalities that hold a semidefinite matrix Z to a face of its cone, and cones stated twice.

``a'Z a = 0`` forces ``Z a = 0``. A centred Gram matrix, ``sum(Z) == 0``, is the common case. No
feasible Z is then strictly inside the cone, and the equality may have no finite multiplier, so a
solver crawls and finds no bound. Such an equality is folded into the cone, as its null space.
The result is the same problem, in which that equality is implied.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cvxclust.base.linalg.definite import off_null_space
from cvxclust.base.linalg.factors import Array
from cvxclust.terms.atoms import Semidefinite
from cvxclust.terms.form.program import Block, Duals, Program, Term
from cvxclust.terms.maps import Map, Whole
from cvxclust.terms.maps.entries import triangle_cell, triangle_place

EXACT = 1e-14  # Two coefficients that agree to this share are one number, rounded twice.


def on_faces(program: Program) -> Program:
    """Return the program with each cone on its face, and without the terms that this implies."""
    cones: dict[int, Term] = {}
    terms = {term.name: term for term in program.terms}
    for term in program.terms:
        if (whole := _semidefinite_variable(term)) is not None:
            is_repeat = cones.setdefault(whole.place.start, term) is not term
            if is_repeat:
                del terms[term.name]
    for cone in cones.values():
        normals = []
        for term in list(terms.values()):
            if (found := null_vectors(term, cone.argument.parts[0])) is not None:
                normals.append(found)
                del terms[term.name]
        if normals:
            basis, sizes, _ = np.linalg.svd(np.hstack(normals), full_matrices=False)
            null_space = basis[:, sizes > 1e-10 * sizes[0]]
            if null_space.shape[1] == len(null_space):  # Only zero is left, which needs no face.
                return program
            terms[cone.name] = replace(cone, atom=Semidefinite(null_space))
    implied = tuple(term for term in program.terms if term.name not in terms)
    return (
        replace(program, terms=tuple(terms.values()), implied=program.implied + implied)
        if implied
        else program
    )


def restored_duals(reduced: Program, dual: Duals) -> Duals:
    """Return duals for the constraints as they were stated, from those of ``on_faces``.

    What a cone's dual has off its face goes to the equalities that made the face, by least squares.
    If ``a'Z a = 0`` has no finite multiplier, that is the nearest there is.
    """
    dual = {term.name: np.zeros(term.argument.shape) for term in reduced.implied} | dual
    for cone in (term for term in reduced.terms if term.name in dual):
        if (Z := _semidefinite_variable(cone)) is None or cone.atom.on_factors is None:
            continue
        y = (dual[cone.name] + dual[cone.name].T) / 2
        dual[cone.name] = off_null_space(y, cone.atom.on_factors.null_space)
        rest = Z.scale * (y - dual[cone.name])
        for term in reduced.implied:
            if term.atom.box is not None and null_vectors(term, Z) is not None:
                dual[term.name], rest = _multipliers_for(term, Z, rest, reduced.width)
            elif (twin := _semidefinite_variable(term)) is not None and twin.place == Z.place:
                # The constraint that the user wrote gets the dual, not the variable's attribute.
                dual[term.name] = dual[cone.name] * (Z.scale / twin.scale)
                dual[cone.name] = np.zeros_like(y)
                cone, Z = term, twin
    return dual


def _multipliers_for(term: Term, Z: Whole, target: Array, width: int) -> tuple[Array, Array]:
    """Return the term's dual whose ``K'y``, as a symmetric matrix, is nearest; and what is left."""
    from scipy.sparse.linalg import LinearOperator, lsqr

    block, size = Block.symmetric("", Z.place.start, Z.shape[0]), term.argument.size

    def as_matrix(y: Array) -> Array:
        pulled = np.zeros(width)
        term.argument.add_adjoint(y, pulled)
        both = block.value(pulled)  # An entry off the diagonal stands for two.
        return (both + np.diag(both.diagonal())).ravel() / 2

    def of_matrix(flat: Array) -> Array:
        x = np.zeros(width)
        x[Z.place] = block.flatten(flat.reshape(Z.shape))
        return term.argument.linear(x).ravel()

    y = lsqr(LinearOperator((target.size, size), as_matrix, of_matrix), target.ravel(), iter_lim=4)[
        0
    ]
    y = term.atom.project_dual(y.reshape(term.argument.shape))
    return y, target - as_matrix(y).reshape(target.shape)


def _semidefinite_variable(term: Term) -> Whole | None:
    """Return the symmetric variable that this term holds to be semidefinite, if it does."""
    atom = term.atom.on_factors
    if atom is None or not atom.symmetric or term.argument.shifted:
        return None
    whole = term.argument.whole
    return whole if whole is not None and whole.symmetric and whole.scale > 0 else None


def null_vectors(term: Term, variable: Map) -> Array | None:
    """Return columns N such that the term says just ``Z N = 0`` of a semidefinite Z, if it does."""
    box, argument, Z = term.atom.box, term.argument, variable.whole
    if box is None or Z is None or len(argument.parts) != 1 or np.any(argument.offset):
        return None
    is_equality = box.is_point and not np.any(box.lower)
    if not is_equality and (np.any(box.upper) or np.any(box.lower > 0)):
        return None
    part = argument.parts[0]
    product = part.product
    if product is not None and (inner := product.inner.whole) and inner.place == Z.place:
        if product.shape != Z.shape:  # It multiplies a reshaped Z, such as ``vec(Z)``.
            return None
        if product.left is None or product.right is None:  # Z a = 0, as it stands.
            picks, core = product.outer.entries, slice(0, np.prod(product.core_shape))
            reads_all = picks is not None and picks.span == core and picks.has_no_empty_row
            side = product.right if product.left is None else product.left.T
            return side if is_equality and reads_all else None
        if product.core_shape != (1, 1):
            return None
        multiples = inner.scale * product.outer.apply(np.ones(1))
        forms = [(multiple * product.left[0], product.right[:, 0]) for multiple in multiples]
    elif part.is_explicit and argument.size == Z.shape[0] and is_equality:
        return _multiplied_vector(part, Z)
    elif part.is_explicit and argument.size < Z.shape[0]:
        forms = list(_row_forms(part, Z))
    else:
        return None
    if len(forms) < argument.size or not all(_is_square(*form, is_equality) for form in forms):
        return None
    return np.column_stack([vector / np.linalg.norm(vector) for _, vector in forms])


def _multiplied_vector(part: Map, Z: Whole) -> Array | None:
    """Return a as a column, if the map is ``Z a`` written out row by row."""
    matrix, side = part.sparse(), Z.shape[0]
    first = slice(*matrix.indptr[:2])  # It reads the first row of Z, which is stored first.
    columns, values = matrix.indices[first] - Z.place.start, matrix.data[first]
    if (
        not values.any()
        or columns.min() < 0
        or columns.max() >= side
        or matrix.nnz != side * len(values)
    ):
        return None
    i, j = np.arange(side)[:, None], columns[None, :]
    places = Z.place.start + triangle_place(np.minimum(i, j), np.maximum(i, j), side)
    if places.max() >= matrix.shape[1]:
        return None
    found = matrix[np.repeat(np.arange(side), len(values)), places.ravel()].reshape(places.shape)
    return np.bincount(columns, values, side)[:, None] if (found == values).all() else None


def _row_forms(part: Map, Z: Whole) -> Iterator[tuple[Array, Array]]:
    """Yield u and v for each row that is ``u'Z v``, until one is not."""
    matrix, side = part.sparse(), Z.shape[0]
    for start, stop in zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True):
        places, values = matrix.indices[start:stop] - Z.place.start, matrix.data[start:stop]
        if not len(places) or places.min() < 0 or places.max() >= Z.place.stop - Z.place.start:
            return
        i, j = triangle_cell(places, side)
        values = np.where(i == j, values, values / 2)  # A stored entry stands for two.
        if i[0] != j[0]:
            return
        first = np.zeros(side)
        first[j[i == i[0]]] = values[i == i[0]]
        count, scaled = np.count_nonzero(first), first / values[0]
        is_outer = (np.abs(first[i] * scaled[j] - values) <= EXACT * np.abs(values)).all()
        if not is_outer or len(values) != count * (count + 1) // 2:
            return
        yield first, scaled


def _is_square(u: Array, v: Array, either_sign: bool) -> bool:
    """Is ``u'Z v`` a positive multiple of ``v'Z v``; or with ``either_sign``, any multiple?"""
    if not (u.any() and v.any()):
        return False
    ratio = float(u @ v) / float(v @ v)
    is_parallel = bool((np.abs(u - ratio * v) <= EXACT * np.abs(u)).all())
    return is_parallel and (either_sign or ratio > 0)
