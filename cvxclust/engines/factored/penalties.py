"""The envelopes' penalties: where they start, and how they follow the errors.

A larger penalty brings a term's constraint to hold sooner, but slows descent and roughens the dual.
So there are two aims, one after the other. Until a dual is good enough, each penalty balances its
term's part of the gap against the dual's part. Then that dual is kept, and the penalties rise as
far as the worst rows need.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.engines import tuning
from cvxclust.engines.factored.iterate import Iterate
from cvxclust.engines.factored.losses import Envelope, Loss
from cvxclust.terms.certificates.certifier import Certifier
from cvxclust.terms.certificates.feasibility import Feasibility
from cvxclust.terms.form.factored_pair import point_of
from cvxclust.terms.form.program import Term


class Errors(NamedTuple):
    """How far one envelope is from its term.

    Attributes:
        gap: Its part of the duality gap.
        worth: That part, if no rows cancelled.
        violation: The least tolerance at which its constraint holds.
    """

    gap: float
    worth: float
    violation: float


class Penalties:
    """``errors`` has the last iterate's, by the name of the term."""

    def __init__(self, certifier: Certifier) -> None:
        self.certifier = certifier
        self.errors: dict[str, Errors] = {}
        self._errors_before: dict[str, Errors] = {}
        self._row_scales: dict[str, Array] = {}

    def first_envelope(self, term: Term, multiplier: Array | None, rho: float | None) -> Envelope:
        program, units = self.certifier.program, self.certifier.units
        size = float(units.sizes[program.idle_place])
        metric = term.atom.metric(units.row_squares(term) / size**2)
        multiplier = np.zeros(term.argument.shape) if multiplier is None else multiplier
        return Envelope(term, float, metric, rho or self.first_rho, multiplier)

    @property
    def first_rho(self) -> float:
        """The size of multipliers that balance the cost and the norm, over that of T's entries.

        At the optimum ``|K'y|`` equals the size of those two gradients. Over m rows of unit length,
        a typical multiplier is then that size over ``sqrt(m)``.
        """
        program, norm = self.certifier.program, self.certifier.program.low_rank
        assert norm is not None and norm.atom.on_factors is not None
        of_norm = norm.atom.on_factors.weight * math.sqrt(min(norm.argument.shape))
        force = math.hypot(program.matrix_cost.norm_bound(), of_norm) or 1.0
        rows = sum(term.argument.size for term in program.terms)
        return force / math.sqrt(rows) / float(self.certifier.units.sizes[program.idle_place])

    def measure(self, at: Iterate) -> None:
        self._errors_before, self.errors = self.errors, {}
        for loss, z, y in zip(at.problem.losses, at.arguments, at.gradients, strict=True):
            if isinstance(loss, Envelope):
                violation = self._violation(at, loss, z)
                self.errors[loss.term.name] = Errors(*loss.fenchel_gap(z, y), violation)

    def forget_scales(self) -> None:
        """Ask the certificate anew what each row is held to. That depends a little on the point."""
        self._row_scales.clear()

    def updated(self, at: Iterate, dual_gap: float | None, tol: float) -> tuple[Loss, ...]:
        """Return the next losses, which have this iterate's gradients as their multipliers.

        ``dual_gap`` is the dual's part of the gap, or None if a good enough dual has been kept.
        """
        losses = []
        for loss, y in zip(at.problem.losses, at.gradients, strict=True):
            if isinstance(loss, Envelope):
                loss = loss.updated(y, loss.rho * self._change(loss.term.name, dual_gap, tol))
            losses.append(loss)
        return tuple(losses)

    def _change(self, name: str, dual_gap: float | None, tol: float) -> float:
        """Return the factor by which a term's penalty changes.

        With a dual kept, it rises while the violation is too large and is falling slowly. Before
        that, it rises if the term's part of the gap leads and is falling slowly, or if a gross
        violation stands still. It falls if the dual's part leads every term's by far.
        """
        now, before = self.errors[name], self._errors_before.get(name)
        if before is None:
            return 1.0
        if dual_gap is None:
            is_slow = now.violation > max(tol / 2, tuning.FALL * before.violation)
            return tuning.FINAL_STIFFER if is_slow else 1.0
        if now.worth > max(dual_gap, tuning.FALL * before.worth):
            return tuning.STIFFER
        if now.violation > max(tuning.GROSS, tuning.STANDING * before.violation):
            return tuning.STIFFER  # The multiplier is far too small, so its worth understates this.
        worst = max(errors.worth for errors in self.errors.values())
        return 1 / tuning.SOFTER if dual_gap > tuning.LAG * worst else 1.0

    def _violation(self, at: Iterate, loss: Envelope, z: Array) -> float:
        if (domain := loss.atom.domain()) is None:
            return 0.0
        if (scales := self._row_scales.get(loss.term.name)) is not None:
            return float((np.abs(z - domain.prox(z, 1.0)).ravel() / scales).max())
        point = point_of(at.problem.form, at.factors, at.x)
        check = Feasibility(self.certifier.scales, point).check(loss.term, domain, z.astype(float))
        if check.each is not None and domain.box is not None:
            self._row_scales[loss.term.name] = np.maximum(check.each[1], 1e-30).astype(z.dtype)
        return check.error
