"""Each fused kernel, held to the general engine on the same terms."""

from dataclasses import replace

import numpy as np
import pytest

import cvxclust as cc
from cvxclust.base.linalg import norms
from cvxclust.base.linalg.threshold import Thresholder
from cvxclust.engines import own
from cvxclust.engines.status import Settings

ANSWERS = cc.simulate.planted_matrix(48, 44, rate=0.6, flip=0.2, seed=0).answers
WEIGHTS = np.random.default_rng(0).uniform(0.2, 3, ANSWERS.shape)
NOISY, CLEAN = (
    cc.simulate.comparison_study(20, 12, rank=2, per_user=15, flip=flip, seed=0).rows()
    for flip in (0.1, 0.0)
)
MODELS = {
    "box": lambda: cc.metric_clustering(ANSWERS),
    "box at high rank": lambda: cc.metric_clustering(ANSWERS, 2.0),
    "box in small units": lambda: cc.metric_clustering(ANSWERS, weights=1e-6 * WEIGHTS),
    "box in large units": lambda: cc.metric_clustering(ANSWERS, weights=1e6 * WEIGHTS),
    "outlier box": lambda: cc.outlier_merge(ANSWERS, 9.0, 3.0),
    "weighted outlier box": lambda: cc.outlier_merge(ANSWERS, 15.0, 6.0, weights=WEIGHTS),
    "hinge": lambda: cc.one_bit(NOISY, 3.0, offsets=np.linspace(0, 0.2, 12)),
    "hinge in a box": lambda: cc.one_bit(NOISY, 1.0, eta=2, margin=1, mu=0),
    "hard hinge": lambda: cc.one_bit(CLEAN, 1.0, hard=True),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_kernel_agrees_with_the_general_engine(name):
    job = MODELS[name]().job(Settings(tol=1e-5))
    assert own.Own().describe(job)[0] == "fused"
    fused = own.Own().solve(job).assessment
    general = own.Own().solve(replace(job, fused=None)).assessment
    assert fused.proves(1e-5) and general.proves(1e-5)
    assert fused.objective == pytest.approx(general.objective, rel=5e-5)


@pytest.mark.parametrize("side", [30, 420, 1010])
def test_the_spectral_bound_is_never_low(side):
    rng = np.random.default_rng(0)
    matrix = rng.standard_normal((side, side + 5))
    norm = norms.spectral_norm(matrix)
    assert norms.spectral_bound(matrix, 1.0001 * norm) == 1.0001 * norm
    for short in (1e-9, 1e-2):
        bound = norms.spectral_bound(matrix, (1 - short) * norm)
        assert 1 - 1e-12 <= bound / norm <= 1 + 0.11 * short


def test_thresholding_at_high_rank_in_float32():
    matrix = np.random.default_rng(0).standard_normal((260, 240))
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    found = Thresholder()(matrix.astype(np.float32), 9.0).dense()
    assert np.allclose(found, (left * np.maximum(values - 9, 0)) @ right, atol=1e-4)
