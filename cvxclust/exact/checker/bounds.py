"""The two bounds on the optimum: from a feasible point, and from a dual with no residual.

**Upper.** The objective at a point that meets every constraint exactly.

**Lower.** By the definition of the conjugate, ``f_k(z_k) >= <y_k, z_k> - f_k*(y_k)`` for any duals
y. Adding these up at ``z_k = K_k x + b_k`` gives, for every x,

    objective(x) >= <r, x> + constant + sum_k (<y_k, b_k> - f_k*(y_k)),

where ``r = cost + sum_k K_k' y_k`` is the dual residual. If r is exactly zero, x drops out.

Floats can rarely meet an equation exactly. So a point or a dual is floats, plus rational
corrections at a few places, over one common denominator. Its numerators are computed with no
rounding at all, and are divided last.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from flint import arb, ctx

from cvxclust.base.errors import InputError
from cvxclust.exact.checker.balls import (
    EXACT_BITS,
    ball,
    balls,
    dot,
    product,
    total,
    widened,
    zeros,
)
from cvxclust.exact.checker.fields import (
    ANY,
    Array,
    Section,
    hexadecimal,
    integers,
    numbers,
    part,
    texts,
)
from cvxclust.exact.checker.instance import Affine, Program, Term
from cvxclust.exact.checker.rules import Box, Constraint
from cvxclust.exact.limits import most_bits


class Point:
    """A rational x, with each term's argument there.

    Attributes:
        floats: x without its rational corrections; ``is_floats`` if it has none.
        z: The arguments, by term. A ball is exact wherever its value is a float, as on a bound.
    """

    def __init__(self, program: Program, section: Section) -> None:
        self.program = program
        self.hints = part(section, "hints")
        self.floats = numbers(section, "x", (program.width,))
        self.is_floats = "places" not in section
        self.denominator = _denominator(program, section)
        self.numerators = _numerators(self.floats, section, self.denominator)
        self.z = {term.name: self.at(term.argument) for term in (*program.terms, *program.implied)}

    @cached_property
    def nearest(self) -> Array:
        """The floats that are nearest to x."""
        return self.floats if self.is_floats else (self.numerators / self.denominator).astype(float)

    def at(self, argument: Affine) -> Array:
        """Return balls around ``K x + b``."""
        return _divided(self._numerators_of(argument), self.denominator)

    def hint(self, term: Term) -> Section:
        return part(self.hints, term.name)

    def meets(self, term: Term) -> bool:
        """Is it shown to meet this constraint exactly?

        A semidefinite Z on a face of its cone has zero eigenvalues, which no bound can tell from
        negative ones. So if ``Z N = 0`` exactly, for the hint's N, then ``Z + N N'`` is tested. It
        has other eigenvalues on the span of N, and the same ones off it.
        """
        rule, z, hint = term.rule, self.z[term.name], self.hint(term)
        assert isinstance(rule, Constraint)
        if term.domain == "open":
            return bool((rule.excess(z, hint) < 0).all())
        if "null" in hint and term.atom == "Semidefinite":
            null = _null_vectors(hint, len(z))
            with ctx.workprec(EXACT_BITS):
                if not (self._numerators_of(term.argument) @ null == 0).all():
                    return False
            z = z + product(null, null.T)
        return rule.contains(z, hint)

    def is_feasible(self) -> bool:
        return all(map(self.meets, self.program.constraints))

    def parts(self, radii: Mapping[str, Array], *, ceilings: bool = False) -> list[arb]:
        """Return balls around the addends of the objective; with ``ceilings``, at least those.

        They hold wherever each term's argument is within its ``radii``, if it has any.
        """
        found = [self._linear(), ball(self.program.constant)]
        for term in self.program.terms:
            z = self.z[term.name]
            z = widened(z, radii[term.name]) if term.name in radii else z
            found.append((term.rule.ceiling if ceilings else term.rule.value)(z, self.hint(term)))
        return found

    def _linear(self) -> arb:
        cost, x = self.program.cost, self.numerators
        rest = (cost != 0) & (np.abs(cost) != 1)  # Answers are +-1, and need no product.
        signed = x[cost == 1].sum() - x[cost == -1].sum()
        return arb(signed + dot(self.program.cost_balls[rest], x[rest])) / self.denominator

    def _numerators_of(self, argument: Affine) -> Array:
        with ctx.workprec(EXACT_BITS):
            return argument.at(self.numerators, self.denominator)


class Dual(NamedTuple):
    """A lower bound, and the duals that give it. ``bulk`` is the sum of the conjugates' sizes."""

    bound: arb
    y: dict[str, Array]
    hints: Section
    bulk: arb


