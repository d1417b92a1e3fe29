"""The theory of Tatli and Vinayak, "Metric Clustering From Triplet Comparisons", as numbers."""

from cvxclust.theory.thresholds import TwoGroups, Window, merging_window
from cvxclust.theory.witness import dual_witness, merged_truth, polar_factor, witness_table

__all__ = [
    "TwoGroups",
    "Window",
    "dual_witness",
    "merged_truth",
    "merging_window",
    "polar_factor",
    "witness_table",
]
