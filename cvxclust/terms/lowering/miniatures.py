"""Checking each rule for an atom on a miniature of that atom, against CVXPY's own evaluation.

A miniature has the atom's own settings, and the first few entries of its constants. Each expression
that the rule read as affine is a new variable, so it can be given a point of the atom's domain.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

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
from cvxclust.terms.lowering.objective import Objective
from cvxclust.terms.lowering.outlines import is_affine, is_complex, is_constant
from cvxclust.terms.lowering.probe import PERIOD
from cvxclust.terms.lowering.readers import READERS
from cvxclust.terms.lowering.real_forms import real_version

SIDE = 3  # Entries along each axis of a miniature.
_KEPT = (internals.Add, internals.Negate, cp.multiply, internals.Divide, cp.Sum)


def audit_atoms(read: Expressions) -> None:
    """Check each kind of atom that was restated: as a cost, as a level set, or in real terms."""
    kinds = {(item.use, _kind(read, item.node)): item for item in read.restated}
    for use, node, sign in kinds.values():
        with suppress(NoValue):
            small = _Miniature(read, node)
            if use == "cost":
                small.check_cost(sign)
            elif use == "level":
                small.check_level()
            else:
                small.check_real_version()


class _Miniature:
    """A small copy of an atom, on which the rule for that atom is tried.

    ``node`` is the copy, and ``values`` has a point of its domain, by variable id.
    """

    def __init__(self, read: Expressions, node: cp.Expression) -> None:
        self.read = read
        self.original = node
        self.values: dict[int, Array] = {}
        self._numbers_used = 0
        # The rule for a magnitude of a curved expression rests on that expression's sign.
        self._keeps_signs = type(node) in (cp.abs, cp.norm1) and not is_affine(node.args[0])
        self.node = node.copy([self._shrunk(part, node) for part in node.args])
        self.own = Expressions(Builder(), read.lift)

    def check_cost(self, sign: float) -> None:
        """Raise unless the terms add up to CVXPY's value, under arbitrary weights of this sign."""
        evaluation, weights = (
            Evaluation.at(self.values),
            sign * self._numbers(self.node.shape, True),
        )
        theirs = weights * evaluation.of(self.node).real
        objective = Objective(self.own, READERS)
        objective.add(self.node, weights)
        objective.finish()
        program = self.own.builder.program()
        x = self._point(program, self.values)
        parts = [term.atom.value(term.argument(x)) for term in program.terms if not term.internal]
        parts += [program.constant, 0.0 if program.cost is None else float(program.cost @ x)]
        self._compare(theirs.sum(), sum(parts), np.abs(theirs).sum(), evaluation)

    def check_level(self) -> None:
        """Raise unless the atom's level set and our constraint have the same edge.

        The level is set to the atom's value at the point. Two points just beside it must then be on
        the same side for both.
        """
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
            is_clear = np.abs(excess) > AGREEMENT * (
                evaluation.size(self.node) + np.abs(level).max()
            )
            if (is_clear & (outside != (excess > 0))).any():
                raise disagreement(
                    self.original, "a point is inside its bound for only one of them"
                )

    def check_real_version(self) -> None:
        """Raise unless the real form of a complex atom has that atom's value."""
        evaluation = Evaluation.at(self.values)
        theirs = evaluation.of(self.node).real
        if (real := real_version(self.own, self.node)) is not None:
            for one, other in zip(theirs.flat, evaluation.of(real).real.flat, strict=True):
                self._compare(one, other, np.abs(theirs).sum(), evaluation)

    def _numbers(self, shape: tuple[int, ...], positive: bool) -> Array:
        first, self._numbers_used = self._numbers_used, self._numbers_used + math.prod(shape)
        places = np.arange(first, self._numbers_used).reshape(shape) % PERIOD
        normal = np.asarray(random_block(PERIOD, 1, np.float64)[places, 0])
        return np.asarray(0.5 + np.abs(normal)) if positive else normal

    def _compare(self, theirs: float, ours: float, size: float, evaluation: Evaluation) -> None:
        if not np.isfinite(theirs) or (error := abs(theirs - ours)) <= AGREEMENT * size:
            return
        if not error <= AGREEMENT * (size + evaluation.size(self.node)):
            detail = f"on a small argument CVXPY finds {theirs:.10g}, and the terms {ours:.10g}"
            raise disagreement(self.original, detail)

    def _shrunk(self, node: cp.Expression, parent: cp.Expression) -> cp.Expression:
        """Return the corner of a constant, a small copy of an atom, or a variable with a value."""
        shape = tuple(min(side, SIDE) for side in node.shape)
        if is_constant(node):
            corner = np.ravel_multi_index(np.indices(shape), node.shape) if shape else np.array(0)
            return cp.Constant(self.read.constants.at([node], np.ravel(corner)).reshape(shape))
        if _is_inner_atom(self.read, node):
            return node.copy([self._shrunk(part, node) for part in node.args])
        domain = [] if type(parent) in _KEPT else internals.own_domain(parent)
        value, attribute = self._numbers(shape, bool(domain)), "complex" if is_complex(node) else ""
        if is_complex(node):
            value = value + 1j * self._numbers(shape, False)
        elif self._keeps_signs and (node.is_nonneg() or node.is_nonpos()):
            attribute = "nonneg" if node.is_nonneg() else "nonpos"
            value = np.abs(value) if node.is_nonneg() else -np.abs(value)
        is_square = len(shape) > 1 and shape[-1] == shape[-2]
        if is_square and any(type(rule) is not internals.Inequality for rule in domain):
            value = value @ value.conj().swapaxes(-1, -2) + np.eye(shape[-1])
            attribute = "hermitian" if is_complex(node) else "symmetric"
        attributes: dict[str, Any] = {attribute: True} if attribute else {}
        variable = cp.Variable(shape, **attributes)
        self.values[variable.id] = np.asarray(value)
        return variable

    def _point(self, program: Program, values: dict[int, Array]) -> Array:
        declared = self.own.declared.items()
        return program.point({block.name: values[k] for k, (_, block) in declared if k in values})


def _is_inner_atom(read: Expressions, node: cp.Expression) -> bool:
    """Did the rule look inside this node, as it does inside the norm of ``square(norm(x))``?"""
    if is_affine(node) or read.has_read(node) or id(node) in read.opaque:
        return False
    if isinstance(node, internals.Linear):
        return type(node) in _KEPT
    kinds = (cp.abs, cp.maximum, cp.minimum, cp.max, cp.min, cp.norm1, cp.norm_inf, cp.exp, cp.log)
    matrices = (cp.quad_over_lin, cp.normNuc, cp.sigma_max)
    return type(node) in (*kinds, *matrices, *internals.POWERS, *internals.P_NORMS)


def _kind(read: Expressions, node: cp.Expression) -> Hashable:
    """Return a key that atoms share if they are restated alike, so that one check serves all."""
    if is_constant(node):
        return "constant"
    settings = tuple(str(item) for item in node.get_data() or ())
    inner = (
        _kind(read, part) if is_constant(part) or _is_inner_atom(read, part) else is_complex(part)
        for part in node.args
    )
    kind: type = type(node)
    return kind, settings, *inner
