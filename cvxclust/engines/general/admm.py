"""Graph-form ADMM for ``min <c, x> + sum_k f_k(K_k x + b_k)``, as Douglas-Rachford on the v_k:

    z_k = prox of f_k / (rho_k W_k) at v_k
    x = argmin <c, x> + exact terms + sum_k rho_k / 2 ||K_k x + b_k - (2 z_k - v_k)||^2 in W_k
    v_k += relax (K_k x + b_k - z_k)

This *plain step* converges for any fixed step sizes, if the errors of its parts are summable
(Eckstein and Bertsekas 1992), and it never raises the fixed-point residual ``K x + b - z``. An
iterative linear step's error is a share of the move, and so falls with it.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.engines import tuning
from cvxclust.engines.general.anderson import Anderson
from cvxclust.engines.general.layout import Layout
from cvxclust.engines.general.no_optimum import RaySearch
from cvxclust.engines.general.points import Points
from cvxclust.engines.general.split import Split
from cvxclust.engines.general.steps import Steps, first_rho
from cvxclust.engines.general.substitution import Substitution
from cvxclust.engines.general.watchdog import Snapshot, Watchdog
from cvxclust.engines.general.x_step import XStep
from cvxclust.engines.iteration import Estimate, Iteration, NoOptimum, Residuals
from cvxclust.engines.outcome import Job
from cvxclust.engines.work import dense_step_work
from cvxclust.pair import Pair
from cvxclust.terms.certificates.assessment import Assessment
from cvxclust.terms.form.bounds import Bounds
from cvxclust.terms.form.program import Duals, Term


class Resumed(NamedTuple):
    """What a warm start keeps beside the pair: the step sizes, and the split bounds' duals."""

    rho: float
    shares: dict[str, float]
    duals: Duals


