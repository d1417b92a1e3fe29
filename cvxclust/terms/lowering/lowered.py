"""A program beside the CVXPY objects that it came from. Loading this does not import CVXPY."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array, Factors
from cvxclust.pair import Pair
from cvxclust.terms.certificates.assessment import Check
from cvxclust.terms.certificates.certifier import Certifier
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.program import Program
from cvxclust.terms.sampled.form import Sampled, sampled
from cvxclust.terms.sampled.pair import FactoredPair, Point


def describe(kind: str, number: int, item: Any) -> str:
    """``constraint 2 (L[0, 0] == 1)``, with the label in place of the formula if it has one."""
    text = item.label or " ".join(str(item).split())
    return f"{kind} {number} ({text if len(text) <= 60 else text[:56] + ' ...'})"


class Rule(NamedTuple):
    """A constraint of the user's, or an attribute of a variable: some flat ``rows`` of a term's.

    ``price`` gives CVXPY's dual values from those rows of the term's dual, and ``sign`` times
    CVXPY's dual is those rows, unless it is 0.
    """

    title: int | str  # The constraint's number, or the attribute's name.
    constraint: Any
    term: str
    rows: slice
    price: Callable[[Array], list[Any]]
    sign: float = 0.0

    @property
    def name(self) -> str:
        title = self.title
        return title if isinstance(title, str) else describe("constraint", title, self.constraint)


class Subject(NamedTuple):
    """The matrix that a problem is about, and the nuclear norms of it in the objective."""

    expression: Any
    real: Affine
    imag: Affine | None
    norms: tuple[Any, ...] = ()


@dataclass(frozen=True, eq=False)
class Lowered:
    """``varies`` if it holds the present values of parameters."""

    program: Program
    variables: Mapping[str, Any] = field(default_factory=dict)
    rules: Sequence[Rule] = ()
    subject: Subject | None = None
    varies: bool = False

    @cached_property
    def certifier(self) -> Certifier:
        return Certifier(self.program)

    @cached_property
    def sampled(self) -> Sampled | None:
        return sampled(self.program)

    def own_point(self, pair: Pair | None) -> Point | None:
        """The factors behind a pair, if it has any and they were found for this very program."""
        if isinstance(pair, FactoredPair) and pair.point.form.program is self.program:
            return pair.point
        return None

    def factors(self, pair: Pair) -> Factors | None:
        """Those of ``matrix``, where the pair holds them."""
        if (point := self.own_point(pair)) is None:
            return None
        if self.subject is None or self.subject.real.parts is point.form.norm.argument.parts:
            return point.subject
        return None

    def matrix(self, primal: Mapping[str, Array]) -> Array:
        """The subject's value, or else the first variable's."""
        if self.subject is None:
            return primal[self.program.blocks[0].name]
        x, (_, real, imag, _) = self.program.point(primal), self.subject
        return real(x) if imag is None else real(x) + 1j * imag(x)

    def named(self, checks: Iterable[Check], dual: Mapping[str, Array]) -> list[Check]:
        """With a row for each rule, under its full name and with its dual."""
        rules: dict[str, list[Rule]] = {}
        for rule in self.rules:
            rules.setdefault(rule.term, []).append(rule)
        rows = []
        for check in checks:
            for rule in (own := rules.get(check.name, [])):
                price = _single(rule.price(dual[rule.term].ravel()[rule.rows])) if dual else None
                part = self._share(check, rule) if len(own) > 1 else check
                rows.append(part._replace(name=rule.name, dual=price, each=None))
            rows += [] if own else [check]
        return rows

    def worst_rule(self, check: Check) -> str:
        """The full name of the constraint that is furthest from passing this check."""
        own = [rule for rule in self.rules if rule.term == check.name]
        if len(own) > 1:
            own = [max(own, key=lambda rule: self._share(check, rule).error)]
        return own[0].name if own else check.name

    def fill(self, pair: Pair | None) -> None:
        """Leave the pair in the variables and constraints, as a CVXPY solver would."""
        if not self.variables:
            return
        from cvxclust.terms.lowering.internals import set_value

        for name, variable in self.variables.items():
            set_value(variable, None if pair is None else pair.copy_of(name))
        given, ruled = pair.dual if pair else {}, {rule.term for rule in self.rules}
        duals = {name: np.array(given[name]).ravel() for name in given if name in ruled}
        for rule in self.rules:
            if rule.constraint is not None:
                parts = rule.constraint.dual_variables
                values = rule.price(duals[rule.term][rule.rows]) if rule.term in duals else []
                for part, value in zip(parts, values or [None] * len(parts), strict=True):
                    set_value(part, value)

    def term_duals(self, value_of: Callable[[Any], Any]) -> dict[str, Array]:
        """The terms' duals that follow from ``value_of(constraint)``, in CVXPY's convention."""
        shapes = {term.name: term.argument.shape for term in self.program.terms}
        duals: dict[str, Array] = {}
        for rule in self.rules:
            if rule.sign and (value := value_of(rule.constraint)) is not None:
                if rule.term not in duals:
                    duals[rule.term] = np.zeros(shapes[rule.term])
                duals[rule.term].ravel()[rule.rows] = rule.sign * np.ravel(value)
        return duals

    def _share(self, check: Check, rule: Rule) -> Check:
        if check.each is None:
            return check
        values, scales = check.each
        width = self._sizes[rule.term] // len(values)
        rows = slice(rule.rows.start // width, rule.rows.stop // width)
        worst = rows.start + np.argmax(values[rows] / np.maximum(scales[rows], 1e-300))
        return check._replace(value=float(values[worst]), scale=float(scales[worst]))

    @cached_property
    def _sizes(self) -> dict[str, int]:
        return {term.name: term.argument.size for term in self.program.terms}

    def __getstate__(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}


def _single(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values or None


def dense_value(variable: Any) -> Array:
    """A copy of what a solver left in the variable; zeros if it was no part of the problem."""
    from scipy import sparse

    from cvxclust.terms.lowering.internals import value_of

    if (value := value_of(variable)) is None:
        return np.zeros(variable.shape)
    return np.array(value.toarray() if sparse.issparse(value) else value, order="C")
