"""What a backend hands back."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from cvxclust.engines.status import Record, Status
from cvxclust.pair import Pair
from cvxclust.terms.certificates import NO_POINT, Assessment

Judge = Callable[[Pair], Assessment]


@dataclass(frozen=True, eq=False)
class Outcome:
    """The last pair, its assessment, and why the backend stopped if that does not pass.

    ``resume`` is the backend's own warm start, beside the pair.
    """

    stop: Status
    pair: Pair | None = None
    assessment: Assessment = NO_POINT
    history: tuple[Record, ...] = ()
    reason: str = ""
    resume: Mapping[str, Any] = field(default_factory=dict)

    def status(self, tol: float) -> Status:
        """Success is the certificate's word, never the backend's."""
        if not self.assessment.passes(tol):
            return self.stop
        return Status.OPTIMAL if self.assessment.bounded else Status.CONVERGED
