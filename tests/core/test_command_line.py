"""What all commands share: output folders, safe tables, errors; and ``cvxclust check``."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from commands import run

from cvxclust.base.errors import InputError
from cvxclust.cli.output import output_folder, write_csv, write_json


def contents(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*")}


def write(out, fail=None, **files):
    with output_folder(out, ["a", "b"]) as folder:
        for name, text in files.items():
            (folder / name).write_text(text)
        if fail:
            raise fail


def test_a_run_replaces_the_last_one_whole_or_not_at_all(tmp_path):
    out = tmp_path / "deep" / "out"
    with pytest.raises(KeyboardInterrupt):
        write(out, KeyboardInterrupt, a="0")
    assert not list(tmp_path.iterdir())
    write(out, a="1", b="1")
    (out / "notes").write_text("mine")
    with pytest.raises(KeyboardInterrupt):
        write(out, KeyboardInterrupt, a="2")
    assert contents(out) == {"a": "1", "b": "1", "notes": "mine"}
    write(out, a="3")
    assert contents(out) == {"a": "3", "notes": "mine"}


def test_inputs_and_foreign_files_are_never_replaced(tmp_path):
    write(tmp_path, a="1")
    with pytest.raises(InputError, match="is an input"):
        output_folder(tmp_path, ["a"], [tmp_path / "a"]).__enter__()
    (tmp_path / "b").write_text("mine")
    with pytest.raises(InputError, match="not written by cvxclust"):
        write(tmp_path, b="2")
    assert contents(tmp_path) == {"a": "1", "b": "mine"}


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
