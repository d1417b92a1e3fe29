"""What a user hands over as a point or a dual, checked and put under the program's own names."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cvxclust.base.answers import Labels, labels_of
from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array
from cvxclust.model.model import Model
from cvxclust.model.solution import Solution
from cvxclust.terms.form.program import Block
from cvxclust.terms.lowering.lowered import Lowered


class Given(NamedTuple):
    """Values of some variables, and that of the model's matrix if it is an expression of them."""

    values: dict[str, Array]
    matrix: Array | None = None


def given_point(model: Model[Any], lowered: Lowered, candidate: Any) -> Given:
    blocks = {block.name: block for block in lowered.program.blocks if not block.auxiliary}
    if isinstance(candidate, Solution):
        primal = candidate.pair.primal
        shared = {name: primal[name] for name in blocks if name in primal}
        candidate = shared if len(shared) == len(blocks) else candidate.matrix
    if not isinstance(candidate, Mapping):
        if (block := _bare_block(lowered, list(blocks.values()), candidate)) is None:
            assert lowered.subject is not None
            is_complex = lowered.subject.imag is not None
            return Given({}, _array(candidate, model.shape, "The candidate", is_complex))
        candidate = {block.name: candidate}
    values = {}
    for key, value in candidate.items():
        block = blocks[_name(key, lowered, blocks)]
        shape, what = block.real.shape, f"The candidate's {block.name}"
        values[block.name] = _array(value, shape, what, block.imag is not None)
        if shape == model.shape:
            values[block.name] = in_order_of(
                model.labels, labels_of(value), values[block.name], what
            )
    if not values:
        raise InputError(f"The candidate is empty. The variables are {', '.join(blocks)}.")
    return Given(values)


def in_order_of(wanted: Labels | None, given: Labels | None, matrix: Array, what: str) -> Array:
    """A frame's rows and columns are matched by label, unless they are only numbered from 0."""
    for axis, (theirs, ours) in enumerate(zip(given or (), wanted or (), strict=False)):
        if theirs.equals(ours):
            continue
        theirs, ours = theirs.map(str), ours.map(str)
        if theirs.is_unique and ours.is_unique and ours.isin(theirs).all():
            matrix = matrix.take(theirs.get_indexer(ours), axis)
        elif list(theirs) not in (list(ours), list(map(str, range(len(ours))))):
            absent = [*ours[~ours.isin(theirs)], *ours[ours.duplicated()], ours[0]][0]
            raise InputError(
                f"{what} has other labels than the model: it needs one {('row', 'column')[axis]} "
                f"{absent!r}. Give it the model's labels, or none."
            )
    return matrix


def given_duals(model: Model[Any], lowered: Lowered, dual: Any) -> dict[str, Array]:
    """From a list in the order of ``problem.constraints``, or a dict by constraint or by term."""
    if dual is None:
        return {}
    if not isinstance(dual, Mapping):
        rules = model.problem.constraints
        if not isinstance(dual, Sequence) or len(dual) != len(rules):
            raise InputError(
                f"dual must be a dict by constraint, or a list with one value for each of the "
                f"problem's {len(rules)} constraints."
            )
        dual = dict(zip(rules, dual, strict=True))
    shapes = {term.name: term.argument.shape for term in lowered.program.terms}
    by_term, by_rule = {}, {}
    for key, value in ((key, value) for key, value in dual.items() if value is not None):
        if not isinstance(key, str):
            by_rule[id(key)] = value
        elif key in shapes:
            by_term[key] = _array(value, shapes[key], f"The dual {key}")
        else:
            raise InputError(f"dual names no term: {key!r}. The terms are {', '.join(shapes)}.")
    if not by_rule:
        return by_term
    if not set(by_rule) <= {id(rule) for rule in model.problem.constraints}:
        raise InputError("dual has a key that is not one of model.problem.constraints.")

    def value_of(rule: Any) -> Array | None:
        if id(rule) not in by_rule:
            return None
        return _array(by_rule[id(rule)], rule.shape, f"The dual of {rule}")

    return model.term_duals(lowered, value_of) | by_term


def _bare_block(lowered: Lowered, blocks: list[Block], value: Any) -> Block | None:
    """The variable that a bare array is the value of; None if it is that of an expression."""
    if lowered.subject is None:
        return blocks[0]
    expression = lowered.subject.expression
    named = [b for b in blocks if lowered.variables[b.name] is expression]
    if (
        not named
        and len(blocks) == 1
        and _numbers(value, "The candidate").shape != expression.shape
    ):
        return blocks[0]
    return named[0] if named else None


def _name(key: Any, lowered: Lowered, blocks: Mapping[str, Block]) -> str:
    for name, variable in lowered.variables.items():
        if variable is key:
            return name
    name = key if isinstance(key, str) else str(key)
    if name in blocks:
        return name
    raise InputError(f"The model has no variable {name!r}. Its variables are {', '.join(blocks)}.")


def _numbers(value: Any, what: str) -> Array:
    try:
        array = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
        if value is None or array.dtype.kind not in "biufcO":
            raise TypeError
        array = array.astype(complex if array.dtype.kind == "c" else float, order="C")
    except (TypeError, ValueError):
        kind = "None" if value is None else f"this {type(value).__name__}"
        raise InputError(f"{what} must be an array of numbers, not {kind}.") from None
    return np.where(value.mask, np.nan, array) if np.ma.is_masked(value) else array


def _array(value: Any, shape: tuple[int, ...], what: str, may_be_complex: bool = False) -> Array:
    """A copy. A vector may come as a row or a column, as MATLAB saves it."""
    array = _numbers(value, what)
    if [side for side in array.shape if side != 1] != [side for side in shape if side != 1]:
        hint = " Is it transposed?" if array.shape == shape[::-1] else ""
        raise InputError(f"{what} has shape {array.shape}, and must have {shape}.{hint}")
    array = array.reshape(shape)
    if not (finite := np.isfinite(array)).all():
        place = np.unravel_index(np.argmin(finite), shape)
        where = f" at {list(map(int, place))}" if shape else ""
        raise InputError(f"{what} is {array[place]}{where}. Every entry must be finite.")
    if np.iscomplexobj(array) and not may_be_complex:
        if array.imag.any():
            raise InputError(f"{what} is complex, and must be real.")
        return array.real.copy()
    return array
