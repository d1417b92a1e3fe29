"""scikit-learn's own checks. Their data are real numbers, which are neither votes nor ids."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import cvxclust as cc

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")

NOT_A_CLASSIFIER = "it takes whatever has predict_proba for a classifier, and reads those tags"
DO_NOT_APPLY = dict.fromkeys(
    ["check_estimator_sparse_array", "check_estimator_sparse_matrix"], NOT_A_CLASSIFIER
)


class Binned:
    """Bins any columns into valid ids, after validation. All else is the estimator's own code."""

    def _ids(self, X):
        roles = np.arange(len(self.roles))
        bins = np.floor(2 * np.asarray(X, float)[:, roles % X.shape[1]]).astype(int)
        return super()._ids(bins % 3 + 3 * roles)


class BinnedRanking(Binned, cc.OneBitRanking):
    pass


class BinnedTriplets(Binned, cc.TripletClustering):
    pass


@parametrize_with_checks(
    [cc.MetricClustering(binarize=0.5), BinnedRanking(), BinnedTriplets(n_clusters=1)],
    expected_failed_checks=lambda one: DO_NOT_APPLY if type(one) is cc.MetricClustering else {},
)
def test_estimator_checks(estimator, check):
    check(estimator)
