"""Each group's metric over item features: ``d(a, b)^2 = (x_a - x_b)' M (x_a - x_b)``, M >= 0.

The features are whitened first, so the result does not depend on their units, and M is turned
back into those units. ``metric_learning`` states the convex problem.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cvxclust.base.arguments import positive
from cvxclust.base.errors import InputError, TooLargeError
from cvxclust.base.linalg.factors import Array, svd
from cvxclust.base.observations import Triplets, Votes
from cvxclust.engines.status import Settings, Status
from cvxclust.model.built_in import BuiltIn
from cvxclust.model.solution import Solution
from cvxclust.studies.descriptions.metric_learning import MetricLearning, root
from cvxclust.studies.descriptions.triplet_loss import checked_triplets, group_tallies

if TYPE_CHECKING:
    import cvxpy as cp

MAX_FEATURES = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Metric:
    """One group's metric, with its certificate.

    The program is solved in whitened features, and `matrix` turns its solution back into the
    features' own units.

    Attributes
    ----------
    features : DataFrame of shape (items, features)
        The items' features, as they were given.
    solution : Solution
        The solution in whitened features.
    whitening : array of shape (features, whitened features)
        The matrix that makes whitened features from centred ones.
    """

    features: pd.DataFrame
    solution: Solution
    whitening: Array

    @property
    def model(self) -> BuiltIn[Solution]:
        """The model in whitened features, with every backend, table and addition."""
        model: Any = self.solution.model
        return model

    @property
    def whitened(self) -> Array:
        """M in whitened features."""
        return self.solution.matrix

    @property
    def matrix(self) -> pd.DataFrame:
        """M, features x features, in the features' own units."""
        factor, names = self.whitening @ root(self.whitened), self.features.columns
        return pd.DataFrame(factor @ factor.T, names, names)

    @property
    def problem(self) -> cp.Problem:
        """The CVXPY problem, to solve with another solver or to add constraints to."""
        return self.model.problem

    @property
    def variable(self) -> cp.Expression:
        """``matrix``, as an expression in ``problem``'s variable, for constraints of your own."""
        return self.whitening @ self.model.variable @ self.whitening.T

    @property
    def status(self) -> Status:
        """How the solve ended: "optimal" if its certificate passed."""
        return self.solution.status

    @property
    def importance(self) -> pd.Series:
        """Each feature's share of ``sum_j M_jj variance_j``, which has no units."""
        weights = np.diag(self.matrix) * self.features.var(ddof=0)
        return weights / (weights.sum() or 1.0)

    @property
    def points(self) -> pd.DataFrame:
        """The items, placed so that Euclidean distance is the metric; the widest axis first."""
        points = self._form.features @ root(self.whitened)
        return pd.DataFrame(points, self.features.index)

    @property
    def agreement(self) -> float:
        """The share of the group's own responses, those it was fitted to, that it reproduces."""
        return self._form.tally.agreement(self.points.to_numpy())

    def certificate(self) -> pd.DataFrame:
        """Return the bounds and the optimality conditions, with a row for each."""
        return pd.concat([self.solution.certificate(), self.solution.kkt()])

    @property
    def _form(self) -> Any:
        return self.model.formulation

    def __repr__(self) -> str:
        features, gap = self.features.shape[1], self.solution.gap
        return f"<Metric {self.status}: {features} features, gap {gap:.1e}>"


@dataclass(frozen=True, eq=False, repr=False)
class GroupMetrics(Mapping[int, Metric]):
    """A mapping from each group's number to its `Metric`, as `group_metrics` returns it."""

    by_group: dict[int, Metric]

    def __getitem__(self, group: int) -> Metric:
        return self.by_group[group]

    def __iter__(self) -> Iterator[int]:
        return iter(self.by_group)

    def __len__(self) -> int:
        return len(self.by_group)

    def frame(self) -> pd.DataFrame:
        """The matrices, stacked: a row a (cluster, feature), a column a feature."""
        return pd.concat({k: m.matrix for k, m in self.items()}, names=["cluster", "feature"])

    def importance(self) -> pd.DataFrame:
        """Features x groups: each feature's share of the group's metric."""
        return pd.DataFrame({k: m.importance for k, m in self.items()})

    def summary(self) -> pd.DataFrame:
        """A row a group: responses, agreement, objective, lower_bound, gap, status."""
        rows = [
            {
                "cluster": group,
                "responses": int(metric._form.tally.count.sum()),
                "agreement": metric.agreement,
                "objective": metric.solution.objective,
                "lower_bound": metric.solution.lower_bound,
                "gap": metric.solution.gap,
                "status": str(metric.status),
            }
            for group, metric in self.items()
        ]
        return pd.DataFrame(rows).set_index("cluster")

    def __repr__(self) -> str:
        return f"GroupMetrics\n{self.summary()}"

    def _repr_html_(self) -> str:
        return self.summary().to_html() + self.importance().to_html(float_format="{:.1%}".format)


