"""A program beside the CVXPY objects that it came from. Loading this does not import CVXPY."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array, Factors
from cvxclust.pair import Pair
from cvxclust.terms.certificates.assessment import NO_POINT, Assessment, Check
from cvxclust.terms.certificates.certifier import Certified, Certifier
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.faces import on_faces, restored_duals
from cvxclust.terms.form.factored_pair import FactoredPair, FactoredPoint
from cvxclust.terms.form.low_rank import LowRankForm
from cvxclust.terms.form.program import Duals, Program
from cvxclust.terms.lowering.approximation import Approximation
from cvxclust.terms.lowering.dual_values import DualValues
from cvxclust.terms.lowering.rules import Rule

if TYPE_CHECKING:
    import cvxpy as cp


class Subject(NamedTuple):
    """The matrix that a problem is about, and the weighted nuclear norms of it in the objective."""

    expression: cp.Expression
    real: Affine
    imag: Affine | None
    norms: tuple[tuple[cp.Expression, float], ...] = ()


@dataclass(frozen=True, eq=False)
class Lowered:
    """A problem's terms, with what is needed to judge a pair and to hand it back to CVXPY.

    Attributes:
        program: The terms as the problem states them. A proof is about these.
        rules: Where each of the user's constraints is among the terms, so that it gets its dual.
        subject: The matrix that ``solution.matrix`` gives.
        varies: The terms hold the present values of parameters.
        costs: The expressions whose sum the program minimises, if it has no other terms.
        approximations: Each way in which the terms differ from the problem by more than the
            rounding of a coefficient.
        parameters: Each parameter, with the value at which it was read.
    """

    program: Program
    variables: Mapping[str, cp.Variable] = field(default_factory=dict)
    rules: Sequence[Rule] = ()
    subject: Subject | None = None
    varies: bool = False
    costs: tuple[cp.Expression, ...] | None = None
    approximations: tuple[Approximation, ...] = ()
    parameters: tuple[tuple[cp.Parameter, Array], ...] = ()

    @cached_property
    def reduced(self) -> Program:
        """The same problem, with each semidefinite cone on its face. The engines solve this.

        The faces follow from the constraints. So it has the same feasible points and the same
        objective, and a bound on either is a bound on both.
        """
        return on_faces(self.program)

    @cached_property
    def certifier(self) -> Certifier:
        """The judge of dense pairs."""
        return Certifier(self.reduced.flattened())

    @cached_property
    def low_rank(self) -> LowRankForm | None:
        return LowRankForm.of(self.reduced)

    @cached_property
    def low_rank_certifier(self) -> Certifier:
        """The judge of pairs whose matrix is held as factors."""
        assert self.low_rank is not None
        return Certifier(self.low_rank.program)

    def assess(self, pair: Pair, tol: float = 0.0) -> Certified:
        """Judge a pair of either kind. Of the ways to a bound, the first near ``tol`` is taken."""
        if (found := self.factored_point(pair)) is None:
            return self.certifier.assess(pair, tol)
        if not all(np.isfinite(x.sum()) for x in (*found.factors, found.x, *found.duals.values())):
            return Certified(NO_POINT, found.duals)
        certifier = self.low_rank_certifier
        return certifier.judge(certifier.at(found.point), found.duals, tol, found.guess)

    def audit(self, pair: Pair, found: Assessment, tol: float) -> None:
        """Raise ``LoweringError`` unless CVXPY agrees with a passing assessment of a small pair."""
        if not self.variables:
            return
        from cvxclust.terms.lowering import audit

        if self.program.width <= audit.SMALL:
            values = {variable.id: pair.primal[name] for name, variable in self.variables.items()}
            allowance = max(tol / 10, 1e-6) * found.scale + 100 * found.rounding
            x = self.program.point(pair.primal)
            audit.audit_objective(self.costs, values, found.objective, allowance)
            audit.audit_constraints(self.program, self.rules, values, x)

    def factored_point(self, pair: Pair | None) -> FactoredPoint | None:
        """Return the factors behind a pair, if it has any and they are of this very program."""
        if isinstance(pair, FactoredPair) and pair.point.form.stated.blocks is self.program.blocks:
            return pair.point
        return None

    def factors(self, pair: Pair) -> Factors | None:
        """Return those of ``matrix``, where the pair holds them."""
        if (point := self.factored_point(pair)) is None:
            return None
        variable = point.form.variable
        if self.subject is None or self.subject.real is variable.block.real:
            return point.variable_factors
        return point.argument if self.subject.real is variable.argument else None

    def matrix(self, primal: Mapping[str, Array]) -> Array:
        """Return the subject's value, or else the first variable's."""
        if self.subject is None:
            return primal[self.program.blocks[0].name]
        _, real, imag, _ = self.subject
        for block in self.program.blocks:
            if block.real is real and block.name in primal:
                return primal[block.name]
        x = self.program.point(primal)
        return real(x) if imag is None else real(x) + 1j * imag(x)

    def rule_duals(self, pair: Pair | None) -> Mapping[str, Array]:
        """Return the duals of the terms that the user's constraints became.

        That of a factored matrix's own cone is as large as the matrix, and is left out if no
        constraint object asks for it, or if it would not fit.
        """
        if pair is None:
            return {}
        wanted = {rule.term for rule in self.rules}
        if (point := self.factored_point(pair)) is not None:
            cones = {term.name for term in self.program.terms if term.atom.spectral}
            cones.update(point.form.dense_duals)
            is_asked = any(rule.constraint is not None for rule in self.rules if rule.term in cones)
            is_small = point.form.norm.argument.size <= 1_000_000
            if not (is_small or (is_asked and point.has_room)):
                return {name: pair.dual[name] for name in wanted - cones if name in pair.dual}
        duals = {name: pair.dual[name] for name in wanted if name in pair.dual}
        return duals if self.reduced is self.program else restored_duals(self.reduced, duals)

    def named(self, checks: Iterable[Check], dual: Mapping[str, Array]) -> list[Check]:
        """Return the checks with a row for each rule, under its full name and with its dual."""
        rules: dict[str, list[Rule]] = {}
        for rule in self.rules:
            rules.setdefault(rule.term, []).append(rule)
        rows = []
        for check in checks:
            for rule in (own := rules.get(check.name, [])):
                part = self._share(check, rule) if len(own) > 1 else check
                value = _single(_dual_values(rule, dual))
                rows.append(part._replace(name=rule.name, dual=value, each=None))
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
        duals = {name: np.array(y) for name, y in self.rule_duals(pair).items()}
        for rule in self.rules:
            if rule.constraint is not None:
                parts = rule.constraint.dual_variables
                values = _dual_values(rule, duals) or [None] * len(parts)
                for part, value in zip(parts, values, strict=True):
                    set_value(part, value)

    def term_duals(self, value_of: Callable[[cp.Constraint], Array | None]) -> Duals:
        """The terms' duals that follow from ``value_of(constraint)``, in CVXPY's convention."""
        shapes = {term.name: term.argument.shape for term in self.program.terms}
        duals: dict[str, Array] = {}
        for rule in self.rules:
            if (
                rule.sign
                and rule.constraint is not None
                and (value := value_of(rule.constraint)) is not None
            ):
                if rule.term not in duals:
                    duals[rule.term] = np.zeros(shapes[rule.term])
                duals[rule.term].ravel()[rule.rows] = rule.sign * np.ravel(value)
        return duals

    def _share(self, check: Check, rule: Rule) -> Check:
        """Return the check of one rule's own rows, out of that of the term that it is part of."""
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

    def __getstate__(self) -> dict[str, object]:
        return {item.name: getattr(self, item.name) for item in fields(self)}


def _dual_values(rule: Rule, dual: Mapping[str, Array]) -> DualValues:
    return rule.dual_values(dual[rule.term].ravel()[rule.rows]) if rule.term in dual else []


def _single(values: DualValues) -> object:
    return values[0] if len(values) == 1 else values or None


def dense_value(variable: cp.Variable) -> Array:
    """A copy of what a solver left in the variable; zeros if it was no part of the problem."""
    from scipy import sparse

    from cvxclust.terms.lowering.internals import value_of

    if (value := value_of(variable)) is None:
        return np.zeros(variable.shape)
    return np.array(value.toarray() if sparse.issparse(value) else value, order="C")
