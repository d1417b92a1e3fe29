"""The weight of one term for which a candidate would be optimal, if there is one.

Scale a term g of the objective F by t: ``F_t = F + (t - 1) g``. Let x be the candidate, and ``x_t``
the optimum at t. Its excess

    e(t) = F_t(x) - F_t(x_t)

is convex in t, is at least 0, and has the slope ``g(x) - g(x_t)``. So a secant search on that slope
finds the least excess in a few warm solves. By convexity the tangents lie under e, so the search
ends as soon as they rule out an excess of zero.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cvxclust.engines.dual_search import evaluated
from cvxclust.engines.outcome import Outcome
from cvxclust.model.diagnosis.case import Case
from cvxclust.model.findings import Finding
from cvxclust.model.model import Model
from cvxclust.pair import Pair

MOST_TERMS = 6  # An objective with more was summed in a loop, and only its lambda is tried.
MOST_SOLVES = 12  # For one weight.
PRECISION = 2e-3  # A ratio is reported to three digits.
FURTHEST_STEP = 10.0  # A factor, until the zero of the slope is bracketed.


class Weight(NamedTuple):
    """A weight of the objective, with the way to make the model at a multiple of it."""

    name: str
    value: float
    scaled: Callable[[float], Model]


class Trial(NamedTuple):
    """The candidate's excess and its slope at one ratio, and whether it is optimal there."""

    ratio: float
    excess: float
    slope: float
    is_optimal: bool | None


def weight_findings(case: Case) -> Iterator[Finding]:
    """Yield a finding for each weight, up to the first that explains the candidate."""
    for weight in _weights(case.model):
        if case.is_zero and weight.name != "lam":  # Leaving out nearly any term would give that.
            return
        found = Finding(weight.name, expected=weight.value)
        if not case.is_feasible:  # No weight moves a constraint.
            yield found._replace(cause=False)
            continue
        ratio, verdict = _Search(case, weight).run()
        if not verdict:
            yield found._replace(cause=verdict)
            continue
        value = float(f"{ratio * weight.value:.3g}")
        note = (
            f"It is optimal for {weight.name} = {value:g}, which is {ratio:.3g} times the model's "
            f"{weight.value:.6g}."
            if ratio
            else f"It is optimal for {weight.name} = 0, as if that term were left out."
        )
        yield found._replace(candidate=value, cause=True, note=note)
        return


class _Search:
    """The search for one weight's ratio."""

    def __init__(self, case: Case, weight: Weight) -> None:
        assert case.optimum is not None and case.optimum.pair is not None
        self.case = case
        self.weight = weight
        self.doubled = weight.scaled(2.0).lowered
        self.solves: dict[float, Outcome] = {1.0: case.optimum}
        self.allowance = case.tol * case.optimum.assessment.scale
        excess = case.found.objective - case.optimum.assessment.objective
        slope = self._term_at(case.pair) - self._term_at(case.optimum.pair)
        self.trials = [Trial(1.0, excess, slope, False)]

    def run(self) -> tuple[float, bool | None]:
        """Return the ratio and True; or else False if there is none, or None if a solve failed."""
        verdict: bool | None = None
        for _ in range(MOST_SOLVES):
            if self._least_excess() > 2 * self.allowance:
                verdict = False
                break
            ratio, last = self._next_ratio(), self.trials[-1]
            is_flat = abs(last.slope) * last.ratio <= self.allowance
            if ratio in self.solves or abs(ratio - last.ratio) <= PRECISION * ratio or is_flat:
                verdict = last.is_optimal
                break
            if (trial := self._trial(ratio)) is None:
                break
            self.trials.append(trial)
            if not ratio and trial.is_optimal:
                break
        passed = [trial for trial in self.trials if trial.is_optimal]
        best = min(passed, key=lambda trial: abs(trial.slope) * trial.ratio, default=None)
        return (math.nan, verdict) if best is None else (best.ratio, True)

    def _term_at(self, pair: Pair) -> float:
        """Return g, which is what doubling the weight adds to the objective."""
        return (
            evaluated(self.doubled, pair).objective - evaluated(self.case.lowered, pair).objective
        )

    def _trial(self, ratio: float) -> Trial | None:
        case, job = self.case, self.case.job_of(self.weight.scaled(ratio))
        nearest = min(self.solves, key=lambda other: abs(other - ratio))
        solved = case.solved(job, self.solves[nearest])
        if solved is None or solved.pair is None or not solved.assessment.passes(case.user_tol):
            return None
        self.solves[ratio], pair = solved, case.candidate_in(job)
        excess = evaluated(job.lowered, pair).objective - solved.assessment.objective
        slope = self._term_at(pair) - self._term_at(solved.pair)
        return Trial(ratio, excess, slope, case.is_optimal(job, solved, pair))

    def _bracket(self) -> tuple[Trial | None, Trial | None]:
        """Return the nearest trials under the least excess, and over it."""
        under = max((trial for trial in self.trials if trial.slope < 0), default=None)
        over = min((trial for trial in self.trials if trial.slope >= 0), default=None)
        return under, over

    def _least_excess(self) -> float:
        """Return the least of the tangents' maximum, over all ratios from 0."""
        under, over = self._bracket()
        if over is None:
            return -math.inf
        at_zero = over.excess - over.slope * over.ratio
        if under is None:
            return at_zero
        crossing = (under.excess - under.slope * under.ratio - at_zero) / (over.slope - under.slope)
        return at_zero + over.slope * crossing

    def _next_ratio(self) -> float:
        """Return the zero of the last two slopes' secant, kept inside the bracket.

        The first try is a factor of two, which is the commonest mistake.
        """
        (under, over), last = self._bracket(), self.trials[-1]
        if len(self.trials) == 1:
            return 2.0 if over is None else 0.5
        before = self.trials[-2]
        rise = (last.slope - before.slope) / (last.ratio - before.ratio)
        ratio = last.ratio - last.slope / rise if rise > 0 else math.nan
        if under is not None and over is not None:
            is_inside = under.ratio <= ratio <= over.ratio
            return ratio if is_inside else math.sqrt(under.ratio * over.ratio) or over.ratio / 4
        if under is not None:
            return ratio if ratio < FURTHEST_STEP * last.ratio else FURTHEST_STEP * last.ratio
        return ratio if ratio > last.ratio / FURTHEST_STEP else 0.0


def _weights(model: Model) -> list[Weight]:
    """Return lambda, and the weights of the objective's other terms.

    Scaling the whole objective changes nothing. So of just two terms, one weight says it all.
    """
    weights = []
    if (lam := model.lam) > 0:
        weights.append(Weight("lam", lam, lambda ratio: model.with_lam(ratio * lam)))
    if not model.lowered.variables:  # A built-in formulation with no additions.
        return weights
    from cvxclust.model.diagnosis.objective_terms import term_weights

    others = [Weight(*found) for found in term_weights(model)]
    is_whole = model.lowered.costs is not None  # Otherwise the formulation has further terms.
    count = len(weights) + len(others)
    if count > MOST_TERMS:
        return weights
    return [*weights, *others][: count - 1 if is_whole and count <= 2 else count]
