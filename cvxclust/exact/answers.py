"""A program that groups people by their answers, told by its terms alone."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxclust.exact.checker.fields import Array
from cvxclust.exact.checker.instance import Program, Term
from cvxclust.exact.checker.matrix_rules import Nuclear
from cvxclust.exact.checker.rules import Box


class Answers(NamedTuple):
    """The first variable, L, earns ``<A, L>`` in a box from -1 to 1, and pays its ``norm``."""

    A: Array
    norm: Term | None
    is_alone: bool  # There is nothing else: this is metric clustering.


def answers_of(program: Program) -> Answers | None:
    L = program.matrix
    if not (len(L.shape) == 2 and L.size == program.counts[0] and _is_first(program, L.columns)):
        return None
    plain = [t for t in program.terms if t.argument.is_unweighted and not t.argument.offset.any()]
    plain = [
        t for t in plain if t.argument.shape == L.shape and _is_first(program, t.argument.columns)
    ]
    boxes = (term.rule for term in plain if isinstance(term.rule, Box))
    if not any((box.lower == -1).all() and (box.upper == 1).all() for box in boxes):
        return None
    norms = (t for t in plain if isinstance(t.rule, Nuclear) and t.argument.is_diagonal)
    norm = next((term for term in norms if not term.rule.curvature), None)
    is_alone = program.width == L.size and len(program.terms) == 1 + (norm is not None)
    return Answers(-program.cost[: L.size].reshape(L.shape), norm, is_alone)


def lam_of(program: Program) -> float | None:
    """The weight of the first nuclear norm."""
    norms = (term.rule for term in program.terms if isinstance(term.rule, Nuclear))
    return next((float(rule.weight) for rule in norms), None)


def _is_first(program: Program, columns: Array) -> bool:
    size = program.matrix.size
    return np.array_equal(columns[:size], np.arange(size))
