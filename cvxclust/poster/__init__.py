"""Bose, Ameri, Klug and Soltanalian, "Low-rank matrix recovery from one-bit comparison
information": its notation, its cyclic method and its two bounds on the rank.

The method is not convex, so nothing here is certified. ``cvxclust.one_bit`` is.
"""

from cvxclust.poster.bounds import (
    RankBound,
    comparisons_needed,
    largest_rank,
    order_count,
    rank_lower_bound,
)
from cvxclust.poster.cyclic import CyclicFit, cyclic_minimisation
from cvxclust.poster.errors import frobenius_error, shape_error
from cvxclust.poster.notation import observation_matrix, signs, vec, winners_first

__all__ = [
    "CyclicFit",
    "RankBound",
    "comparisons_needed",
    "cyclic_minimisation",
    "frobenius_error",
    "largest_rank",
    "observation_matrix",
    "order_count",
    "rank_lower_bound",
    "shape_error",
    "signs",
    "vec",
    "winners_first",
]
