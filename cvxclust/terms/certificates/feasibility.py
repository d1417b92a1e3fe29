"""How far a point breaks each constraint, beside a scale that changes with the constraint's units.

A row's scale is its own right side. Among many right sides a few may be near zero by chance, and
those are raised to a floor (``Scales.small_side``). Where a right side is zero, the
scale is one typical term ``|K_ij x_j|`` of that row, with x kept within the sizes that the data
suggest. The rounding of ``K x`` counts against the point.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.norms import largest
from cvxclust.terms.atoms import Constraint
from cvxclust.terms.atoms.base import EPSILON, ROUNDING, largest_by_part
from cvxclust.terms.certificates.assessment import Check
from cvxclust.terms.certificates.scales import Scales
from cvxclust.terms.form.program import Point, Program, Term

# The least scale of a row that has a right side, as a share of its typical term. For a cone that
# side is often a token margin, as in ``P >> 1e-9 * I``. For any other row this is near rounding.
LEAST_FOR_A_CONE, LEAST_FOR_A_ROW = 1e-3, 1e-8


class Feasibility:
    """The checks of one point."""

    def __init__(self, scales: Scales, point: Point) -> None:
        self.scales = scales
        self.point = point

    def checks(self, terms: Iterable[Term], arguments: Mapping[str, Array]) -> list[Check]:
        """Return a check for each term that has a domain: its row that is furthest from passing."""
        domains = ((term, term.atom.domain()) for term in terms)
        return [self.check(term, found, arguments[term.name]) for term, found in domains if found]

    def check(self, term: Term, domain: Constraint, z: Array) -> Check:
        if (plain := _inside_plain_box(term, domain, z, self.point.x)) is not None:
            return plain
        if domain.is_cone:
            distance, scale = self._of_cone(term, domain, z)
        else:
            distance, scale = self._of_set(term, domain, z)
        distance, scale = (np.ravel(part) for part in np.broadcast_arrays(distance, scale))
        worst = int(np.argmax(distance / np.maximum(scale, 1e-300)))
        value, size = float(distance[worst]), float(scale[worst])
        return Check(term.rows.primal, value, size, primal=True, each=(distance, scale))

    def breaches(self, terms: Iterable[Term], arguments: Mapping[str, Array]) -> list[Check]:
        """Return a failing check for each domain that the point may be outside, however slightly.

        CVXPY computes an argument in another order than we do, so it must be inside by more than
        its rounding. The margins are generous estimates: four times that of ``K x``, more for an
        eigenvalue, and for an open domain enough that the square of the distance is not zero. The
        argument is moved outwards by them, against the domain's ``centre_line``, and must still be
        inside.
        """
        found = []
        for term in (term for term in terms if term.of_domain or not term.atom.constrains):
            if (domain := term.atom.domain()) is None:
                continue
            z, margin = arguments[term.name], 4 * self.rounding(term)
            if domain.splits == "whole":  # An eigenvalue is only as exact as the diagonal.
                margin = margin + 100 * ROUNDING * np.abs(z)
            margin = margin + (1e-150 if term.of_domain == "open" or domain.spectral else 0.0)
            outward = z - margin * domain.centre_line(z.shape)
            if not domain.contains(outward, np.zeros(z.shape)).all():
                distance = largest(domain.violation(outward, 0.0).distance) or 1e-300
                found.append(Check(term.rows.primal, distance, 0.0, primal=True))
        return found

    def rounding(self, term: Term) -> Values:
        """Return about how far rounding may have moved each entry of the term's argument."""
        argument = term.argument
        entries = argument.entries
        if entries is not None and (not argument.shifted or np.all(np.abs(entries.weights) == 1)):
            # Each entry is one product or one sum, which is rounded only in its own last digit.
            return 0.0
        # A sum can cancel. The offset is left out, as it cancels only addends that are as large.
        return EPSILON * argument.magnitudes(1).linear(self._magnitudes)

    def _of_set(self, term: Term, domain: Constraint, z: Array) -> tuple[Values, Values]:
        distance, sides = domain.violation(z, term.argument.offset)
        rounding = self.rounding(term)
        if isinstance(rounding, np.ndarray):
            if (box := domain.box) is not None:
                distance = np.maximum(np.maximum(z - box.upper, box.lower - z) + rounding, 0.0)
            else:
                distance = distance + largest_by_part(domain.splits, rounding)
        sides = np.abs(sides)
        scale = np.maximum(sides, self.scales.small_side(term, sides))
        if np.all(sides > 0) and np.all(distance <= LEAST_FOR_A_ROW * scale):
            return distance, scale  # Its terms could not matter, at any tolerance in use.
        typical = largest_by_part(domain.splits, self._typical_terms(term))
        scale = np.maximum(scale, LEAST_FOR_A_ROW * typical)
        return distance, np.where(sides > ROUNDING * typical, scale, typical)

    def _of_cone(self, term: Term, cone: Constraint, z: Array) -> tuple[Values, Values]:
        typical, offset = self._typical_terms(term), np.broadcast_to(term.argument.offset, z.shape)
        rounding = np.broadcast_to(self.rounding(term), z.shape)
        sides = np.abs(offset).max(axis=1, keepdims=True)
        scales = np.where(sides > 0, np.maximum(sides, LEAST_FOR_A_CONE * typical), typical)
        found = cone.scaled_violation(z - rounding * cone.centre_line(z.shape), scales)
        if found is not None:
            return found
        distance = cone.violation(z, offset).distance + largest_by_part(cone.splits, rounding)
        return distance, largest_by_part(cone.splits, scales)

    def _typical_terms(self, term: Term) -> Array:
        """Return the mean of each row's ``|K_ij| size_j``, weighted by themselves."""
        argument, sizes = term.argument, self._sizes
        sums = argument.magnitudes(1).linear(sizes)
        if argument.entries is not None:
            return sums
        return argument.magnitudes(2).linear(sizes * sizes) / np.maximum(sums, 1e-300)

    @cached_property
    def _magnitudes(self) -> Array:
        """``|x|``. The idle entry of a matrix that is held as factors has its root mean square."""
        return np.abs(self.point.x)

    @cached_property
    def _sizes(self) -> Array:
        program, x = self.scales.program, self.point.x
        typical = np.sqrt(program.by_block(np.minimum(x * x, 1e300)) / program.counts)
        if self.point.matrix is not None:  # No row's own entries of that matrix are looked up.
            x = x.copy()
            x[program.idle_place] = 0.0
        return self.scales.entry_sizes(x, typical)


