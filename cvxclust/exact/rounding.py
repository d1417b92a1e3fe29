"""How far the numbers of a lowered program may be from the problem that the user wrote.

Lowering adds and multiplies the user's constants in float64. Mostly each result is then right to a
few roundings, which a proof allows for (``checker/allowance.py``). Three things can do more harm:

- constants that cancel, as in ``x + 1e20 + 5 - 1e20`` (``cancellation.py``);
- the approximations that lowering lists, such as the root of a ``quad_form``;
- exponents that CVXPY has replaced by nearby fractions.

Each is turned into a share by which a number may be off. Where that is over ``LARGEST``, the proof
is undecided, and says why.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cvxpy as cp

from cvxclust.exact.cancellation import LAST_BIT, Cancellation, Outline, is_linear
from cvxclust.terms.lowering import internals
from cvxclust.terms.lowering.checks import refusing_deep_trees
from cvxclust.terms.lowering.lowered import Lowered

LARGEST = 1e-6  # Beyond this share, an allowance to first order could not be trusted.
ROUNDING = LAST_BIT / 2
# Lowering rounds a few times more than the tree shows, as when it moves a factor across a bound.
OWN_ROUNDINGS = 4
# A level such as ``exp(c)`` or ``c^(1/p)``, and a cone with the exponent ``1/p``, are off by one
# rounding times the logarithm of some ratio. That of 1e40 to 1e-40 is 184.
OF_AN_EXPONENT = 200


class Rounding(NamedTuple):
    """How a model's terms differ from it.

    Attributes:
        share: By how much any number of the instance may be off, beside the size of its row.
        unbounded: In words, each difference that is too large for a share, or has no bound.
        is_mixed: Some coefficient is a sum of numbers of both signs, so its own last bits are those
            of the larger numbers in its row.
        is_misread: Some such difference is in reading an expression, and not in a decomposition.
    """

    share: float
    unbounded: tuple[str, ...]
    is_mixed: bool
    is_misread: bool


@refusing_deep_trees()
def rounding_of(lowered: Lowered, penalties: Sequence[cp.Expression]) -> Rounding:
    """Return the rounding of these terms. ``penalties`` are the costs added to a formulation."""
    walk = _Walk(lowered)
    if costs := lowered.costs or penalties:
        walk.measure(cp.sum(list(costs)), "the objective")
    for rule in lowered.rules:
        if rule.constraint is not None:
            walk.measure(rule.constraint, f"constraint {rule.title}")
    errors = [(item.relative_error(), item.description) for item in lowered.approximations]
    share = walk.share + max((error for error, _ in errors if error <= LARGEST), default=0.0)
    unbounded = [*walk.unbounded, *(words for error, words in errors if error > LARGEST)]
    is_mixed = walk.is_mixed or bool(errors)
    return Rounding(share, tuple(dict.fromkeys(unbounded)), is_mixed, bool(walk.unbounded))


class _Walk:
    """Visits each expression of a problem once, and gathers the fields of its ``Rounding``.

    Parameters are read at the values at which they were lowered.
    """

    def __init__(self, lowered: Lowered) -> None:
        self.share = OWN_ROUNDINGS * ROUNDING
        self.unbounded: list[str] = []
        self.is_mixed = False
        names = (block.name for block in lowered.program.blocks)
        low = dict(zip(names, lowered.certifier.scales.range.low, strict=True))
        sizes = {
            variable.id: low[name] for name, variable in lowered.variables.items() if name in low
        }
        self._cancellation = Cancellation(sizes)
        self._moved = [
            (parameter, cp.Constant(value))
            for parameter, value in lowered.parameters
            if internals.value_of(parameter) is not value
        ]
        self._outlines: dict[int, tuple[cp.Expression, Outline]] = {}
        self._measured: set[int] = set()
        self._place = ""

    def measure(self, item: cp.Expression | cp.Constraint, place: str) -> None:
        """Take in the objective or a constraint. ``place`` names it in messages."""
        self._place = place
        if isinstance(item, cp.PowConeND):
            self._allow(OF_AN_EXPONENT * ROUNDING)
        for node in _expressions_of(item):
            self._measure_affine(internals.substituted(node, self._moved) if self._moved else node)

    def _measure_affine(self, node: cp.Expression, *, with_offset: bool = True) -> None:
        """Measure an expression that is affine in its variables and its nonlinear atoms."""
        outline, ratio = self._visit(node), 1.0
        if id(node) in self._measured or not node.size:
            return
        self._measured.add(id(node))
        if outline.adds_up and outline.roundings > 1:  # One sum has no earlier error to magnify.
            ratio = self._cancellation.ratio(node, with_offset=with_offset)
        self.is_mixed |= ratio > 1 + 1e-9
        self._allow((OWN_ROUNDINGS + outline.roundings) * ROUNDING * ratio)

    def _visit(self, node: cp.Expression) -> Outline:
        """Return the node's outline, and measure the affine expressions that it has inside."""
        if id(node) not in self._outlines:
            if is_linear(node):
                outline = self._visit_operation(node)
            else:
                outline = Outline.of_leaf(node)
                if node.args:
                    self._visit_atom(node)
            self._outlines[id(node)] = node, outline  # The node keeps its id taken.
        return self._outlines[id(node)][1]

    def _visit_operation(self, node: cp.Expression) -> Outline:
        """Return a linear operation's outline, and note a sum in which an operand is lost."""
        operands = [self._visit(part) for part in node.args]
        outline = Outline.of_operation(node, operands)
        if type(node) is internals.Divide:
            self._measure_affine(node.args[1])
        is_sum = type(node) is internals.Add and outline.adds_up
        if is_sum and self._cancellation.absorbs_operand(node, operands):
            self._allow(math.inf)
        return outline

    def _visit_atom(self, atom: cp.Expression) -> None:
        """Measure a nonlinear atom's arguments, and allow for the rounding of its exponent."""
        for node in _expressions_of(atom.args):
            self._measure_affine(node)
        if _has_exponent(atom, is_in_constraint=self._place != "the objective"):
            self._allow(OF_AN_EXPONENT * ROUNDING)
        # Lowering takes a power's exponent as it was written, and any other as CVXPY rounded it.
        if type(atom) not in internals.POWERS and getattr(atom, "approx_error", 0) > LAST_BIT:
            name = type(atom).__name__.removesuffix("Approx")
            self.unbounded.append(
                f"CVXPY rounds the exponent of {name} in {self._place} (use approx=False)"
            )
        # An eigenvalue's cones hold its matrix to be symmetric. Rounding must not make that bind.
        if isinstance(atom, cp.lambda_max) and not (matrix := atom.args[0]).is_symmetric():
            self._measure_affine(matrix - matrix.H, with_offset=False)

    def _allow(self, share: float) -> None:
        """Raise the allowance to this share, or note that the error is too large to allow for."""
        if share <= LARGEST:
            self.share = max(self.share, share)
        else:
            self.unbounded.append(
                f"constants cancel or absorb each other in {self._place} (combine them first)"
            )


def _has_exponent(atom: cp.Expression, is_in_constraint: bool) -> bool:
    """May it be lowered to a cone with a rounded exponent, or to a function of a level?"""
    if type(atom) in internals.POWERS:
        return internals.exponent(atom) not in (0.5, 1, 2)
    if type(atom) in internals.P_NORMS:
        return not internals.is_length(atom)
    return isinstance(atom, cp.GeoMean) or (is_in_constraint and type(atom) in (cp.exp, cp.log))


def _expressions_of(item: object) -> Iterator[cp.Expression]:
    """Yield the expressions of a constraint, of a problem, or of a list of any of these."""
    if isinstance(item, cp.Expression):
        yield item
    elif isinstance(item, internals.Equality | internals.Inequality):
        yield item.expr
    else:
        for part in item if isinstance(item, list | tuple) else getattr(item, "args", ()):
            yield from _expressions_of(part)
