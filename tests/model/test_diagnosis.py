"""Planted bugs are located, and no cause is named that is not true."""

import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from commands import run

import cvxclust as cc
from cvxclust.engines.driver import Run
from cvxclust.model.diagnosis import case
from validation.checks import planted_bugs
from validation.checks.planted_bugs import shrunk

M = np.random.default_rng(3).standard_normal((8, 8)) + 1
PEOPLE, TOPICS = [f"p{i}" for i in range(8)], [f"t{j}" for j in range(8)]


def denoising(lam=1.0, cap=np.inf):
    X = cp.Variable(M.shape, name="X")
    cost = cp.sum_squares(X - M) / 2 + lam * cp.normNuc(X)
    return cp.Problem(cp.Minimize(cost), [(X[2:4] <= cap).set_label("cap")])


def labelled(matrix):
    return pd.DataFrame(matrix, PEOPLE, TOPICS)


def causes(judged):
    table = judged.diagnose()
    return set(table.index[table.cause.fillna(False)])


BEST = shrunk(M, 1.0)
BUGS = {
    "wrong weight": (shrunk(M, 3.0), "lam", "optimal for lam = 3, which is 3 times"),
    "huge weight": (0 * M, "lam", "and for any larger one"),
    "no penalty": (M, "lam", "lam = 0, as if that term were left out"),
    "dropped row": (shrunk(M * (np.arange(8) < 7)[:, None], 1.0), "row", "Only row 'p7' is"),
    "dropped column": (shrunk(M * (np.arange(8) > 0), 1.0), "column", "'t0' is wrong (left at"),
    "one entry": (BEST + np.outer(np.eye(8)[1], np.eye(8)[5]), "entry", "entry ('p1', 't5') is"),
    "transpose": (BEST.T, "transpose", "its transpose is optimal"),
    "rank cap": (shrunk(M, 1.0, rank=2), "rank", "Its rank is 2, where the optimum's is"),
    "sign": (-BEST, "scale", "-1 times an optimal point"),
    "order": (BEST[::-1], "order of rows", "rows in another order"),
}


@pytest.mark.parametrize("bug", BUGS)
def test_a_bug_is_named_and_no_other(bug):
    candidate, check, words = BUGS[bug]
    judged = cc.certify(denoising(), labelled(candidate))
    assert judged.status == "inaccurate" and words in judged.reason
    assert causes(judged) == {check}
    assert ("lam" in judged.reason) == (check == "lam")


def test_a_missing_constraint_is_named_with_its_worst_place():
    judged = cc.certify(denoising(cap=1.5), labelled(BEST))
    row, column = np.unravel_index(BEST[2:4].argmax(), (2, 8))
    found = judged.diagnose().loc["constraint"]
    assert (found.of, found.place) == ("constraint 1 (cap)", (PEOPLE[2 + row], TOPICS[column]))
    assert found.candidate == pytest.approx(BEST[2:4].max() - 1.5)
    assert causes(judged) == {"constraint"} and "without constraint 1 (cap)" in judged.reason
    looser = cc.solve(denoising(cap=1.8), tol=1e-7).matrix
    assert "without" not in cc.certify(denoising(cap=1.5), looser).reason


def test_an_early_stop_is_located_and_given_no_cause():
    X = np.zeros(M.shape)
    for _ in range(4):  # Proximal gradient steps that are too short.
        X = shrunk(X + 0.3 * (M - X) * np.linspace(0.6, 1.4, 8), 0.3)
    judged = cc.certify(denoising(), labelled(X))
    table, errors = judged.diagnose(), np.square(X - BEST)
    assert not causes(judged) and "differs from the optimum" in judged.reason
    assert list(table.place["row"]) == [PEOPLE[i] for i in np.argsort(-errors.sum(1))[:3]]
    assert table.share["column"].iloc[0] == pytest.approx(
        errors.sum(0).max() / errors.sum(), rel=0.02
    )
    assert table.expected["rank"] == np.linalg.matrix_rank(BEST)
    assert np.isnan(table.candidate["lam"]) and not table.cause["lam"]
    assert max(map(len, str(table).splitlines())) <= 80 and "p" in table.to_latex()


@pytest.mark.parametrize("family", planted_bugs.FAMILIES[2:], ids=lambda family: family.__name__)
def test_bugs_in_semidefinite_maximised_and_many_variable_models(family):
    model, *bugs = family(np.random.default_rng(11), 14)
    verdicts = [planted_bugs.verdict(b, cc.certify(model, b.candidate).diagnose()) for b in bugs]
    assert set(verdicts) == {"named", "located"}


