import itertools
import math

import numpy as np
import pytest

import cvxclust as cc
from cvxclust import poster
from cvxclust.poster.projection import ConicProjection, FastProjection


def all_comparisons(ratings):
    pairs = list(itertools.combinations(range(ratings.shape[1]), 2))
    triplets = [(i, j, k) for i in range(len(ratings)) for j, k in pairs]
    return poster.winners_first(triplets, poster.signs(triplets, ratings))


def low_rank(users, items, rank, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((users, rank)) @ rng.standard_normal((rank, items))


def test_the_worked_example():
    M = np.array([[3, 4, 2, 3], [4, 5, 3, 2], [3, 5, 5, 4]])
    triplets = [(0, 0, 1), (1, 0, 2), (2, 1, 3), (2, 3, 2)]
    A = poster.observation_matrix(triplets, M.shape).toarray()
    assert poster.vec(M).tolist() == [3, 4, 3, 4, 5, 5, 2, 3, 5, 3, 2, 4]
    assert A.tolist() == [
        [1, 0, 0, -1, 0, 0, 0, 0, 0, 0, 0, 0],
        [0, 1, 0, 0, 0, 0, 0, -1, 0, 0, 0, 0],
        [0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, -1],
        [0, 0, 0, 0, 0, 0, 0, 0, -1, 0, 0, 1],
    ]
    bits = poster.signs(triplets, M)
    assert bits.tolist() == [-1, 1, 1, -1]
    B = cc.one_bit(poster.winners_first(triplets, bits)).comparisons
    assert sorted(B.differences(M)) == sorted(np.diag(bits) @ A @ poster.vec(M)) == [1, 1, 1, 1]


@pytest.mark.parametrize("margin", [0.0, 0.2, 5 / 7])
def test_the_fast_m_step_is_the_qp(margin):
    rows = cc.one_bit(all_comparisons(low_rank(5, 8, 2)), 1).comparisons
    margins = np.full(len(rows), margin)
    fast, reference = (kind(rows, margins, 5.0) for kind in (FastProjection, ConicProjection))
    for seed in range(2):
        target = np.random.default_rng(seed).uniform(-4, 9, (5, 8))
        assert fast(target) == pytest.approx(reference(target), abs=2e-4)


def test_both_m_steps_give_one_iteration():
    rows = all_comparisons(low_rank(5, 6, 2))
    fast, conic = (
        poster.cyclic_minimisation(rows, 2, iterations=4, m_step=step) for step in ("fast", "cvxpy")
    )
    assert fast.matrix == pytest.approx(conic.matrix, abs=1e-3)


def test_as_printed_a_constant_matrix_is_a_minimum():
    rows, constant = all_comparisons(low_rank(6, 7, 2)), np.full((6, 7), 2.0)
    fit = poster.cyclic_minimisation(rows, 1, margin=0, start=constant, iterations=3)
    assert fit.matrix == pytest.approx(constant) and fit.history["objective"].max() < 1e-20


def test_with_a_margin_the_method_recovers_the_ratings():
    truth = low_rank(15, 12, 2)
    rows = all_comparisons(truth)
    fit = poster.cyclic_minimisation(rows, 3, truth=truth, iterations=60)
    assert (np.diff(fit.history["objective"]) <= 1e-8).all() and not fit.certified
    assert fit.history["shape_error"].iloc[-1] < 0.8 * fit.history["shape_error"].iloc[0]
    user, winner, loser = rows.T
    assert (fit.matrix[user, winner] - fit.matrix[user, loser]).min() > 5 / 44 - 1e-7
    assert fit.matrix.min() >= 0 and fit.matrix.max() <= 5


def test_the_method_names_a_cycle():
    with pytest.raises(cc.InputError, match=r"cycle of user 0.*soft form"):
        poster.cyclic_minimisation([[0, 0, 1], [0, 1, 0]], 1)


def test_the_shape_error_ignores_only_offset_and_scale():
    truth = low_rank(4, 9, 3)
    assert poster.shape_error(truth * [[1], [2], [3], [4]] + 7, truth) < 1e-7
    assert poster.shape_error(-truth, truth) == poster.shape_error(0 * truth + 0.1, truth) == 1


def test_the_quantisation_bound():
    assert poster.comparisons_needed(20, 30, 3, 2) == 300
    assert [poster.largest_rank(20, 30, bits) for bits in (1, 2, 4, 12)] == [11, 5, 2, 0]


def test_order_counts():
    assert [poster.order_count(6, rank) for rank in range(1, 7)] == [2, 30, 172, 480, 720, 720]
    assert poster.order_count(9, 8) == math.factorial(9)
    sampled = np.unique(low_rank(20_000, 4, 2).argsort(axis=1), axis=0)
    assert len(sampled) == poster.order_count(4, 2)


@pytest.mark.parametrize("rank", [1, 2, 3, 4])
def test_counted_orders_find_the_rank(rank):
    orders = low_rank(1500, 6, rank).argsort(axis=1)
    users = np.repeat(np.arange(1500), 5)
    chains = np.c_[users, orders[:, 1:].ravel(), orders[:, :-1].ravel()]
    bound = poster.rank_lower_bound(chains)
    assert bound.rank == rank
    assert len(np.unique(orders.argsort()[:, bound.items].argsort(), axis=0)) == bound.orders


def test_the_rank_bound_refuses_noise_and_size():
    with pytest.raises(cc.InputError, match="noise-free"):
        poster.rank_lower_bound([[0, 0, 1], [0, 1, 0]])
    with pytest.raises(cc.TooLargeError):
        poster.rank_lower_bound([[500, 0, 500]])
