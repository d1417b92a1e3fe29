"""Judging other people's answers: from Python, beside other backends, and from files."""

from functools import partial

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from commands import run
from scipy import io, sparse

import cvxclust as cc
from cvxclust.engines.own import Own
from cvxclust.simulate import Outliers, planted_matrix

ANSWERS = planted_matrix(9, 8, rate=0.8, seed=1).answers
M = np.random.default_rng(0).standard_normal((5, 6))


@pytest.fixture(scope="module")
def model():
    frame = pd.DataFrame(ANSWERS, [f"p{i}" for i in range(9)], [f"q{j}" for j in range(8)])
    return cc.metric_clustering(frame, 2.0)


@pytest.fixture(scope="module")
def best(model):
    return model.solve(tol=1e-7)


def test_every_spelling_of_a_good_candidate(model, best):
    L, frame = best.matrix, best.frame()
    spellings = L, L.tolist(), sparse.csr_array(L), frame.iloc[::-1, ::-1], pd.DataFrame(L), best
    for candidate in (*spellings, {"L": L}, {model.variable: frame}):
        judged = cc.certify(model, candidate)
        assert judged.status == "optimal" and np.array_equal(judged.matrix, L)
        assert judged.kkt().passed.all() and judged.certificate().passed.all()
        assert judged.lower_bound <= best.objective


def test_a_bad_candidate_is_kept_and_told_what_is_wrong(model, best):
    judged = cc.certify(model, 0.5 * best.matrix)
    assert judged.status == "inaccurate" and np.array_equal(judged.matrix, 0.5 * best.matrix)
    assert judged.objective == pytest.approx(best.objective / 2)
    assert judged.gap == pytest.approx(0.5, abs=1e-3)
    assert (
        f"about {-best.objective / 2:.3g}"[:-1] in judged.reason
        and "above the opt" in judged.reason
    )
    gold = model.subject_to((model.variable[0, 0] == best.matrix[0, 0] / 2).set_label("gold"))
    reason = cc.certify(gold, best.matrix).reason
    assert f"breaks constraint 1 (gold) by {abs(best.matrix[0, 0]) / 2:.3g}" in reason
    reason = cc.certify(model.subject_to(model.variable[0, 0] >= 2), best.matrix).reason
    assert "The problem is infeasible" in reason


def test_what_is_no_candidate(model, best):
    L = best.matrix
    for candidate, message in (
        (L.T, r"shape \(8, 9\), and must have \(9, 8\). Is it transposed"),
        (np.where(np.arange(8) == 3, np.nan, L), r"nan at \[0, 3\]"),
        (np.ma.masked_greater(L, 0), "nan at"),
        (1j * L, "must be real"),
        (None, "not None"),
        ("L.npy", "array of numbers"),
        ({}, "empty"),
        ({"X": L}, "no variable 'X'. Its variables are L"),
        (best.frame().rename(index={"p3": "x"}), "needs one row 'p3'"),
    ):
        with pytest.raises(cc.InputError, match=message):
            cc.certify(model, candidate)


def further_variables():
    study = planted_matrix(14, 14, rate=0.8, outliers=Outliers(random=2))
    yield cc.outlier_merge(study.answers, 3.0, 2.0)
    plain, t = cc.metric_clustering(ANSWERS, 2.0), cp.Variable(name="t")
    yield plain.subject_to(cp.sum(plain.variable, axis=1) <= t).plus(2 * t)
    L, S, b, y = cp.Variable((5, 6)), cp.Variable((5, 6)), cp.Variable((1, 6)), cp.Variable(9)
    hankel = cp.vstack([y[i : i + 5] for i in range(5)])
    for cost, rules in (
        (cp.normNuc(L) + cp.sum(cp.abs(S)) / 2, [L + S == M]),
        (cp.normNuc(L) + 3 * cp.max(cp.norm(S, axis=0)), [L + S == M]),
        (cp.normNuc(L - np.ones((5, 1)) @ b) + cp.sum_squares(L - M), []),
        (cp.normNuc(hankel) + cp.sum_squares(y - np.arange(9)), []),
    ):
        yield cc.from_problem(cp.Problem(cp.Minimize(cost), rules))


@pytest.mark.parametrize("model", list(further_variables()), ids=repr)
def test_a_matrix_is_enough_where_there_are_further_variables(model):
    best = model.solve(tol=1e-5)
    for factor in (1.0, 0.8):
        judged = cc.certify(model, factor * best.matrix)
        assert judged.status.solved == (factor == 1)
        assert np.allclose(judged.matrix, factor * best.matrix, rtol=0, atol=1e-10)
        assert judged.outcome.assessment.feasible(1e-4)


