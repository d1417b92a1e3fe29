"""An outcome that is no certified optimum, in the user's own names."""

from __future__ import annotations

from typing import Any

import numpy as np

from cvxclust.engines.outcome import Outcome
from cvxclust.engines.status import Status
from cvxclust.terms.certificates.assessment import Check
from cvxclust.terms.lowering.lowered import Lowered

MOST_NAMES = 4


def named_ray(lowered: Lowered, outcome: Outcome) -> dict[str, Any] | None:
    if (ray := outcome.ray) is None:
        return None
    if outcome.stop == Status.UNBOUNDED:
        return {b.name: ray.parts[b.name] for b in lowered.program.blocks if not b.auxiliary}
    rows = lowered.named([Check(name, 0.0, dual=y) for name, y in ray.parts.items()], ray.parts)
    return {row.name: row.dual for row in rows}


def no_optimum_reason(lowered: Lowered, outcome: Outcome) -> str:
    assert outcome.ray is not None
    if outcome.stop == Status.UNBOUNDED:
        moving = [name for name, part in (named_ray(lowered, outcome) or {}).items() if part.any()]
        return f"The objective improves without limit along a direction in {_listed(moving)}."
    parts, units = outcome.ray.parts, lowered.certifier.units
    terms = [term for term in lowered.program.terms if term.name in parts and not term.internal]
    sizes = {
        t.name: np.ravel(
            np.abs(parts[t.name]) * np.sqrt(units.row_squares(t) + np.square(t.argument.offset))
        )
        for t in terms
    }
    least = 1e-3 * max((size.max() for size in sizes.values()), default=0.0)
    rules = [
        r for r in lowered.rules if r.term in sizes and sizes[r.term][r.rows].max(initial=0) > least
    ]
    names = [rule.name for rule in rules[: MOST_NAMES + 1]] + [""] * (len(rules) - MOST_NAMES - 1)
    ruled = {rule.term for rule in lowered.rules}
    if any(size.max() > least for name, size in sizes.items() if name not in ruled):
        names.append("the model's own constraints or domains")
    return f"No point meets {_listed(names)}."


def shortfall(lowered: Lowered, outcome: Outcome, tol: float) -> str:
    """The constraints that the point breaks, and how far it may be from the optimum."""
    found = outcome.assessment
    if outcome.pair is None:
        return ""
    if not np.isfinite(found.objective):
        return "The point is not finite, or is outside the objective's domain."
    failed = sorted((c for c in found.checks if not c.passes(tol)), key=lambda check: -check.error)
    sentences = [
        f"It breaks {lowered.worst_rule(c)} by {c.value:.3g}, where {tol * c.scale:.2g} is allowed."
        for c in [check for check in failed if check.primal][:MOST_NAMES]
    ]
    if not found.bounded:
        sentences.append("No bound on the optimum was found: it may be unbounded, or ill-posed.")
    elif abs(found.gap) > tol:
        apart = found.objective - found.lower_bound
        side = "short of" if apart > 0 else "beyond"
        sentences.append(
            f"Its objective is {abs(apart):.4g} {side} the bound, a gap of {found.gap:.1e}."
        )
    return " ".join(sentences) or f"It fails {_listed([check.name for check in failed])}."


def _listed(names: list[str]) -> str:
    if len(names) > MOST_NAMES + 1:
        names = [*names[:MOST_NAMES], f"{len(names) - MOST_NAMES} more"]
    return "; ".join(names)
