"""Classifiers for choices between two items: a row of X is a response, and y the side chosen."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array
from cvxclust.base.observations import Comparisons, Triplets
from cvxclust.studies.estimators.base import StudyEstimator
from cvxclust.studies.groups.clustering import cluster
from cvxclust.studies.ranking.study import rank_study

LEFT, RIGHT = -1, 1


class ChoiceClassifier(ClassifierMixin, StudyEstimator, ABC):
    """X has the ids of ``roles``, and the greater of y's two values means the right option.

    Without y, the left option was chosen in every row, and the classes are -1 and 1.
    """

    roles: ClassVar[tuple[str, ...]]

    @abstractmethod
    def _fit_study(self, person: Array, items: Array, side: Array | None) -> None:
        """``items`` has a row for each item role, and ends with the chosen and the other option."""

    @abstractmethod
    def _leads(self, person: Array, items: Array) -> Array:
        """Positive for the right option. Every item is known; an unknown person is -1."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the study.

        Parameters
        ----------
        X : array or DataFrame of shape (responses, roles)
            A row of ids for each response, in the order of ``roles``.
        y : array of shape (responses,), optional
            The side that was chosen. It has two values, and the greater means the right option.
            Without it, the left option was chosen in every row.

        Returns
        -------
        estimator
            This estimator.

        Raises
        ------
        InputError
            If X has the wrong number of columns, a row lacks an id or has an item twice, or y does
            not have exactly two values.
        """
        if y is None:
            X = validate_data(self, X, dtype=None)
            self.classes_, chose_right = np.array([LEFT, RIGHT]), np.zeros(len(X), bool)
        else:
            X, y = validate_data(self, X, y, dtype=None)
            self.classes_ = _two_classes(y)
            chose_right = y == self.classes_[1]
        ids = self._ids(X)
        person, self.people_ = pd.factorize(pd.Index(ids[0]), sort=True)
        items, self.items_ = pd.factorize(pd.Index(ids[1:].ravel()), sort=True)
        items = items.reshape(len(ids) - 1, -1)
        items[-2:] = np.where(chose_right, items[-2:][::-1], items[-2:])
        side = None if y is None else np.where(chose_right, RIGHT, LEFT).astype(np.int8)
        self._fit_study(person, items, side)
        return self

    def decision_function(self, X: Any) -> Array:
        """Return how strongly each person leans to the right option.

        Parameters
        ----------
        X : array or DataFrame of shape (responses, roles)
            A row of ids for each response, in the order of ``roles``.

        Returns
        -------
        array of shape (responses,)
            Positive for the right option, and negative for the left. A person who was not in the
            fit gets the consensus, and a row with an unknown item gets 0.
        """
        check_is_fitted(self, "result_")
        ids = self._ids(validate_data(self, X, dtype=None, reset=False))
        items = self.items_.get_indexer(ids[1:].ravel()).reshape(len(ids) - 1, -1)
        known, leads = (items >= 0).all(0), np.zeros(ids.shape[1])
        leads[known] = self._leads(self.people_.get_indexer(ids[0])[known], items[:, known])
        return leads

    def predict(self, X: Any) -> Array:
        """Predict the side that is chosen.

        Parameters
        ----------
        X : array or DataFrame of shape (responses, roles)
            A row of ids for each response, in the order of ``roles``.

        Returns
        -------
        array of shape (responses,)
            Values of ``classes_``: the first for the left option, and the second for the right.
        """
        leads = self.decision_function(X)
        return self.classes_[(leads > 0).astype(int)]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the share of the choices that are predicted rightly.

        Parameters
        ----------
        X : array or DataFrame of shape (responses, roles)
            A row of ids for each response, in the order of ``roles``.
        y : array of shape (responses,), optional
            The side that was chosen. It has two values, and the greater means the right option.
            Without it, the left option was chosen in every row.
        sample_weight : array of shape (responses,), optional
            The weight of each row.

        Returns
        -------
        float
            The accuracy. A row on which the fit has no lean counts as half right.

        Raises
        ------
        InputError
            If y has a value that the fit did not see.
        """
        leads = self.decision_function(X)
        side = np.full(len(leads), LEFT)
        if y is not None:
            y = validate_data(self, X, y, dtype=None, reset=False)[1]
            if not np.isin(y, self.classes_).all():
                raise InputError(f"y must hold only the fit's classes, {self.classes_.tolist()}.")
            side = np.where(y == self.classes_[1], RIGHT, LEFT)
        return float(np.average((1 + np.sign(side * leads)) / 2, weights=sample_weight))

    def _ids(self, X: Array) -> Array:
        """Roles x responses."""
        if X.shape[1] != len(self.roles):
            raise InputError(
                f"X has {X.shape[1]} feature(s), and needs the columns {', '.join(self.roles)}."
            )
        if (missing := np.argwhere(pd.isna(X))).size:
            row, role = missing[0]
            raise InputError(f"Row {row} has no {self.roles[role]}. Fill it in, or remove the row.")
        items = X[:, 1:]
        if (twice := np.flatnonzero((items == np.roll(items, 1, axis=1)).any(1))).size:
            raise InputError(f"Row {twice[0]} has the same item twice. Correct or remove it.")
        return X.T

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = True
        tags.target_tags.required = tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True  # scikit-learn's test data are not choices.
        return tags


