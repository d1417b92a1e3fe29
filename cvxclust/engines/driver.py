"""The one loop of our own engines: stopping, limits, history and progress."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from cvxclust.engines import tuning
from cvxclust.engines.outcome import Job, NoOptimum, Outcome
from cvxclust.engines.status import Record, Status
from cvxclust.pair import Pair
from cvxclust.terms.certificates.assessment import Assessment


class Residuals(NamedTuple):
    """Relative residuals of one iteration, its step size, and the rank of its low-rank part."""

    primal: float
    dual: float
    rho: float
    rank: float


class Estimate(NamedTuple):
    """Cheap guesses at the certificate. It is computed once ``error`` is within the tolerance.

    ``dual_share`` is the part of the gap that is the dual point's fault, where that is known.
    """

    objective: float
    lower_bound: float
    gap: float
    error: float
    dual_share: float = 0.0


class Iteration(Protocol):
    """One solve by one engine. Any method may raise ``NoOptimum``."""

    def step(self, count: int) -> Residuals: ...

    def estimate(self, count: int) -> Estimate | None:
        """None if it is not yet worth its cost."""

    def pair(self) -> Pair:
        """The best that the present iterate offers, as new arrays."""

    def fell_short(self, found: Assessment) -> None:
        """The certificate did not pass: take more care."""

    def tune(self, count: int, estimate: Estimate | None) -> None:
        """The end of an iteration."""

    def recover(self) -> None:
        """The iterate is no longer finite: go back to the best one that was."""

    def resume(self) -> Mapping[str, Any]:
        """What a warm start needs beside the pair."""


class Progress(Record):
    """What a callback gets: a row of the history, and during the call the iterate as well."""

    fetch: Callable[[], Pair]
    job: Job

    @classmethod
    def of(cls, record: Record, fetch: Callable[[], Pair], job: Job) -> Progress:
        progress = cls(*record)
        progress.fetch, progress.job = fetch, job
        return progress

    @cached_property
    def pair(self) -> Pair:
        return self.fetch()

    @property
    def matrix(self) -> Any:
        return self.job.lowered.matrix(self.pair.primal)

    def __reduce__(self) -> tuple[Any, ...]:
        return Record, tuple(self)


def run(start: Callable[[Job], Iteration], job: Job) -> Outcome:
    """Iterate until the certificate passes, or a limit is reached."""
    history: list[Record] = []
    try:
        with np.errstate(all="ignore"):  # An overflow shows in the residual, and ends the solve.
            return _iterate(start, job, history)
    except NoOptimum as found:
        return Outcome(found.status, history=tuple(history), reason=str(found), ray=found.ray)


def _iterate(start: Callable[[Job], Iteration], job: Job, history: list[Record]) -> Outcome:
    began, settings, tol = time.perf_counter(), job.settings, job.settings.tol
    engine, count, next_judgement, failures, patience = start(job), 0, 1, 0, math.inf
    best: tuple[Pair, Assessment] | None = None
    while True:
        count += 1
        try:
            residuals = engine.step(count)
        except np.linalg.LinAlgError:
            residuals = Residuals(math.nan, math.nan, math.nan, math.nan)
        record, estimate = Record(count, time.perf_counter() - began, *residuals), None
        stop, reason = settings.limit_reached(record, tuning.MAX_ITER), ""
        if not math.isfinite(residuals.primal):
            engine.recover()
            stop, reason = Status.INACCURATE, "The iterates overflowed. Rescale the largest data."
        elif estimate := engine.estimate(count):
            record = Record(*record[:6], *estimate[:3])
        history.append(record)
        if settings.callback and not reason:
            settings.callback(Progress.of(record, engine.pair, job))
        if stop or (estimate and estimate.error <= tol and count >= next_judgement):
            pair = engine.pair()
            found, dual = job.judge(pair)
            if found.passes(tol):  # With no bound yet, one may still come, or a ray.
                final = found.bounded or found.probable_bound > -math.inf
                patience = 0 if final else min(patience, tuning.patience(count))
            if stop or (found.passes(tol) and count >= patience):
                pair = pair.with_dual(dual)
                if best and not found.passes(tol) and best[1].error < found.error:
                    pair, found = best
                ended = stop or Status.INACCURATE
                return Outcome(ended, pair, found, tuple(history), reason, engine.resume())
            if failures >= 2 and (best is None or found.error < best[1].error):
                best = pair.with_dual(dual), found  # A hard solve may lose ground before its limit.
            del pair, dual
            failures += 1
            next_judgement = count + min(2**failures, tuning.LONGEST_WAIT)
            engine.fell_short(found)
        engine.tune(count, estimate)
