"""Checking each rule for an atom on a miniature of that atom, against CVXPY's own evaluation.

A miniature has the atom's own settings, and the first few entries of its constants. Each expression
that the rule read as affine is a new variable, so it can be given a point of the atom's domain.
"""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import suppress

import cvxpy as cp
import numpy as np

from cvxclust.base.linalg.factors import Array, random_block
from cvxclust.terms.form.program import Program
from cvxclust.terms.lowering import internals
from cvxclust.terms.lowering.audit import AGREEMENT, disagreement
from cvxclust.terms.lowering.builder import Builder
from cvxclust.terms.lowering.evaluation import Evaluation, NoValue
from cvxclust.terms.lowering.expressions import Expressions
from cvxclust.terms.lowering.levels import level_set
from cvxclust.terms.lowering.nesting import real_version
from cvxclust.terms.lowering.objective import Objective

SIDE = 3  # Entries along each axis of a miniature.
_KEPT = (internals.Add, internals.Negate, cp.multiply, internals.Divide, cp.Sum)


def audit_atoms(read: Expressions) -> None:
    """Check each kind of atom that was restated: as a cost, as a level set, or in real terms."""
    kinds = {(use, _kind(read, node)): (use, node, w) for use, node, w in read.restated}
    for use, node, weights in kinds.values():
        with suppress(NoValue), np.errstate(all="ignore"):
            small = _Miniature(read, node)
            if use == "cost" and weights is not None:
                small.check_cost(np.sign(weights.sum()) * small.numbers(small.node.shape, True))
            elif use == "level":
                small.check_level()
            else:
                small.check_real_version()


class _Miniature:
    def __init__(self, read: Expressions, node: cp.Expression) -> None:
        self.read = read
        self.original = node
        self.values: dict[int, Array] = {}
        self.used = 0
        self.node = node.copy([self._shrunk(part, node) for part in node.args])
        self.own = Expressions(Builder(), read.lift)

    def check_cost(self, weights: Array) -> None:
        evaluation = Evaluation.at(self.values)
        theirs = weights * evaluation.of(self.node).real
        objective = Objective(self.own)
        objective.add(self.node, weights)
        objective.finish()
        program = self.own.builder.program()
        x = self._point(program, self.values)
        parts = [term.atom.value(term.argument(x)) for term in program.terms if not term.internal]
        parts += [program.constant, 0.0 if program.cost is None else float(program.cost @ x)]
        self._compare(theirs.sum(), sum(parts), np.abs(theirs).sum() + evaluation.size)

    def check_level(self) -> None:
        """The level is moved to the point. Points just beside it must then be on the same sides."""
        level = Evaluation.at(self.values).of(self.node)
        stated = level_set(self.own, self.node - level) if np.isfinite(level).all() else None
        if stated is None or (domain := stated.atom.domain()) is None:
            return
        program = self.own.builder.program()
        for step in (1e-5, -1e-5):
            values = {key: (1 + step) * value for key, value in self.values.items()}
            evaluation = Evaluation.at(values)
            excess = (evaluation.of(self.node) - level).ravel()
            distance = domain.violation(stated.argument(self._point(program, values)), 0.0).distance
            outside = np.reshape(distance, (len(excess), -1)).any(axis=1)
            is_clear = np.abs(excess) > AGREEMENT * (evaluation.size + np.abs(level).max())
            if (is_clear & (outside != (excess > 0))).any():
                raise disagreement(
                    self.original, "a point is inside its bound for only one of them"
                )

    def check_real_version(self) -> None:
        evaluation = Evaluation.at(self.values)
        theirs = evaluation.of(self.node).real
        if (real := real_version(self.own, self.node)) is not None:
            for one, other in zip(theirs.flat, evaluation.of(real).real.flat, strict=True):
                self._compare(one, other, np.abs(theirs).sum())

    def numbers(self, shape: tuple[int, ...], positive: bool) -> Array:
        count = int(np.prod(shape))
        self.used += count
        normal = np.resize(random_block(499, 1, np.float64), self.used)[-count:].reshape(shape)
        return 0.5 + np.abs(normal) if positive else normal

    def _compare(self, theirs: float, ours: float, size: float) -> None:
        if np.isfinite(theirs) and not abs(theirs - ours) <= AGREEMENT * size:
            detail = f"on a small argument CVXPY finds {theirs:.10g}, and the terms {ours:.10g}"
            raise disagreement(self.original, detail)

    def _shrunk(self, node: cp.Expression, parent: cp.Expression) -> cp.Expression:
        shape = tuple(min(side, SIDE) for side in node.shape)
        if node.is_constant():
            corner = np.ravel_multi_index(np.indices(shape), node.shape) if shape else np.array(0)
            value = self.read.constants.matrix(node)
            value = (
                value.toarray()
                if node.size <= 10_000 and not isinstance(value, np.ndarray)
                else value
            )
            if not isinstance(value, np.ndarray):
                return cp.Constant(self.read.constants.at(node, corner.ravel()).reshape(shape))
            return cp.Constant(value.reshape(node.shape).flat[corner.ravel()].reshape(shape))
        if _is_inner_atom(self.read, node):
            return node.copy([self._shrunk(part, node) for part in node.args])
        variable = cp.Variable(shape, complex=node.is_complex())
        domain = [] if type(parent) in _KEPT else internals.own_domain(parent)
        value = self.numbers(shape, bool(domain))
        if node.is_complex():
            value = value + 1j * self.numbers(shape, False)
        is_square = len(shape) > 1 and shape[-1] == shape[-2]
        if is_square and any(type(rule) is not internals.Inequality for rule in domain):
            value = value @ value.conj().swapaxes(-1, -2) + np.eye(shape[-1])
        self.values[variable.id] = value
        return variable

    def _point(self, program: Program, values: dict[int, Array]) -> Array:
        declared = self.own.declared.items()
        return program.point({block.name: values[k] for k, (_, block) in declared if k in values})


def _is_inner_atom(read: Expressions, node: cp.Expression) -> bool:
    """Did the rule look inside this node, as it does inside the norm of ``square(norm(x))``?"""
    if node.is_affine() or read.has_read(node) or not internals.has_numeric(node):
        return False
    if isinstance(node, internals.Linear):
        return type(node) in _KEPT
    kinds = (cp.abs, cp.maximum, cp.minimum, cp.max, cp.min, cp.norm1, cp.norm_inf, cp.exp, cp.log)
    matrices = (cp.quad_over_lin, cp.normNuc, cp.sigma_max)
    return type(node) in (*kinds, *matrices, *internals.POWERS, *internals.P_NORMS)


def _kind(read: Expressions, node: cp.Expression) -> Hashable:
    """Atoms that agree in this are restated alike."""
    if node.is_constant():
        return "constant"
    settings = tuple(str(item) for item in node.get_data() or ())
    inner = (
        _kind(read, part) if part.is_constant() or _is_inner_atom(read, part) else part.is_complex()
        for part in node.args
    )
    return type(node), settings, *inner
