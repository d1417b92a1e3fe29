"""Planted studies with their truth. The same arguments and seed give the same study."""

from cvxclust.simulate.comparisons import ComparisonStudy, comparison_study
from cvxclust.simulate.matrices import Planted, planted_matrix
from cvxclust.simulate.population import Outliers
from cvxclust.simulate.triplets import TripletStudy, triplet_study

__all__ = [
    "ComparisonStudy",
    "Outliers",
    "Planted",
    "TripletStudy",
    "comparison_study",
    "planted_matrix",
    "triplet_study",
]
