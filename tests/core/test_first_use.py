"""What a newcomer tries: other kinds of argument, extreme settings, a folder already in use."""

import errno
import math
import pickle
import signal
import tempfile

import clarabel
import numpy as np
import pandas as pd
import pytest
from commands import run

import cvxclust as cc

ANSWERS = [[1, 1, -1], [1, 0, -1], [-1, 1, 1], [-1, -1, 1]]


@pytest.fixture(autouse=True)
def studies(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(ANSWERS, ["007", "NA", "p", "q"], list("abc")).to_csv(
        "votes.csv", index_label="id"
    )
    (tmp_path / "pairs.csv").write_text("user,winner,loser\nu,a,b\nu,b,c\n")


@pytest.mark.parametrize("given", [str, cc.read_study, lambda path: cc.read_study(path).data])
def test_the_factories_take_a_study(given):
    found = cc.metric_clustering(given("votes.csv")).solve().frame()
    assert list(found.index) == ["007", "NA", "p", "q"]
    np.testing.assert_allclose(found, cc.metric_clustering(ANSWERS).solve().matrix)
    ratings = cc.rank_study(given("pairs.csv")).ratings(5).loc["u"]
    assert ratings["a"] > ratings["b"] > ratings["c"]
    with pytest.raises(cc.InputError, match="Use one_bit"):
        cc.outlier_merge(given("pairs.csv"))
    with pytest.raises(cc.InputError, match="Use metric_clustering"):
        cc.one_bit(given("votes.csv"))


@pytest.mark.parametrize("factory", [cc.metric_clustering, cc.outlier_merge, cc.one_bit])
def test_every_accepted_lambda_solves(factory):
    path = "pairs.csv" if factory is cc.one_bit else "votes.csv"
    for lam in (0, 1e-15, 1e15):
        assert factory(path, lam).solve().status == "optimal"
    for lam in (1e-300, 1e300):
        with pytest.raises(cc.InputError, match="from 1e-15 to"):
            factory(path, lam)


@pytest.mark.parametrize("backend", ["admm", "scs", "clarabel"])
def test_limits_may_be_endless_and_solutions_cross_processes(backend):
    solution = cc.metric_clustering(ANSWERS).solve(backend, max_iter=10**12, time_limit=math.inf)
    copy = pickle.loads(pickle.dumps(solution))
    assert copy.status == "optimal"
    assert copy.model.solve(backend).objective == pytest.approx(solution.objective)


def test_wrong_arguments_are_named():
    model = cc.metric_clustering(ANSWERS)
    assert list(cc.cross_check(model, "admm").index) == ["admm"]
    with pytest.raises(cc.InputError, match=r"solution\.model"):
        cc.cross_check(model.solve())
    with pytest.raises(cc.InputError, match="budget must be"):
        cc.cross_check(model, budget=math.nan)
    with pytest.raises(cc.InputError, match="from a list"):
        cc.read_features([("a", 1)], pd.Index(["a"]))


def test_ratings_keep_their_digits_on_any_scale():
    assert run("rank", "pairs.csv", "--out", "out", "--eta", "1e-9") == 0
    written = pd.read_csv("out/ratings.csv", index_col=0)
    np.testing.assert_allclose(written / 1e-9, [[1, 0.5, 0]], atol=1e-3)


def test_cluster_does_not_replace_half_of_a_ranking(tmp_path, capsys):
    assert run("rank", "pairs.csv", "--out", "out") == 0
    summary = (tmp_path / "out/summary.json").read_text()
    assert run("cluster", "votes.csv", "--out", "out") == 1
    assert "holds the results of rank" in capsys.readouterr().err
    assert (tmp_path / "out/summary.json").read_text() == summary


def test_an_unwritable_folder_is_named_before_the_work(tmp_path, monkeypatch, capsys):
    (tmp_path / "link").symlink_to("nowhere")
    assert run("check", "absent.csv", "--out", "link") == 1
    assert "link: Not a folder" in capsys.readouterr().err

    def refuse(**_):
        raise PermissionError(errno.EACCES, "Permission denied", "scratch")

    monkeypatch.setattr(tempfile, "TemporaryDirectory", refuse)  # Modes do not stop root.
    assert run("check", "absent.csv", "--out", ".") == 1
    assert "Cannot write in .: Permission denied" in capsys.readouterr().err


def test_ctrl_c_stops_clarabel_in_the_iteration_that_it_comes_in(monkeypatch):
    seen, real = [], clarabel.DefaultSolver

    class Pressed:
        def __init__(self, *problem):
            self.solver = real(*problem)
            self.solve = self.solver.solve

        def set_termination_callback(self, stop):
            def press(info):
                seen.append(info.iterations)
                signal.raise_signal(signal.SIGINT)
                return stop(info)

            self.solver.set_termination_callback(press)

    monkeypatch.setattr(clarabel, "DefaultSolver", Pressed)
    handler = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        cc.metric_clustering(ANSWERS).solve("clarabel")
    assert len(seen) == 1
    assert signal.getsignal(signal.SIGINT) is handler


def test_equal_ratings_are_not_called_unanswered():
    ratings = pd.DataFrame({"user": "u", "item": ["a", "b"], "rating": 3})
    with pytest.raises(cc.InputError, match="nobody rated two items differently"):
        cc.read_study(ratings)


def test_an_unknown_header_gets_the_one_that_is_expected(tmp_path, capsys):
    (tmp_path / "spaces.csv").write_text("person question answer\na q 1\nb q -1\n")
    with pytest.raises(cc.InputError, match="separated by commas"):
        cc.read_study("spaces.csv")
    (tmp_path / "ask.csv").write_text("u,a,b\n")
    assert run("rank", "pairs.csv", "--out", "out", "--predict", "ask.csv") == 1
    assert "Expected user, left, right," in capsys.readouterr().err


@pytest.mark.parametrize("name", ["eta", "margin", "mu"])
def test_the_one_bit_settings_have_a_range(name):
    for value in (1e-15, 1e15):
        assert cc.one_bit("pairs.csv", 1.0, **{name: value}).solve().status == "optimal"
    for value in (1e-300, 1e300):
        with pytest.raises(cc.InputError, match=f"{name} is .* from 1e-15"):
            cc.one_bit("pairs.csv", **{name: value})


def test_a_vanishing_gamma_is_refused():
    with pytest.raises(cc.InputError, match=r"gamma is 1e-300"):
        cc.outlier_merge(ANSWERS, gamma=1e-300)


def test_results_are_taken_as_they_come():
    result = cc.cluster("votes.csv", 2)
    pd.testing.assert_frame_equal(cc.assign(result, "votes.csv"), result.assign("votes.csv"))
    ranking = cc.rank_study("pairs.csv")
    with pytest.raises(cc.InputError, match="the result of cluster"):
        cc.assign(ranking, "votes.csv")
    with pytest.raises(cc.InputError, match="Read the file first"):
        ranking.predict("pairs.csv")
