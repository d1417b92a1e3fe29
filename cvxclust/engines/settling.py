"""A solve that is wanted for its pair, whether or not the certificate ever finds a bound."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from cvxclust.engines.outcome import Job
from cvxclust.engines.own import Own
from cvxclust.pair import Pair


class _Settled(Exception):
    pass


def settled_pair(job: Job, residual: float, patience: int) -> Pair | None:
    """From the iteration ``patience`` on, this ``residual`` ends it too. None if there is a ray."""

    def watch(record: Any) -> None:
        if job.settings.callback:
            job.settings.callback(record)
        if record.iteration >= patience and record.primal_residual <= residual:
            raise _Settled(record.pair)

    try:
        return Own().solve(replace(job, settings=replace(job.settings, callback=watch))).pair
    except _Settled as settled:
        return settled.args[0]
