"""The primal point that an iterate offers.

x meets the bounds, but its noise raises a norm and leaves a cone. So a variable that a spectral
term reads whole is taken from that term's z, which has low rank, unless that breaks a constraint.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.norms import row_norms
from cvxclust.engines import tuning
from cvxclust.engines.general.split import Split
from cvxclust.engines.general.substitution import Substitution
from cvxclust.terms.atoms.base import Absorbs
from cvxclust.terms.certificates.certifier import Certifier
from cvxclust.terms.certificates.feasibility import Feasibility
from cvxclust.terms.form.bounds import Bounds
from cvxclust.terms.form.program import Point


class Points:
    def __init__(
        self,
        certifier: Certifier,
        substitution: Substitution,
        bounds: Bounds,
        splits: Sequence[Split],
        tol: float,
    ) -> None:
        self.certifier = certifier
        self.program = certifier.program
        self.tol = tol
        self.substitution = substitution
        self.bounds = bounds
        taken = np.zeros(len(self.program.blocks), dtype=bool)
        spectral = [s for s in splits if s.term.atom.absorbs == Absorbs.AS_A_NORM]
        spectral = [s for s in spectral if s.term.atom.spectral or not s.term.atom.finite_conjugate]
        spectral.sort(key=lambda split: split.term.atom.domain() is None)
        absorbers = ((s, certifier.repair.absorbing.absorber(s.term, taken)) for s in spectral)
        self.sources = [(split, found.inverse) for split, found in absorbers if found is not None]
        self.exact = {split.term.name for split, _ in self.sources}
        self.fixed = np.flatnonzero(np.equal(*bounds.ends)) if bounds.terms else np.zeros(0, int)
        domains = [
            replace(term, atom=domain)
            for term in substitution.program.terms
            if not term.atom.constrains and (domain := term.atom.domain()) is not None
        ]
        self.domain = Bounds(replace(substitution.program, terms=tuple(domains)))
        self.chosen: tuple[Array, Array] | None = None

    def choose(self, x: Array) -> float:
        """Find the first candidate that is feasible, or else the nearest; return its violation."""
        best = np.inf
        for candidate, exact, harm in self._candidates(x):
            if harm >= best:
                continue
            point = self.program.defined(self.substitution.point(candidate))
            terms = [term for term in self.certifier.stated if term.name not in exact]
            terms = [term for term in terms if term.atom.domain() is not None]
            arguments = {term.name: term.argument(point) for term in terms}
            checks = Feasibility(self.certifier.scales, Point(point)).checks(terms, arguments)
            if (violation := max([harm, *(check.error for check in checks)])) <= best:
                best, self.chosen = violation, (x, point)
            if best <= self.tol:
                break
        return best

    def point(self, x: Array) -> Array:
        if self.chosen is None or self.chosen[0] is not x:
            self.choose(x)
        return self.chosen[1] if self.chosen else x

    def _candidates(self, x: Array) -> Iterator[tuple[Array, set[str], float]]:
        """Each with the terms that it is known to meet, and about what it adds to the gap."""
        low_rank = x.copy()
        for split, inverse in self.sources:
            whole = inverse.has_no_empty_row
            low_rank[inverse.columns if whole else inverse.indices[inverse.weights != 0]] = 0.0
            inverse.add_adjoint((split.z - split.term.argument.offset).ravel(), low_rank)
        exact = self.exact
        if self.domain.terms:  # A hair outside, CVXPY would call the objective infinite.
            low_rank, exact = np.clip(low_rank, *self.domain.ends), set()
        if 0 < len(self.fixed) <= tuning.FEW_ENTRIES:
            pinned = low_rank.copy()
            pinned[self.fixed] = self.bounds.ends[0][self.fixed]
            yield pinned, set(), 0.0
        yield low_rank, exact, 0.0
        if self.bounds.terms:
            clipped = np.clip(low_rank, *self.bounds.ends)
            yield clipped, set(), self._inflation(clipped - low_rank)

    def _inflation(self, change: Array) -> float:
        """About the share by which this change raises a nuclear norm."""
        for split, _ in self.sources:
            if (atom := split.term.atom.on_factors) and not atom.symmetric and split.prox.mass:
                moved = split.term.argument.linear(change)
                bound = min(row_norms(moved).sum(), row_norms(moved.T).sum())
                return tuning.INFLATION * float(bound) / split.prox.mass
        return 0.0
