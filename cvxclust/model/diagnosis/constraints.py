"""The constraints that a candidate breaks, where it breaks them, and whether it ignores them.

A solver that lacks a constraint returns the optimum of the problem without it. Of a bound, an
inequality or an equality, only the broken entries are taken out for that test, and only on their
broken side. So it also finds a constraint that the solver has in part.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.model.diagnosis.case import Case
from cvxclust.model.diagnosis.places import AXES, entry_label, label
from cvxclust.model.findings import Finding
from cvxclust.model.reasons import MOST_NAMES, constraint_name, listed
from cvxclust.model.solution import DENSE_ROWS
from cvxclust.terms.atoms import Box
from cvxclust.terms.certificates.assessment import Check
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.program import Term
from cvxclust.terms.maps.entries import triangle_cell


def constraint_findings(case: Case) -> tuple[list[Finding], str]:
    """Return a finding for each broken constraint, the worst first, and a sentence on that one."""
    failed = [c for c in case.found.checks if c.primal and not c.passes(case.user_tol)]
    failed.sort(key=lambda check: -check.error)
    findings = [_located(case, check) for check in failed[:MOST_NAMES]]
    if not findings:
        return [], ""
    sentence, verdict = findings[0].note, _is_optimal_without(case, failed)
    if verdict:
        names = listed([name for check in failed for name in _broken_names(case, check)])
        sentence = f"It is the optimum of the problem without {names}. {sentence}".strip()
        findings[0] = findings[0]._replace(note=sentence)
    return [finding._replace(cause=verdict) for finding in findings], sentence


def _broken_names(case: Case, check: Check) -> list[str]:
    """One check may stand for many constraints that the user wrote in a loop."""
    rows = [row for row in case.lowered.named([check], {}) if not row.passes(case.user_tol)]
    return [row.name for row in rows] if len(rows) > 1 else [constraint_name(case.lowered, check)]


def _located(case: Case, check: Check) -> Finding:
    name, allowed = constraint_name(case.lowered, check), case.user_tol * check.scale
    found = Finding("constraint", name, None, check.value, allowed)
    term, row = _worst_row(case, check)
    if term is None:
        return found
    place, words = _place(case, term, row)
    return found._replace(
        place=place, note=f"The worst violation of {name} is {words}." if words else ""
    )


def _worst_row(case: Case, check: Check) -> tuple[Term | None, int]:
    """Return the check's term, and the flat place in its argument that is furthest from passing."""
    terms = [
        t for t in case.lowered.program.terms if t.rows.primal == check.name and not t.internal
    ]
    terms = [t for t in terms if t.atom.domain() is not None and t.atom.splits != "whole"]
    if check.each is None:
        return None, 0
    distances, scales = check.each
    worst = int(np.argmax(distances / np.maximum(scales, 1e-300)))
    point = case.lowered.factored_point(case.pair)
    for term in terms if len(terms) == 1 or point is None else ():
        if point is not None and term.name in point.form.live:
            return term, int(point.form.live[term.name][worst])
        if len(terms) == 1 or _is_checked_by(case, term, check):
            return term, worst * (term.argument.size // len(distances))
    return None, 0


def _is_checked_by(case: Case, term: Term, check: Check) -> bool:
    """Several terms may share a row of the KKT table, which then shows the worst of them."""
    domain, argument = term.atom.domain(), term.argument
    assert domain is not None and check.each is not None
    distance = np.ravel(domain.violation(argument(_x(case)), argument.offset).distance)
    return distance.shape == check.each[0].shape and np.allclose(distance, check.each[0])


def _place(case: Case, term: Term, row: int) -> tuple[object, str]:
    """Return the label of what that row of a term reads, and words for it.

    If it reads one entry, row or column of one variable, the label is that variable's own.
    Otherwise it is the row's index in the constraint.
    """
    width = 1 if term.atom.splits == "entries" else term.argument.shape[1]
    read = term.argument.take(np.arange(row, row + width))
    for name, cells in _cells_read(case, read).items():
        labels = case.given.labels.get(name) or ()
        of = f" of {name}" if len(case.pair.primal) > 1 else ""
        if len(cells) == 1 and cells.shape[1]:
            place = entry_label(labels, cells[0])
            return place, f"at entry {place!r}{of}"
        for axis in range(2 if cells.shape[1] == 2 else 0):
            if np.ptp(cells[:, axis]) == 0:
                place = label(labels, axis, cells[0, axis])
                return place, f"in {AXES[axis]} {place!r}{of}"
    rules = [rule for rule in case.lowered.rules if rule.term == term.name]
    for rule in (rule for rule in rules if rule.rows.start <= row < rule.rows.stop):
        count = (rule.rows.stop - rule.rows.start) // width
        shape = term.argument.shape if len(rules) == 1 and width == 1 else (count,)
        if count > 1:
            labels = (shape == case.model.shape and case.model.labels) or ()
            index = np.unravel_index((row - rule.rows.start) // width, shape)
            place = entry_label(labels, index)
            return place, f"at its own entry {place!r}"
    return None, ""


def _cells_read(case: Case, read: Affine) -> dict[str, Array]:
    """Return, by variable, the indices that a few rows read. The first given variable is first."""
    program, found = case.lowered.program, dict[str, Array]()
    if not all(part.is_explicit for part in read.parts) and program.width > DENSE_ROWS:
        return {}
    columns = np.unique(read.sparse(program.width).indices)
    for block in (block for block in program.blocks if block.name in case.given.values):
        own = (
            columns[(columns >= block.span.start) & (columns < block.span.stop)] - block.span.start
        )
        whole = block.real.whole
        if len(own) and whole is not None and whole.symmetric:
            i, j = triangle_cell(own, whole.shape[0])
            # The upper triangle holds a row as part of a row and part of a column.
            shared = [k for k in (i[0], j[0]) if len(own) > 1 and ((i == k) | (j == k)).all()]
            found[block.name] = np.column_stack([0 * i + shared[0], i + j] if shared else [i, j])
        elif len(own) and block.is_plain:
            found[block.name] = np.array(np.unravel_index(own, block.real.shape or (1,))).T
            found[block.name] = found[block.name][:, : len(block.real.shape)]
    return found


def _is_optimal_without(case: Case, failed: list[Check]) -> bool | None:
    if any(check.is_breach for check in failed) or not math.isfinite(case.found.objective):
        return None
    if case.is_zero:
        return None  # That is where most solvers start, and is optimal with no constraints at all.
    if case.optimum is not None:
        best = case.optimum.assessment
        if abs(case.found.objective - best.objective) <= case.tol * best.scale:
            return None  # They cost nothing, as in a search for a feasible point: any point passes.
    names, kept = {check.name for check in failed}, []
    if not names <= {term.rows.primal for term in case.lowered.program.terms}:
        return None  # A variable's symmetry, or its zeros, are no term that could be left out.
    is_dense = case.lowered.factored_point(case.pair) is None
    for term in case.lowered.program.terms:
        if term.rows.primal not in names or term.internal or not term.atom.constrains:
            kept.append(term)
        elif (box := term.atom.box) is not None and is_dense:
            kept.append(replace(term, atom=_opened(case, box, term.argument(_x(case)))))
    job = case.job_with(kept)
    return case.is_optimal(job, case.solved(job), case.candidate_in(job))


def _opened(case: Case, box: Box, z: Array) -> Box:
    """Return the box without the sides that z is outside, beyond a solver's own inaccuracy."""
    below, above = box.lower - z, z - box.upper
    least = case.user_tol * max(below.max(), above.max())
    lower, upper = (np.where(x > least, np.inf, 0.0) for x in (below, above))
    return Box(box.lower - lower, box.upper + upper, box.side)


def _x(case: Case) -> Array:
    return case.lowered.program.point(case.pair.primal)