def form_checks(program: Program, values: Mapping[str, Array], x: Array) -> list[Check]:
    """Return how far each value is from the symmetry or the zeros that its variable declares."""
    checks = []
    for block in program.blocks:
        if block.is_plain or block.auxiliary:
            continue
        value, nearest = values[block.name], block.value(x)
        kind = "symmetry" if block.size >= value.size / 2 else "zeros"
        distance = np.abs(value - nearest).ravel()
        worst, scale = 0, np.full(1, largest(np.abs(value)))
        if distance.any():
            sizes = np.abs(nearest).ravel()
            usual = float(np.median(sizes[sizes > 0])) if sizes.any() else 1e-300
            scale = np.maximum(sizes, max(usual, LEAST_FOR_A_ROW * float(scale[0])))
            worst = int(np.argmax(distance / scale))
        checks.append(
            Check(f"{kind} of {block.name}", float(distance[worst]), float(scale[worst]), True)
        )
    return checks


def _inside_plain_box(term: Term, domain: Constraint, z: Array, x: Array) -> Check | None:
    """A few passes settle the commonest case, with no arrays made."""
    box, offset = domain.box, term.argument.offset
    if box is None or not box.is_bounded or not isinstance(offset, float):
        return None
    lower, upper = box.lower, box.upper
    if not (isinstance(lower, float) and isinstance(upper, float) and lower < upper):
        return None
    outside = float(np.max([lower - z.min(), z.max() - upper, 0.0]))
    sides = abs(lower - offset), abs(upper - offset)
    if term.argument.entries is not None:
        return Check(term.rows.primal, 0.0, max(sides), primal=True) if outside == 0 else None

    # A sum, such as ``L + S``, has its rounding to answer for. Each part's largest bounds that.
    parts = [part.entries for part in term.argument.parts if part.entries is not None]
    if len(parts) < len(term.argument.parts) or term.argument.matrix_parts or not min(sides):
        return None
    distance = outside + EPSILON * sum(largest(part.apply(x)) for part in parts)
    if not (distance <= ROUNDING * min(sides) and np.all(box.side == np.inf)):
        return None
    return Check(term.rows.primal, distance, min(sides), primal=True)
