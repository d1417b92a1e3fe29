"""Checking the lowering against CVXPY's own evaluation, since every bound and ray rests on it.

There are three checks. Each affine map is compared on a probe. Each rule for an atom is tried on a
miniature of that atom (``miniatures``). And if the variables are small, the whole problem is
compared at the point that a solve returns. A disagreement raises ``LoweringError``.

Of many expressions with one form, as a loop writes them, the first and the last are checked. What
CVXPY could evaluate only by forming a large matrix, or by visiting hundreds of nodes, is left out:
its rules are those of the same expression at smaller sizes.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import TypeVar

import cvxpy as cp
import numpy as np
from scipy import sparse

from cvxclust.base.errors import LoweringError
from cvxclust.base.linalg.factors import Array, Values
from cvxclust.terms.form.program import Program
from cvxclust.terms.lowering.constraints import excess
from cvxclust.terms.lowering.evaluation import Evaluation, NoValue
from cvxclust.terms.lowering.expressions import Expressions, Reading
from cvxclust.terms.lowering.outlines import outline
from cvxclust.terms.lowering.probe import DENSE_PROBE, Probe
from cvxclust.terms.lowering.rules import Rule

T = TypeVar("T")

AGREEMENT = 1e-9  # Of the numbers that a value is a sum of.
SMALL = 5000  # Entries of x, up to which the whole problem is evaluated.


def audit_maps(read: Expressions, program: Program, rules: Sequence[Rule]) -> None:
    """Compare the expressions that were read, and the rows that constraints became, on a probe."""
    readings = _ends(read.readings, lambda reading: outline(reading.node))
    terms = {term.name: term for term in program.terms}
    for rule in _ends(rules, lambda rule: rule.term):
        if rule.sign == 1 and rule.constraint is not None and rule.term in terms:
            argument = terms[rule.term].argument
            if rule.rows != slice(0, argument.size):
                node = excess(rule.constraint)
                readings.append(Reading(node, (argument, None), first=rule.rows.start))
    if not (readings or read.stackings):
        return
    probe = Probe(program)

    def of_variables(node: cp.Expression) -> Array | None:
        if not isinstance(node, cp.Variable):
            return None
        return probe.value(read.declared[node.id][1]) if node.id in read.declared else of_all(node)

    def of_all(node: cp.Expression) -> Array | None:
        """Give a stand-in, or a nested atom, the value that its map has at the probe."""
        if (reading := read.opaque.get(id(node))) is None:
            is_declared = isinstance(node, cp.Variable) and node.id in read.declared
            return of_variables(node) if is_declared else None
        first = reading.first
        if node.size > DENSE_PROBE:
            raise NoValue
        return probe.image(reading.value[0], slice(first, first + node.size)).reshape(node.shape)

    evaluation = Evaluation(of_all, DENSE_PROBE)
    for reading in readings:
        with suppress(NoValue):
            _compare_reading(reading, evaluation, probe)
    evaluation = Evaluation(of_variables, DENSE_PROBE)
    for last, stack in _ends(read.stackings, lambda pair: outline(pair[0])):
        with suppress(NoValue):
            _compare_stack(last, stack, evaluation)


@np.errstate(all="ignore")
def audit_objective(
    costs: Sequence[cp.Expression] | None,
    values: Mapping[int, Array],
    ours: float,
    allowance: float,
) -> None:
    """Compare the sum of ``costs`` with ``ours``, at ``values`` that go by variable id."""
    if not costs:
        return
    evaluation = Evaluation.at(values)

    def rounding() -> Values:
        return sum(AGREEMENT * evaluation.size(cost) + _sensitivity(cost, values) for cost in costs)

    with suppress(NoValue):
        theirs = sum(evaluation.of(cost).real.item() for cost in costs)
        _require_agreement(costs[0], theirs, ours, rounding, allowance)


@np.errstate(all="ignore")
def audit_constraints(
    program: Program, rules: Sequence[Rule], values: Mapping[int, Array], x: Array
) -> None:
    """Compare the constraints at a feasible point x, whose ``values`` go by variable id."""
    evaluation, terms = Evaluation.at(values), {term.name: term for term in program.terms}
    arguments = cache(lambda name: terms[name].argument(x).ravel())
    for rule in _ends(rules, lambda rule: rule.term):
        if rule.constraint is None or rule.term not in terms:
            continue
        with suppress(NoValue):
            if rule.sign == 1:
                ours = arguments(rule.term)[rule.rows]
                _compare_at_a_point(excess(rule.constraint), ours, evaluation, values)
                continue
            # Its term is in other units, but has the same domain.
            for part in rule.constraint.args:
                if np.isnan(evaluation.of(part)).any():
                    raise disagreement(part, "CVXPY has no value for it at a point of the terms")


def disagreement(node: cp.Expression | None, detail: str) -> LoweringError:
    """Return the error that names the node on which the terms and CVXPY differ."""
    text = " ".join(str(node).split())
    return LoweringError(
        f"cvxclust and CVXPY disagree on {text if len(text) <= 80 else text[:76] + ' ...'}: "
        f"{detail}. No answer is given, since it could be to another problem. Restate that "
        "expression, or solve the problem in CVXPY."
    )


def _compare_reading(reading: Reading, evaluation: Evaluation, probe: Probe) -> None:
    """Raise unless the map that was read gives CVXPY's value of its node at the probe.

    Two different affine maps almost never agree at a random point, so one probe is enough.
    """
    node, (real, imag), places, first, _ = reading
    theirs = evaluation.of(node).ravel() if places is None else _at(reading, places, evaluation)
    rows = probe.rows(len(theirs))
    theirs = theirs[rows]
    if first:
        rows = slice(first, first + node.size) if isinstance(rows, slice) else first + rows
    ours = probe.image(real, rows)
    ours = ours if imag is None else ours + 1j * probe.image(imag, rows)
    if np.abs(theirs - ours).max(initial=0.0) < AGREEMENT * np.abs(theirs).max(initial=0.0):
        return

    def allowance() -> float:
        """A nested atom outside its domain has a vast value, which a map may cancel."""
        nested = np.abs(probe.x).max() if probe.x is not None and probe.program.definitions else 0.0
        return AGREEMENT * max(evaluation.size(node), np.abs(theirs[known]).max(), nested)

    # CVXPY has no value where a mask hides a NaN, and an infinite bound has none in the terms.
    known = np.isfinite(theirs)
    _require_agreement(node, theirs[known], ours[known], allowance)


def _at(reading: Reading, places: Array, evaluation: Evaluation) -> Array:
    """Return CVXPY's values at these places, and check that no nonzero one is wrongly left out."""
    node, value = reading.node, evaluation.matrix(reading.node)
    inside = np.asarray(value[np.unravel_index(places, node.shape)]).ravel()
    if reading.is_zero_elsewhere:
        everywhere = value.data if sparse.issparse(value) else evaluation.of(node)
        if np.count_nonzero(np.abs(everywhere) > 0) > np.count_nonzero(np.abs(inside) > 0):
            raise disagreement(node, "CVXPY has entries for it that the terms leave out")
    return inside


