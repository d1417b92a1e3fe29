"""Proofs of any lowered program: each rule, infeasibility, and altered witnesses."""

import copy
import doctest
import json
import re
import runpy
from fractions import Fraction
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest

import cvxclust as cc
import cvxclust.exact.proof
import cvxclust.exact.prover
from cvxclust.engines import hand_over, own, tuning
from cvxclust.exact import polish
from cvxclust.exact.checker.decide import check
from cvxclust.exact.checker.instance import RULES, Program
from cvxclust.simulate import comparison_study, planted_matrix
from validation.checks.proofs_of_trees import trial

pytestmark = pytest.mark.filterwarnings(
    "ignore:Solution may be inaccurate", "ignore::cvxclust.ConvergenceWarning"
)
RANDOM = np.random.default_rng(0)
M, B, C = RANDOM.standard_normal((3, 4, 4))
ANSWERS = planted_matrix(6, 7, rate=0.8, seed=1).answers
# A cost and constraints on a 4 x 4 matrix, under the name of the rule that they exercise.
CASES = {
    "Box": lambda X: (cp.sum(cp.multiply(M, X)), [cp.abs(X) <= 1, B[:2] @ X == C[:2] / 9]),
    "Kink": lambda X: (cp.sum(cp.abs(X - M)) + 3 * cp.sum(cp.pos(B @ X)), []),
    "Squares": lambda X: (cp.sum_squares(B @ X - M) + cp.sum_squares(X), [X >= 0.1]),
    "SquaredHinge": lambda X: (cp.sum_squares(cp.pos(M - X)) + cp.normNuc(X), []),
    "Huber": lambda X: (cp.sum(cp.huber(X - M, 0.3)), [cp.sum(X, axis=0) == 1 / 3]),
    "Logistic": lambda X: (cp.sum(cp.logistic(cp.multiply(M, X))) + cp.normNuc(X) / 5, []),
    "Exp": lambda X: (cp.sum(cp.exp(X - M)) + cp.normNuc(X), []),
    "NegativeLog": lambda X: (cp.normNuc(X) - cp.sum(cp.log(X + 3 + M)), []),
    "NegativeEntropy": lambda X: (-cp.sum(cp.entr(X)) + cp.trace(M @ X), [cp.sum(X, axis=0) == 1]),
    "LogSumExp": lambda X: (cp.sum(cp.log_sum_exp(X - M, axis=1)) + cp.sum_squares(X), []),
    "NegativeLogDet": lambda X: (cp.sum_squares(X - M) - cp.log_det(X + X.T), []),
    "RowMax": lambda X: (cp.max(X - M) + cp.sum_squares(X), []),
    "LargestRowSum": lambda X: (cp.norm(X, 1) + cp.sum_squares(X - M), []),
    "RowNorms": lambda X: (cp.sum(cp.norm(X - M, axis=1)), [X[0] + X[1] == 0.1]),
    "RowBalls": lambda X: (cp.sum(cp.multiply(M, X)), [cp.sum_squares(X - B) <= 2]),
    "NormBudget": lambda X: (cp.sum_squares(X - M), [cp.norm1(X) <= 3]),
    "SecondOrderCone": lambda X: (cp.sum_squares(X - M), [cp.norm(X[0] - 1) <= X[1, 1]]),
    "PowerCone": lambda X: (cp.sum_squares(X - M), [cp.sum_squares(X[0] - 1) <= X[1, 1]]),
    "Semidefinite": lambda X: (cp.trace(M @ X), [X >> 0, X == X.T, cp.trace(X) == 1]),
    "SemidefiniteStack": lambda X: (
        cp.sum_squares(X - M),
        [X[k % 3 : k % 3 + 2, :2] + k / 9 * np.eye(2) >> 0 for k in range(13)],
    ),
    "Nuclear": lambda X: (cp.normNuc(X), [cp.sum(cp.multiply(B, X), axis=1) == C[0]]),
    "NuclearBall": lambda X: (cp.norm(X - M, "fro"), [cp.normNuc(X) <= 2]),
    "Spectral": lambda X: (cp.sigma_max(X - M), [cp.diag(X) == 3]),
    "SpectralBall": lambda X: (cp.sum(cp.multiply(M, X)), [cp.sigma_max(X - B) <= 0.7]),
}


