"""Whether a proof is about a given model.

It is if the two state the same problem (``sameness.py``), and the proof allows for at least as much
rounding as the model's lowering does.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from cvxclust.base.errors import InputError, UnsupportedError
from cvxclust.exact.canonical import Tolerance
from cvxclust.exact.checker.balls import balls
from cvxclust.exact.checker.decide import VERSION
from cvxclust.exact.checker.fields import Array, Section, numbers, part
from cvxclust.exact.checker.instance import Program
from cvxclust.exact.checker.rules import Constraint
from cvxclust.exact.checker.scales import Scales
from cvxclust.exact.checker.verdict import Verdict
from cvxclust.exact.documents import program_of
from cvxclust.exact.hints import hint_of_argument
from cvxclust.exact.sameness import is_same
from cvxclust.exact.statement import stated
from cvxclust.model.model import Model

if TYPE_CHECKING:
    from cvxclust.exact.rounding import Rounding

LAST_BITS = 32 * float(np.finfo(float).eps)
MOST_OF_A_ROW = 1e-12  # A coefficient that is a sum may differ by up to this share of its row.


def is_about(document: Section, verdict: Verdict, model: Model) -> bool:
    """Is the document's instance the model's own? A model that no proof covers has none."""
    if not isinstance(model, Model):
        raise InputError(
            f"is_about takes a model, not a {type(model).__name__}. "
            "For a CVXPY problem, use cc.from_problem(problem)."
        )
    stored, lowered = program_of(document), model.lowered
    if stored.width != lowered.program.width:
        return False
    try:
        own, rounding = stated(lowered, model)
    except UnsupportedError:
        return False
    is_earlier = document["version"] < VERSION
    if rounding is not None and not _allows_for(stored, rounding, is_earlier):
        return False
    if stored.digest == own.digest:
        return True
    tolerance = _tolerance(own, rounding, verdict, bool(lowered.approximations))
    meets_domains = partial(_meets_domains, document, own) if is_earlier else None
    variables = [block.span for block in lowered.program.blocks if not block.auxiliary]
    return is_same(stored, own, variables, tolerance, meets_domains)


def _allows_for(stored: Program, rounding: Rounding, is_earlier: bool) -> bool:
    """An earlier version made no allowance, and holds only if the model was read rightly."""
    if is_earlier:
        return not rounding.is_misread
    if stored.approximations or rounding.unbounded:
        return bool(stored.approximations) and bool(rounding.unbounded)
    return stored.rounding >= rounding.share / 4  # The estimate itself depends on the processor.


def _tolerance(
    own: Program, rounding: Rounding | None, verdict: Verdict, any_root: bool
) -> Tolerance:
    """A formulation lists its numbers with no arithmetic, so they must agree exactly.

    The objective's constant may be the rest of far larger ones, as it was of ``minimum(y, 1e20)``
    in version 2. So it must also agree beside the optimum itself.
    """
    if rounding is None:
        return Tolerance(0.0, 0.0, np.ones(own.width), 0.0, any_root)
    low = Scales(own).range.low
    of_row = min(8 * rounding.share, MOST_OF_A_ROW) if rounding.is_mixed else 0.0
    bounds = [abs(x) for x in map(float, (verdict.lower, verdict.upper)) if np.isfinite(x)]
    size = min(bounds, default=0.0) + abs(float(own.constant)) + float(np.abs(own.cost) @ low)
    return Tolerance(LAST_BITS, of_row, low, MOST_OF_A_ROW * size, any_root)


def _meets_domains(document: Section, own: Program, places: Array) -> bool:
    """Is the witness's point inside the model's domains? A proof of infeasibility needs none."""
    if not (point := part(document["witness"], "point")):
        return document["claim"].get("infeasible") is True
    x = numbers(point, "x", (own.width,))[np.argsort(places)]
    for term in (term for term in own.terms if term.domain):
        assert isinstance(term.rule, Constraint)
        z = term.argument.in_floats(x)
        if not term.rule.contains(balls(z), hint_of_argument(term, z)):
            return False
    return True