class Admm(Iteration):
    """One solve.

    Attributes:
        residual: The fixed-point residual of all the splits, weighted, each at one of ``spans``.
        distance: Its norm.
        error: That norm, beside the size of the iterate.
        threshold: The ``error`` at which the certificate is next tried.
    """

    def __init__(self, job: Job) -> None:
        certifier = job.lowered.certifier
        self.units = certifier.units
        self.tol = job.settings.tol
        self.substitution = Substitution(certifier.program)
        self.program = self.substitution.program
        self.bounds = Bounds(self.program) if self.substitution.steps else certifier.repair.bounds
        self.layout = Layout(self.program, self.bounds)
        terms = self.layout.split + self.layout.of_bounds
        self.splits = [Split(term, self._metric(term)) for term in terms]
        self.x_step = XStep(self.layout, self.splits, self.units, np.zeros(self.program.width))
        self.steps = Steps(self.splits, first_rho(self.units))
        self.points = Points(certifier, self.substitution, self.bounds, self.splits, self.tol)
        self.rays = RaySearch(job, Admm, self.substitution, self.bounds)
        self.anderson: Anderson | None = None

        ends = np.cumsum([0, *(term.argument.size for term in terms)]).tolist()
        self.spans = list(map(slice, ends, ends[1:]))
        self.residual = np.zeros(ends[-1])
        self.distance = self.error = math.inf
        self.threshold = tuning.FIRST_TRIAL * self.tol
        self.next_tuning = 1
        self.last_trial = 0
        self.failures = 0
        self.size = 0.0
        self.direct_step_work = dense_step_work(self.program)
        self._start(job)
        self.watchdog = Watchdog(Snapshot(self.x, self._states(), self.steps.first))
        self.last_x = self.x
        self.judged_error = math.inf

    @property
    def x(self) -> Array:
        return self.x_step.x

    @property
    def side_work(self) -> float:  # type: ignore[override]
        return self.rays.work

    def step(self, count: int) -> Residuals:
        if count > 1:
            move = self.residual
            if self.watchdog.is_plain:
                self._sharpen()
            elif self.anderson is not None:
                move = self.anderson.step(move, self.distance)
            for split, span in zip(self.splits, self.spans, strict=True):
                split.advance(move[span], tuning.RELAXATION)
        self.last_x, before = self.x, self.distance
        is_direct = self.x_step.equations.direct
        self.step_work = self.direct_step_work * (1 if is_direct else tuning.ITERATIVE_WORK)
        self._solve_for_x()
        if self.distance > tuning.GUARD * before and not (
            self.anderson and self.anderson.count > 0
        ):
            self._sharpen()  # A plain step never raises the residual, so some prox was inexact.
        squares = sum(split.primal_squares for split in self.splits if not split.is_equality)
        squares += 0.01 * self.steps.rho * self.size**2  # For when no term's z has any size.
        dual = math.sqrt(sum(split.dual_squares for split in self.splits))
        self.error = self.distance / (max(math.sqrt(squares), dual) or 1.0) + 0 * float(
            self.x.sum()
        )
        rank = next((s.prox.rank for s in self.splits if s.term.atom.spectral), math.nan)
        return Residuals(self.error, self.distance / (dual or 1.0), self.steps.rho, rank)

    def recover(self) -> None:
        self._restore(self.watchdog.best)

    @property
    def had_better(self) -> bool:
        """The last error that was measured stands in for the present one."""
        return self.watchdog.least < 1 and not self.judged_error <= self.watchdog.least

    def estimate(self, count: int) -> Estimate | None:
        is_overdue = count >= tuning.OVERDUE * self.last_trial + 50 or self.watchdog.is_due(count)
        if not (self.error <= self.threshold or is_overdue):
            return self._estimate(math.inf) if count >= self.next_tuning else None
        self.last_trial = count
        violation = self.points.choose(self.x)
        estimate = self._estimate(violation)
        self.rays.feasible |= violation <= self.tol
        if violation > self.tol:
            self._expect(violation)
            self._note_error(max(violation, min(estimate.gap, 1.0)))
        return estimate

    def pair(self) -> Pair:
        dual, of_bounds = self.x_step.duals(self.steps.first)
        count = len(self.layout.split)
        dual |= {split.term.name: split.best_dual() for split in self.splits[:count]}
        if self.bounds.terms:
            for split in self.splits[count:]:
                split.term.argument.add_adjoint(split.y, of_bounds)
            dual |= self.bounds.multipliers(-of_bounds)
        values = self.program.values(self.points.point(self.x))
        return Pair(
            {name: np.array(x) for name, x in values.items()}, self.substitution.duals(dual)
        )

    def fell_short(self, found: Assessment) -> None:
        self._expect(found.error if found.bounded else max(found.error, 4 * self.tol))
        self._note_error(found.distance)
        self.failures += 1
        if found.bounded and self.last_trial >= tuning.FIRST_TILT:
            # The Lagrangian is nearer the optimum than the objective or the bound, by an order.
            middle = self._objective() + sum(
                float(np.vdot(s.y, s.image - s.z)) for s in self.splits
            )
            primal = max(abs(found.objective - middle) / found.scale, found.infeasibility)
            self.steps.tilt_for(primal, abs(middle - found.lower_bound) / found.scale)
        self.rays.may_fall &= not found.bounded
        if self.failures > 1:
            self._sharpen()

    def no_optimum(self, count: int) -> NoOptimum | None:
        if count == 1 and (found := self.rays.crossed_bounds()) is not None:
            return found
        if not self._is_tuning(count):
            return None
        return self.rays.look(count, self.x, self.splits, self.steps.stalled)

    def tune(self, count: int, estimate: Estimate | None) -> None:
        if self.watchdog.is_due(count):
            self._next_spell(count)
        if not self._is_tuning(count):
            return
        self.next_tuning = count + max(tuning.FIRST_TUNING, count // tuning.TUNING_SHARE)
        self._set_margins()
        if self.watchdog.has_fixed_steps:
            return
        is_held_back = self.x_step.ridge_residual(self.last_x) > 0.3 * self.distance
        if is_held_back := is_held_back and self.x_step.ridge_share > 1e-5 and count > 1:
            self.x_step.ridge_share /= 30
        self.size = self._primal_size()
        self.steps.update(self.error, self.x / self.units.sizes, self.size)
        is_direct = self.x_step.equations.direct
        self.steps.equality = tuning.EQUALITY if is_direct else tuning.EQUALITY_IF_ITERATIVE
        wanted, least = self.steps.rhos(), tuning.WORTHWHILE[self.anderson is not None]
        changes = (rho / split.rho for split, rho in zip(self.splits, wanted, strict=True))
        if is_held_back or any(not 1 / least < change < least for change in changes):
            self._set_rhos(wanted)
        first, memory = tuning.ACCELERATION[len(self.residual) <= tuning.SHORT_STATE]
        if self.anderson is None and count >= first and self.splits:
            self.anderson = Anderson(len(self.residual), memory)

    def resume(self) -> Mapping[str, object]:
        duals = {split.term.name: split.y for split in self.splits[len(self.layout.split) :]}
        shares = {
            s.term.name: share for s, share in zip(self.splits, self.steps.shares, strict=True)
        }
        return {"general": Resumed(self.steps.rho, shares, duals)}

    def _start(self, job: Job) -> None:
        program, warm, x = self.program, job.warm, np.zeros(self.program.width)
        duals: Duals = {}
        if warm is not None and warm.pair is not None:
            for block in program.blocks:
                value = warm.pair.primal.get(block.name)
                if value is not None and value.shape == block.real.shape:
                    x[block.span] = block.flatten(value)
            x, duals = program.defined(x), dict(job.completed(warm.pair.dual))
            x[~(np.abs(x) < 1e100)] = 0.0  # A nested atom has no value outside its domain.
            if isinstance(resumed := warm.resume.get("general"), Resumed):
                self.steps.rho = resumed.rho
                self.steps.shares = [resumed.shares.get(s.term.name, 1.0) for s in self.splits]
                duals |= resumed.duals
        self.x_step.x = x
        for split, rho in zip(self.splits, self.steps.rhos(), strict=True):
            y = duals.get(split.term.name)
            split.start(
                x, y if y is not None and y.shape == split.term.argument.shape else None, rho
            )
        self.x_step.reweigh(self.steps.rho)

    def _solve_for_x(self) -> None:
        """Make the x step, and measure the fixed-point residual."""
        self.x_step.solve()
        for split, span in zip(self.splits, self.spans, strict=True):
            split.measure(self.x, self.residual[span])
        self.distance = math.sqrt(sum(split.residual_squares for split in self.splits))

    def _set_rhos(self, rhos: list[float]) -> None:
        for split, rho in zip(self.splits, rhos, strict=True):
            split.set_rho(rho, split.term.atom.metric_near(split.metric, split.z, split.image))
        self.x_step.reweigh(self.steps.rho)
        self._solve_for_x()
        if self.anderson is not None:
            self.anderson.reset()

    def _is_tuning(self, count: int) -> bool:
        """An iterate that is about to be undone says nothing of the step sizes."""
        is_undone = self.anderson is not None and self.anderson.rejects(self.distance)
        return count >= self.next_tuning and not is_undone

    def _primal_size(self) -> float:
        """Return the size of x, or that of ``K x`` in the metrics if the maps shrink it."""
        squares = 0.0
        for split in self.splits:
            image = split.image - split.term.argument.offset
            squares += float(np.vdot(image, split.metric * image))
        own = float(np.linalg.norm(self.x / self.units.sizes))
        return min(own, 3 * math.sqrt(squares)) or own

    def _sharpen(self) -> None:
        for split in self.splits:
            split.prox.sharpen()

    def _estimate(self, error: float) -> Estimate:
        """The objective less the Lagrangian's bound is ``<y, r> + <x, dual residual>``."""
        gap = 0.0
        for split in self.splits:
            own = split.image - split.z
            gap += abs(float(np.vdot(split.y, own)))
            gap += abs(float(np.vdot(split.weight * own, split.image - split.term.argument.offset)))
        objective = self._objective()
        return Estimate(objective, objective - gap, gap / (abs(objective) or 1e-300), error)

    def _note_error(self, error: float) -> None:
        self.judged_error = error
        if self.watchdog.improves(error):
            self.watchdog.keep(error, self._snapshot())

    def _next_spell(self, count: int) -> None:
        start = self.watchdog.next_spell(count, self._snapshot())
        if start is not None:
            self._restore(start)

    def _states(self) -> list[tuple[Array, Array, Values]]:
        return [(split.z, split.y, split.metric) for split in self.splits]

    def _snapshot(self) -> Snapshot:
        """A plain run keeps its step size. Other iterates get one that owes nothing to tuning."""
        is_plain = self.watchdog.is_plain
        rho = self.steps.rho if is_plain else self.steps.balanced(self._primal_size())
        return Snapshot(self.x, self._states(), rho)

    def _restore(self, iterate: Snapshot) -> None:
        self.x_step.x = iterate.x
        self.steps.restart(iterate.rho)
        for split, state, rho in zip(self.splits, iterate.splits, self.steps.rhos(), strict=True):
            split.restore(*state, rho, self.x)
        self.x_step.reweigh(self.steps.rho)
        self._solve_for_x()
        if self.anderson is not None:
            self.anderson.reset()

    def _objective(self) -> float:
        program, exact = self.program, (*self.layout.squares, *self.layout.inner)
        values = [split.prox.value(split.z) for split in self.splits]
        values += [term.atom.value(term.argument(self.x)) for term in exact]
        cost = 0.0 if program.cost is None else float(program.cost @ self.x)
        return program.constant + cost + sum(values)

    def _set_margins(self) -> None:
        """Keep each spectral dual a little inside its domain, so that its repair stays inside."""
        norms = [
            s for s in self.splits if s.term.atom.spectral and not s.term.atom.finite_conjugate
        ]
        budget = tuning.MARGIN * self.tol / max(len(norms), 1)
        worth = abs(self._objective()) if norms else 0.0
        for split in norms if math.isfinite(worth) else ():
            size = split.term.atom.dual_scale(split.y)
            if split.term.atom.constrains:  # A cone's dual may be zero, and has no size of its own.
                size = max(size, self.steps.first * math.sqrt(np.max(split.metric)))
            wanted = budget * min(size, worth / split.prox.mass if split.prox.mass else math.inf)
            if not 0.7 * wanted <= split.prox.margin <= 1.1 * wanted:
                split.prox.margin = wanted

    def _expect(self, error: float) -> None:
        """The certificate's error falls with the residual, so try again when it should pass."""
        self.threshold = self.error * max(0.8 * self.tol / error, 0.03)

    def _metric(self, term: Term) -> Values:
        return term.atom.first_metric(self.units.row_squares(term), term.argument.offset)