def model_of(rule):
    cost, constraints = CASES[rule](cp.Variable((4, 4)))
    return cc.from_problem(cp.Problem(cp.Minimize(cost), constraints))


def verdict_on(document):
    return check(Program(document["instance"]), document["claim"], document["witness"])


def arrays_in(section, path=()):
    for key, value in section.items():
        if isinstance(value, dict):
            yield from arrays_in(value, (*path, key))
        else:
            yield (*path, key), value


def with_value(document, path, value):
    altered = section = copy.deepcopy(document)
    for key in path[:-1]:
        section = section[key]
    section[path[-1]] = value
    return altered


def alterations(value, random):
    if isinstance(value, str):
        return [f"{int(value, 16) + 1:x}"]
    if not len(np.ravel(value)) or isinstance(np.ravel(value)[0], str):
        return [value[::-1], value[1:]]
    value = np.asarray(value)
    noise = random.standard_normal(value.shape)
    return [0 * value, -value, 0.999 * value, 1.001 * value, 9 * value, value + 1e-3 * noise]


def assert_no_altered_witness_lies(proof):
    honest, random, weakened = proof.verdict, np.random.default_rng(0), 0
    program = Program(proof.document["instance"])
    K, x = program.matrix, proof.document["witness"]["point"]["x"]
    optimum = K.sums(K.weights * x[K.columns]) + K.offset
    for path, value in arrays_in(proof.document["witness"], ("witness",)):
        for altered in alterations(value, random):
            document = with_value(proof.document, path, altered)
            try:
                verdict = check(program, document["claim"], document["witness"])
            except cc.InputError:
                continue
            assert verdict.lower <= honest.upper and honest.lower <= verdict.upper, path
            assert (verdict.signs * optimum >= 0).all() and verdict.outcome != "refuted", path
            assert verdict.unique <= honest.unique, path
            weakened += verdict.upper - verdict.lower > 1e-5
    assert weakened >= 4


@pytest.mark.parametrize("rule", RULES)
def test_each_rule_encloses_the_optimum_and_no_altered_witness_lies(rule, tmp_path):
    model = model_of(rule)
    proof, optimum = cc.verify(model.solve()), model.problem.solve("CLARABEL")
    assert rule in [term["atom"] for term in proof.document["instance"]["terms"].values()]
    assert proof.outcome == "proved" and 0 <= proof.width <= 1e-7
    assert float(proof.lower) == pytest.approx(optimum, rel=1e-6)
    proof.save(tmp_path / "proof.json")
    again = cc.check_proof(tmp_path / "proof.json")
    assert (again.lower, again.upper, again.outcome) == (proof.lower, proof.upper, "proved")
    assert again.digest == proof.digest and again.is_about(model_of(rule))
    assert_no_altered_witness_lies(proof)


def built_in():
    rows = comparison_study(4, 5, rank=2, per_user=8, flip=0).rows()
    yield cc.metric_clustering(ANSWERS, 0.5)
    yield cc.metric_clustering(ANSWERS, 2.0)
    yield cc.outlier_merge(ANSWERS, 2.0, np.tile([1.0, np.inf], 3))
    yield cc.one_bit(rows, 1.0)
    yield cc.one_bit(rows, 1.0, mu=0)
    yield cc.one_bit(rows, 1.0, hard=True, eta=5, margin=1.0)


@pytest.mark.parametrize("model", list(built_in()), ids=repr)
def test_no_altered_witness_of_a_formulation_lies(model):
    assert_no_altered_witness_lies(cc.verify(model.solve()))


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[2].glob("problems/*.py")), ids=str)
def test_the_gallery(path):
    built = runpy.run_path(str(path))["build"](12)
    proof = cc.verify((cc.from_problem(built) if isinstance(built, cp.Problem) else built).solve())
    assert proof.outcome == "proved" and proof.width <= 1e-7


def test_the_point_meets_an_equality_in_rationals():
    x = cp.Variable(2)
    problem = cp.Problem(cp.Maximize(-cp.sum(cp.abs(x))), [3 * x[0] + 0.1 * x[1] == 1])
    proof = cc.verify(cc.solve(problem))
    assert proof.lower <= Fraction(-1, 3) <= proof.upper and proof.width < 1e-9
    assert "below the optimum" in proof.reason
    floats_only = copy.deepcopy(proof.document)
    del floats_only["witness"]["point"]["places"]
    assert verdict_on(floats_only).upper == np.inf


