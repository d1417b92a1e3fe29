"""Groups of people, and their preferences, from comparisons: convex programs with certificates.

Names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import Any

_EXPORTS = {
    "Clustering": "studies.result",
    "ConvergenceWarning": "errors",
    "CvxclustError": "errors",
    "InputError": "errors",
    "MetricClustering": "estimators",
    "Model": "model",
    "OneBitRanking": "estimators",
    "Proof": "exact.proof",
    "Solution": "solution",
    "Status": "status",
    "TooLargeError": "errors",
    "TripletClustering": "estimators",
    "UnsupportedError": "errors",
    "assign": "studies.fit",
    "check_proof": "exact.proof",
    "cluster": "studies.clustering",
    "cross_check": "crosscheck",
    "from_cblearn": "readers",
    "from_problem": "user_problem",
    "group_embeddings": "studies.embeddings",
    "group_metrics": "studies.metrics",
    "load_fit": "studies.fit",
    "make_report": "report",
    "metric_clustering": "factories.metric",
    "one_bit": "factories.one_bit",
    "outlier_merge": "factories.outlier",
    "rank_study": "studies.ranking",
    "read_features": "readers",
    "read_study": "readers",
    "register": "user_problem",
    "separating_questions": "studies.separating",
    "solve": "user_problem",
    "verify": "exact.prover",
}
_MODULES = ("plots", "poster", "simulate", "sweeps", "theory")

__all__ = [*_EXPORTS, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name in _EXPORTS:
        return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
