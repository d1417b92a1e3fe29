"""``cvxclust cluster``, ``demo`` and ``assign``."""

import json
import subprocess
import sys

import pandas as pd
import pytest
from commands import run

from cvxclust.simulate import planted_matrix
from cvxclust.simulate.tables import vote_tables


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def study(tmp_path):
    table = vote_tables(planted_matrix(30, 40, groups=(18, 12), rate=0.9, flip=0.05))["study"]
    table = table.astype(str).replace({"person": {"p01": "=1+1", "p30": "007"}})
    table.to_csv(tmp_path / "study.csv", index=False)
    return tmp_path / "study.csv"


def test_cluster_predict_and_assign(study, tmp_path, capsys):
    out, asked = tmp_path / "out", tmp_path / "asked.csv"
    asked.write_text("person,question\n007,q02\np02,q01\n")
    assert run("cluster", study, "--out", out, "--predict", asked) == 0
    assert "2 groups, of 18 and 12 people." in capsys.readouterr().out
    people = pd.read_csv(out / "people.csv", dtype={"person": str}, index_col="person")
    assert list(people.columns[:3]) == ["cluster", "confidence", "outlier"]
    assert people.loc[["'=1+1", "007"], "cluster"].tolist() == [0, 1]
    assert pd.read_csv(out / "kkt.csv")["passed"].all()
    assert json.loads((out / "summary.json").read_text())["status"] == "optimal"
    keys = pd.read_csv(out / "keys.csv", index_col="question")
    expected = [keys.loc["q02", "cluster_1"], keys.loc["q01", "cluster_0"]]
    assert pd.read_csv(out / "predictions.csv")["answer"].tolist() == expected

    assert run("assign", out, study, "--out", out) == 0
    assert pd.read_csv(out / "assigned.csv")["cluster"].tolist() == people["cluster"].tolist()


def test_output_repeats_in_a_cold_process_without_slow_imports(study, tmp_path):
    assert run("cluster", study, "--out", tmp_path / "first") == 0
    pd.read_csv(study, dtype=str).sample(frac=1, random_state=0).to_csv(study, index=False)
    command = [sys.executable, "-X", "importtime", "-m", "cvxclust", "cluster", study, "--out"]
    cold = subprocess.run([*command, tmp_path / "second"], capture_output=True, text=True)
    imported = {line.split("|")[-1].strip() for line in cold.stderr.splitlines()}
    assert "numpy" in imported and not imported & {"cvxpy", "sklearn"}
    first, second = contents(tmp_path / "first"), contents(tmp_path / "second")
    for name in ("people.csv", "keys.csv", "fit.json"):
        assert first[name] == second[name]


def test_a_failure_leaves_earlier_output_whole(study, tmp_path, capsys):
    out, asked = tmp_path / "out", tmp_path / "asked.csv"
    asked.write_text("person,question\nnobody,q01\n")
    assert run("cluster", study, "--out", out) == 0
    before = contents(out)
    failures = {
        "only 30 people": ["--clusters", 31],
        "--lam must": ["--lam", "big"],
        "Unknown backend": ["--backend", "nothing"],
        "needs triplets": ["--method", "pairs"],
        "not in the study": ["--predict", asked],
    }
    for message, options in failures.items():
        assert run("cluster", study, "--out", out, *options) == 1
        assert message in capsys.readouterr().err
    assert run("assign", study, study, "--out", out) == 1
    assert "not a saved fit" in capsys.readouterr().err
    assert contents(out) == before


def test_demo(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert run("demo") == 0
    assert "adjusted Rand index 1.000; 12 of the 12" in capsys.readouterr().out
    assert {"study.csv", "people.csv", "report.html"} <= set(contents(tmp_path / "cvxclust-demo"))
