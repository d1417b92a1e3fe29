"""Recognising, from its terms alone, a program that groups people by their answers.

Such a program has a matrix L in a box from -1 to 1, which earns ``<A, L>`` for the answers A. Its
proof can name each person's group, and its optimum is often a matrix of signs that can be guessed.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxclust.exact.checker.fields import Array
from cvxclust.exact.checker.instance import Affine, Program, Term
from cvxclust.exact.checker.rules import Box


class Answers(NamedTuple):
    """The first variable is L.

    Attributes:
        norm: The nuclear norm that L pays, if there is one.
        is_alone: There is nothing else, so this is metric clustering.
    """

    A: Array
    norm: Term | None
    is_alone: bool


def answers_of(program: Program) -> Answers | None:
    """Return the program's answers, or None if it is of another kind."""
    L = program.matrix
    if not (len(L.shape) == 2 and L.size == program.counts[0] and _starts_with(L, L)):
        return None
    plain = [term for term in program.terms if _is_plain(term.argument, L)]
    boxes = (term.rule for term in plain if isinstance(term.rule, Box))
    if not any((box.lower == -1).all() and (box.upper == 1).all() for box in boxes):
        return None
    norms = (term for term in plain if term.atom == "Nuclear" and term.argument.is_diagonal)
    norm = next((term for term in norms if not term.rule.curvature), None)
    is_alone = program.width == L.size and len(program.terms) == 1 + (norm is not None)
    return Answers(-program.cost[: L.size].reshape(L.shape), norm, is_alone)


def _is_plain(K: Affine, L: Affine) -> bool:
    """Is it L, or L plus other variables of its shape?"""
    return K.is_unweighted and not K.offset.any() and K.shape == L.shape and _starts_with(K, L)


def _starts_with(K: Affine, L: Affine) -> bool:
    return np.array_equal(K.columns[: L.size], np.arange(L.size))
