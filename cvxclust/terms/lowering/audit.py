"""Checking the lowering against CVXPY's own evaluation, since every bound and ray rests on it.

There are three checks. Each affine map is compared on a probe. Each rule for an atom is tried on a
miniature of that atom, at a random point of its domain. And if the variables are small, the whole
problem is compared at the point that a solve returns. A disagreement raises ``LoweringError``.

Of many expressions with one form, as a loop writes them, a few are checked. So is no map that CVXPY
could evaluate only by forming a large matrix: its rules are those of the same map at smaller sizes.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import TypeVar

import cvxpy as cp
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cvxclust.base.errors import LoweringError
from cvxclust.base.linalg.factors import Array, random_block
from cvxclust.base.linalg.norms import largest
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.program import Block, Program
from cvxclust.terms.lowering.evaluation import Evaluation, NoValue
from cvxclust.terms.lowering.expressions import Expressions, Reading
from cvxclust.terms.lowering.rules import Rule
from cvxclust.terms.maps import Selection
from cvxclust.terms.maps.entries import triangle_cell

T = TypeVar("T")

AGREEMENT = 1e-9  # Of the numbers that a value is a sum of.
SAMPLES = 4  # Of expressions with one form.
SMALL = 5000  # Entries of x, up to which the whole problem is evaluated.
DENSE_PROBE = 300_000  # Entries of x, or of a value, up to which a probe forms them.
PICKED = 2000  # Rows of a map that are compared, when x is too long to form.


def audit_maps(read: Expressions, program: Program, rules: Sequence[Rule]) -> None:
    """Compare each expression that was read, and each affine constraint's rows, on a probe."""
    probe = _Probe(program)
    blocks = {key: block for key, (_, block) in read.declared.items()}

    def given(node: cp.Expression) -> Array | None:
        if id(node) in read.opaque:
            return probe.image(read.opaque[id(node)][0], None).reshape(node.shape)
        return (
            probe.value(blocks[node.id])
            if isinstance(node, cp.Variable) and node.id in blocks
            else None
        )

    evaluation, terms = Evaluation(given, DENSE_PROBE), {term.name: term for term in program.terms}
    readings = _sampled(read.readings, lambda reading: _form(reading.node))
    linear = [rule for rule in rules if rule.sign == 1 and rule.term in terms]
    merged = [rule for rule in linear if rule.rows != slice(0, terms[rule.term].argument.size)]
    for rule in _sampled(merged, lambda rule: rule.term):
        assert rule.constraint is not None
        rows = terms[rule.term].argument.take(np.arange(rule.rows.start, rule.rows.stop))
        readings.append(Reading(_excess(rule.constraint), (rows, None)))
    for node, (real, imag), places in readings:
        with suppress(NoValue):
            rows = probe.rows(real)
            theirs = evaluation.of(node).ravel()
            if places is not None:
                _require_agreement(node, np.delete(np.nan_to_num(theirs), places), 0.0, 0.0)
                theirs = theirs[places]
            ours = probe.image(real, rows) + (0.0 if imag is None else 1j * probe.image(imag, rows))
            theirs = theirs if rows is None else theirs[rows]
            # CVXPY has no value where a mask hides a NaN, and an infinite bound has none here.
            known = np.isfinite(theirs)
            size = max(evaluation.size, largest(np.abs(theirs[known])), probe.largest)
            _require_agreement(node, theirs[known], ours[known], AGREEMENT * size)


def audit_objective(
    costs: Sequence[cp.Expression] | None,
    values: Mapping[int, Array],
    ours: float,
    allowance: float,
) -> None:
    """Compare the sum of ``costs`` at a point, whose ``values`` go by variable id, with ``ours``."""
    evaluation, theirs, size = Evaluation.at(values), 0.0, 0.0
    with suppress(NoValue):
        for cost in costs or ():
            theirs, size = theirs + evaluation.of(cost).real.item(), size + evaluation.size
        if costs:
            _require_agreement(costs[0], theirs, ours, allowance + AGREEMENT * size)


def audit_constraints(
    program: Program, rules: Sequence[Rule], values: Mapping[int, Array], x: Array
) -> None:
    """Compare the constraints at a feasible point x, whose ``values`` go by variable id."""
    evaluation, terms = Evaluation.at(values), {term.name: term for term in program.terms}
    stated = [rule for rule in rules if rule.constraint is not None and rule.term in terms]
    arguments = cache(lambda name: terms[name].argument(x).ravel())
    for rule in _sampled(stated, lambda rule: _form(rule.constraint)):
        assert rule.constraint is not None
        with suppress(NoValue):
            if rule.sign != 1:  # Its term is in other units, but the point must be in its domain.
                for part in rule.constraint.args:
                    _require_agreement(part, np.isnan(evaluation.of(part)).sum(), 0.0, 0.0)
                continue
            node, ours = _excess(rule.constraint), arguments(rule.term)[rule.rows]
            theirs = evaluation.of(node).real.ravel()
            known = np.abs(theirs) != math.inf
            size = max(evaluation.size, largest(theirs[known]))
            _require_agreement(node, theirs[known], ours[known], 1e-6 * size)


