"""What a user hands over as a point or a dual, checked and put under the program's own names."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from cvxclust.base.answers import Labels, labels_of
from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.structured import LowRank
from cvxclust.model.arrays import checked_array, label_order, numbers
from cvxclust.model.factors import LowRankCandidate
from cvxclust.model.model import Model
from cvxclust.model.solution import Solution
from cvxclust.terms.form.program import Block
from cvxclust.terms.lowering.lowered import Lowered

if TYPE_CHECKING:
    import cvxpy as cp
    import pandas as pd

Matrix = Array | LowRank
AxisLabels = tuple["pd.Index | None", ...]
SUBJECT = "the matrix"  # The name of ``model.variable``, where that is an expression.


@dataclass(frozen=True)
class Given:
    """A candidate, checked.

    Attributes:
        values: Those of some variables by name; or else only that of ``SUBJECT``.
        labels: Each value's labels by axis, if it or the model has any.
    """

    values: Mapping[str, Matrix]
    labels: Mapping[str, AxisLabels] = field(default_factory=dict)

    @property
    def of_subject(self) -> Matrix | None:
        """The value of the model's matrix, if that is an expression of the variables."""
        return self.values.get(SUBJECT)


def given_point(model: Model, lowered: Lowered, candidate: object) -> Given:
    """Return a candidate of any accepted kind, or raise ``InputError`` with what is wrong."""
    blocks = {block.name: block for block in lowered.program.blocks if not block.auxiliary}
    if isinstance(candidate, Solution):
        candidate = _of_solution(candidate, blocks)
    wanted: dict[str, tuple[object, tuple[int, ...], bool]] = {}
    if isinstance(candidate, Mapping):
        by_block = [(blocks[_name(key, lowered, blocks)], x) for key, x in candidate.items()]
    elif (block := _bare_block(lowered, list(blocks.values()), candidate)) is not None:
        by_block = [(block, candidate)]
    else:
        assert lowered.subject is not None
        by_block, wanted[SUBJECT] = [], (candidate, model.shape, lowered.subject.imag is not None)
    wanted |= {b.name: (value, b.real.shape, b.imag is not None) for b, value in by_block}
    if not wanted:
        raise InputError(f"The candidate is empty. The variables are {', '.join(blocks)}.")

    values, labels = dict[str, Matrix](), dict[str, AxisLabels]()
    for name, (value, shape, may_be_complex) in wanted.items():
        what = "The candidate" if name == SUBJECT else f"The candidate's {name}"
        ours, theirs = model.labels if shape == model.shape else None, _labels(value, shape)
        if isinstance(value, LowRankCandidate):
            values[name] = _checked_factors(value, shape, ours, what)
        else:
            array = checked_array(value, shape, what, may_be_complex)
            values[name] = in_order_of(ours, labels_of(value), array, what)
        labels[name] = ours or theirs
    return Given(values, labels)


def in_order_of(wanted: Labels | None, given: Labels | None, matrix: Array, what: str) -> Array:
    """Return the matrix with its rows and columns, whose labels are ``given``, as ``wanted``."""
    for axis, (ours, theirs) in enumerate(zip(wanted or (), given or (), strict=False)):
        if (order := label_order(ours, theirs, axis, what)) is not None:
            matrix = matrix.take(order, axis)
    return matrix


def given_duals(model: Model, lowered: Lowered, dual: object) -> dict[str, Array]:
    """Return the terms' duals, from a list by constraint, or a dict by constraint or by term."""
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
    by_term, by_rule = dict[str, Array](), dict[int, object]()
    for key, value in ((key, value) for key, value in dual.items() if value is not None):
        if not isinstance(key, str):
            by_rule[id(key)] = value
        elif key in shapes:
            by_term[key] = checked_array(value, shapes[key], f"The dual {key}")
        else:
            raise InputError(f"dual names no term: {key!r}. The terms are {', '.join(shapes)}.")
    if not by_rule:
        return by_term
    numbered = {id(rule): number for number, rule in enumerate(model.problem.constraints, 1)}
    if not by_rule.keys() <= numbered.keys():
        raise InputError("dual has a key that is not one of model.problem.constraints.")

    def value_of(rule: cp.Constraint) -> Array | None:
        if id(rule) not in by_rule:
            return None
        what = f"The dual of constraint {numbered[id(rule)]}"
        return checked_array(by_rule[id(rule)], rule.shape, what)

    return model.term_duals(lowered, value_of) | by_term


def _of_solution(solution: Solution, blocks: Mapping[str, Block]) -> object:
    """Return its values if it has all these variables, or else its matrix. Factors stay factors."""
    primal, point = solution.pair.primal, solution.lowered.factored_point(solution.pair)
    if not all(name in primal for name in blocks):
        return solution.matrix
    held: dict[str, object] = {}
    if point is not None and (factors := point.variable_factors) is not None:
        left, values, right = factors
        product = LowRank(left * values, right)
        held[point.form.variable.block.name] = LowRankCandidate(product)
    return {name: held[name] if name in held else primal[name] for name in blocks}


def _bare_block(lowered: Lowered, blocks: list[Block], value: object) -> Block | None:
    """Return the variable that a bare value is of; or None, if it is of ``model.variable``."""
    if lowered.subject is None:
        return blocks[0]
    expression = lowered.subject.expression
    for block in blocks:
        if lowered.variables[block.name] is expression:
            return block
    shape = (
        value if isinstance(value, LowRankCandidate) else numbers(value, "The candidate")
    ).shape
    return blocks[0] if len(blocks) == 1 and shape != expression.shape else None


def _name(key: object, lowered: Lowered, blocks: Mapping[str, Block]) -> str:
    for name, variable in lowered.variables.items():
        if variable is key:
            return name
    if (name := str(key)) in blocks:
        return name
    raise InputError(f"The model has no variable {name!r}. Its variables are {', '.join(blocks)}.")


def _labels(value: object, shape: tuple[int, ...]) -> AxisLabels:
    """Return the labels that a value brings, by axis."""
    if isinstance(value, LowRankCandidate):
        return value.labels
    pandas = sys.modules.get("pandas")  # Nothing is a frame until that is loaded.
    if pandas and isinstance(value, pandas.DataFrame | pandas.Series) and value.shape == shape:
        return tuple(value.axes)
    return (None,) * len(shape)


def _checked_factors(
    candidate: LowRankCandidate, shape: tuple[int, ...], labels: Labels | None, what: str
) -> LowRank:
    """Return the factors, with their rows in the order of the model's ``labels``."""
    if candidate.shape != shape:
        hint = " Are the factors swapped?" if candidate.shape == shape[::-1] else ""
        left, right = candidate.factors
        if (left.shape[1],) * 2 == shape:
            hint = " Are the factors transposed?"
        raise InputError(
            f"{what} has factors of shapes {left.shape} and {right.shape}, whose product has "
            f"shape {candidate.shape}. It must have {shape}.{hint}"
        )
    factors = list(candidate.factors)
    for axis, (ours, theirs) in enumerate(zip(labels or (), candidate.labels, strict=False)):
        if theirs is not None and (order := label_order(ours, theirs, axis, what)) is not None:
            factors[axis] = factors[axis][order]
    return LowRank(*factors)
