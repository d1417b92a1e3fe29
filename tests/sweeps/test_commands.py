"""``cvxclust simulate``, ``plan`` and ``sweep``, as a user types them."""

import json
from contextlib import nullcontext

import commands
import numpy as np
import pandas as pd
import pytest

import cvxclust as cc

GRID = "sweep --people 30 --questions 40 --flip 0,0.3 --trials 2 --workers 1 --method Ceiling,svd"


@pytest.fixture
def run(tmp_path, capsys):
    def command(line, code=0):
        ended = commands.run(*line.split(), "--out", tmp_path / "out")
        printed = capsys.readouterr()
        assert ended == code, printed.err
        return printed.out + printed.err

    return command


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.mark.parametrize("design", ["--questions 40", "--per-person 20"])
def test_simulated_triplets_agree_with_the_truth_beside_them(run, out, design):
    run(f"simulate --people 22 --objects 9 --flip 0 --smallest 0.25 --random-outliers 2 {design}")
    people, keys = (pd.read_csv(out / f"truth-{name}.csv") for name in ("people", "keys"))
    assert people["group"].fillna(-1).value_counts().to_dict() == {0: 5, 1: 15, -1: 2}
    rows = pd.read_csv(out / "study.csv").merge(people).merge(keys, how="left").dropna()
    assert len(rows) > 300
    assert (rows["choice"] == rows["group_0"].where(rows["group"] == 0, rows["group_1"])).all()

    features = pd.read_csv(out / "features.csv", index_col="item")
    metric = pd.read_csv(out / "truth-metrics.csv", index_col=["group", "row"]).loc[1].to_numpy()
    anchor, left, right = (features.loc[keys[side]].to_numpy() for side in keys.columns[:3])
    to_left, to_right = (
        np.sum((anchor - x) @ metric * (anchor - x), axis=1) for x in (left, right)
    )
    assert (keys["group_1"] == keys["right"].where(to_left > to_right, keys["left"])).all()


@pytest.mark.parametrize("kind", ["triplets", "votes", "comparisons"])
def test_each_kind_of_study_repeats_and_is_read_back_whole(run, out, kind):
    run(f"simulate --kind {kind} --people 10 --seed 3")
    first = (out / "study.csv").read_bytes()
    run(f"simulate --kind {kind} --people 10 --seed 3")
    assert (out / "study.csv").read_bytes() == first
    study = cc.read_study(out / "study.csv").data
    assert type(study).__name__.lower() == kind
    assert len(study) == first.count(b"\n") - 1
    assert json.loads((out / "simulation.json").read_text())["settings"]["seed"] == 3


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("simulate --flip 0.5", "flip (q"),
        ("simulate --rate 0", "rate (r"),
        ("simulate --people 3 --groups 4", "group would be empty"),
        ("simulate --per-person 10 --rate 0.5", "--rate has no use with --per-person"),
        ("simulate --kind comparisons --groups 3", "--groups has no use with --kind comparisons"),
        ("simulate --rate 1e-9", "Nobody drew an answer"),
        ("sweep --trials 99999999999999999999999", "the limit is 1,000,000"),
        ("plan --flip 0.6", "flip (q"),
        ("plan --people many", "'many' in --people"),
        ("sweep --flip 0:0.5:0.1", "flip (q"),
        ("sweep --rate 0:1:0.5", "rate (r"),
        ("sweep --method best", "Unknown method 'best'"),
        ("sweep --workers 0", "workers must be"),
    ],
)
def test_impossible_settings_are_named_and_nothing_is_written(run, out, line, message):
    assert message in run(line, code=1)
    assert not out.exists()


def test_a_plan_is_printed_saved_and_plotted(run, out):
    printed = run("plan --people 10,80 --questions 40 --flip 0.15 --trials 3 --workers 1")
    table = pd.read_csv(out / "plan.csv")
    assert table["theorem"].isna().tolist() == [True, False]
    assert "the window for lambda is empty" in printed
    assert f" {table['theorem'][1]:.0f} " in printed
    assert (out / "plan.png").read_bytes().startswith(b"\x89PNG")


def test_a_sweep_is_extended_by_a_larger_grid(run, out):
    assert "8 cells: 8 run now" in run(f"{GRID} --rate 1")
    first = pd.read_csv(out / "results.csv")["wrong"].tolist()
    assert "16 cells: 8 run now, 8 from" in run(f"{GRID} --rate 0.5:1:0.5")
    assert pd.read_csv(out / "results.csv").query("rate == 1")["wrong"].tolist() == first
    shares = pd.read_csv(out / "shares.csv").query("rate == 1 and method == 'svd'")
    assert shares[["flip", "trials", "recovered"]].to_numpy().tolist() == [[0, 2, 1], [0.3, 2, 0]]
    assert (out / "phases.png").read_bytes().startswith(b"\x89PNG")


def test_ctrl_c_keeps_the_finished_cells(run, out, monkeypatch):
    def interrupt_at_three(message, done):
        if done == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("cvxclust.cli.sweep.progress", lambda _: nullcontext(interrupt_at_three))
        assert "the same command resumes" in run(f"{GRID} --rate 1", code=130)
    assert not (out / "results.csv").exists()
    assert "5 run now, 3 from" in run(f"{GRID} --rate 1")
