"""Why an outcome is no certified optimum, in plain words and in the user's own names.

Each sentence reads a check that the certificate made. None of them guesses at a cause.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.engines.outcome import Outcome
from cvxclust.engines.status import Status
from cvxclust.pair import Pair
from cvxclust.terms.certificates.assessment import Assessment, Check
from cvxclust.terms.certificates.feasibility import Feasibility
from cvxclust.terms.form.program import Term
from cvxclust.terms.lowering.lowered import Lowered

MOST_NAMES = 4
TELLING_SHARE = 1e-3  # Of a ray's largest part. A constraint with less is not named.


def named_ray(lowered: Lowered, outcome: Outcome) -> dict[str, object] | None:
    """Return a ray's parts under the names of the user's variables, or of their constraints."""
    if (ray := outcome.ray) is None:
        return None
    if outcome.stop == Status.UNBOUNDED:
        return {b.name: ray.parts[b.name] for b in lowered.program.blocks if not b.auxiliary}
    rows = lowered.named([Check(name, 0.0, dual=y) for name, y in ray.parts.items()], ray.parts)
    return {row.name: row.dual for row in rows}


def no_optimum_reason(lowered: Lowered, outcome: Outcome) -> str:
    """Return the variables that a descent moves, or the constraints that contradict each other."""
    assert outcome.ray is not None
    parts = outcome.ray.parts
    if outcome.stop == Status.UNBOUNDED:
        blocks = (block for block in lowered.program.blocks if not block.auxiliary)
        moving = [block.name for block in blocks if parts[block.name].any()]
        return f"The objective improves without limit along a direction in {listed(moving)}."

    # A row counts by its multiplier times its own size, which is free of that row's units.
    certifier, sizes = lowered.certifier, dict[str, Array]()
    terms = [term for term in certifier.program.terms if term.name in parts and not term.internal]
    for term in terms:
        squares = certifier.units.row_squares(term) + np.square(term.argument.offset)
        sizes[term.name] = np.ravel(np.abs(parts[term.name]) * np.sqrt(squares))
    least = TELLING_SHARE * max((size.max() for size in sizes.values()), default=0.0)
    folded = _folded_into(lowered, [term for term in terms if sizes[term.name].max() > least])
    rules = [
        rule
        for rule in lowered.rules
        if rule.term in folded
        or (rule.term in sizes and sizes[rule.term][rule.rows].max(initial=0) > least)
    ]
    # A name is slow to make, and those past the first few are only counted.
    names = [rule.name for rule in rules[: MOST_NAMES + 1]] + [""] * (len(rules) - MOST_NAMES - 1)
    ruled = {rule.term for rule in lowered.rules}
    if any(size.max() > least for name, size in sizes.items() if name not in ruled):
        names.append("the model's own constraints or domains")
    return f"No point meets {listed(names)}."


def shortfall(lowered: Lowered, outcome: Outcome, tol: float) -> str:
    """Return what the point breaks, and what keeps its objective from being certified."""
    found, pair = outcome.assessment, outcome.pair
    if pair is None:
        return ""
    failed = sorted((c for c in found.checks if not c.passes(tol)), key=lambda check: -check.error)
    if not is_evaluated(found):
        return "The point is not finite, or is too large for float64 to evaluate."
    breaches = [check for check in failed if check.is_breach]
    sentences = [_outside_a_domain(lowered, pair)] if breaches else []
    broken = [check for check in failed if check.primal and not check.is_breach]
    sentences += [_broken(lowered, pair, check, tol) for check in broken[:MOST_NAMES]]
    if math.isfinite(found.objective):
        sentences.append(_short_of_the_bound(lowered, outcome, tol))
    elif not breaches:
        sentences.append("The objective has no finite value in float64 at this point.")
    if any(sentences):
        return " ".join(filter(None, sentences))
    rows = listed([f'"{check.name}"' for check in failed])
    return f"The point is feasible and near the bound, but the dual fails {rows} in kkt()."


def is_evaluated(found: Assessment) -> bool:
    """Could the point's constraints be measured at all?"""
    return not any(math.isnan(check.value) for check in found.checks if check.primal)


def constraint_name(lowered: Lowered, check: Check) -> str:
    """Return the user's name for a failed check of a constraint. A formulation's own has none."""
    is_own = any(term.rows.primal == check.name != term.name for term in lowered.program.terms)
    return "the model's own constraints" if is_own else lowered.worst_rule(check)


def listed(names: Sequence[str], separator: str = "; ") -> str:
    """Return the first few names, and the count of the others."""
    if len(names) > MOST_NAMES + 1:
        names = [*names[:MOST_NAMES], f"{len(names) - MOST_NAMES} more"]
    return separator.join(names)