def test_equalities_that_only_floats_meet_give_no_upper_bound():
    x = cp.Variable(2)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x)), [x == [0.1, 0.2], cp.sum(x) == 0.3])
    proof = cc.verify(cc.solve(problem))
    assert proof.upper == np.inf and proof.table().loc["bounds", "outcome"] == "undecided"


def test_a_tie_between_optima_proves_neither_signs_nor_uniqueness():
    x = cp.Variable(2)
    cost = cp.square(x[0] + x[1] - 3) + cp.abs(x[0] + x[1])
    proof = cc.verify(cc.solve(cp.Problem(cp.Minimize(cost), [cp.abs(x) <= 5])))
    assert proof.width < 1e-8 and not proof.unique and not proof.signs.any()


CONFLICTS = {
    "a bound": lambda L: [L[0, 0] >= 1.5],
    "sums": lambda L: [0.3 * cp.sum(L[0]) == 1, cp.sum(L[0]) / 7 <= 0.1],
    "a ball": lambda L: [cp.normNuc(L) <= 1, L[0] == 1],
    "a cone": lambda L: [L[:2, :2] >> 0, L[0, 1] + L[1, 0] >= 1, L[0, 0] <= 0.1],
    "free variables": lambda L: [
        (t := cp.Variable()) >= L[0, 0] + 3,
        3 * t <= 1,
        cp.Variable() >= t,
    ],
}


@pytest.mark.parametrize("conflict", CONFLICTS)
def test_infeasibility_is_proved_from_an_exact_ray(conflict, tmp_path):
    model = cc.metric_clustering(ANSWERS, 1.0)
    proof = cc.verify(model.subject_to(CONFLICTS[conflict](model.variable)).solve())
    assert proof.outcome == "proved" and proof.lower == proof.upper == np.inf
    proof.save(tmp_path / "proof.json")
    assert "proved    no feasible point" in repr(cc.check_proof(tmp_path / "proof.json"))


def test_no_ray_proves_a_feasible_program_infeasible():
    assert cc.verify(cc.one_bit([[0, 0, 1], [0, 1, 0]], 1.0, hard=True).solve()).outcome == "proved"
    model = cc.metric_clustering(ANSWERS, 1.0)
    L, random = model.variable, np.random.default_rng(0)
    ray = cc.verify(model.subject_to(cp.sum(L[0]) >= 7.001).solve()).document
    feasible = cc.verify(model.subject_to(cp.sum(L[0]) >= 7).solve()).document
    document = ray | {"instance": feasible["instance"]}
    assert verdict_on(ray).outcome == "proved" and verdict_on(document).outcome == "undecided"
    for path, value in arrays_in(ray["witness"], ("witness",)):
        for altered in alterations(value, random):
            assert verdict_on(with_value(document, path, altered)).outcome == "undecided"
    assert verdict_on(feasible | {"claim": ray["claim"]}).outcome == "refuted"


@pytest.mark.parametrize("seed", range(6))
def test_printed_numbers_are_rounded_the_safe_way(seed):
    model = cc.metric_clustering(planted_matrix(7, 8, rate=0.7, seed=seed).answers, 1.7)
    solution = model.solve()
    for proof in (cc.verify(solution), cc.verify(cc.certify(model, 0.9 * solution.matrix))):
        text, claim = repr(proof), proof.verdict.claim

        def shown(pattern, text=text):
            return list(map(Fraction, re.search(pattern, text).groups()))

        low, high, distance = shown(r"in \[(\S+), (\S+)\], is at \w+ (\S+) above")
        assert low <= claim.low <= claim.high <= high
        if proof.outcome == "proved":
            assert distance >= claim.high - proof.lower
        else:
            assert 0 < distance <= claim.low - proof.upper
        lower, upper, width = shown(r"(\S+) <= optimum <= (\S+), relative width (\S+)")
        assert lower <= proof.lower and proof.upper <= upper and width >= proof.width


def test_an_edited_hint_cannot_print_a_wrong_objective():
    solution = cc.metric_clustering(ANSWERS, 2.0).solve()
    document = cc.verify(solution).document
    document["claim"]["hints"]["Y"]["s"] *= 3
    claim = verdict_on(document).claim
    assert claim.low - 1e-12 <= solution.objective <= claim.high and claim.outcome == "undecided"


