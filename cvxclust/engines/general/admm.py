"""Graph-form ADMM for ``min <c, x> + sum_k f_k(K_k x + b_k)``, as Douglas-Rachford on the v_k:

    z_k = prox of f_k / (rho_k W_k) at v_k
    x = argmin <c, x> + exact terms + sum_k rho_k / 2 ||K_k x + b_k - (2 z_k - v_k)||^2 in W_k
    v_k += relax (K_k x + b_k - z_k)

It converges for any fixed step sizes, if the errors of the steps are summable (Eckstein and
Bertsekas 1992). An iterative linear step's error is a share of the move, and so falls with it.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.engines import tuning
from cvxclust.engines.driver import Estimate, Residuals
from cvxclust.engines.general.anderson import Anderson
from cvxclust.engines.general.layout import Layout
from cvxclust.engines.general.no_optimum import RaySearch
from cvxclust.engines.general.points import Points
from cvxclust.engines.general.split import Split
from cvxclust.engines.general.steps import Steps, first_rho
from cvxclust.engines.general.substitution import Substitution
from cvxclust.engines.outcome import Job
from cvxclust.pair import Pair
from cvxclust.terms.atoms import PowerCone
from cvxclust.terms.certificates.assessment import Assessment
from cvxclust.terms.form.bounds import Bounds
from cvxclust.terms.form.program import Term
from cvxclust.terms.normal import NormalEquations


class Admm:
    x: Array
    apart: float
    last_trial: int
    best: tuple[float, Array, list[tuple[Array, Array]]]

    def __init__(self, job: Job) -> None:
        certifier = job.lowered.certifier
        self.units, self.tol = certifier.units, job.settings.tol
        self.substitution = Substitution(certifier.program)
        self.program = self.substitution.program
        self.bounds = Bounds(self.program) if self.substitution.steps else certifier.duals.bounds
        self.rays = RaySearch(job, Admm, self.substitution, self.bounds)
        self.layout = layout = Layout(self.program, self.bounds)
        self.splits = [Split(term, self._metric(term)) for term in layout.split + layout.of_bounds]
        self.points = Points(certifier, self.substitution, self.bounds, self.splits, self.tol)
        terms = (*(split.term for split in self.splits), *layout.squares)
        maps = [term.argument for term in terms if term not in layout.rows]
        self.equations = NormalEquations(maps, self.program.width)
        self.steps = Steps(self.splits, first_rho(self.units))
        ends = np.cumsum([0, *(split.term.argument.size for split in self.splits)]).tolist()
        self.spans, self.residual = list(map(slice, ends, ends[1:])), np.zeros(ends[-1])
        self.anderson: Anderson | None = None
        self.next_tuning, self.threshold = 1, tuning.FIRST_TRIAL * self.tol
        self.error = self.objective = math.inf
        self._start(job)

    def step(self, count: int) -> Residuals:
        if count > 1:
            move = self.residual
            if self.anderson is not None:
                move = self.anderson.step(move, self.apart)
            for split, span in zip(self.splits, self.spans, strict=True):
                split.advance(move[span], tuning.RELAXATION)
        self._solve_for_x()
        for split, span in zip(self.splits, self.spans, strict=True):
            split.measure(self.x, self.residual[span])
        self.apart = math.sqrt(sum(split.apart for split in self.splits))
        primal = math.sqrt(sum(s.size for s in self.splits if not s.is_equality) + self._size())
        dual = math.sqrt(sum(split.dual_size for split in self.splits))
        self.error = self.apart / (max(primal, dual) or 1.0) + 0 * float(self.x.sum())
        rank = next((s.prox.rank for s in self.splits if s.term.atom.spectral), math.nan)
        return Residuals(self.error, self.apart / (dual or 1.0), self.steps.rho, rank)

    def estimate(self, count: int) -> Estimate | None:
        overdue = count >= 2 * self.last_trial + 50
        if not (self.error <= self.threshold or overdue):
            return None
        self.last_trial, objective = count, self._objective()
        violation = self.points.choose(self.x)
        self.rays.feasible |= violation <= self.tol
        if violation > self.tol:
            self._expect(violation)
            self.steps.ceiling *= tuning.BRAKE
        return Estimate(objective, math.nan, math.nan, violation)

    def pair(self) -> Pair:
        dual: dict[str, Any] = {
            split.term.name: split.y for split in self.splits[: len(self.layout.split)]
        }
        for term in self.layout.squares:
            dual[term.name] = term.atom.gradient(term.argument(self.x))
        for term, y in zip(self.layout.inner, self._inner_duals(), strict=True):
            dual[term.name] = y
        if self.bounds.terms:
            held = self.held.copy()
            for split in self.splits[len(self.layout.split) :]:
                split.term.argument.add_adjoint(split.y, held)
            dual |= self.bounds.multipliers(-held)
        x = self.points.point(self.x)
        return Pair(
            {name: np.array(value) for name, value in self.program.values(x).items()},
            self.substitution.duals(dual),
        )

    def fell_short(self, found: Assessment) -> None:
        self._expect(found.error if found.bounded else max(found.error, 4 * self.tol))
        self.failures += 1
        if found.feasible(self.tol) and self.last_trial >= tuning.FIRST_BRAKE:
            self.steps.brake()
        self.rays.may_fall &= not found.bounded
        if self.failures > 1:
            for split in self.splits:
                split.prox.sharpen()

    def tune(self, count: int, estimate: Estimate | None) -> None:
        if count < self.next_tuning or (self.anderson and self.anderson.rejects(self.apart)):
            return
        self.next_tuning = count + max(tuning.FIRST_TUNING, count // tuning.TUNING_SHARE)
        if self.error < self.best[0]:
            self.best = self.error, self.x, [(split.z, split.y) for split in self.splits]
        self.rays.look(count, self.x, self.splits, stalled=self.steps.stalled)
        self._set_margins()
        self.steps.update(self.error, self.x / self.units.sizes)
        self.steps.equality = (
            tuning.EQUALITY if self.equations.direct else tuning.EQUALITY_IF_ITERATIVE
        )
        wanted, least = self.steps.rhos(), tuning.WORTHWHILE[self.anderson is not None]
        if any(
            not 1 / least < rho / s.rho < least for s, rho in zip(self.splits, wanted, strict=True)
        ):
            for split, rho, span in zip(self.splits, wanted, self.spans, strict=True):
                split.set_rho(rho, self._rebalanced(split))
                self.residual[span] = 0.0
            self._reweigh()
            self._solve_for_x()
            for split, span in zip(self.splits, self.spans, strict=True):
                split.measure(self.x, self.residual[span])
            self.apart = math.sqrt(sum(split.apart for split in self.splits))
            if self.anderson is not None:
                self.anderson.reset()
        first, memory = tuning.ACCELERATION[len(self.residual) <= tuning.SHORT_STATE]
        if self.anderson is None and count >= first and self.splits:
            self.anderson = Anderson(len(self.residual), memory)

    def recover(self) -> None:
        _, self.x, states = self.best
        self.free = self.unclipped = self.x
        for split, (z, y) in zip(self.splits, states, strict=True):
            split.z, split.v, split.s = z, z + y * split.step, split.term.argument(self.x)

    def resume(self) -> dict[str, Any]:
        duals = {split.term.name: split.y for split in self.splits[len(self.layout.split) :]}
        return {
            "general": (
                self.steps.rho,
                dict(zip(self._names(), self.steps.shares, strict=True)),
                duals,
            )
        }

    def _start(self, job: Job) -> None:
        program, warm = self.program, job.warm
        self.x, duals = np.zeros(program.width), {}
        if warm is not None and warm.pair is not None:
            for block in program.blocks:
                value = warm.pair.primal.get(block.name)
                if value is not None and value.shape == block.real.shape:
                    self.x[block.span] = block.flatten(value)
            self.x, duals = program.defined(self.x), dict(job.completed(warm.pair.dual))
            if "general" in warm.resume:
                self.steps.rho, shares, more = warm.resume["general"]
                self.steps.shares = [shares.get(name, 1.0) for name in self._names()]
                duals |= more
        for split, rho in zip(self.splits, self.steps.rhos(), strict=True):
            y = duals.get(split.term.name)
            split.start(
                self.x, y if y is not None and y.shape == split.term.argument.shape else None, rho
            )
        self._reweigh()
        self.best = math.inf, self.x, [(split.z, split.y) for split in self.splits]
        self.last_trial = self.failures = 0

    def _solve_for_x(self) -> None:
        cost, layout = self.program.cost, self.layout
        pull = np.zeros(len(self.x)) if cost is None else np.negative(cost, dtype=float)
        for split in self.splits:
            split.add_pull(pull)
        for term, weight in zip(layout.squares, self.against, strict=True):
            term.argument.add_adjoint(weight * term.argument(self.x), pull)
        x = self.equations.solve(pull, tuning.LINEAR_ACCURACY)
        x += self.x
        if layout.boxed_rows is not None:
            known = {
                split.term: split.s - split.term.argument.offset
                for split in self.splits
                if split.term in layout.rows
            }
            images = [known[t] if t in known else t.argument.linear(self.x) for t in layout.rows]
            layout.boxed_rows.correct(x, np.concatenate(images, axis=None))
        self.free, self.x = x, x.copy() if layout.inner else x
        for term, step in zip(layout.inner, self.inner_steps, strict=True):
            entries: Any = term.argument.entries
            z = term.atom.prox(term.argument(x), step)
            z = z - term.argument.offset if term.argument.shifted else z
            self.x[entries.columns] = (
                z.ravel() if entries.unweighted else z.ravel() / entries.weights
            )
        self.unclipped = self.x
        if layout.box is not None:
            self.x = np.clip(self.x, *layout.box)

    def _inner_duals(self) -> list[Array]:
        """Sets ``held``, the multipliers of the x step's bounds, on the way."""
        self.held, duals = self.equations.diagonal * (self.free - self.x), []
        for term, step in zip(self.layout.inner, self.inner_steps, strict=True):
            z = term.argument(self.x)
            y = (term.argument(self.free) - z) / step
            if (clipped := z != term.argument(self.unclipped)).any():
                if (slope := term.atom.gradient(z)) is None:
                    # A tiny prox step gives the subgradient that is nearest to y.
                    tiny = 1e-7 * np.minimum(step, 1 / (self.steps.first * self._metric(term)))
                    slope = (z + tiny * y - term.atom.prox(z + tiny * y, tiny)) / tiny
                y = np.where(clipped, slope, y)
            duals.append(term.atom.admit(y))
            term.argument.add_adjoint(-duals[-1], self.held)
        return duals

    def _reweigh(self) -> None:
        squares: list[Any] = [term.atom for term in self.layout.squares]
        self.against = [-atom.weight for atom in squares]
        weights = {split.term: split.weight for split in self.splits}
        weights |= {
            term: atom.weight for term, atom in zip(self.layout.squares, squares, strict=True)
        }
        by_row = [np.broadcast_to(weights.pop(t), t.argument.shape) for t in self.layout.rows]
        stiffest = max((split.rho for split in self.splits), default=0.0)
        ridge = max(tuning.RIDGE * self.steps.rho, stiffest / tuning.STIFFEST / 10)
        self.equations.reweigh(ridge / self.units.sizes**2, list(weights.values()))
        if self.layout.boxed_rows is not None:
            self.layout.boxed_rows.reweigh(self.equations.inverse, by_row)
        steps = [t.argument.magnitudes(2).linear(self.equations.inverse) for t in self.layout.inner]
        self.inner_steps = [
            1 / t.atom.metric(s) for t, s in zip(self.layout.inner, steps, strict=True)
        ]

    def _size(self) -> float:
        """A little of x's own squared size, for when no term has any."""
        return 0.01 * self.steps.rho * float(self.x @ self.x) / self.units.by_block.max() ** 2

    def _objective(self) -> float:
        program, x = self.program, self.x
        values = [split.prox.value(split.z) for split in self.splits]
        values += [
            term.atom.value(term.argument(x)) for term in self.layout.squares + self.layout.inner
        ]
        cost = 0.0 if program.cost is None else float(program.cost @ x)
        return program.constant + cost + sum(values)

    def _set_margins(self) -> None:
        norms = [
            s for s in self.splits if s.term.atom.spectral and not s.term.atom.finite_conjugate
        ]
        budget = tuning.MARGIN * self.tol / max(len(norms), 1)
        worth = abs(self._objective()) if norms else 0.0
        for split in norms if math.isfinite(worth) else ():
            size = split.term.atom.dual_size(split.y)
            if split.term.atom.constrains:  # A cone's dual may be zero, and has no size of its own.
                size = max(size, self.steps.first * math.sqrt(np.max(split.metric)))
            wanted = budget * min(size, worth / split.prox.mass if split.prox.mass else math.inf)
            if not 0.7 * wanted <= split.prox.margin <= 1.1 * wanted:
                split.prox.margin = wanted

    def _expect(self, error: float) -> None:
        """The certificate's error falls with the residual, so try again when it should pass."""
        self.threshold = self.error * max(0.8 * self.tol / error, 0.03)

    def _metric(self, term: Term) -> Any:
        squares = self.units.row_squares(term)
        if isinstance(term.atom, PowerCone):
            squares = squares + np.square(term.argument.offset)
        return term.atom.metric(squares)

    def _rebalanced(self, split: Split) -> Any:
        """A power cone's two sides can end at any sizes, and converge only if weighed by them."""
        if not isinstance(split.term.atom, PowerCone):
            return None
        squares = np.square(split.z) + np.square(split.s)
        squares = np.sqrt(
            (squares + 1e-2 * squares.mean(axis=0) + 1e-8 / split.metric) / split.metric
        )
        return split.term.atom.metric(squares)

    def _names(self) -> list[str]:
        return [split.term.name for split in self.splits]
