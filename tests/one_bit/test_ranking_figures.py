"""What ``rank`` says of its own result: signal, intervals, and the tables of a large study."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from commands import run

import cvxclust as cc
from cvxclust.base.pairwise import holdout
from cvxclust.model.model import Model
from validation.checks.rank_truth import BEST_WORST, EVERY_PAIR, tasks

PAIR = [(0, 1)]


def made(tastes, *how):
    return tasks(tastes, *how[:2], np.random.default_rng(0), *how[2:])


def saved(study, path):
    rows = {"user": study.user, "winner": study.winner, "loser": study.loser}
    pd.DataFrame(rows).to_csv(path, index=False)
    return path


@pytest.mark.parametrize("how", [(30, PAIR), (10, BEST_WORST, True), (1, EVERY_PAIR)])
def test_noise_has_no_signal_and_tastes_have(how):
    noise = cc.rank_study(made(np.zeros((80, 14)), *how))
    assert noise.signal is False and noise.headline.startswith("No signal")
    assert "do not rely" in " ".join(noise.reasons)
    camps = np.outer(np.tile([1, -1], 40), np.linspace(-4, 4, 14))
    assert cc.rank_study(made(camps, *how)).signal is True


def test_a_weak_order_in_a_small_study_is_a_signal():
    tastes = np.tile(np.linspace(0.75, -0.75, 8), (15, 1))
    results = [cc.rank_study(tasks(tastes, 12, PAIR, np.random.default_rng(n))) for n in range(6)]
    assert sum(result.signal for result in results) >= 5
    assert any("do differ" in " ".join(result.cautions) for result in results)


def test_a_best_worst_task_is_held_out_whole():
    rows = cc.one_bit(made(np.zeros((20, 14)), 10, BEST_WORST, True), 1).comparisons
    training, held_out = holdout.split(rows, holdout.partition(rows, 0) == 0)
    assert len(held_out) and not set(training.trial) & set(held_out.trial)


def test_every_solve_behind_the_figures_is_certified(monkeypatch):
    solve, solutions = Model.solve, []

    def recorded(*arguments, **options):
        solutions.append(solve(*arguments, **options))
        return solutions[-1]

    monkeypatch.setattr(Model, "solve", recorded)
    rows = cc.simulate.comparison_study(200, 400, rank=2, per_user=20, flip=0).rows()
    result = cc.rank_study(rows)
    assert len(solutions) > 5 and all(s.status == "optimal" and s.tol <= 1e-3 for s in solutions)
    assert result.accuracy.loc["convex", "held_out"] > 0.7


def test_the_intervals_cover_the_scores_and_count_users_not_answers():
    truth = np.linspace(2, -2, 20)
    study = made(np.tile(truth, (60, 1)), 30, PAIR)
    order = cc.rank_study(study).order
    assert order["rank"].tolist() == list(range(1, 21)) and order["wins"].sum() == len(study)
    order = order.sort_index()
    assert pd.Series(truth).between(order["score_low"], order["score_high"]).sum() >= 17
    assert pd.Series(range(1, 21)).between(order["rank_low"], order["rank_high"]).sum() >= 17
    rows = np.tile(np.c_[study.user, study.winner, study.loser], (4, 1))
    widths = [x.eval("score_high - score_low").mean() for x in (order, cc.rank_study(rows).order)]
    assert widths[0] < 1 and widths[1] == pytest.approx(widths[0], rel=0.15)


def test_ranks_start_afresh_in_each_set_and_skip_items_never_compared():
    order = cc.rank_study([[0, 0, 1], [0, 1, 2], [1, 4, 3]], shape=(2, 6)).order
    assert order.index.tolist() == [0, 1, 2, 4, 3, 5]
    assert order["rank"].tolist() == [1, 2, 3, 1, 2, pd.NA]


@pytest.mark.parametrize("each", [40, 900])
def test_one_user_with_errors_gets_the_shared_ranking(each):
    result = cc.rank_study(made(np.linspace(2, -2, 8)[None], each, PAIR))
    assert result.method == "shared" and result.headline == "One ranking of 8 items."
    assert np.array_equal(result.scores[0], result.shared)


def test_a_large_study_gets_factors_and_top_items(tmp_path, monkeypatch, capsys):
    study = cc.simulate.comparison_study(40, 15, rank=2, per_user=40).comparisons
    source, out = saved(study, tmp_path / "in.csv"), tmp_path / "out"
    assert run("rank", source, "--out", out) == 0
    ratings = pd.read_csv(out / "ratings.csv", index_col=0).rename(columns=int)
    monkeypatch.setattr("cvxclust.cli.rank.MAX_RATINGS", 599)
    assert run("rank", source, "--out", out) == 0
    assert "ratings.csv was not written" in capsys.readouterr().err
    assert not (out / "ratings.csv").exists() and len(pd.read_csv(out / "order.csv")) == 15
    assert json.loads((out / "summary.json").read_text())["signal"] is True

    users, items = (pd.read_csv(out / f"{x}-factors.csv", index_col=0) for x in ("user", "item"))
    scores = users @ items.drop(columns="offset").T + items["offset"]
    assert np.corrcoef(scores.to_numpy().ravel(), ratings.to_numpy().ravel())[0, 1] > 0.99999
    top = pd.read_csv(out / "top-items.csv").groupby("user")["item"].agg(list)
    assert all(top[user] == row.nlargest(10).index.tolist() for user, row in ratings.iterrows())


def test_top_items_are_only_those_rated_for_the_user():
    top = cc.rank_study([[0, 0, 1], [0, 1, 2], [2, 4, 3]], shape=(3, 6)).top_items(4)
    assert top[["user", "item"]].to_numpy().tolist() == [[0, 0], [0, 1], [0, 2], [2, 4], [2, 3]]


def test_the_name_and_the_texts_reach_the_result():
    study = replace(made(np.zeros((3, 4)), 5, PAIR), name="Snacks", texts={"0": "Olives"})
    result = cc.rank_study(study)
    assert (result.name, result.texts, result.signal) == ("Snacks", {"0": "Olives"}, None)