def test_a_candidate_a_hair_outside_leaves_the_other_variables_their_room():
    merge, slack = cc.outlier_merge(ANSWERS, 2.0, 1.0), cp.Variable(8, bounds=[-0.3, 0.3])
    plain = cc.metric_clustering(ANSWERS, 2.0)
    for model in (merge, plain.subject_to(plain.variable[0] == slack)):
        assert cc.certify(model, (1 + 1e-6) * model.solve(tol=1e-7).matrix).status == "optimal"


def test_a_bare_array_beside_a_norm_of_an_expression():
    X = cp.Variable((5, 6), name="X")
    problem = cp.Problem(cp.Minimize(cp.normNuc(X - M) + cp.sum_squares(X)))
    best = cc.solve(problem, tol=1e-7)
    assert cc.certify(problem, X.value).status == "optimal"
    assert cc.certify(best.model, best.matrix).status == "optimal"
    assert "It is read as the value of" in cc.certify(best.model, X.value).reason
    *_, hankel = further_variables()
    with pytest.raises(cc.InputError, match="No values of the variables give this matrix"):
        cc.certify(hankel, M[:, :5])


def test_a_dual_in_cvxpys_convention_needs_no_search(monkeypatch):
    x = cp.Variable(6)
    rules = [M[:2] @ x == 1, x >= -2, x <= 2]
    problem = cp.Problem(cp.Maximize(M[3] @ x), rules)
    plain = cc.metric_clustering(ANSWERS, 2.0)
    for stated in (problem, plain.problem):
        stated.solve("CLARABEL")
    with monkeypatch.context() as patch:
        patch.setattr(Own, "solve", lambda *_: pytest.fail("It searched."))
        for dual in ([r.dual_value for r in rules], {rules[0]: rules[0].dual_value}):
            assert cc.certify(problem, x.value, dual=dual).status == "optimal"
        dual = [rule.dual_value for rule in plain.problem.constraints]
        assert cc.certify(plain, plain.variable.value, dual=dual).status == "optimal"
    assert cc.certify(problem, x.value, dual={rules[0]: [5, 5]}).status == "optimal"
    assert "below the optimum" in cc.certify(problem, x.value - M[3]).reason
    for dual, message in (
        ([1], "3 constraints"),
        ({x >= 0: 1}, "not one"),
        ({rules[0]: 1}, "shape"),
    ):
        with pytest.raises(cc.InputError, match=message):
            cc.certify(problem, x.value, dual=dual)


def test_wrong_solvers_do_not_mark_the_right_ones(model, best):
    def scaled(model, factor=1.0):
        return factor * best.matrix

    def crashing(model):
        raise ZeroDivisionError("oops")

    solvers = [
        scaled,
        partial(scaled, factor=0.9),
        partial(scaled, factor=2),
        crashing,
        lambda _: 1,
    ]
    table = cc.cross_check(model, ["admm", "clarabel", *solvers])
    assert table.agrees.tolist() == [True] * 3 + [False] * 4
    assert table.status.tolist()[3:] == ["inaccurate"] * 2 + ["failed"] * 2
    assert "ZeroDivisionError: oops" in table.note["crashing"]


def test_tables_fit_a_terminal_and_a_paper(model):
    L = model.variable
    rules = (
        cp.sum(L[:, :3], axis=0) + cp.sum(L[:, 3:6], axis=0) <= 5,
        (L[0, 0] == 1).set_label("a_%"),
    )
    solution = model.subject_to(rules).solve()
    kkt = solution.kkt()
    assert kkt.dual.iloc[1].shape == (3,)
    lines = str(kkt).splitlines()
    assert max(map(len, lines)) <= 80 and len(lines) == len(kkt) + 2 and "passed" in lines[0]
    assert all("True" in line for line in lines[2:])
    for text in (kkt.to_latex(), solution.certificate().to_latex()):
        assert not any(part in text for part in ("0.000000", "array", "None", "NaN", "nan"))
    assert r"a\_\%" in kkt.to_latex() and r"\times 10^{-" in kkt.to_latex()