def disagreement(node: cp.Expression | None, detail: str) -> LoweringError:
    text = " ".join(str(node).split())
    return LoweringError(
        f"cvxclust and CVXPY disagree on {text if len(text) <= 80 else text[:76] + ' ...'}: "
        f"{detail}. No answer is given, since it could be to another problem. Restate that "
        "expression, or solve the problem in CVXPY."
    )


def _require_agreement(
    node: cp.Expression | None, theirs: float | Array, ours: float | Array, allowance: float
) -> None:
    errors = np.abs(np.subtract(theirs, ours))
    if not np.all(errors <= allowance):
        worst = np.argmax(~(errors <= allowance))
        found = (np.broadcast_to(x, errors.shape).flat[worst] for x in (theirs, ours))
        raise disagreement(
            node, "CVXPY evaluates it as {:.10g}, and the terms as {:.10g}".format(*found)
        )


class _Probe:
    """A point of arbitrary numbers, which takes no memory if x is long.

    The entry (i, j) of a large matrix variable is then ``table[i + j]``, or ``table[2 i + j]`` if
    it is not symmetric, so that CVXPY can index a view of the table.
    """

    def __init__(self, program: Program) -> None:
        self.program = program
        self.table = random_block(4099, 1, np.float64)[:, 0]
        is_short = program.width <= DENSE_PROBE
        self.x = program.defined(np.resize(self.table, program.width)) if is_short else None
        self.largest = 0.0  # Of the last image's addends.

    def value(self, block: Block) -> Array:
        if self.x is not None:
            return block.value(self.x)
        if (whole := block.real.whole) is not None and block.imag is None:
            (rows, columns), step = whole.shape, 1 if whole.symmetric else 2
            return sliding_window_view(np.resize(self.table, step * rows + columns), columns)[
                ::step
            ][:rows]
        if block.imag is not None or block.size > DENSE_PROBE:
            raise NoValue
        return self.image(block.real, None).reshape(block.real.shape)

    def rows(self, value: Affine) -> Array | None:
        """Return the rows to compare, or None for all of them."""
        if self.x is None and value.size > PICKED:
            return np.linspace(0, value.size - 1, PICKED).astype(np.int64)
        return None

    def image(self, value: Affine, rows: Array | None) -> Array:
        if self.x is not None:
            image = value(self.x).ravel()
            self.largest = largest(np.minimum(np.abs(self.x), 1e300)) * (
                len(self.program.definitions) > 0
            )
            return image
        value = value if rows is None else value.take(rows)
        image = np.zeros(value.size) + np.ravel(value.offset)
        for part in value.parts:
            if not isinstance(part, Selection) or self.program.definitions:
                raise NoValue
            targets, columns, weights = part.triplets()
            image += np.bincount(targets, weights * self._entries(columns), value.size)
        return image

    def _entries(self, columns: Array) -> Array:
        places = columns.copy()
        for block in self.program.blocks:
            if (whole := block.real.whole) is not None and block.imag is None:
                inside = (columns >= block.span.start) & (columns < block.span.stop)
                own = columns[inside] - block.span.start
                i, j = (
                    triangle_cell(own, whole.shape[0])
                    if whole.symmetric
                    else np.divmod(own, whole.shape[1])
                )
                places[inside] = (1 if whole.symmetric else 2) * i + j
        return self.table[places % len(self.table)]


def _excess(constraint: cp.Constraint) -> cp.Expression:
    return -constraint.args[0] if type(constraint) is cp.NonNeg else constraint.expr


def _form(node: cp.Expression | cp.Constraint | None) -> Hashable:
    """Expressions that one line of a loop wrote agree in this."""
    assert node is not None
    return type(node), node.shape, *((type(part), part.shape) for part in node.args[:3])


def _sampled(items: Iterable[T], form: Callable[[T], Hashable]) -> list[T]:
    """Return a few items of each form, evenly spaced from the first to the last."""
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(form(item), []).append(item)
    return [
        alike[place]
        for alike in groups.values()
        for place in sorted({k * (len(alike) - 1) // (SAMPLES - 1) for k in range(SAMPLES)})
    ]
