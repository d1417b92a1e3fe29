"""The factory for metric clustering."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from cvxclust.base.answers import answer_matrix
from cvxclust.base.arguments import is_auto
from cvxclust.formulations.metric import MetricClustering, default_lam
from cvxclust.model.model import Model
from cvxclust.readers.sources import answers_in


@dataclass(frozen=True, eq=False, repr=False)
class MetricModel(Model):
    formulation: MetricClustering


def metric_clustering(answers: Any, lam: float | str = "auto") -> MetricModel:
    """``min lam ||L||_* - <A, L>`` subject to ``|L_ij| <= 1``.

    ``answers`` is A, people x questions: an array, DataFrame or sparse matrix of +1 and -1, with
    0, NaN or a mask for unanswered; or a study of votes or triplets, as a path or as
    ``read_study`` gives it. ``lam="auto"`` is 1.1 x the estimated noise edge of A.
    """
    values, labels = answers_in(answers)
    matrix = answer_matrix(values)
    weight: Any = default_lam(matrix) if is_auto(lam) else lam
    return MetricModel(MetricClustering(weight, matrix), labels)