def group_metrics(
    triplets: Triplets | Votes,
    labels: ArrayLike,
    features: pd.DataFrame | ArrayLike,
    *,
    ridge: float = 1.0,
    backend: str = "auto",
    tol: float = 1e-4,
    max_iter: int | None = None,
) -> GroupMetrics:
    """Learn a Mahalanobis metric over the items' features for each group, from its triplets.

    A group's squared distance is ``d(a, b)^2 = (x_a - x_b)' M (x_a - x_b)``. The positive
    semidefinite matrix M minimises the logistic loss of the group's triplets plus a ridge. That
    problem is convex, so each metric is certified, given the groups.

    Parameters
    ----------
    triplets : Triplets
        The study, such as ``read_study(path).data``.
    labels : int array of shape (people,)
        Each person's group, numbered from 0, or -1 to leave the person out.
    features : DataFrame or array of shape (items, features)
        A DataFrame indexed by item, or an array in the order of ``triplets.items``. The features'
        units do not matter.
    ridge : float, default 1.0
        The weight of ``||M||_F^2 / 2``, for whitened features whose total variance is 1.
    backend : str, default "auto"
        The solver, as in `Model.solve`: "auto", "admm" for our own engines alone, or a CVXPY
        solver such as "scs".
    tol : float, default 1e-4
        The relative gap between the objective and its lower bound that is to be certified.
    max_iter : int, optional
        The most iterations for each group. By default the backend chooses.

    Returns
    -------
    GroupMetrics
        A mapping from each group to its `Metric`.

    Raises
    ------
    InputError
        If the study is not of triplets, ``labels`` does not have a whole number for each person, or
        an item's features are missing or not finite.
    TooLargeError
        If there are over 1,000 features.

    Warns
    -----
    ConvergenceWarning
        If a solve ends without a passing certificate.

    Examples
    --------
    >>> import cvxclust as cc
    >>> study = cc.simulate.triplet_study(40, 8, per_person=60, mismatch=0.45, dimensions=3)
    >>> metrics = cc.group_metrics(study.triplets, study.labels, study.features)
    >>> metrics[0].matrix.shape, metrics[0].status == "optimal"
    ((3, 3), True)
    """
    Settings(tol, max_iter)
    ridge = positive("ridge", ridge)
    triplets = checked_triplets(triplets)
    tallies = group_tallies(triplets, labels)
    frame = checked_features(features, triplets.items)
    whitened, whitening = _whiten(frame.to_numpy())
    metrics = {}
    for group, tally in tallies.items():
        model: BuiltIn[Solution] = BuiltIn(MetricLearning(ridge, whitened, tally))
        metrics[group] = Metric(frame, model.solve(backend, tol=tol, max_iter=max_iter), whitening)
    return GroupMetrics(metrics)


def checked_features(features: pd.DataFrame | ArrayLike, items: pd.Index) -> pd.DataFrame:
    """Finite floats, a row for each of ``items``."""
    if isinstance(features, pd.DataFrame):
        ids, wanted = features.index.astype(str), items.astype(str)
        if ids.has_duplicates:
            raise InputError(f"features has two rows for {ids[ids.duplicated()][0]!r}. Keep one.")
        if len(absent := wanted[~wanted.isin(ids)]):
            raise InputError(
                f"features has no row for {len(absent):,} of the study's items, such as "
                f"{absent[0]!r}. Index it by the items' ids."
            )
        features = features.iloc[ids.get_indexer(wanted)]
    try:
        values = np.asarray(features, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"features must hold only numbers: {error}.") from None
    if values.ndim != 2 or len(values) != len(items):
        raise InputError(
            f"features has shape {values.shape}. Give a row for each of the {len(items):,} items "
            "and a column for each feature."
        )
    if values.shape[1] > MAX_FEATURES:
        raise TooLargeError(
            f"There are {values.shape[1]:,} features, and the limit is {MAX_FEATURES:,}. "
            "Keep their leading principal components."
        )
    frame = pd.DataFrame(values, items, getattr(features, "columns", None))
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise InputError(
            f"The feature {frame.columns[column]!r} of item {items[row]!r} is "
            f"{values[row, column]}. Fill it in, or remove the column."
        )
    if not np.ptp(values, axis=0).any():
        raise InputError("Every item has the same features. Give a feature that tells them apart.")
    return frame


def _whiten(features: Array) -> tuple[Array, Array]:
    """Uncorrelated features of total variance 1, and the matrix that makes them from the centred.

    Constant and redundant directions are dropped, so they get no weight.
    """
    centred, varies = features - features.mean(0), np.ptp(features, axis=0) > 0
    scale = np.divide(1, centred.std(0), out=np.zeros(len(varies)), where=varies)
    factors = svd(centred * scale)
    _, values, right = factors.above(1e-6 * factors.values[0])
    whitening = scale[:, None] * right / values * np.sqrt(len(features) / len(values))
    return centred @ whitening, whitening
