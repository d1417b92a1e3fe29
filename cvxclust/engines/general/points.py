"""The primal point that an iterate offers to the certificate.

x meets the bounds, but its noise raises a norm and leaves a cone. So a variable that a spectral
term reads whole is taken from that term's z, which has low rank. That point may break a bound, so
its clip to the bounds is a second candidate.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.norms import row_norms
from cvxclust.engines import tuning
from cvxclust.engines.general import kernels
from cvxclust.engines.general.split import Split
from cvxclust.engines.general.substitution import Substitution
from cvxclust.terms.atoms.base import Absorbs
from cvxclust.terms.certificates.certifier import Certifier
from cvxclust.terms.certificates.feasibility import Feasibility
from cvxclust.terms.form.bounds import Bounds
from cvxclust.terms.form.program import Point, Program
from cvxclust.terms.maps import Entries


class Candidate(NamedTuple):
    """A point of the substituted program.

    Attributes:
        known_to_hold: The names of the terms whose constraints need no check.
        added_gap: About how much its clipping adds to the relative gap.
    """

    x: Array
    known_to_hold: frozenset[str]
    added_gap: float = 0.0


class Points:
    """Chooses among the candidates of each iterate of one solve."""

    def __init__(
        self,
        certifier: Certifier,
        substitution: Substitution,
        bounds: Bounds,
        splits: Sequence[Split],
        tol: float,
    ) -> None:
        self.certifier = certifier
        self.substitution = substitution
        self.bounds = bounds
        self.tol = tol
        self._sources = _sources(certifier, splits)
        self._domains = _domain_bounds(substitution.program)
        self._chosen: tuple[Array, Array] | None = None  # An iterate's x, and its point.

    def choose(self, x: Array) -> float:
        """Choose the first candidate that is feasible, or else the nearest. Return its error."""
        least = np.inf
        for candidate in self._candidates(x):
            if candidate.added_gap >= least:
                continue
            point = self.certifier.program.defined(self.substitution.point(candidate.x))
            error = max([candidate.added_gap, *self._violations(point, candidate.known_to_hold)])
            if error <= least:
                least, self._chosen = error, (x, point)
            if least <= self.tol:
                break
        return least

    def point(self, x: Array) -> Array:
        """Return the point of the user's program that is chosen for this x."""
        if self._chosen is None or self._chosen[0] is not x:
            self.choose(x)
        return self._chosen[1] if self._chosen else x

    def _violations(self, point: Array, known_to_hold: frozenset[str]) -> list[float]:
        """Return the error of each constraint, as the certificate will measure it."""
        terms = [
            term
            for term in self.certifier.stated
            if term.name not in known_to_hold and term.atom.domain() is not None
        ]
        arguments = {term.name: term.argument(point) for term in terms}
        checks = Feasibility(self.certifier.scales, Point(point)).checks(terms, arguments)
        return [check.error for check in checks]

    def _candidates(self, x: Array) -> Iterator[Candidate]:
        """Yield the low-rank point, and then that point clipped to the bounds."""
        low_rank = x.copy()
        for split, inverse in self._sources:
            whole = inverse.has_no_empty_row
            low_rank[inverse.columns if whole else inverse.indices[inverse.weights != 0]] = 0.0
            inverse.add_adjoint((split.z - split.term.argument.offset).ravel(), low_rank)
        known_to_hold = frozenset(split.term.name for split, _ in self._sources)
        if self._domains.terms:  # However near a domain, CVXPY calls a point outside it infinite.
            low_rank, known_to_hold = kernels.clip(low_rank, *self._domains.ends), frozenset()
        yield Candidate(low_rank, known_to_hold)
        if self.bounds.terms:
            clipped = kernels.clip(low_rank, *self.bounds.ends)
            # A nested atom's variable is recomputed, which may take it out of its bounds again.
            known_to_hold = frozenset() if self.certifier.program.definitions else self.bounds.names
            yield Candidate(clipped, known_to_hold, self._added_norm(clipped - low_rank))

    def _added_norm(self, change: Array) -> float:
        """Return about the share by which this change of x raises a nuclear norm.

        The sum of the lengths of a matrix's rows, or of its columns, bounds its nuclear norm.
        """
        for split, _ in self._sources:
            if (atom := split.term.atom.on_factors) and atom.weight and split.prox.mass:
                moved = split.term.argument.linear(change)
                bound = min(row_norms(moved).sum(), row_norms(moved.T).sum())
                return tuning.INFLATION * float(bound) / split.prox.mass
        return 0.0


def _sources(certifier: Certifier, splits: Sequence[Split]) -> list[tuple[Split, Entries]]:
    """Return the norms and cones whose z gives a whole variable, each with its map's inverse.

    The inverse's adjoint takes ``z - b`` back to x. A variable has one source, and a cone comes
    before a norm, since it has to hold.
    """
    chosen = [
        split
        for split in splits
        if split.term.atom.absorbs == Absorbs.AS_A_NORM
        and (split.is_spectral or not split.term.atom.finite_conjugate)
    ]
    chosen.sort(key=lambda split: split.term.atom.domain() is None)
    taken = np.zeros(len(certifier.program.blocks), dtype=bool)
    absorbers = [certifier.repair.absorbing.absorber(split.term, taken) for split in chosen]
    pairs = zip(chosen, absorbers, strict=True)
    return [(split, absorber.inverse) for split, absorber in pairs if absorber is not None]


def _domain_bounds(program: Program) -> Bounds:
    """Return the bounds on single entries that the domains of the objective's terms imply."""
    domains = [
        replace(term, atom=domain)
        for term in program.terms
        if not term.atom.constrains and (domain := term.atom.domain()) is not None
    ]
    return Bounds(replace(program, terms=tuple(domains)))