def test_a_candidate_that_only_just_fails_is_given_no_false_weight():
    rng = np.random.default_rng(0)
    for size in (0.004, 0.006, 0.01):
        near = shrunk(1.01 * M + size * rng.standard_normal(M.shape), 1.0)
        judged = cc.certify(denoising(), near)
        assert judged.status == "inaccurate" and judged.gap < 2e-3 and not causes(judged)


def test_a_wrong_weight_in_a_loose_solver_is_a_note_and_no_cause():
    loose = shrunk(M + 0.03 * np.random.default_rng(0).standard_normal(M.shape), 3.0)
    judged = cc.certify(denoising(), loose)
    assert not causes(judged) and "lam" not in judged.reason
    assert "but at 3" in judged.diagnose().note["lam"].replace("2.9", "3")
    assert causes(cc.certify(denoising(), loose, tol=1e-2)) == {"lam"}


def test_what_any_point_would_pass_is_no_cause():
    X = cp.Variable((3, 3))
    completion = cp.Problem(cp.Minimize(cp.normNuc(X)), [X[0] == 1])
    judged = cc.certify(completion, np.zeros((3, 3)))
    assert judged.reason.startswith("It is all zeros.") and not causes(judged)
    feasibility = cp.Problem(cp.Minimize(0), [X[0] == 1, X[1] >= 0])
    assert "constraint" not in causes(cc.certify(feasibility, np.eye(3) + 2))


def test_a_diagnosis_is_of_the_parameters_values_at_the_verdict():
    lam = cp.Parameter(nonneg=True, value=1.0)
    judged = cc.certify(denoising(lam), shrunk(M, 2.0))
    lam.value = 2.0
    for one in (pickle.loads(pickle.dumps(judged)), judged):
        assert one.diagnose().loc["lam", ["candidate", "expected"]].tolist() == [2, 1]
    assert lam.value == 2.0


def test_nothing_is_solved_until_it_is_asked_for_and_then_once(monkeypatch):
    problem = denoising()
    judged, good = cc.certify(problem, shrunk(M, 2.0)), cc.certify(problem, BEST)
    assert "_report" not in vars(judged.diagnosis) and judged.reason
    monkeypatch.setattr(Run, "advance", lambda _: pytest.fail("It solved."))
    assert len(judged.diagnose()) and good.diagnose().empty and good.reason == ""
    assert all(variable.value is None for variable in problem.variables())


def test_a_test_that_cannot_be_run_is_undecided(monkeypatch):
    monkeypatch.setattr(case, "LARGEST_RESTRICTED", 0)
    judged = cc.certify(denoising(), 0.9 * shrunk(M, 1.0, rank=2))
    assert judged.diagnose().cause["rank"] is pd.NA and "No test could tell" in judged.reason


def test_our_own_unfinished_solve_is_sent_to_certify():
    with pytest.warns(cc.ConvergenceWarning):
        solution = cc.solve(denoising(cap=1.0), max_iter=1)
    with pytest.raises(cc.UnsupportedError, match=r"cc\.certify"):
        solution.diagnose()


@pytest.mark.parametrize("size", [1e30, 1e99, 1e160, 1e307])
def test_a_diverged_candidate_is_inaccurate_and_raises_nothing(size):
    for candidate in (size * BEST / 10, cc.low_rank(size**0.5 * M / 10, size**0.5 * M.T / 10)):
        judged = cc.certify(denoising(cap=1.0), candidate)
        assert judged.status == "inaccurate" and judged.reason and len(judged.diagnose())


@pytest.mark.parametrize("error", [MemoryError, np.linalg.LinAlgError])
def test_certify_raises_no_raw_error(error, monkeypatch):
    def failing(*_, **__):
        raise error("planted")

    problem, judged = denoising(cap=1.0), cc.certify(denoising(), BEST.T)
    monkeypatch.setattr(Run, "__init__", failing)
    for call in (lambda: cc.certify(problem, BEST).reason, lambda: judged.reason):
        if error is MemoryError:
            with pytest.raises(cc.TooLargeError, match="ran out of memory"):
                call()
        else:
            assert "decomposition failed" in call()


def test_the_command_prints_the_cause_and_the_places(tmp_path, capsys):
    answers = cc.simulate.planted_matrix(8, 8, rate=1.0, flip=0.1, seed=1).answers
    labelled(answers).rename_axis("person").to_csv(tmp_path / "votes.csv")
    dropped = cc.metric_clustering(answers * (np.arange(8) < 7)[:, None], 2.0).solve(tol=1e-7)
    np.save(tmp_path / "L.npy", dropped.matrix)
    assert run("check", tmp_path / "votes.csv", "--lam", 2, "--candidate", tmp_path / "L.npy") == 1
    text = capsys.readouterr().out
    assert "candidate: Only row 'p7' is wrong (left at zero)." in text and "\nrank " in text
