"""Solving ``(D + sum_k K_k' W_k K_k) x = g`` for diagonal D and W, by the maps' structure."""

from cvxclust.terms.normal.equations import NormalEquations

__all__ = ["NormalEquations"]
