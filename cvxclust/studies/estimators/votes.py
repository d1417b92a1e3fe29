"""A clusterer for a people x questions matrix."""

from __future__ import annotations

import math
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from cvxclust.base.answers import answer_matrix, labels_of
from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array
from cvxclust.base.observations import Votes
from cvxclust.studies.estimators.base import StudyEstimator
from cvxclust.studies.groups.clustering import cluster
from cvxclust.studies.groups.responses import Responses


class MetricClustering(ClusterMixin, StudyEstimator):
    """Groups of people, from X: people x questions, with 1, -1, and 0 or NaN for unanswered.

    Args:
        n_clusters: The number of groups. By default it is chosen, and may be 1.
        binarize: For other scales: a value over this is a yes, and one under it a no. One equal to
            it, NaN, or an entry that a sparse matrix leaves out is unanswered.
        lam: As in ``cluster``, like ``backend`` and ``tol``.
        random_state: ``cluster``'s seed, a ``RandomState`` or None.

    Attributes:
        labels_: Each person's group; -1 for a person with no answers.
        n_clusters_: The number of groups found.
        cluster_centers_: Groups x questions: the answer keys.
        result_: The whole ``Clustering``, with its certificate.
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        binarize: float | None = None,
        lam: float | str = "auto",
        backend: str = "admm",
        tol: float = 1e-4,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters, self.binarize, self.lam = n_clusters, binarize, lam
        self.backend, self.tol, self.random_state = backend, tol, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        votes = self._votes(X, reset=True, ensure_min_samples=2)
        if self.binarize is None and len(votes) and (votes.answer > 0).all():
            raise InputError(
                'X has 1 but no -1, so 0 could mean "no" or "unanswered". '
                'Set binarize=0.5 if it means "no".'
            )
        if (ids := labels_of(X)) and all(axis.is_unique for axis in ids):
            votes = replace(votes, people=ids[0].to_flat_index(), questions=ids[1].to_flat_index())
        self.result_ = cluster(votes, self.n_clusters, **self._settings())
        self.labels_, self.n_clusters_ = self.result_.labels.copy(), self.result_.clusters
        self.cluster_centers_ = self.result_.keys.to_numpy().T.copy()
        return self

    def predict_proba(self, X: Any) -> Array:
        """New people x groups: the chance of belonging to each."""
        responses = self._responses(X)
        return self.result_.fit.profiles.posterior(responses).memberships

    def predict(self, X: Any) -> Array:
        """The likeliest group of each new person; -1 for one with no answers."""
        responses = self._responses(X)
        likeliest = self.result_.fit.profiles.posterior(responses).labels
        return np.where(responses.counts > 0, likeliest, -1)

    def score(self, X: Any, y: Any = None) -> float:
        """The log-likelihood per answer of new people under the groups. A coin gets -0.693."""
        responses = self._responses(X)
        likelihood = self.result_.fit.profiles.posterior(responses).likelihood
        return float(likelihood.sum() / len(responses)) if len(responses) else math.nan

    def _responses(self, X: Any) -> Responses:
        check_is_fitted(self, "result_")
        votes = self._votes(X, reset=False)
        features = self.result_.fit.features
        return features.responses(replace(votes, questions=features.names))

    def _votes(self, X: Any, **checks: Any) -> Votes:
        if not (self.binarize is None or isinstance(self.binarize, Real)):
            raise InputError(f"binarize must be a number or None, not {self.binarize!r}.")
        if np.ma.isMaskedArray(X):
            X = np.ma.filled(X.astype(float), np.nan)
        X = validate_data(self, X, accept_sparse="csr", ensure_all_finite="allow-nan", **checks)
        if self.binarize is not None:
            X = X.astype(float)
            values = X.data if sparse.issparse(X) else X
            np.sign(values - self.binarize, out=values)
        answers = answer_matrix(X)
        return Votes.from_matrix(answers, *map(pd.RangeIndex, answers.shape))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