def lower_bound(program: Program, section: Section, terms: Sequence[Term]) -> Dual | None:
    """Return a bound on the cost plus these terms, or None if the section's dual gives none."""
    return _bound(program, section, terms, program.cost_balls, ball(program.constant))


def contradiction(program: Program, section: Section) -> Dual | None:
    """Return a bound on 0 over the feasible points. If it is positive, there are none."""
    return _bound(program, section, program.domains, zeros(program.width), arb(0))


def forces_null_vector(program: Program, cone: Term, vector: Array, section: Section) -> bool:
    """Do the section's multipliers show that ``Z a = 0`` at every feasible point?

    Z is the cone's matrix, and a is the ``vector``, in balls. The multipliers are those of linear
    constraints, and must bound ``-a'Z a`` by 0 from below. A semidefinite Z has ``a'Z a >= 0`` as
    well, and equality only if ``Z a = 0``.
    """
    cost, given = zeros(program.width), part(section, "duals")
    with ctx.workprec(EXACT_BITS):
        square = -np.outer(vector, vector)
        cone.argument.add_adjoint(square, cost)
        constant = total(cone.argument.offset_balls, square)
    linear = [t for t in program.terms if t.name in given and isinstance(t.rule, Box)]
    found = _bound(program, section, linear, cost, constant)
    return found is not None and found.bound >= 0


def _bound(
    program: Program, section: Section, terms: Sequence[Term], cost: Array, constant: arb
) -> Dual | None:
    """Return ``constant + sum_k (<y_k, b_k> - f_k*(y_k))``, if the dual residual is zero."""
    if (y := _without_residual(program, section, terms, cost)) is None:
        return None
    bound, bulk, hints, faces = constant, arb(0), part(section, "hints"), part(section, "faces")
    for term in terms:
        K, hint = term.argument, part(hints, term.name)
        is_given = term.name in y
        y[term.name] = y[term.name].reshape(K.shape) if is_given else zeros(K.shape)
        if not is_given and isinstance(term.rule, Constraint):
            continue  # Leaving a constraint out can only lower the optimum.
        dual: Array | None = y[term.name]
        if term.name in faces:
            dual = _moved_off_face(program, term, y[term.name], part(faces, term.name))
        if dual is None or (conjugate := term.rule.conjugate(dual, hint)) is None:
            return None
        gain = total(K.offset_balls, y[term.name]) if K.offset.any() else 0
        bound, bulk = bound + (gain - conjugate), bulk + abs(conjugate)
    return Dual(bound.lower(), y, hints, bulk) if bound.is_finite() else None


