"""A clusterer for a people x questions matrix."""

from __future__ import annotations

import math
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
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
    """A scikit-learn clusterer that finds groups of people in a matrix of votes.

    It runs `cluster`. X has a row for each person and a column for each question.

    Parameters
    ----------
    n_clusters : int, optional
        The number of parts. By default it is chosen from the data, and may be 1.
    binarize : float, optional
        A threshold for answers on another scale. A value over it is a yes, and one under it a no.
        A value equal to it, NaN, and an entry that a sparse matrix leaves out are unanswered.
    lam : float or "auto", default "auto"
        The weight of the nuclear norm, as in `cluster`.
    backend : str, default "auto"
        The solver of the final convex program.
    tol : float, default 1e-4
        The relative gap that is to be certified.
    random_state : int, RandomState or None, default 0
        Seeds every random choice.

    Attributes
    ----------
    labels_ : int array of shape (people,)
        Each person's part, or -1 for a person with no answers.
    n_clusters_ : int
        The number of parts. ``result_.structure`` says whether they are distinct groups.
    cluster_centers_ : array of shape (parts, questions)
        Each part's answer key, in 1, -1, and 0 for unknown.
    result_ : Clustering
        The whole result, with its certificate.

    Examples
    --------
    >>> import cvxclust as cc
    >>> planted = cc.simulate.planted_matrix(60, 40, groups=[40, 20], mismatch=0.5, rate=0.9)
    >>> model = cc.MetricClustering().fit(planted.answers)
    >>> model.n_clusters_, model.predict(planted.keys).tolist()
    (2, [0, 1])
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        binarize: float | None = None,
        lam: float | str = "auto",
        backend: str = "auto",
        tol: float = 1e-4,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_clusters, self.binarize, self.lam = n_clusters, binarize, lam
        self.backend, self.tol, self.random_state = backend, tol, random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Find the groups.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (people, questions)
            1 for yes, -1 for no, and 0 or NaN for unanswered, unless ``binarize`` is set.
        y : None
            Ignored.

        Returns
        -------
        MetricClustering
            This estimator.

        Raises
        ------
        InputError
            If X holds other values, or has 1 but no -1, so that its zeros are ambiguous.
        """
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

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the probability that each person belongs to each part.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (people, questions)
            The answers of any people to the questions of the fit.

        Returns
        -------
        array of shape (people, parts)
            The probabilities. Each row sums to 1.
        """
        responses = self._responses(X)
        return self.result_.fit.profiles.posterior(responses).memberships

    def predict(self, X: ArrayLike) -> Array:
        """Return each person's likeliest part.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (people, questions)
            The answers of any people to the questions of the fit.

        Returns
        -------
        int array of shape (people,)
            The parts, with -1 for a person who has no answers.
        """
        responses = self._responses(X)
        likeliest = self.result_.fit.profiles.posterior(responses).labels
        return np.where(responses.counts > 0, likeliest, -1)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Measure how well the parts explain some people's answers. Higher is better.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (people, questions)
            The answers of any people to the questions of the fit.
        y : None
            Ignored.

        Returns
        -------
        float
            The log-likelihood per answer, or NaN if there are no answers. A coin gets -0.693.
        """
        responses = self._responses(X)
        likelihood = self.result_.fit.profiles.posterior(responses).likelihood
        return float(likelihood.sum() / len(responses)) if len(responses) else math.nan

    def _responses(self, X: ArrayLike) -> Responses:
        check_is_fitted(self, "result_")
        votes = self._votes(X, reset=False)
        features = self.result_.fit.features
        return features.responses(replace(votes, questions=features.names))

    def _votes(self, X: ArrayLike, **checks: Any) -> Votes:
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