def _compare_stack(last: cp.Expression, stack: cp.Expression, evaluation: Evaluation) -> None:
    """Raise unless the last row of a stacked loop has the value of the loop's last expression."""
    theirs, ours = evaluation.of(last).ravel(), evaluation.of(stack)[-1]
    known = np.isfinite(theirs) & np.isfinite(ours)
    theirs, ours = theirs[known], ours[known]
    _require_agreement(
        last, theirs, ours, lambda: 1e-6 * max(evaluation.size(last), np.abs(theirs).max())
    )


def _compare_at_a_point(
    node: cp.Expression, ours: Array, evaluation: Evaluation, values: Mapping[int, Array]
) -> None:
    """Raise unless ``ours`` is CVXPY's value of the node, wherever that is not infinite."""
    theirs = evaluation.of(node).real.ravel()
    known = np.abs(theirs) != math.inf
    theirs, ours = theirs[known], ours[known]

    def rounding() -> Values:
        size = max(evaluation.size(node), np.abs(theirs).max())
        if np.all(np.abs(theirs - ours) <= 1e-6 * size):
            return 1e-6 * size
        return 1e-6 * size + _sensitivity(node, values)[known]

    _require_agreement(node, theirs, ours, rounding)


def _sensitivity(node: cp.Expression, values: Mapping[int, Array]) -> Array:
    """Return how far a hundred roundings of the point move each entry of CVXPY's value.

    Near the edge of its domain a root turns an error of 1e-16 into one of 1e-5, or into no value.
    """
    rng, exact = np.random.default_rng(0), Evaluation.at(values).of(node).ravel()
    moves = {key: 1e-14 * rng.uniform(-1, 1, np.shape(x)) * x for key, x in values.items()}
    errors = [
        np.abs(
            Evaluation.at({k: x + way * moves[k] for k, x in values.items()}).of(node).ravel()
            - exact
        )
        for way in (1, -1)
    ]
    return np.where(np.isfinite(exact), np.nan_to_num(np.max(errors, axis=0), nan=math.inf), 0.0)


def _require_agreement(
    node: cp.Expression,
    theirs: Values,
    ours: Values,
    rounding: Callable[[], Values],
    allowance: float = 0.0,
) -> None:
    """Raise ``LoweringError`` if the two values differ by more than ``allowance + rounding()``.

    The rounding is dear to work out, so it is asked for only if they are not plainly equal.
    """
    errors = np.abs(np.subtract(theirs, ours))
    if np.all(errors <= allowance + AGREEMENT * np.minimum(np.abs(ours), np.abs(theirs))):
        return
    if np.all(agrees := errors <= allowance + rounding()):
        return
    found = (np.ravel(x)[np.argmin(agrees)] for x in (theirs, ours))
    raise disagreement(
        node, "CVXPY evaluates it as {:.10g}, and the terms as {:.10g}".format(*found)
    )


def _ends(items: Iterable[T], form: Callable[[T], Hashable]) -> list[T]:
    """Return the first and the last item of each form."""
    firsts: dict[Hashable, T] = {}
    lasts: dict[Hashable, T] = {}
    for item in items:
        (lasts if (key := form(item)) in firsts else firsts)[key] = item
    return [*firsts.values(), *lasts.values()]