def test_convergence_shows_true_gaps(model, best):
    iterates = [(0.1 * k, share * best.matrix) for k, share in enumerate((0.5, 0.9, 1.01), 1)]
    ax = cc.plots.convergence(model.solve(), {"_$mine": iterates}).axes[0]
    ours, _, theirs, broken, _ = ax.lines
    assert ours.get_ydata()[-1] <= 1e-4 < ours.get_ydata()[0] and ax.get_xlabel() == "seconds"
    assert theirs.get_ydata() == pytest.approx([0.5, 0.1, 0.01], rel=1e-3)
    assert broken.get_xdata() == pytest.approx([0.3]) and "_$mine" in ax.figure.svg()
    assert cc.plots.convergence(model, [best.matrix]).axes[0].get_xlabel() == "iteration"
    with pytest.raises(cc.InputError, match="seconds, iterate"):
        cc.plots.convergence(model, [best.matrix], against="seconds")


SAVERS = {
    "L.npy": lambda path, frame: np.save(path, frame.to_numpy()),
    "L.mat": lambda path, frame: io.savemat(path, {"answer": frame.to_numpy(), "lam": 2.0}),
    "named.mat": lambda path, frame: io.savemat(path, {"A": ANSWERS, "L": frame.to_numpy()}),
    "bare.csv": lambda path, frame: np.savetxt(path, frame, delimiter=","),
    "numbered.csv": lambda path, frame: pd.DataFrame(frame.to_numpy()).to_csv(path),
    "labelled.csv": lambda path, frame: frame.iloc[::-1, ::-1].to_csv(path),
    "notes.csv": lambda path, frame: frame.assign(id=frame.index, n=1).to_csv(path, index=False),
    "german.csv": lambda path, frame: frame.to_csv(path, sep=";", decimal=",", header=False),
}


@pytest.fixture
def study(tmp_path, best):
    frame = pd.DataFrame(ANSWERS, best.frame().index, best.frame().columns)
    frame.replace(0, np.nan).rename_axis("person").to_csv(tmp_path / "votes.csv")
    return tmp_path / "votes.csv"


@pytest.mark.parametrize("name", SAVERS)
def test_a_candidate_from_a_file(name, study, best, tmp_path, capsys):
    for factor, code in ((1.0, 0), (0.9, 3)):
        SAVERS[name](tmp_path / name, factor * best.frame())
        assert run("verify", study, "--lam", 2, "--candidate", tmp_path / name) == code
    assert "in the order p0, p1, p2" in capsys.readouterr().out


def test_check_takes_a_candidate_and_names_a_bad_file(study, best, tmp_path, capsys):
    def check(name):
        code = run("check", study, "--lam", 2, "--candidate", tmp_path / name)
        return code, "".join(capsys.readouterr())

    np.save(tmp_path / "good.npy", best.matrix)
    np.save(tmp_path / "bad.npy", best.matrix / 2)
    assert check("good.npy")[0] == 0
    code, text = check("bad.npy")
    assert code == 1 and "No agreement from candidate:" in text and "above the optimum" in text
    np.save(tmp_path / "turned.npy", best.matrix.T)
    np.save(tmp_path / "pickle.npy", np.array([None]))
    io.savemat(tmp_path / "two.mat", {"A": ANSWERS, "B": ANSWERS})
    (tmp_path / "cut.mat").write_bytes((tmp_path / "two.mat").read_bytes()[:150])
    (tmp_path / "new.mat").write_bytes(b"MATLAB 7.3 MAT-file")
    np.savetxt(tmp_path / "short.csv", best.matrix[1:], delimiter=",")
    for name, message in {
        "turned.npy": "transposed",
        "pickle.npy": "not an array",
        "two.mat": "Name the candidate L",
        "cut.mat": "damaged",
        "new.mat": "-v7",
        "short.csv": "must be 9 x 8",
        "none.npy": "Cannot open",
    }.items():
        code, text = check(name)
        assert code == 1 and message in text


@pytest.mark.parametrize("others", [np.full(199, 1000.0), np.arange(2.0, 201.0)])
@pytest.mark.parametrize("sign", [1, -1])
def test_large_capacities_do_not_loosen_a_small_one(others, sign):
    capacities, x = np.append(1.0, others), cp.Variable(200)
    problem = cp.Problem(cp.Maximize(sign * cp.sum(x)), [sign * x <= capacities])
    over = capacities.copy()
    over[0] = 1.001
    judged = cc.certify(problem, sign * over)
    assert judged.status != "optimal" and cc.verify(judged).outcome == "refuted"
    assert cc.certify(problem, sign * capacities).status == "optimal"
