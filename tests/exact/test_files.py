"""Proof files, from Python and from the command line."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import run

import cvxclust as cc
from cvxclust.exact import files

SAMPLES = Path(__file__).parent / "version-1"
METRIC = SAMPLES / "metric_clustering.json"
VOTES = "person,q1,q2,q3,q4\n=a,1,1,1,1\nb,1,1,1,1\n007,1,1,-1,-1\nd,1,1,-1,-1\n"


def edited(tmp_path, section, key, value, source=METRIC):
    """A sample with one value replaced by this JSON text."""
    document = json.loads(source.read_text())
    (document[section] if section else document)[key] = "?"
    path = tmp_path / "edited.json"
    path.write_text(json.dumps(document).replace('"?"', value))
    return path


def verify(capsys, *arguments):
    return run("verify", *arguments), "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("name", "optimum", "unique"),
    [
        ("metric_clustering", 4 * 2**0.5 - 15, True),
        ("outlier_merge", -9.5173776, False),
        ("one_bit", 0.4044691, True),
    ],
)
def test_version_1_opens(name, optimum, unique):
    proof = cc.check_proof(SAMPLES / f"{name}.json")
    assert proof.outcome == "proved" and proof.unique == unique
    assert float(proof.lower) == pytest.approx(optimum, abs=1e-6) and proof.width <= 1e-9


def test_round_trip(tmp_path):
    answers = np.random.default_rng(0).integers(-1, 2, (5, 7))
    for number, model in enumerate(
        [
            cc.metric_clustering(answers, 1.1),
            cc.outlier_merge(answers, 1.1, [0.5, np.inf, 2, 2, 2]),
            cc.one_bit([[0, 0, 1], [0, 1, 2], [1, 2, 0]], 0.1, hard=True),
        ]
    ):
        proof, path = cc.verify(model.solve()), tmp_path / f"{number}.json"
        proof.save(path)
        again = cc.check_proof(path)
        assert (again.lower, again.upper, again.outcome) == (proof.lower, proof.upper, "proved")
        assert np.array_equal(again.signs, proof.signs)
        json.loads(path.read_text(), parse_constant=pytest.fail)


def test_saving_loses_nothing(tmp_path, monkeypatch):
    proof, path = cc.check_proof(METRIC), tmp_path / "proof.json"
    path.write_text("mine")
    for target, message in ((path, "exists"), (tmp_path, "a folder"), (path / "x", "no folder")):
        with pytest.raises(cc.InputError, match=message):
            proof.save(target)

    def full_disk(self, content):
        self.write_text(content[:10].decode())
        raise OSError("No space left")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "write_bytes", full_disk)
        proof.save(path, overwrite=True)
    assert path.read_text() == "mine" and list(tmp_path.iterdir()) == [path]
    proof.save(path, overwrite=True)
    assert cc.check_proof(path).outcome == "proved"


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("lower", "0"),
        ("upper", "-1e3"),
        ("signs", "99"),
        ("unique", "true"),
        ("claim", '"refuted"'),
    ],
)
def test_results_that_the_witness_does_not_support(tmp_path, key, value):
    proof = cc.check_proof(edited(tmp_path, "results", key, value, SAMPLES / "outlier_merge.json"))
    assert proof.outcome == "undecided" and proof.reason.endswith(f"does not support: {key}")
    assert not proof.unique
    proof.save(tmp_path / "again.json")
    assert cc.check_proof(tmp_path / "again.json").outcome == "undecided"


@pytest.mark.parametrize("name", ["metric_clustering", "outlier_merge", "one_bit"])
@pytest.mark.parametrize("value", ["0", "1e100", "5e-324"])
def test_another_lambda_is_reported_and_never_proved(tmp_path, name, value):
    proof = cc.check_proof(edited(tmp_path, "instance", "lam", value, SAMPLES / f"{name}.json"))
    assert proof.outcome != "proved" and "does not support" in repr(proof)


@pytest.mark.parametrize(
    ("section", "key", "value", "message"),
    [
        (None, "version", "4", "version 4"),
        (None, "format", '"other"', "lacks"),
        (None, "witness", "[]", "no 'witness' section"),
        (None, "claim", '{"tol": 0, "tol": 1}', "repeated"),
        ("instance", "formulation", "[]", "formulation"),
        ("instance", "lam", "-1", "'lam' must lie"),
        ("instance", "lam", "NaN", "'lam' must lie"),
        ("instance", "lam", "9" * 10**6, "'lam' must lie"),
        ("instance", "A", "[" * 10**5 + "]" * 10**5, "nested too deeply"),
        ("instance", "A", "[" * 99 + "]" * 99, "not an array of numbers"),
        ("instance", "A", "[" + "[]," * 2 * 10**6 + "[]]", "larger than any proof"),
        ("instance", "shape", "[1e6, 1e6]", "at most 2,000,000 entries"),
        ("instance", "shape", "[4, 5]", "'A' has shape"),
        ("witness", "W", "[[0, 0, 0, 0]]", "'W' has shape"),
        ("witness", "W", "[[0], [0, 0]]", "not an array of numbers"),
        ("witness", "C", '{"a": 1}', "not an array of numbers"),
        ("witness", "U", "[[], [], [], []]", "'U' has shape"),
        ("witness", "tau", "-1", "'tau' must lie"),
        ("claim", "tol", "2", "'tol' must lie"),
        ("instance", "shape", "[4.5, 4]", "must be whole"),
        ("results", "signs", "null", "'signs' must lie"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_malformed_values(tmp_path, section, key, value, message):
    with pytest.raises(cc.InputError, match=message):
        cc.check_proof(edited(tmp_path, section, key, value))


@pytest.mark.parametrize(
    ("section", "key", "value"),
    [
        ("instance", "winner", "[0, 1, -1]"),
        ("instance", "mu", "-1"),
        ("witness", "y", "[1, 1, -1]"),
    ],
)
def test_malformed_comparisons(tmp_path, section, key, value):
    with pytest.raises(cc.InputError, match=f"'{key}' must lie"):
        cc.check_proof(edited(tmp_path, section, key, value, SAMPLES / "one_bit.json"))


@pytest.mark.parametrize("name", ["metric_clustering", "outlier_merge", "one_bit"])
def test_any_one_damaged_value_gives_a_message_or_true_bounds(tmp_path, name):
    source = SAMPLES / f"{name}.json"
    honest, document = cc.check_proof(source), json.loads(source.read_text())
    for section in ("instance", "claim", "witness", "results"):
        for key, value in document[section].items():
            extremes = [np.full(np.shape(value), x).tolist() for x in (1e100, 5e-324, "inf")]
            for damaged in (None, "text", {}, [], *extremes):
                try:
                    proof = cc.check_proof(
                        edited(tmp_path, section, key, json.dumps(damaged), source)
                    )
                except cc.InputError:
                    continue
                assert proof.outcome in repr(proof)
                if section != "instance":
                    assert proof.lower <= honest.upper and honest.lower <= proof.upper
                    assert (proof.signs * honest.signs == abs(proof.signs)).all()


def test_files_that_are_not_proofs(tmp_path, monkeypatch):
    path = tmp_path / "proof.json"
    with pytest.raises(cc.InputError, match="No such file"):
        cc.check_proof(path)
    for content in (b"", b"\x89PNG\xff\xfe", VOTES.encode(), METRIC.read_bytes()[:-40]):
        path.write_bytes(content)
        with pytest.raises(cc.InputError, match="not JSON"):
            cc.check_proof(path)
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 100)
    with pytest.raises(cc.TooLargeError):
        cc.check_proof(METRIC)


@pytest.mark.parametrize("path", [METRIC, SAMPLES.parent / "version-2" / "added.json"])
def test_checking_loads_no_solver(path):
    script = (
        "import sys; from cvxclust.cli import main\n"
        "try: main(['verify', '--proof', sys.argv[1]])\n"
        "finally: print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert done.returncode == 0 and "Outcome: proved" in done.stdout
    solvers = {
        "cvxclust.engines",
        "cvxclust.terms",
        "cvxpy",
        "numba",
        "scipy",
        "pandas",
    }
    assert not solvers & set(done.stdout.split())


def test_command_writes_a_proof_once(tmp_path, capsys):
    study, out = tmp_path / "votes.csv", tmp_path / "out"
    study.write_text(VOTES)
    code, text = verify(capsys, study, "--lam", 1, "--out", out)
    assert code == 0 and "one and only optimum" in text and "enumeration 16" in text
    people = pd.read_csv(out / "proof-people.csv", dtype=str).set_index("person")["group"]
    assert people["'=a"] == people["b"] != people["007"] == people["d"]
    assert verify(capsys, "--proof", out / "proof.json")[0] == 0

    first = (out / "proof.json").read_bytes()
    code, text = verify(capsys, study, "--lam", 0.5, "--out", out)
    assert code == 1 and "--overwrite" in text and (out / "proof.json").read_bytes() == first
    assert verify(capsys, study, "--formulation", "outlier", "--out", out, "--overwrite")[0] == 0
    assert (out / "proof.json").read_bytes() != first
    assert verify(capsys, study, "--lam", 1, "--out", out, "--overwrite")[0] == 0
    assert (out / "proof.json").read_bytes() == first


def test_command_on_comparisons(tmp_path, capsys):
    study = tmp_path / "pairs.csv"
    study.write_text("user,winner,loser\nu,a,b\nu,b,c\nv,c,a\n")
    code, text = verify(capsys, study, "--out", tmp_path / "out")
    assert code == 0 and "one_bit, 2 x 3" in text
    assert "Brute force is for" in verify(capsys, study, "--clusters", 2)[1]


def test_command_exit_codes_and_misuse(tmp_path, capsys):
    assert verify(capsys, "--proof", edited(tmp_path, "results", "signs", "99"))[0] == 4
    outside = json.dumps(np.full((4, 4), 2).tolist())
    assert verify(capsys, "--proof", edited(tmp_path, "claim", "L", outside))[0] == 3
    for arguments, message in (
        ([], "Name the study's file"),
        ([METRIC], "Use: cvxclust verify --proof"),
        (["--proof", METRIC, "--zero", "no"], "takes no --zero"),
        (["--proof", METRIC, "--lam", 1], "takes no --lam"),
    ):
        code, text = verify(capsys, *arguments)
        assert code == 1 and message in text


@pytest.mark.parametrize("formulation", ["metric", "outlier", "one-bit"])
def test_a_proof_is_tied_to_its_study(tmp_path, capsys, formulation):
    study, other, out = tmp_path / "study.csv", tmp_path / "other.csv", tmp_path / "out"
    pairs = "user,winner,loser\nu,a,b\nu,b,c\nv,c,a\n"
    text = pairs if formulation == "one-bit" else VOTES
    study.write_text(text)
    other.write_text(text.replace("v,c,a", "v,a,c").replace("d,1,1,-1,-1", "d,1,-1,1,-1"))
    assert verify(capsys, study, "--formulation", formulation, "--lam", 0.3, "--out", out)[0] == 0
    code, shown = verify(capsys, study, "--proof", out / "proof.json")
    assert code == 0 and cc.check_proof(out / "proof.json").digest[:16] in shown
    code, shown = verify(capsys, other, "--proof", out / "proof.json")
    assert code == 1 and "is not about" in shown


def test_a_proof_is_tied_to_its_study_at_an_automatic_mu(tmp_path, capsys):
    study, out = tmp_path / "study.csv", tmp_path / "out"
    study.write_text("user,winner,loser\nu,a,b\nu,b,c\nu,c,d\nu,a,e\n")
    assert verify(capsys, study, "--out", out)[0] == 0
    assert verify(capsys, study, "--proof", out / "proof.json")[0] == 0


@pytest.mark.parametrize(
    "source", [SAMPLES / "one_bit.json", SAMPLES.parent / "version-2/added.json"]
)
def test_a_claim_looser_than_was_asked_for_is_undecided(tmp_path, capsys, source):
    code, text = verify(capsys, "--proof", edited(tmp_path, "claim", "tol", "1", source))
    assert code == 4 and "looser than the 0.0001" in text
    path = edited(tmp_path, "claim", "tol", "0.01", source)
    assert verify(capsys, "--proof", path, "--tol", 0.01)[0] == 0