def _two_classes(y: Array) -> Array:
    check_classification_targets(y)
    classes = np.unique(y)
    if len(classes) > 2:
        raise InputError(
            f"Only binary classification is supported. y has {len(classes)} values, and must say "
            "which side was chosen, not which item: for example, y = choice == right."
        )
    if len(classes) < 2:
        raise InputError(
            "y has only one class, so it does not say which side that is. Put the chosen option "
            "before the other in X, and leave y out."
        )
    return classes


class OneBitRanking(ChoiceClassifier):
    """A scikit-learn classifier that predicts which of two items a user prefers.

    It runs `rank_study`. A row of X is (user, left, right), and y is the side that was chosen.
    Without y, a row is (user, winner, loser).

    Parameters
    ----------
    lam : float or "auto", default "auto"
        The weight of the nuclear norm, as in `rank_study`.
    backend : str, default "auto"
        The solver of the final convex program.
    tol : float, default 1e-4
        The relative gap that is to be certified.
    random_state : int, RandomState or None, default 0
        Seeds every random choice.

    Attributes
    ----------
    people_ : Index
        The users' ids.
    items_ : Index
        The items' ids.
    classes_ : array of shape (2,)
        The values of y for the left and the right option. Without y they are -1 and 1.
    result_ : Ranking
        The whole result. ``result_.ratings()`` has a row for each user and a column for each item.

    Examples
    --------
    >>> import cvxclust as cc
    >>> study = cc.simulate.comparison_study(30, 8, rank=1, per_user=40, flip=0.05)
    >>> rows = study.rows()
    >>> cc.OneBitRanking().fit(rows[::2]).score(rows[1::2]) > 0.8
    True
    """

    roles = ("user", "left", "right")

    def __init__(
        self,
        lam: float | str = "auto",
        *,
        backend: str = "auto",
        tol: float = 1e-4,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.lam, self.backend, self.tol, self.random_state = lam, backend, tol, random_state

    def _fit_study(self, person: Array, items: Array, side: Array | None) -> None:
        winner, loser = items
        no_ties = np.zeros(len(person), bool)
        study = Comparisons(self.people_, self.items_, person, winner, loser, no_ties, side=side)
        self.result_ = rank_study(study, **self._settings())

    def _leads(self, person: Array, items: Array) -> Array:
        result, (left, right) = self.result_, items
        own = np.where(person >= 0, result.lead(person, left, right), np.nan)
        linked = result.connections.item_set[left] == result.connections.item_set[right]
        return np.where(np.isnan(own), linked * (result.shared[right] - result.shared[left]), own)


class TripletClustering(ChoiceClassifier):
    """A scikit-learn classifier that predicts triplets, and groups the people who answer them.

    It runs `cluster`. A row of X is (person, anchor, left, right), and y is the side that was found
    nearer to the anchor. Without y, a row is (person, anchor, near, far). ``predict`` gives sides;
    the groups are in ``labels_``.

    Parameters
    ----------
    n_clusters : int, optional
        The number of parts. By default it is chosen from the data, and may be 1.
    method : {"auto", "metric", "pairs"}, default "auto"
        The convex program, as in `cluster`.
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
    people_ : Index
        The people's ids.
    items_ : Index
        The items' ids.
    classes_ : array of shape (2,)
        The values of y for the left and the right option. Without y they are -1 and 1.
    labels_ : int array of shape (people,)
        The part of each of ``people_``, and not of each row of X.
    n_clusters_ : int
        The number of parts. ``result_.structure`` says whether they are distinct groups.
    result_ : Clustering
        The whole result, with its certificate.

    Examples
    --------
    >>> import cvxclust as cc
    >>> study = cc.simulate.triplet_study(40, 8, per_person=60, mismatch=0.45, dimensions=3)
    >>> made = study.triplets
    >>> rows = list(zip(made.person, made.anchor, made.near, made.far))
    >>> cc.TripletClustering(2).fit(rows).labels_.shape
    (40,)
    """

    roles = ("person", "anchor", "left", "right")

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        method: str = "auto",
        lam: float | str = "auto",
        backend: str = "auto",
        tol: float = 1e-4,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_clusters, self.method, self.lam = n_clusters, method, lam
        self.backend, self.tol, self.random_state = backend, tol, random_state

    def _fit_study(self, person: Array, items: Array, side: Array | None) -> None:
        study = Triplets(self.people_, self.items_, person, *items, side=side)
        self.result_ = cluster(study, self.n_clusters, method=self.method, **self._settings())
        self.labels_, self.n_clusters_ = self.result_.labels.copy(), self.result_.clusters

    def _leads(self, person: Array, items: Array) -> Array:
        fit, known = self.result_.fit, person >= 0
        leads = fit.features.design(*items) @ (fit.profiles.scores @ fit.profiles.shares)
        leads[known] = self.result_.logits(person[known], *items[:, known])
        return leads
