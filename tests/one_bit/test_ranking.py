"""The ranking study, its parts, and ``cvxclust rank``."""

import json

import numpy as np
import pandas as pd
import pytest
from commands import run
from scipy.optimize import minimize
from scipy.special import expit

import cvxclust as cc
from cvxclust.base import scoring
from cvxclust.base.pairwise import holdout
from cvxclust.studies.bradley_terry import bradley_terry
from cvxclust.studies.ranking.refit import RefitSettings, refit
from cvxclust.studies.ranking.scores import Scores


@pytest.fixture(scope="module")
def planted():
    return cc.simulate.comparison_study(80, 40, rank=2, per_user=60, flip=0.1, seed=0)


@pytest.fixture(scope="module")
def result(planted):
    return cc.rank_study(planted.comparisons)


def test_bradley_terry_is_the_penalised_maximum_likelihood():
    _, winner, loser = cc.simulate.comparison_study(1, 8, per_user=90, seed=1).rows().T
    tied = np.arange(90) % 5 == 0

    def cost(s):
        lead = s[winner] - s[loser]
        return (np.logaddexp(0, -lead) + tied * lead / 2).sum() + 0.3 / 2 * s @ s

    expected = minimize(cost, np.zeros(9)).x
    assert bradley_terry(winner, loser, 9, tied, ridge=0.3) == pytest.approx(expected, abs=1e-3)


def test_bradley_terry_chooses_its_ridge_from_the_data():
    rng = np.random.default_rng(0)
    truth, (a, b) = rng.standard_normal(30), rng.integers(30, size=(2, 6000))
    a, b = a[a != b], b[a != b]
    for scale, limit in ((1, 0.15), (0, 0.05)):
        won = rng.random(len(a)) < expit(scale * (truth[a] - truth[b]))
        scores = bradley_terry(np.where(won, a, b), np.where(won, b, a), 30)
        assert np.std(scores - scale * truth) < limit


def test_the_refit_descends_its_stated_objective_to_a_stationary_point():
    rows = cc.simulate.comparison_study(4, 5, rank=1, per_user=20).rows()
    form = cc.one_bit(rows, 1, tied=np.arange(80) < 5).formulation
    B, (a, b, _) = form.comparisons, form.scaling

    def cost(x):
        P, Q, c = x[:4], x[4:9], x[9:]
        chance = 0.05 + 0.9 * expit(B.differences(np.outer(P, Q) + c))
        penalty = np.square(a * P).sum() + np.square(b * Q).sum() + 2 * c @ c
        return penalty / 2 - np.where(B.tied, 0.5, 1) @ np.log(chance)

    start = Scores(np.ones((4, 1)), np.linspace(-1, 1, 5)[:, None], np.zeros(5))
    fit = refit(B, form.scaling, start, RefitSettings(1, 1.0, 0.05, 2.0), tol=1e-9)
    found = np.concatenate([part.ravel() for part in fit])
    assert cost(found) == pytest.approx(minimize(cost, found).fun, rel=1e-3)
    assert fit.leads(B) == pytest.approx(B.differences(fit.rows()))


def test_repeats_of_a_pair_are_held_out_together(planted):
    rows = cc.one_bit(planted.comparisons, 1).comparisons
    training, held_out = holdout.split(rows, holdout.partition(rows, 0) == 0)
    seen, unseen = (set(map(frozenset, np.c_[x.cells].tolist())) for x in (training, held_out))
    assert not seen & unseen and len(unseen) == pytest.approx(len(seen) / 9, abs=2)


def test_calibration_finds_the_lapse():
    rng = np.random.default_rng(0)
    leads = 3 * rng.standard_normal(40_000)
    leads *= np.where(rng.random(len(leads)) < 0.1 + 0.8 * expit(2 * leads), 1, -1)
    slope, lapse, _ = scoring.calibrate(leads)
    assert lapse == 0.1 and slope == pytest.approx(2, rel=0.1)


def test_personal_tastes_beat_the_shared_model(planted, result):
    held_out = result.accuracy["held_out"]
    assert result.method == result.accuracy["validation"].idxmax() == "refit"
    assert held_out["refit"] > held_out["shared"] + 0.2
    assert cc.poster.shape_error(result.scores, planted.ratings) < 0.3
    assert result.solution.status == "optimal" and not result.summary()["ratings_certified"]
    assert result.path.loc[result.path["chosen"], "lam"].item() == result.solution.model.lam


def test_held_out_accuracy_is_chance_on_noise():
    rows = cc.simulate.comparison_study(60, 60, per_user=100, seed=1).rows()
    turned = np.random.default_rng(0).random(len(rows)) < 0.5
    table = cc.rank_study(np.where(turned[:, None], rows[:, [0, 2, 1]], rows)).accuracy
    assert (abs(table["held_out"] - 0.5) < 3 * table["standard_error"]).all()


def test_one_shared_taste_is_predicted_as_well_as_by_the_shared_model():
    rows = cc.simulate.comparison_study(1, 30, per_user=3000, flip=0.2, seed=2).rows()
    rows[:, 0] = np.arange(3000) % 300
    found = cc.rank_study(rows)
    assert found.accuracy["held_out"][found.method] > found.accuracy["held_out"]["shared"] - 0.02
    assert np.corrcoef(found.scores[0], found.shared)[0, 1] > 0.95


def test_row_order_does_not_matter(planted, result):
    assert np.array_equal(cc.rank_study(planted.rows()[::-1]).scores, result.scores)


