"""Graph-form ADMM for ``min <c, x> + sum_k f_k(K_k x + b_k)``, as Douglas-Rachford on the v_k:

    z_k = prox of f_k / (rho_k W_k) at v_k
    x = argmin <c, x> + exact terms + sum_k rho_k / 2 ||K_k x + b_k - (2 z_k - v_k)||^2 in W_k
    v_k += relaxation (K_k x + b_k - z_k)

Here rho_k is a term's step size, W_k its diagonal metric, and ``y_k = rho_k W_k (v_k - z_k)`` its
dual. The *fixed-point residual* is ``K x + b - z`` over all the terms, in the norm of ``rho W``.

This *plain step* converges for any fixed step sizes, if the errors of its parts are summable
(Eckstein and Bertsekas 1992), and it never raises the residual. An iterative linear step's error is
a share of the move, and so falls with it.

Before the first step, ``substitution.py`` removes some equalities, and ``layout.py`` chooses the
exact terms. A step is made by ``split.py`` and ``x_step.py``. Between steps, ``anderson.py`` and
``step_sizes.py`` speed the solve up, and ``watchdog.py`` stops them if they do not.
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
from cvxclust.engines.general.step_sizes import StepSizes, first_rho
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
    multiples: dict[str, float]
    duals: Duals


class Admm(Iteration):
    """One solve.

    Attributes:
        program: The user's program, less the equalities that were substituted.
        splits: The terms that have a z and a y. The program's own come first, then its bounds.
        residual: The fixed-point residual times ``sqrt(rho W)``, split by split, at ``spans``.
        residual_norm: The norm of that.
        relative_residual: That norm, over the larger of z's and y's.
        trial_residual: The relative residual under which the certificate is next tried.
    """

    def __init__(self, job: Job) -> None:
        certifier = job.lowered.certifier
        self.units = certifier.units
        self.tol = job.settings.tol

        # The problem, and the role of each term.
        self.substitution = Substitution(certifier.program)
        self.program = self.substitution.program
        self.bounds = Bounds(self.program) if self.substitution.solved else certifier.repair.bounds
        self.layout = Layout(self.program, self.bounds)
        terms = self.layout.split + self.layout.split_bounds
        self.splits = [Split(term, self._first_metric(term)) for term in terms]

        # The parts of the method.
        self.x_step = XStep(self.layout, self.splits, self.units)
        self.step_sizes = StepSizes(self.splits, first_rho(self.units))
        self.points = Points(certifier, self.substitution, self.bounds, self.splits, self.tol)
        self.rays = RaySearch(job, Admm, self.substitution, self.bounds)
        self.anderson: Anderson | None = None

        # What the last step measured.
        ends = np.cumsum([0, *(term.argument.size for term in terms)]).tolist()
        self.spans = list(map(slice, ends, ends[1:]))
        self.residual = np.zeros(ends[-1])
        self.residual_norm = math.inf
        self.relative_residual = math.inf
        self.step_work = self._direct_step_work = dense_step_work(self.program)

        # When to tune, and when to try the certificate.
        self.trial_residual = tuning.FIRST_TRIAL * self.tol
        self._next_tuning = 1
        self._last_trial = 0
        self._failures = 0
        self._last_error = math.inf  # The last that was measured, in the certificate's terms.
        self._tuned_primal_size = 0.0

        self._start(job)
        self._last_x = self.x
        self.watchdog = Watchdog(self._snapshot(self.step_sizes.first))

    @property
    def x(self) -> Array:
        return self.x_step.x

    @property
    def side_work(self) -> float:  # type: ignore[override]
        return self.rays.work

    # What the driver calls, in its order

    def step(self, count: int) -> Residuals:
        # 1. Move each v along the last residual, and find its z. The first step has no residual.
        if count > 1:
            move = self.residual
            if self.watchdog.is_plain:
                self._make_next_proxes_exact()
            elif self.anderson is not None:
                move = self.anderson.step(move, self.residual_norm)
            for split, span in zip(self.splits, self.spans, strict=True):
                split.advance(move[span], tuning.RELAXATION)

        # 2. Find x, and the new residual.
        self._last_x, norm_before = self.x, self.residual_norm
        is_direct = self.x_step.equations.direct
        self.step_work = self._direct_step_work * (1 if is_direct else tuning.ITERATIVE_WORK)
        self._solve_for_x()

        # 3. A plain step never raises the residual. So if this one did, some prox was inexact.
        was_accelerated = self.anderson is not None and self.anderson.count > 0
        if self.residual_norm > tuning.GUARD * norm_before and not was_accelerated:
            self._make_next_proxes_exact()

        # 4. Measure the residual beside the sizes of z and y.
        squares = sum(split.primal_squares for split in self.splits if not split.is_equality)
        squares += 0.01 * self.step_sizes.rho * self._tuned_primal_size**2  # In case every z is 0.
        dual_size = math.sqrt(sum(split.dual_squares for split in self.splits))
        self.relative_residual = self.residual_norm / (max(math.sqrt(squares), dual_size) or 1.0)
        if not math.isfinite(self.x.sum()):  # An entry that no split reads can overflow unseen.
            self.relative_residual = math.nan
        rank = next((split.prox.rank for split in self.splits if split.is_spectral), math.nan)
        beside_dual = self.residual_norm / (dual_size or 1.0)
        return Residuals(self.relative_residual, beside_dual, self.step_sizes.rho, rank)

    def recover(self) -> None:
        self._restore(self.watchdog.best)

    @property
    def had_better(self) -> bool:
        """The last error that was measured stands in for the present one."""
        least = self.watchdog.least_error
        return least < 1 and not self._last_error <= least

    def estimate(self, count: int) -> Estimate | None:
        """The estimate's error is the point's violation, since the gap is only roughly known.

        So once the residual is small, or a trial is overdue, any feasible point is judged.
        """
        is_overdue = count >= tuning.OVERDUE * self._last_trial + 50 or self.watchdog.is_due(count)
        if not (self.relative_residual <= self.trial_residual or is_overdue):
            return self._estimate(math.inf) if count >= self._next_tuning else None
        self._last_trial = count
        violation = self.points.choose(self.x)
        estimate = self._estimate(violation)
        if violation <= self.tol:
            self.rays.is_feasible = True
        if violation > self.tol:
            self._schedule_trial(violation)
            self._record_error(max(violation, min(estimate.gap, 1.0)))
        return estimate

    def pair(self) -> Pair:
        """The linear step gives the duals of the exact terms, and the ``K'y`` of exact bounds."""
        duals, of_bounds = self.x_step.duals(self.step_sizes.first)
        for split in self.splits[: len(self.layout.split)]:
            duals[split.term.name] = split.best_dual()
        if self.bounds.terms:  # Their whole ``K'y`` is handed back to the terms that stated them.
            for split in self._split_bounds:
                split.term.argument.add_adjoint(split.y, of_bounds)
            duals |= self.bounds.multipliers(-of_bounds)  # It cancels what it is given.
        values = self.program.values(self.points.point(self.x))
        primal = {name: np.array(value) for name, value in values.items()}
        return Pair(primal, self.substitution.duals(duals))

    def fell_short(self, found: Assessment) -> None:
        self._failures += 1
        self._schedule_trial(found.error if found.bounded else max(found.error, 4 * self.tol))
        self._record_error(found.distance)
        if found.bounded:
            self.rays.may_be_unbounded = False
            if self._last_trial >= tuning.FIRST_TILT:
                self._tilt(found)
        if self._failures > 1:  # The tracked eigenvectors may have missed a direction.
            self._make_next_proxes_exact()

    def no_optimum(self, count: int) -> NoOptimum | None:
        if count == 1 and (found := self.rays.crossed_bounds()) is not None:
            return found
        if not self._is_tuning(count):
            return None
        return self.rays.look(count, self.x, self.splits, self.step_sizes.has_stalled)

    def tune(self, count: int, estimate: Estimate | None) -> None:
        if self.watchdog.is_due(count):
            start = self.watchdog.next_period(count, self._snapshot())
            if start is not None:
                self._restore(start)
        if not self._is_tuning(count):
            return
        self._next_tuning = count + max(tuning.FIRST_TUNING, count // tuning.TUNING_SHARE)
        self._set_margins()
        if self.watchdog.has_fixed_steps:
            return
        self._adapt_step_sizes(count)
        first, memory = tuning.ACCELERATION[len(self.residual) <= tuning.SHORT_STATE]
        if self.anderson is None and count >= first and self.splits:
            self.anderson = Anderson(len(self.residual), memory)

    def resume(self) -> Mapping[str, object]:
        names = [split.term.name for split in self.splits]
        multiples = dict(zip(names, self.step_sizes.multiples, strict=True))
        duals = {split.term.name: split.y for split in self._split_bounds}
        return {"general": Resumed(self.step_sizes.rho, multiples, duals)}

    # The iterate

    @property
    def _split_bounds(self) -> list[Split]:
        return self.splits[len(self.layout.split) :]

    def _first_metric(self, term: Term) -> Values:
        return term.atom.first_metric(self.units.row_squares(term), term.argument.offset)

    def _start(self, job: Job) -> None:
        """Start from zero, or from those of a warm start's values and duals whose shapes fit."""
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
                multiples = [resumed.multiples.get(split.term.name, 1.0) for split in self.splits]
                self.step_sizes.rho, self.step_sizes.multiples = resumed.rho, multiples
                duals |= resumed.duals
        self.x_step.x = x
        for split, rho in zip(self.splits, self.step_sizes.by_split(), strict=True):
            y = duals.get(split.term.name)
            fits = y is not None and y.shape == split.term.argument.shape
            split.start(x, y if fits else None, rho)
        self.x_step.reweigh(self.step_sizes.rho)

    def _solve_for_x(self) -> None:
        """Make the x step, and measure the fixed-point residual."""
        self.x_step.solve()
        for split, span in zip(self.splits, self.spans, strict=True):
            split.measure(self.x, self.residual[span])
        self.residual_norm = math.sqrt(sum(split.residual_squares for split in self.splits))

    def _solve_again(self) -> None:
        """Redo the x step under new step sizes. Anderson's history was of another iteration."""
        self.x_step.reweigh(self.step_sizes.rho)
        self._solve_for_x()
        if self.anderson is not None:
            self.anderson.reset()

    def _make_next_proxes_exact(self) -> None:
        for split in self.splits:
            split.prox.sharpen()

    def _snapshot(self, rho: float | None = None) -> Snapshot:
        """Return the iterate, with a step size to go on from it.

        A plain run keeps its own. Any other iterate gets one that owes nothing to tuning.
        """
        if rho is None:
            sizes = self.step_sizes
            rho = sizes.rho if self.watchdog.is_plain else sizes.balanced(self._primal_size())
        return Snapshot(self.x, [split.state() for split in self.splits], rho)

    def _restore(self, iterate: Snapshot) -> None:
        self.x_step.x = iterate.x
        self.step_sizes.restart(iterate.rho)
        rhos = self.step_sizes.by_split()
        for split, state, rho in zip(self.splits, iterate.splits, rhos, strict=True):
            split.restore(state, rho, self.x)
        self._solve_again()

    # Estimates, and when to try the certificate

    def _objective(self) -> float:
        """Return the objective with each split term at its z, where it is finite."""
        program, exact = self.program, (*self.layout.squares, *self.layout.inner)
        values = [split.prox.value(split.z) for split in self.splits]
        values += [term.atom.value(term.argument(self.x)) for term in exact]
        cost = 0.0 if program.cost is None else float(program.cost @ self.x)
        return program.constant + cost + sum(values)

    def _estimate(self, error: float) -> Estimate:
        """Estimate the gap as ``|<y, r>| + |<x, dual residual>|``, for ``r = K x + b - z``.

        The x step leaves the dual residual ``-K' rho W r``, so the second part needs no adjoint.
        """
        gap = sum(abs(part) for split in self.splits for part in split.pairings())
        objective = self._objective()
        return Estimate(objective, objective - gap, gap / (abs(objective) or 1e-300), error)

    def _schedule_trial(self, error: float) -> None:
        """The certificate's error falls with the residual, so try again when it should pass."""
        self.trial_residual = self.relative_residual * max(0.8 * self.tol / error, 0.03)

    def _record_error(self, error: float) -> None:
        self._last_error = error
        if self.watchdog.improves(error):
            self.watchdog.keep(error, self._snapshot())

    # Tuning

    def _is_tuning(self, count: int) -> bool:
        """An iterate that is about to be undone says nothing of the step sizes."""
        is_undone = self.anderson is not None and self.anderson.rejects(self.residual_norm)
        return count >= self._next_tuning and not is_undone

    def _adapt_step_sizes(self, count: int) -> None:
        """Find new step sizes, and take them if they differ enough to pay for a factorisation."""
        sizes, x_step = self.step_sizes, self.x_step
        is_ridge_lowered = count > 1 and x_step.lower_ridge(self._last_x, self.residual_norm)
        self._tuned_primal_size = self._primal_size()
        sizes.update(self.relative_residual, self.x / self.units.sizes, self._tuned_primal_size)
        is_direct = x_step.equations.direct
        sizes.of_equalities = tuning.EQUALITY if is_direct else tuning.EQUALITY_IF_ITERATIVE

        rhos, least = sizes.by_split(), tuning.WORTHWHILE[self.anderson is not None]
        changes = (rho / split.rho for split, rho in zip(self.splits, rhos, strict=True))
        if is_ridge_lowered or any(not 1 / least < change < least for change in changes):
            for split, rho in zip(self.splits, rhos, strict=True):
                split.set_rho(rho, split.term.atom.metric_near(split.metric, split.z, split.image))
            self._solve_again()

    def _tilt(self, found: Assessment) -> None:
        """Tell the step sizes how much of a failed certificate is the point's fault.

        The Lagrangian's error is of second order, so it stands in for the optimum.
        """
        lagrangian = self._objective() + sum(split.pairings()[0] for split in self.splits)
        primal_error = max(abs(found.objective - lagrangian) / found.scale, found.infeasibility)
        self.step_sizes.tilt_for(primal_error, abs(lagrangian - found.lower_bound) / found.scale)

    def _primal_size(self) -> float:
        """Return the size of x in its units, or that of ``K x`` if the maps shrink it far."""
        squares = sum(split.squared_norm(split.linear_image) for split in self.splits)
        of_x = float(np.linalg.norm(self.x / self.units.sizes))
        return min(of_x, 3 * math.sqrt(squares)) or of_x

    def _set_margins(self) -> None:
        """Keep each spectral dual a margin inside its domain, so that its repair can stay inside.

        A margin adds itself times z's nuclear norm to the gap. Together they may add the share
        ``MARGIN`` of the tolerance. A new margin moves the fixed point, so a near one is kept.
        """
        spectral = [s for s in self.splits if s.is_spectral and not s.term.atom.finite_conjugate]
        if not spectral or not math.isfinite(objective := abs(self._objective())):
            return
        budget = tuning.MARGIN * self.tol / len(spectral)
        for split in spectral:
            atom, prox = split.term.atom, split.prox
            size = atom.dual_scale(split.y)
            if atom.constrains:  # A cone's dual may be zero, and has no size of its own.
                size = max(size, self.step_sizes.first * math.sqrt(np.max(split.metric)))
            wanted = budget * min(size, objective / prox.mass if prox.mass else math.inf)
            if not 0.7 * wanted <= prox.margin <= 1.1 * wanted:
                prox.margin = wanted
