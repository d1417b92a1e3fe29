"""Running a diagnosis's checks once, and putting what they found in a table and in words."""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cvxclust.base.limits import refusing_on_memory_error
from cvxclust.engines.outcome import Outcome
from cvxclust.model.candidates import Given
from cvxclust.model.diagnosis.case import Case
from cvxclust.model.diagnosis.constraints import constraint_findings
from cvxclust.model.diagnosis.places import place_findings
from cvxclust.model.diagnosis.rank import rank_findings
from cvxclust.model.diagnosis.rearrangements import rearrangement_findings
from cvxclust.model.diagnosis.weights import weight_findings
from cvxclust.model.findings import Finding, findings_table
from cvxclust.model.parameters import holding
from cvxclust.model.progress import progress_line
from cvxclust.model.reasons import is_evaluated
from cvxclust.model.solution import Solution

if TYPE_CHECKING:
    import pandas as pd


class _Report(NamedTuple):
    findings: list[Finding]
    reason: str


class Diagnosis:
    """That of one rejected candidate. Nothing is solved until its reason or its table is read.

    Args:
        judged: The candidate's verdict.
        given: What the user gave of it.
        reference: The solve that found its dual, if there was one.
        time_limit: Seconds for all the tests together.
    """

    def __init__(
        self, judged: Solution, given: Given, reference: Outcome | None, time_limit: float | None
    ) -> None:
        self.judged = judged
        self.given = given
        self.reference = reference
        self.time_limit = time_limit

    @property
    def reason(self) -> str:
        """The confirmed cause, or else where the candidate is wrong."""
        return self._report.reason

    def table(self) -> pd.DataFrame:
        return findings_table(self._report.findings)

    @cached_property
    def _report(self) -> _Report:
        judged = self.judged
        if judged.outcome.pair is None or not is_evaluated(judged.outcome.assessment):
            return _Report([Finding("objective", candidate=judged.objective)], "")
        with (
            refusing_on_memory_error(),
            progress_line(True) as heartbeat,
            holding(judged.assignment),  # The Parameters may have changed since the verdict.
            np.errstate(all="ignore"),
        ):
            return _checked(Case(judged, self.given, self.reference, self.time_limit, heartbeat))


def _checked(case: Case) -> _Report:
    sense = -1 if case.model.maximise else 1
    best = math.nan if case.optimum is None else sense * case.optimum.assessment.objective
    objective = Finding("objective", candidate=sense * case.found.objective, expected=best)

    # 1. Test the causes that would change the whole candidate.
    broken, on_constraints = constraint_findings(case)
    causes = rank_findings(case)
    if case.optimum is not None:
        causes += [*weight_findings(case), *rearrangement_findings(case)]
    confirmed = [finding.note for finding in causes if finding.cause]

    # 2. Locate the error. If it has no such cause, test whether only those places are wrong.
    is_explained = bool(confirmed) or any(finding.cause for finding in broken)
    places, on_places = place_findings(case, may_test=not (is_explained or case.is_zero))

    # 3. Say the causes, or else the places.
    if len(confirmed) > 1:
        confirmed.insert(0, "More than one cause would give this point.")
    untested = [finding.note for finding in causes if finding.cause is None]
    sentences = (
        [*confirmed, on_constraints] if is_explained else [on_places, on_constraints, *untested]
    )
    sentences.insert(0, "It is all zeros." if case.is_zero else "")
    return _Report([objective, *broken, *causes, *places], " ".join(filter(None, sentences)))