def test_predict_takes_ids(result):
    ratings = result.ratings()
    user, (worst, *_, best) = ratings.index[3], ratings.iloc[3].sort_values().index
    assert result.predict([(user, worst, best), (user, best, worst)]).tolist() == [best, best]
    with pytest.raises(cc.InputError, match="Row 1: the item 'x' is not in the study"):
        result.predict([(user, worst, best), (user, "x", best)])


def write(path, *lines):
    path.write_text("\n".join(lines) + "\n")
    return path


def test_the_command_writes_ratings_and_predictions(planted, tmp_path, capsys):
    data, out = planted.comparisons, tmp_path / "out"
    ids = data.users[data.user], data.items[data.winner], data.items[data.loser]
    table = pd.DataFrame(dict(zip(["user", "winner", "loser"], ids, strict=True)))
    held = np.arange(len(table)) % 10 == 0
    table[~held].to_csv(tmp_path / "in.csv", index=False)
    asked = table[held].set_axis(["user", "right", "left"], axis=1)
    asked.to_csv(tmp_path / "ask.csv", index=False)
    assert run("rank", tmp_path / "in.csv", "--out", out, "--predict", tmp_path / "ask.csv") == 0

    ratings = pd.read_csv(out / "ratings.csv", index_col="user")
    assert ratings.index.equals(data.users) and ratings.columns.equals(data.items)
    predicted = pd.read_csv(out / "predictions.csv")
    assert predicted[asked.columns].to_numpy().tolist() == asked.to_numpy().tolist()
    assert (predicted["winner"] == predicted["right"]).mean() > 0.8
    summary = json.loads((out / "summary.json").read_text())
    assert summary["predictions"]["method"] == summary["method"] in summary["accuracy"]
    assert pd.read_csv(out / "kkt.csv")["passed"].all()
    assert "Bradley-Terry" in capsys.readouterr().out


def test_the_command_reports_what_nothing_connects(tmp_path, capsys):
    rows = "user,left,right,winner", "007,a,b,a", "007,b,c,b", "bo,x,y,y", "cy,a,z,"
    asked = write(tmp_path / "ask.csv", "user,left,right", "007,c,a", "007,a,x", "cy,a,b")
    assert (
        run("rank", write(tmp_path / "in.csv", *rows), "--out", tmp_path, "--predict", asked) == 0
    )
    ratings = pd.read_csv(tmp_path / "ratings.csv", dtype={"user": str}).set_index("user")
    assert ratings.loc["007"].dropna().sort_values().index.tolist() == ["c", "b", "a"]
    assert ratings.loc["cy"].isna().all() and ratings["z"].isna().all()
    assert pd.read_csv(tmp_path / "predictions.csv")["winner"].fillna("").tolist() == ["a", "", ""]
    said = capsys.readouterr().err
    assert all(part in said for part in ("'cy'", "'z'", "2 sets", "2 of 3 predictions"))


def test_the_command_reads_rankings_with_ties(tmp_path):
    names = [f"# ALTERNATIVE NAME {n}: {name}" for n, name in enumerate("abcd", 1)]
    source = write(tmp_path / "in.toc", *names, "30: 1,{2,3},4", "20: 4,{2,3},1")
    assert run("rank", source, "--out", tmp_path) == 0
    ratings = pd.read_csv(tmp_path / "ratings.csv", index_col=0)
    assert (ratings["a"] > ratings["d"]).sum() == 30
    assert (ratings["b"] - ratings["c"]).abs().max() < 0.5
    assert "derived" in json.loads((tmp_path / "summary.json").read_text())["reasons"][-1]


@pytest.mark.parametrize(
    ("row", "asked", "options", "message"),
    [
        ("u,c,c,c", "u,a,b", [], "itself"),
        ("u,a,c,x", "u,a,b", [], "'x'"),
        ("u,a,c,a", "v,a,b", [], "'v'"),
        ("u,a,c,a", "u,a,b", ["--lam", "-1"], "lam must be"),
        ("u,a,c,a", "u,a,b", ["--eta", "0"], "--eta must be"),
        ("u,a,c,a", "u,a,b", ["--backend", "none"], "Unknown backend"),
    ],
)
def test_the_command_refuses_bad_input(tmp_path, capsys, row, asked, options, message):
    source = write(tmp_path / "in.csv", "user,left,right,winner", "u,a,b,a", row)
    queries = write(tmp_path / "ask.csv", "user,left,right", asked)
    assert run("rank", source, "--out", tmp_path / "out", "--predict", queries, *options) == 1
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


def rankings(tastes, rng):
    places = np.argsort(np.argsort(-(tastes + rng.gumbel(size=tastes.shape))))
    rows = [(f"u{user}", f"i{item}", place + 1) for (user, item), place in np.ndenumerate(places)]
    return pd.DataFrame(rows, columns=["user", "item", "rank"])


def test_a_few_users_who_rank_alike_give_a_signal_and_a_few_at_random_none():
    rng = np.random.default_rng(0)
    alike = cc.rank_study(rankings(np.tile(3.0 * np.arange(6), (9, 1)), rng))
    assert alike.signal and alike.order.index[0] == "i5"
    assert cc.rank_study(rankings(np.zeros((9, 6)), rng)).signal is False


def test_a_minority_of_ten_with_an_order_of_its_own_is_a_difference_of_taste():
    tastes = np.repeat([np.arange(14.0), -np.arange(14.0)], [60, 10], axis=0)
    assert cc.rank_study(rankings(tastes, np.random.default_rng(0))).tastes_differ
