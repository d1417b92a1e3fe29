"""What ``one_bit`` takes, what it refuses, and its default lambda."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cvxclust as cc


def frame(*rows):
    return pd.DataFrame([row.split() for row in rows], columns=["user", "winner", "loser"])


def pair_accuracy(scores, truth):
    found, true = (np.sign(M[:, :, None] - M[:, None, :]) for M in (scores, truth))
    return np.mean((found == true)[true != 0])


@pytest.fixture(scope="module")
def planted():
    return cc.simulate.comparison_study(120, 80, rank=2, per_user=50, flip=0.1, zipf=0.5, seed=0)


def test_arrays_frames_and_studies_are_one_problem_in_any_row_order(planted):
    rows = planted.rows()
    shuffled = rows[np.random.default_rng(0).permutation(len(rows))]
    table = pd.DataFrame(shuffled[:, ::-1], columns=["Loser", " Winner", "USER"])
    first = cc.one_bit(rows).solve().matrix
    for source in (shuffled.astype(np.uint16), shuffled.astype(float), table, planted.comparisons):
        assert np.array_equal(cc.one_bit(source).solve().matrix, first)


def test_ids_come_back():
    scores = cc.one_bit(frame("007 b a", "007 a c")).solve().frame()
    assert scores.loc["007"].sort_values(ascending=False).index.tolist() == ["b", "a", "c"]


def test_a_frame_of_choices_goes_through_the_readers():
    table = pd.DataFrame(
        {"user": "u", "left": ["a", "b"], "right": ["b", "c"], "winner": ["b", "c"]}
    )
    assert cc.one_bit(table).solve().frame().loc["u"].is_monotonic_increasing


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([], {}, "no comparisons"),
        ([0, 1, 2], {}, "rows of"),
        ([[0, 1, 2], [0, 1]], {}, "Every comparison"),
        ([["u", "a", "b"]], {}, "DataFrame"),
        ([[0, 1, 2], [0, 2, 2]], {}, "Row 1 compares item 2 with itself"),
        (frame("u a b", "u c c"), {}, "Row 1 compares item 'c' with itself"),
        (frame("u a b", "u c d").replace("d", None), {}, "Row 1 has no loser"),
        ([[0, -1, 2]], {}, "winner in row 0 is -1"),
        ([[0, 1, 2.5]], {}, "loser in row 0 is 2.5"),
        ([[np.nan, 1, 2]], {}, "user in row 0 is nan"),
        ([[0, 1, 2]], {"shape": (1, 2)}, "outside the shape"),
        ([[0, 1, 2]], {"shape": 3}, "shape must be"),
        ([[0, 1, 2]], {"tied": [2]}, "tied must be"),
        ([[0, 1, 2]], {"lam": "best"}, "lam must be"),
        ([[0, 1, 2]], {"lam": "validated"}, "at least 100"),
        ([[0, 1, 2]], {"margin": 0}, "margin must be"),
        ([[0, 1, 2]], {"eta": -1}, "eta must be"),
        ([[0, 1, 2]], {"mu": np.nan}, "mu must be"),
        ([[0, 1, 2]], {"offsets": [1, 2]}, "3 finite numbers"),
        ([[0, 1, 2]], {"offsets": [1, 2, 3], "eta": 5}, "Give one"),
        ([[10**7, 10**7, 0]], {}, "GB of memory"),
    ],
)
def test_bad_input_is_named(source, options, message):
    with pytest.raises(cc.InputError, match=message):
        cc.one_bit(source, **options)


@pytest.mark.parametrize("items", [2, 3, 8, 60])
def test_the_default_keeps_the_order_of_a_chain(items):
    scores = cc.one_bit([[0, j, j + 1] for j in range(items - 1)]).solve().matrix[0]
    assert np.diff(scores).max() < -0.5


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(3, 40), st.integers(1, 300), st.sampled_from([0.0, 1.5]))
def test_the_default_keeps_all_of_one_users_consistent_comparisons(items, count, zipf):
    rows = cc.simulate.comparison_study(1, items, per_user=count, flip=0, zipf=zipf).rows()
    model = cc.one_bit(rows)
    assert model.comparisons.differences(model.solve().matrix).min() > 0.45


def test_the_default_and_validation_both_recover_planted_ratings(planted):
    auto, validated = (cc.one_bit(planted.rows(), rule) for rule in ("auto", "validated"))
    for model in (auto, validated):
        assert 0.1 < model.lam / model.lam_max < 0.7
        assert pair_accuracy(model.solve().matrix, planted.ratings) > 0.85
    tried = validated.validation
    assert tried["lam"].is_monotonic_decreasing and auto.validation.empty
    assert tried["lam"][tried["log_loss"].idxmin()] == validated.lam


@pytest.mark.parametrize("backend", ["admm", "scs"])
@pytest.mark.parametrize(
    ("rows", "options", "named"),
    [
        (["a x y", "b x y", "b y x"], {}, "user 'b': '[xy]' > '[xy]' > '[xy]'"),
        (["a x y", "a y z", "a z x", "a w x"], {}, "user 'a': ('[xyz]' > ){3}'[xyz]'\\."),
        (["a x y", "a y z", "a z x"], {"tied": [0, 1, 1]}, "'x' > 'y' = 'z' = 'x'"),
        (
            ["b x y", "a x z", "a w x", "a x y", "a y z"],
            {"eta": 2, "margin": 1},
            "3 steps .* user 'a': 'w' > 'x' > 'y' > 'z'",
        ),
    ],
)
def test_the_hard_form_names_what_is_impossible(rows, options, named, backend):
    with pytest.warns(cc.ConvergenceWarning, match=named):
        solution = cc.one_bit(frame(*rows), hard=True, **options).solve(backend)
    assert solution.status == "infeasible"
    assert cc.one_bit(frame(*rows), **options).solve(backend).status == "optimal"


def test_a_chain_may_fill_the_box_exactly():
    model = cc.one_bit(frame("a w x", "a x y", "a y z"), hard=True, eta=3, margin=1)
    assert model.solve().ratings()[0] == pytest.approx([3, 2, 1, 0], abs=1e-3)


def test_ratings_span_the_scale_and_leave_out_what_nothing_connects():
    model = cc.one_bit([[0, 0, 1], [0, 1, 2], [2, 3, 4]], shape=(3, 6))
    ratings, links = model.solve().ratings(10), model.connections()
    assert np.isnan(ratings[1]).all() and np.isnan(ratings[:, 5]).all()
    assert np.nanmax(np.abs(ratings - 5)) == 5
    assert (links.idle_users.tolist(), links.item_set.tolist()) == ([1], [0, 0, 0, 1, 1, -1])


def test_comparisons_that_cancel_give_flat_ratings():
    assert (cc.one_bit(frame("u a b", "u b a")).solve().ratings(4) == 2).all()


def test_the_fast_path_imports_nothing_heavy():
    script = (
        "import sys, cvxclust as cc; cc.one_bit([[0, 1, 2], [1, 2, 0]]).solve();"
        "sys.exit(any(name in sys.modules for name in ('cvxpy', 'sklearn', 'matplotlib')))"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