def _folded_into(lowered: Lowered, terms: Sequence[Term]) -> set[str]:
    """Return the constraints that the engines see only as part of these semidefinite cones.

    One such as ``sum(X) == 0`` has become the cone's null space. It has no multiplier of its own in
    a ray, though the contradiction may need it.
    """
    width, columns = lowered.program.width, np.zeros(lowered.program.width, dtype=bool)
    for term in terms:
        if (atom := term.atom.on_factors) is not None and atom.symmetric:
            columns |= term.argument.column_squares(width) > 0
    implied = lowered.reduced.implied if columns.any() else ()
    return {term.name for term in implied if term.argument.column_squares(width)[columns].any()}


def _outside_a_domain(lowered: Lowered, pair: Pair) -> str:
    """Name the first expression that has no value at the point."""
    owner, distance = "an expression", math.nan
    if lowered.factored_point(pair) is None:
        certifier = lowered.certifier
        at = certifier.primal(pair.primal)
        feasibility = Feasibility(certifier.scales, at.point)
        for term in certifier.stated:
            if breaches := feasibility.breaches([term], at.arguments):
                owner, distance = f"an expression in {_owner(lowered, term)}", breaches[0].value
                break
    if not distance > 1e-150:
        return f"It is on the edge of the domain of {owner}, or within rounding of it."
    return f"It is {distance:.3g} outside the domain of {owner}, which has no value there."


def _owner(lowered: Lowered, term: Term) -> str:
    """Return the user's constraint that a term came from, or else "the objective"."""
    title = term.name.removeprefix("part of ").partition(".")[0]
    rules = (rule.name for rule in lowered.rules if f"constraint {rule.title}" == title)
    return next(rules, "the objective")


def _broken(lowered: Lowered, pair: Pair, check: Check, tol: float) -> str:
    """The certificate counts the rounding of a row against the point, so that may be all it is."""
    name, allowed = constraint_name(lowered, check), tol * check.scale
    if _holds_as_computed(lowered, pair, check, tol):
        return (
            f"Rounding at this point may move {name} by {check.value:.2g}, where {allowed:.2g} is "
            "allowed: its terms are too large beside its right side."
        )
    return f"It breaks {name} by {check.value:.3g}, where {allowed:.2g} is allowed."


def _holds_as_computed(lowered: Lowered, pair: Pair, check: Check, tol: float) -> bool:
    """Would the constraint pass, if its float64 value were exact?"""
    if check.each is None or lowered.factored_point(pair) is not None:
        return False
    certifier = lowered.certifier
    terms = [term for term in certifier.stated if term.name == check.name]
    if not terms or (box := terms[0].atom.box) is None:
        return False
    z = terms[0].argument(certifier.program.point(pair.primal))
    return bool((np.ravel(box.violation(z, 0.0).distance) <= tol * check.each[1]).all())


def _short_of_the_bound(lowered: Lowered, outcome: Outcome, tol: float) -> str:
    """Return nothing if the gap is within the tolerance."""
    found = outcome.assessment
    if found.rounding > tol * found.scale:
        return (
            f"Rounding at this point may move the objective by {found.rounding:.2g}, where "
            f"{tol * found.scale:.2g} is allowed. Centre or rescale the data, or loosen tol."
        )
    if found.best_bound == -math.inf:
        if outcome.stop == Status.INACCURATE and outcome.reason:
            return "No bound on the optimum was found."  # That reason says why.
        doubt = ": the problem may be unbounded" if _may_be_unbounded(lowered, outcome) else ""
        return f"No bound on the optimum was found{doubt}."
    return _gap_sentence(found, tol)


def _gap_sentence(found: Assessment, tol: float) -> str:
    distance = found.objective - found.best_bound
    if abs(distance) <= tol * found.scale or (distance < 0 and not found.feasible(tol)):
        return ""  # That an infeasible point beats the bound says nothing more.
    side, gap = "short of" if distance > 0 else "beyond", distance / found.scale
    return f"Its objective is {abs(distance):.4g} {side} the bound, a gap of {gap:.1e}."


def _may_be_unbounded(lowered: Lowered, outcome: Outcome) -> bool:
    """It is not if the costs have a sign, or if a dual that owes nothing to the solve has a bound.

    The repair finds such a dual where bounds hold each variable, or the constraints fix a trace.
    """
    if lowered.costs is not None and all(cost.is_nonneg() for cost in lowered.costs):
        return False
    is_factored = lowered.factored_point(outcome.pair) is not None
    repair = (lowered.low_rank_certifier if is_factored else lowered.certifier).repair
    with np.errstate(all="ignore"):
        if repair.zero_dual():
            return False
        # On factors, each try would cost a factorisation as large as the matrix.
        return is_factored or all(point.bound == -math.inf for point in repair.points({}))