def _without_residual(
    program: Program, section: Section, terms: Sequence[Term], cost: Array
) -> dict[str, Array] | None:
    """Return flat duals whose residual is exactly zero, or None. One that is left out is zero.

    They are the section's, except that the terms listed under "sinks" absorb, in their order, the
    residual that is left.
    """
    denominator, given, y = _denominator(program, section), part(section, "duals"), {}
    with ctx.workprec(EXACT_BITS):
        residual = cost.copy() if denominator == 1 else cost * arb(denominator)
        for term in (term for term in terms if term.name in given):
            own = part(given, term.name)
            y[term.name] = _numerators(numbers(own, "y", (term.argument.size,)), own, denominator)
            term.argument.add_adjoint(y[term.name], residual)
    residual = _divided(residual, denominator)
    y = {name: _divided(numerators, denominator) for name, numerators in y.items()}

    unmet, named = ~(residual == arb(0)), {term.name: term for term in terms}
    if len(absorbers := texts(section, "sinks")) > len(program.terms):
        raise InputError("'sinks' is not a list of terms")
    for name in (name for name in absorbers if name in named):
        _absorb(named[name], y, residual, unmet)
    return None if unmet.any() else y


def _absorb(term: Term, y: dict[str, Array], residual: Array, unmet: Array) -> None:
    """Cancel what entries of the residual this term can, and clear them in ``unmet``.

    A row that reads only ``w x_j`` cancels ``r_j`` if its dual falls by ``r_j / w``, and that
    touches no other entry. The new dual is a real number that need not be a float: its ball
    encloses it.
    """
    K = term.argument
    chosen = K.lone[unmet[K.columns[K.lone]]]
    rows, columns = K.rows[chosen], K.columns[chosen]
    change = residual[columns] if K.is_unweighted else residual[columns] / balls(K.weights[chosen])
    moved = y[term.name][rows] - change if term.name in y else -change
    fits = term.rule.admits(moved, rows)
    y.setdefault(term.name, zeros(K.size))[rows[fits]] = moved[fits]
    unmet[columns[fits]] = False


def _moved_off_face(program: Program, cone: Term, y: Array, face: Section) -> Array | None:
    """Return ``y - N H'``, if every feasible Z is shown to have ``Z N = 0``.

    Then ``<N H', Z> = 0`` for any H, so it is enough that the result is in the polar cone.
    """
    reasons = face.get("reasons")
    if cone.atom != "Semidefinite" or not isinstance(reasons, list):
        raise InputError("a face is not of a semidefinite cone, or lists no 'reasons'")
    null = _null_vectors(face, len(y))
    if len(reasons) != null.shape[1] or not all(isinstance(reason, dict) for reason in reasons):
        raise InputError("a face has not one reason for each null vector")
    each = zip(null.T, reasons, strict=True)
    if not all(forces_null_vector(program, cone, vector, reason) for vector, reason in each):
        return None
    return y - product(null, balls(numbers(face, "H", null.shape)).T)


def _null_vectors(section: Section, side: int) -> Array:
    """Read columns of this length. One alone may be written as a plain list."""
    try:
        return balls(numbers(section, "null", (side,))[:, None])
    except InputError:
        return balls(numbers(section, "null", (side, range(1, side + 1))))


def _denominator(program: Program, section: Section) -> int:
    denominator = hexadecimal(section.get("denominator", "1"))
    if denominator < 1 or denominator.bit_length() > most_bits(program.entries):
        raise InputError("a denominator is not positive, or is too long")
    return denominator


def _numerators(floats: Array, section: Section, denominator: int) -> Array:
    """Return exact balls of ``denominator * floats``, plus the section's numerators."""
    with ctx.workprec(EXACT_BITS):
        values = balls(floats) if denominator == 1 else balls(floats) * arb(denominator)
        if "places" in section:
            places = integers(section, "places", (ANY,), 0, len(floats) - 1)
            written = section.get("numerators")
            if not isinstance(written, list) or len(written) != len(places):
                raise InputError("'numerators' is not a list as long as 'places'")
            for place, numerator in zip(places, map(hexadecimal, written), strict=True):
                if numerator.bit_length() > denominator.bit_length() + 400:
                    raise InputError("a numerator is too large")
                values[place] += numerator
    return values


def _divided(numerators: Array, denominator: int) -> Array:
    return numerators if denominator == 1 else numerators / arb(denominator)
