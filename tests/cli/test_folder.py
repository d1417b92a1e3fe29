"""An output folder holds one whole run, whatever happens to the command."""

import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from commands import run

from cvxclust import Status
from cvxclust.base.errors import InputError
from cvxclust.cli.folder import MANIFEST, Output


def contents(folder):
    files = [path for path in folder.rglob("[!.]*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def write(out, files, command="one", names=("a", "b", "figures"), certified=True, during=None):
    output = Output(command, out, names, certified=certified)
    with output.draft() as folder:
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        if during:
            during()
    return output


def interrupt():
    raise KeyboardInterrupt


def test_a_run_replaces_the_last_one_whole_or_not_at_all(tmp_path):
    out = tmp_path / "deep" / "out"
    with pytest.raises(KeyboardInterrupt):
        write(out, {"a": "0"}, during=interrupt)
    assert not list(tmp_path.iterdir())
    write(out, {"a": "1", "b": "1", "figures/x": "1"})
    (out / "figures" / "notes").write_text("mine")
    with pytest.raises(KeyboardInterrupt):
        write(out, {"a": "2"}, during=interrupt)
    assert contents(out) == {"a": "1", "b": "1", "figures/x": "1", "figures/notes": "mine"}
    write(out, {"a": "3", "figures/y": "3"})
    assert contents(out) == {"a": "3", "figures/y": "3", "figures/notes": "mine"}


def test_inputs_and_foreign_files_are_never_replaced(tmp_path):
    write(tmp_path, {"a": "1"})
    with pytest.raises(InputError, match="is an input"):
        Output("one", tmp_path, ["a"], [tmp_path / "a"]).draft().__enter__()
    with pytest.raises(InputError, match="not written by cvxclust"):
        write(tmp_path, {"b": "2"}, during=lambda: (tmp_path / "b").write_text("mine"))
    assert contents(tmp_path) == {"a": "1", "b": "mine"}


def test_of_two_commands_at_once_the_later_is_refused(tmp_path):
    def other():
        write(tmp_path, {"c": "2", "b": "2"}, "two", ["c", "b"])

    with pytest.raises(InputError, match="holds the results of two"):
        write(tmp_path, {"a": "1", "b": "1"}, during=other)
    assert contents(tmp_path) == {"b": "2", "c": "2"}
    write(tmp_path, {"c": "3"}, "three", ["c", "b"])
    assert contents(tmp_path) == {"c": "3"}


def test_a_manifest_of_names_alone_is_understood(tmp_path):
    for name, text in {"a": "0", "b": "0", MANIFEST: "a\nb\n"}.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="results of another command"):
        write(tmp_path, {"c": "1"}, "two", ["c", "b"])
    write(tmp_path, {"a": "1"})
    assert contents(tmp_path) == {"a": "1"}


def test_an_uncertified_result_never_replaces_a_certified_one(tmp_path):
    write(tmp_path, {"a": "0"}, certified=False)
    assert write(tmp_path, {"a": "1"}, certified=False).place == tmp_path
    write(tmp_path, {"a": "2", "b": "2"})
    assert write(tmp_path, {"a": "3"}, certified=False).place == tmp_path / "uncertified"
    assert contents(tmp_path) == {"a": "2", "b": "2", "uncertified/a": "3"}
    write(tmp_path, {"a": "4"})
    assert contents(tmp_path) == {"a": "4"} and not (tmp_path / "uncertified").exists()


@pytest.mark.filterwarnings("ignore::cvxclust.ConvergenceWarning")
def test_an_uncertified_solve_exits_with_4(tmp_path, monkeypatch):
    rows = [f"u{u},i{i},i{(i + 1 + u % 2) % 4}" for u in range(4) for i in range(4)]
    (tmp_path / "pairs.csv").write_text("\n".join(["user,winner,loser", *rows]))
    command = ("rank", tmp_path / "pairs.csv", "--lam", "0.1", "--out", tmp_path / "out")
    assert run(*command) == 0
    before = (tmp_path / "out" / "summary.json").read_text()
    monkeypatch.setattr(Status, "solved", False)
    assert run(*command, "--eta", "7") == 4
    assert (tmp_path / "out" / "summary.json").read_text() == before
    assert (tmp_path / "out" / "uncertified" / "summary.json").is_file()


@pytest.mark.parametrize("fault", ["signal", "open file"])
def test_the_last_moves_all_happen_or_none(fault, tmp_path, monkeypatch):
    write(tmp_path, {"a": "1", "b": "1"})
    replace = Path.replace

    def disturbed(source, target):
        if source.parts[-2:] == ("new", "b"):
            if fault == "open file":
                raise PermissionError
            signal.raise_signal(signal.SIGTERM)
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", disturbed)
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        write(tmp_path, {"a": "2", "b": "2"})
    except PermissionError:
        assert contents(tmp_path) == {"a": "1", "b": "1"}
    else:
        assert contents(tmp_path) == {"a": "2", "b": "2"}
    finally:
        signal.signal(signal.SIGTERM, usual)


def test_a_file_system_without_locks(tmp_path, monkeypatch):
    monkeypatch.setattr("cvxclust.cli.folder.file_lock", Mock(side_effect=OSError))
    write(tmp_path, {"a": "1"}, during=lambda: write(tmp_path, {"c": "2"}, "two", ["c"]))
    assert contents(tmp_path) == {"a": "1", "c": "2"}


def test_the_next_run_removes_a_killed_commands_scratch_folder(tmp_path):
    script = (
        "import os, pathlib; from cvxclust.cli.folder import Output\n"
        "with Output('one', pathlib.Path('out'), ['a']).draft() as folder:\n"
        "    (folder / 'a').write_text('ids'); os._exit(9)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False)
    assert list(contents(tmp_path).values()) == ["ids"]
    write(tmp_path / "out", {"a": "1"})
    assert contents(tmp_path) == {"out/a": "1"}
