"""What all commands share: safe tables, errors; and ``cvxclust check``."""

import csv
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from commands import run

from cvxclust.cli.output import write_csv, write_json


def test_a_carriage_return_stays_in_its_cell(tmp_path):
    write_csv(pd.DataFrame({"id": ["a\r=3+3", "\r=1"], "n": 1}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [["id", "n"], ["a\r=3+3", "1"], ["'\r=1", "1"]]


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    ids = pd.Index(["=1+1", "@a", "-5", "007", "-x"], name="person")
    write_csv(pd.DataFrame({"+b": -1.5}, index=ids), tmp_path / "t.csv", index=True)
    lines = (tmp_path / "t.csv").read_text().splitlines()
    assert lines == ["person,'+b", "'=1+1,-1.5", "'@a,-1.5", "-5,-1.5", "007,-1.5", "'-x,-1.5"]


def test_json_is_strict(tmp_path):
    write_json({"a": np.array([np.nan, 1]), "b": -np.inf}, tmp_path / "t.json")
    assert "".join((tmp_path / "t.json").read_text().split()) == '{"a":[null,1.0],"b":null}'


@pytest.fixture
def votes(tmp_path):
    path = tmp_path / "votes.csv"
    rows = [f"p{i},q{j},{1 if (i % 2) * j < 2 else -1}" for i in range(6) for j in range(5)]
    path.write_text("\n".join(["person,question,answer", *rows]))
    return path


@pytest.mark.parametrize("formulation", ["auto", "outlier"])
def test_check(votes, tmp_path, capsys, formulation):
    assert run("check", votes, "--formulation", formulation, "--out", tmp_path / "out") == 0
    assert "The backends agree." in capsys.readouterr().out
    assert list(pd.read_csv(tmp_path / "out" / "cross_check.csv")["agrees"]) == [True] * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--lam", "-1"], "lam must be"),
        (["--lam", "x"], "--lam must be"),
        (["--column", "person"], "ROLE=HEADER"),
        (["--formulation", "one-bit"], "needs comparisons"),
        (["missing.csv"], "missing.csv"),
    ],
)
def test_errors_are_one_message(votes, capsys, options, message):
    assert run("check", votes, *options) == 1
    assert message in capsys.readouterr().err


def test_help_imports_no_numerical_library():
    script = "import sys, cvxclust.cli; print({'numpy', 'pandas', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
