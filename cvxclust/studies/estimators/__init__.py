"""scikit-learn estimators over ``cluster`` and ``rank_study``. Each keeps its ``result_``."""

from cvxclust.studies.estimators.choices import OneBitRanking, TripletClustering
from cvxclust.studies.estimators.votes import MetricClustering

__all__ = ["MetricClustering", "OneBitRanking", "TripletClustering"]