def test_the_digest_follows_the_data_and_the_notebook_view_shows_it():
    proofs = [cc.verify(cc.metric_clustering(A, 2.0).solve()) for A in (ANSWERS, ANSWERS[::-1])]
    assert proofs[0].digest != proofs[1].digest
    assert proofs[0].digest[:16] in (page := proofs[0]._repr_html_()) and "&lt;= optimum" in page


def test_any_one_damaged_value_gives_a_message_or_true_bounds(tmp_path):
    source, path = Path(__file__).parent / "version-2" / "added.json", tmp_path / "proof.json"
    honest, document = cc.check_proof(source), json.loads(source.read_text())
    assert honest.outcome == "proved" and honest.width < 1e-8
    for place, value in arrays_in(document):
        extremes = [np.full(np.shape(value), x).tolist() for x in (1e100, 5e-324, "inf")]
        for damaged in (None, "text", {}, [], -1, *extremes):
            path.write_text(json.dumps(with_value(document, place, damaged)))
            try:
                proof = cc.check_proof(path)
            except cc.CvxclustError:
                continue
            assert proof.outcome in repr(proof)
            if place[0] != "instance":
                assert proof.lower <= honest.upper and honest.lower <= proof.upper


@pytest.mark.parametrize("kind", ["completion", "bisection"])
def test_a_solution_that_is_held_as_factors(kind, monkeypatch):
    random = np.random.default_rng(0)
    root, seen = random.standard_normal((30, 2)), random.random((30, 30)) < 0.3
    if kind == "completion":
        X = cp.Variable((30, 30))
        cost, rules = cp.sum_squares((X - root @ root.T)[seen]) + 4 * cp.normNuc(X), []
    else:
        X = cp.Variable((30, 30), PSD=True)
        cost, rules = cp.trace(1.0 * (seen | seen.T) @ X), [cp.diag(X) == 1, cp.sum(X) == 0]
    model = cc.from_problem(cp.Problem(cp.Minimize(cost), rules))
    with monkeypatch.context() as patch:
        patch.setattr(own, "fits", lambda memory: False)  # So no other engine takes over.
        patch.setattr(own.Own, "successors", ())
        solution = model.solve("admm")
    assert solution.lowered.factored_point(solution.pair) is not None
    proof = cc.verify(solution)
    assert proof.outcome == "proved" and proof.width < 1e-5
    assert solution.lower_bound <= proof.upper and proof.lower <= solution.objective


def test_a_solution_that_clarabel_finished(monkeypatch):
    monkeypatch.setattr(hand_over.ToClarabel, "due", lambda self, job: 0.0)
    monkeypatch.setattr(tuning, "LEAST_WORK", 0.0)
    solution = model_of("Semidefinite").solve()
    assert solution.backend == "clarabel" and cc.verify(solution).outcome == "proved"


def test_polishing_by_clarabel_gives_the_same_bounds(monkeypatch):
    by_engine = cc.verify(model_of("SpectralBall").solve("admm", tol=1e-2))
    monkeypatch.setattr(polish, "LEAST_WORK", 0.0)
    monkeypatch.setattr(polish, "PRICE", 1e-9)
    steps = []
    proof = cc.verify(model_of("SpectralBall").solve("admm", tol=1e-2), callback=steps.append)
    assert any(np.isnan(step.primal_residual) for step in steps) and proof.width < 1e-7
    assert max(proof.lower, by_engine.lower) <= min(proof.upper, by_engine.upper)


def test_problems_with_nothing_to_prove_are_refused():
    x = cp.Variable()
    with pytest.raises(cc.UnsupportedError, match="unbounded"):
        cc.verify(cc.solve(cp.Problem(cp.Minimize(x))))
    with pytest.raises(cc.UnsupportedError, match="has none"):
        cc.verify(cc.solve(cp.Problem(cp.Minimize(3))))


@pytest.mark.parametrize("seed", range(12))
def test_no_proof_of_a_random_problem_is_false(seed):
    assert [fault for _, fault in trial(seed) if fault] == []


@pytest.mark.parametrize("module", [cvxclust.exact.proof, cvxclust.exact.prover])
def test_the_examples_in_the_docstrings(module):
    failed, tried = doctest.testmod(module)
    assert tried and not failed
