"""A user's constraints and terms beside a formulation, and the certificate of the whole.

The objective and the violations come from the user's own expressions. The lower bound is the
formulation's, tilted by an affine minorant of the additions. For that, a pair's dual point also
holds the ``multipliers`` of the compiled rows and the ``tangent`` point of their squares.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.atom import Atom
from cvxpy.constraints import Equality, Inequality, NonNeg, NonPos, Zero
from scipy import sparse

from cvxclust.base.linalg.factors import Array
from cvxclust.formulations.base import Formulation, Statement
from cvxclust.pair import Pair, Tilt, gap_scale
from cvxclust.terms.bridge import checks
from cvxclust.terms.bridge.compiler import Compiled
from cvxclust.terms.bridge.minorant import Minorant, box_floor, minorant
from cvxclust.terms.bridge.size import require_room
from cvxclust.terms.certificates import Assessment, Check


class Additions:
    """Compiled at the values that their parameters have now."""

    def __init__(
        self,
        shared: Mapping[str, cp.Variable],
        constraints: Mapping[str, cp.Constraint],
        terms: Mapping[str, cp.Expression],
    ) -> None:
        self.items = {**constraints, **terms}
        checks.require_values(self.items)
        require_room(next(iter(shared.values())).shape, self.items)
        self.shared, self.given = tuple(shared), constraints
        self.compiled = Compiled(shared, constraints, list(terms.values()))
        self.program = self.compiled.program
        self.lead = sum(variable.size for variable in shared.values())
        stated = (self.compiled.objective, *self.compiled.constraints.values())
        self.domains = [rule for item in stated for rule in _domains(item) if rule.variables()]
        self.floor = _floor_by_signs(self.compiled.objective)
        if self.floor == -math.inf:
            self.floor = box_floor(self.program)

    def pair(
        self,
        formulation: Formulation,
        solved: tuple[Mapping[str, cp.Variable], Statement],
        point: Array,
        multipliers: Array,
        tangent: Array,
    ) -> Pair:
        """The whole pair, from a solved statement of the formulation and the program's x and z."""
        tangent = tangent[: self.lead].copy()
        under = minorant(self.program, multipliers, tangent)
        core = formulation.read_pair(*solved, self._tilt(under))
        values = self.compiled.values(point)
        others = {name: value for name, value in values.items() if name not in core.primal}
        dual = {**core.dual, "multipliers": under.multipliers, "tangent": tangent}
        return Pair({**core.primal, **others}, dual)

    def tilt(self, pair: Pair) -> Tilt:
        return self._tilt(self._minorant(pair))

    def assess(self, formulation: Formulation, pair: Pair) -> Assessment:
        under = self._minorant(pair)
        tilt = self._tilt(under)
        core = formulation.assess(pair, tilt)
        self.hold(pair.primal)
        touched = sum(float(np.vdot(tilt.slopes[name], pair.primal[name])) for name in self.shared)
        duals, rules = self.compiled.duals(under.multipliers), self.compiled.constraints
        with np.errstate(all="ignore"):  # Outside a term's domain the NaN fails the certificate.
            above = np.asarray(self._inside(self.compiled.objective).value).item()
            rows = [_row(name, self._inside(rule), duals[name]) for name, rule in rules.items()]
            if self.domains:
                outside = np.max([np.max(np.abs(rule.residual)) for rule in self.domains])
                rows.append(Check("domains of the additions", float(outside), primal=True))
        above -= touched + tilt.offset
        objective = core.objective + above
        bound = -math.inf if under.residual else core.lower_bound
        rows += [
            Check("dual feasibility of the additions", under.residual),
            Check("complementarity of the additions", above / gap_scale(objective, bound)),
        ]
        return Assessment(objective, bound, (*core.checks, *rows))

    def hold(self, primal: Mapping[str, Array]) -> None:
        """Give the compiled copies of the variables these values."""
        for name, variable in self.compiled.plain.items():
            variable.save_value(primal[name])

    def fill(self, pair: Pair | None) -> None:
        """Leave the pair in the user's variables and constraints, as a CVXPY solver would."""
        for name, variable in self.compiled.variables.items():
            variable.save_value(None if pair is None else np.array(pair.primal[name]))
        duals = {} if pair is None else self.compiled.duals(np.array(pair.dual["multipliers"]))
        for name, constraint in self.given.items():
            for part in constraint.dual_variables:
                part.save_value(None)
            if name in duals:
                constraint.save_dual_value(duals[name])

    def involved(self, multipliers: Array) -> list[str]:
        """The constraints that carry a noticeable part of these multipliers."""
        sizes = {
            name: max((np.abs(part).max(initial=0.0) for part in _parts(dual)), default=0.0)
            for name, dual in self.compiled.duals(multipliers).items()
        }
        return [name for name, size in sizes.items() if size > 1e-3 * max(sizes.values())]

    def _inside(self, item: Any) -> Any:
        """The item with what must be nonnegative held at 0: ``power(-1e-9, 1.5)`` is a NaN."""
        bounded = (rule.args for rule in self.domains if isinstance(rule, Inequality))
        swaps = {id(x): cp.maximum(x, edge) for edge, x in bounded if edge.is_constant()}
        return item.tree_copy(swaps) if swaps else item

    def _minorant(self, pair: Pair) -> Minorant:
        return minorant(self.program, pair.dual["multipliers"], pair.dual["tangent"])

    def _tilt(self, under: Minorant) -> Tilt:
        columns, plain = self.compiled.columns, self.compiled.plain
        slopes = {k: under.slope[columns[k]].reshape(plain[k].shape) for k in self.shared}
        return Tilt(slopes, under.offset, self.floor)


def _row(name: str, constraint: cp.Constraint, dual: Any) -> Check:
    """The entry that is furthest from its own tolerance, ``tol * max(1, |rhs|)``."""
    if constraint.size == 0:
        return Check(name, 0.0, primal=True, dual=dual)
    constraint.save_dual_value(dual)
    violation, scale = np.abs(np.atleast_1d(constraint.residual)), np.ones(1)
    if isinstance(constraint, Equality | Inequality | Zero | NonNeg | NonPos):
        for side in constraint.args:
            if side.is_constant() and len(constraint.args) == 2:
                value = side.value.toarray() if sparse.issparse(side.value) else side.value
                scale = np.maximum(1.0, np.abs(value))
    violation, scale = np.broadcast_arrays(violation, scale)
    worst = np.unravel_index(np.argmax(violation / scale), violation.shape)
    return Check(name, float(violation[worst]), float(scale[worst]), True, constraint.dual_value)


def _domains(node: Any) -> Iterator[cp.Constraint]:
    """What the atoms require of their arguments. ``node.domain`` fails on an ``indicator``."""
    if isinstance(node, Atom):
        yield from node._domain()
    if isinstance(node, Atom | cp.Constraint):
        for part in node.args:
            yield from _domains(part)


def _parts(dual: Any) -> Sequence[Any]:
    return dual if isinstance(dual, list | tuple) else [dual]


def _floor_by_signs(term: Any) -> float:
    """A constant under a sum of constants and nonnegative terms; otherwise -inf."""
    if term.is_constant():
        return float(np.sum(term.value))
    if isinstance(term, AddExpression):
        return sum(_floor_by_signs(part) for part in term.args)
    return 0.0 if term.is_nonneg() else -math.inf
