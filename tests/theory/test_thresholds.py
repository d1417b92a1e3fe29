"""Each formula against something that does not use it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvxclust.base.errors import InputError
from cvxclust.simulate import Outliers, planted_matrix
from cvxclust.theory import TwoGroups, merging_window, polar_factor

SHAPES = [([20, 20], 50, 0.3), ([9, 31], 40, 0.2), ([25, 6], 30, 0.8), ([1, 2], 2, 0.5)]
counts = st.integers(1, 3000)
designs = st.builds(
    TwoGroups, st.tuples(counts, counts), counts, counts, st.floats(0.01, 1), st.floats(0, 0.49)
)


@pytest.mark.parametrize(("sizes", "questions", "mismatch"), SHAPES)
def test_omega_delta_and_lemma_1_match_an_svd(sizes, questions, mismatch):
    planted = planted_matrix(sum(sizes), questions, groups=sizes, mismatch=mismatch)
    design = TwoGroups.of(planted)
    left, values, right = np.linalg.svd(planted.truth.astype(float))
    polar = left[:, :2] @ right[:2]
    assert polar_factor(planted) == pytest.approx(polar, abs=1e-12)
    assert design.omega == pytest.approx(values.sum())
    # Delta is where lam |U V'| first passes the mean answer.
    assert design.delta * np.abs(polar).max() == pytest.approx(0.5 * (1 - 2 * 0.1))


@pytest.mark.parametrize(("rate", "flip"), [(0.8, 0.1), (0.2, 0.3)])
def test_sigma_succ_is_root_two_times_a_square_matrix_s_noise(rate, flip):
    planted = planted_matrix(300, 300, rate=rate, flip=flip)
    noise = np.linalg.norm(planted.answers - rate * (1 - 2 * flip) * planted.truth, 2)
    assert TwoGroups.of(planted).sigma_succ == pytest.approx(np.sqrt(2) * noise, rel=0.03)


def test_the_failure_bounds_match_the_flips_in_the_largest_block():
    planted = planted_matrix(400, 300, rate=0.9, flip=0.3)
    block = np.ix_(planted.labels == 0, planted.keys[0] == planted.keys[1])
    flips = np.sum((planted.answers == -planted.truth)[block])
    design = TwoGroups.of(planted)
    assert np.sum(polar_factor(planted)[block] ** 2) == pytest.approx(0.5)
    assert design.sigma_fail == pytest.approx(np.sqrt(flips / 301), rel=0.015)
    assert design.sigma_fail_equal_groups / design.sigma_fail == pytest.approx(np.sqrt(301 / 300.5))
    assert TwoGroups((10, 11), 5, 5, 0.5, 0.1).sigma_fail_equal_groups is None


@settings(derandomize=True, deadline=None, max_examples=300)
@given(designs)
def test_proposition_1_and_remark_2_are_sufficient_and_half_of_them_necessary(design):
    m0, t0 = min(design.sizes), min(design.matched, design.mismatched)
    for size, bound in ((m0, design.sufficient_group), (t0, design.sufficient_questions)):
        if size > 1.001 * bound:
            assert not design.window.empty
        if size < 0.499 * bound:
            assert design.window.empty


def test_proposition_1_is_the_printed_formula_and_is_not_necessary():
    design = TwoGroups((100, 100), 140, 60, 0.2, 0.1)
    assert design.sufficient_group == pytest.approx(4 * 400 / (60 * 0.8**2) * (5 - 1 + 0.36))
    assert design.sufficient_group > 100
    assert not design.window.empty


def test_an_empty_window_says_so_and_predicts_no_success():
    design = TwoGroups((20, 20), 30, 10, 0.1, 0.3)
    assert design.window.empty
    assert "empty" in design.table().loc["window", "meaning"]
    assert design.table().loc["window", "value"] == 0
    assert {design.regime(lam) for lam in np.linspace(0, 20, 200)} == {"failure", "no prediction"}
    assert "empty" in str(merging_window(50, 50, rate=0.5, flip=0.1, distance=0.5))


def test_the_merging_window_is_the_outlier_s_signal_and_noise():
    one = Outliers(private=1)
    planted = planted_matrix(2, 200_000, groups=1, outliers=one, outlier_distance=0.2)
    along_key = planted.answers[1] * planted.keys[0]
    window = merging_window(99, 400, rate=0.5, flip=0.1, distance=0.2)
    assert window.high == pytest.approx(along_key.mean() * np.sqrt(100 * 400), rel=0.02)
    assert window.low == pytest.approx(2 * along_key.std() * np.sqrt(500), rel=0.005)
    backwards = merging_window(99, 400, rate=0.5, flip=0.1, distance=0.8)
    assert (backwards.low, backwards.high) == pytest.approx((window.low, window.high))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (((5, 5), 5, 5, 0.5, 0.5), r"flip \(q"),
        (((5, 5), 5, 5, 0, 0.1), r"rate \(r"),
        (((5, 5), 5, 5, 1.5, 0.1), r"rate \(r"),
        (((5, 0), 5, 5, 0.5, 0.1), "group cannot be empty"),
        (((5, 5), 5, 0, 0.5, 0.1), "mismatched"),
        (((5, 5, 5), 5, 5, 0.5, 0.1), "two groups"),
    ],
)
def test_impossible_designs_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        TwoGroups(*arguments)


def test_studies_outside_the_theory_are_refused():
    with pytest.raises(InputError, match=r"3 group\(s\)"):
        TwoGroups.of(planted_matrix(12, 20, groups=3))
    with pytest.raises(InputError, match="distance"):
        merging_window(10, 10, rate=0.5, flip=0.1, distance=1.2)
