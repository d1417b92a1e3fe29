import numpy as np
import pytest

from cvxclust.base.linalg.norms import nuclear_norm, spectral_bound
from cvxclust.base.linalg.threshold import Thresholder


def with_spectrum(shape, values, seed=0):
    rng = np.random.default_rng(seed)
    left, right = (np.linalg.qr(rng.normal(size=(side, len(values))))[0] for side in shape)
    return (left * values) @ right.T


@pytest.mark.parametrize("shape", [(90, 70), (70, 90), (12, 30)])
@pytest.mark.parametrize("rank", [0, 1, 9, 60])
def test_thresholding_settles_on_the_naive_one(shape, rank):
    values = np.r_[np.linspace(9, 4, rank), np.linspace(1, 0, 70)][: min(shape)]
    matrix, threshold = with_spectrum(shape, values), Thresholder()
    for _ in range(15):
        factors = threshold(matrix, 2.0)
    assert factors.dense() == pytest.approx(with_spectrum(shape, np.maximum(values - 2, 0)))


@pytest.mark.parametrize("values", [[5, 2], [1] * 20, [1e6] + [1e-5] * 100, [0]])
def test_nuclear_norm(values):
    assert nuclear_norm(with_spectrum((140, 150), values)) == pytest.approx(sum(values), rel=1e-10)


def test_spectral_bound_sees_the_slightest_excess():
    matrix = with_spectrum((40, 30), [3, 3 - 1e-6, 1])
    assert spectral_bound(matrix, 3 + 1e-9) == 3 + 1e-9
    assert spectral_bound(matrix.T, 3 - 1e-9) == pytest.approx(3, abs=1e-12)
