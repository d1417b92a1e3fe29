"""As one of CVXPY's solvers: keywords, errors, the hand-over, Ctrl-C and the progress line."""

import io
import sys
import threading
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

import cvxclust as cc
from cvxclust.engines import tuning
from cvxclust.engines.conic import on_terms
from cvxclust.engines.hand_over import ToClarabel
from cvxclust.engines.own import Own
from cvxclust.engines.status import Status
from cvxclust.model import progress
from cvxclust.model.drop_in import cvxpy_status
from cvxclust.terms.certificates.assessment import Check

RNG = np.random.default_rng(0)
A, B = RNG.standard_normal((30, 12)), RNG.standard_normal(30)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(cp.Problem, "REGISTERED_SOLVE_METHODS", {})
    cc.register()


def fit():
    x = cp.Variable(12, name="x")
    return cp.Problem(cp.Minimize(cp.norm1(A @ x - B)), [cp.sum(x) == 1, x >= -0.1]), x


BEST = fit()[0].solve("CLARABEL")


@pytest.mark.parametrize(
    "keywords",
    [
        {"solver": None, "verbose": False, "warm_start": True, "gp": False, "qcp": False},
        {"ignore_dpp": True, "canon_backend": cp.SCIPY_CANON_BACKEND, "requires_grad": False},
        {"enforce_dpp": True, "bibtex": True, "nlp": False, "solver_verbose": False},
        {"solver": cp.SCS, "eps_abs": 0, "eps_rel": 1e-5, "max_iters": 10_000},
        {"solver_path": ["CLARABEL"]},
        {"backend": "admm", "time_limit_secs": 60},
    ],
)
def test_cvxpys_own_keywords_and_its_solution(keywords):
    problem, x = fit()
    assert problem.solve(method="cvxclust", **keywords) == pytest.approx(BEST, rel=2e-4)
    found = problem.solution
    assert (found.status, found.opt_val) == ("optimal", problem.value)
    np.testing.assert_array_equal(found.primal_vars[x.id], x.value)
    for rule in problem.constraints:
        np.testing.assert_array_equal(found.dual_vars[rule.id], rule.dual_value)


def test_it_raises_what_cvxpy_raises():
    x, p = cp.Variable(), cp.Parameter(nonneg=True)
    with pytest.raises(cp.error.DCPError):
        cp.Problem(cp.Maximize(x**2)).solve(method="cvxclust")
    with pytest.raises(cp.error.DCPError):
        cp.Problem(cp.Minimize(x), [x**2 >= 1]).solve(method="cvxclust")
    problem = cp.Problem(cp.Minimize(p * p * x), [x >= 1])
    with pytest.raises(cp.error.ParameterError):
        problem.solve(method="cvxclust")
    p.value = 2.0
    with pytest.raises(cp.error.DPPError):
        problem.solve(method="cvxclust", enforce_dpp=True)
    with pytest.raises(cc.UnsupportedError, match="does not take gp"):
        problem.solve(method="cvxclust", gp=True)
    assert problem.solve(method="cvxclust") == pytest.approx(4, rel=1e-3)


@pytest.mark.parametrize("backend", ["auto", "admm", "scs", "clarabel"])
def test_a_problem_with_no_variable(backend):
    p = cp.Parameter(value=2.0)
    problem = cp.Problem(cp.Maximize(3 * p), [p <= 2.5])
    assert problem.solve(method="cvxclust", backend=backend) == 6 and problem.status == "optimal"
    assert "Engine" in str(cc.from_problem(problem).explain(backend))
    p.value = 3.0
    with pytest.warns(cc.ConvergenceWarning, match="No point meets constraint 1"):
        assert problem.solve(method="cvxclust", backend=backend) == -np.inf
    assert problem.status == "infeasible"


@pytest.mark.parametrize("backend", ["auto", "admm", "clarabel"])
def test_a_many_sided_power_cone_gets_its_duals(backend):
    w, z = cp.Variable(3), cp.Variable()
    cone = cp.PowConeND(w, z, np.array([0.2, 0.3, 0.5]))
    problem = cp.Problem(cp.Maximize(z), [cone, cp.sum(w) == 1])
    best = 0.2**0.2 * 0.3**0.3 * 0.5**0.5
    assert problem.solve(method="cvxclust", backend=backend, tol=1e-7) == pytest.approx(best, 1e-5)
    of_w, of_z = cone.dual_value
    assert np.ravel(of_w) == pytest.approx([best] * 3, rel=1e-2) and of_z == pytest.approx(-1, 1e-2)


def test_a_chosen_backend_keeps_its_name_when_our_engine_finds_its_ray():
    x = cp.Variable(2)
    with pytest.warns(cc.ConvergenceWarning, match="scs ended with status infeasible"):
        assert (
            cc.solve(cp.Problem(cp.Minimize(0), [x >= 1, cp.sum(x) <= 1]), "scs").backend == "scs"
        )


def test_a_warm_start_is_from_the_variables_values(monkeypatch):
    starts, start = [], Own.start
    monkeypatch.setattr(Own, "start", lambda self, job: starts.append(job.warm) or start(self, job))
    problem, x = fit()
    x.value = np.arange(12.0)
    problem.solve(method="cvxclust", backend="admm", warm_start=True)
    np.testing.assert_array_equal(starts[0].pair.primal["x"], np.arange(12.0))
    problem.solve(method="cvxclust", backend="admm", warm_start=True)
    assert starts[-1].pair.dual  # The values were the last solve's, so its duals come too.
    x.value = np.ones(12)
    cc.from_problem(problem).solve("admm", warm_start=True)
    assert (starts[-1].pair.primal["x"] == 1).all()
    problem.solve(method="cvxclust", backend="admm", warm_start=False)
    assert starts[-1] is None


def test_with_no_bound_cvxpy_is_told_user_limit():
    x = cp.Variable()
    problem = cp.Problem(cp.Minimize(-cp.sqrt(x)))  # It falls without limit, along no ray.
    with pytest.warns(cc.ConvergenceWarning, match="may be unbounded"):
        problem.solve(method="cvxclust", backend="admm", max_iter=60)
    assert problem.status == "user_limit" and x.value > 0


def test_optimal_inaccurate_is_only_for_a_feasible_point_near_a_true_bound(monkeypatch):
    problem, _ = fit()
    solution = cc.solve(problem, tol=1e-7)
    found = solution.outcome.assessment

    def stalled(**changes):
        outcome = replace(solution.outcome, assessment=replace(found, **changes))
        return replace(solution, tol=1e-4, outcome=replace(outcome, stop=Status.INACCURATE))

    near, broken = 0.999 * found.objective, (Check("constraint 1", 1e-3, primal=True),)
    assert cvxpy_status(stalled(lower_bound=near)) == "optimal_inaccurate"
    for changes in (
        {"lower_bound": 0.9 * found.objective},
        {"lower_bound": -np.inf},
        {"lower_bound": -np.inf, "probable_bound": near},
        {"checks": broken},
        {"objective": np.inf},
    ):
        assert cvxpy_status(stalled(**changes)) == "solver_error"
    monkeypatch.setattr(Own, "solve", lambda *_: stalled(checks=broken).outcome)
    with pytest.warns(cc.ConvergenceWarning), pytest.raises(cp.SolverError, match="breaks"):
        problem.solve(method="cvxclust", backend="admm")


@pytest.fixture
def hand_over(monkeypatch):
    """Clarabel takes over after the first iteration."""
    monkeypatch.setattr(tuning, "LEAST_WORK", 1e-9)
    monkeypatch.setattr(ToClarabel, "due", lambda *_: 1e-9)


def test_the_default_hands_over_and_says_who_answered(hand_over):
    problem, x = fit()
    model, rows = cc.from_problem(problem), []
    problem.solve(method="cvxclust")
    solutions = [problem.solver_stats.extra_stats, cc.solve(fit()[0])]
    solutions.append(model.solve(callback=lambda row: rows.append((row.iteration, row.matrix))))
    for solution in solutions:
        assert (solution.status, solution.backend) == ("optimal", "clarabel")
    assert [count for count, _ in rows] == list(solution.history.index) == [1, solution.iterations]
    np.testing.assert_array_equal(rows[-1][1], x.value)
    assert model.solve("admm").backend == "admm" and "Clarabel" not in str(model.explain("admm"))
    assert "Clarabel takes over" in " ".join(str(model.explain()).split())
    assert cc.cross_check(model).iterations["admm"] == model.solve("admm").iterations
    assert cc.certify(model, solution).status == "optimal"
    assert "admm, then clarabel" in cc.plots.convergence(solution).svg()


def test_the_limits_span_the_hand_over(hand_over, monkeypatch):
    model = cc.from_problem(fit()[0])
    with pytest.warns(cc.ConvergenceWarning, match="iteration_limit"):
        solution = model.solve(max_iter=4)
    assert list(solution.history.index) == [1, 4] and solution.lower_bound <= BEST
    limits, call = [], on_terms.call_clarabel
    monkeypatch.setattr(
        on_terms, "call_clarabel", lambda *a: limits.append(a[2].time_limit) or call(*a)
    )
    solution = model.solve(time_limit=100)
    assert limits[0] <= 100 - solution.history.seconds[1]


def test_ctrl_c_raises_and_leaves_the_best_point_and_no_stale_status():
    problem, x = fit()
    problem.solve(method="cvxclust")
    x.value = None

    def interrupt(row):
        if row.iteration == 30:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cc.solve(problem, "admm", tol=1e-10, warm_start=False, callback=interrupt)
    assert problem.status == "user_limit"
    assert problem.objective.value == pytest.approx(BEST, rel=0.05)
    built_in = cc.metric_clustering(cc.simulate.planted_matrix(20, 20, rate=0.8).answers)
    with pytest.raises(KeyboardInterrupt):
        built_in.solve("admm", tol=1e-12, callback=interrupt)
    assert cc.certify(built_in, built_in.variable.value, tol=0.05).status == "optimal"


def test_ctrl_c_inside_clarabel_leaves_our_own_point(hand_over, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    problem, x = fit()
    monkeypatch.setattr(on_terms, "call_clarabel", interrupted)
    with pytest.raises(KeyboardInterrupt):
        problem.solve(method="cvxclust")
    assert np.isfinite(x.value).all()


class Screen(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.isatty, self.written = lambda: is_terminal, threading.Event()

    def write(self, text):
        self.written.set()
        return super().write(text)


@pytest.mark.parametrize("where", ["terminal", "notebook", "log", "rich"])
def test_a_slow_solve_shows_one_line_to_a_person_and_wipes_it(where, monkeypatch):
    screen, model = Screen(where in ("terminal", "rich")), cc.from_problem(fit()[0])
    model.solve()
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    if where == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", io)
    if where == "rich":
        screen.rich_proxied_file = screen
    monkeypatch.setattr(progress, "QUIET_SECONDS", 1e6)
    model.solve()
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.0)
    model.solve(callback=lambda _: None)
    assert screen.getvalue() == ""
    model.solve()
    text = screen.getvalue()
    if where in ("log", "rich"):
        assert text == ""
    else:
        assert "s, iteration 1, residual" in text and "\n" not in text and text.endswith(" \r")


def test_the_line_ticks_through_a_silent_step_and_nests(monkeypatch):
    monkeypatch.setattr(sys, "stderr", screen := Screen(True))
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.0)
    monkeypatch.setattr(progress, "REDRAW_SECONDS", 1e-9)
    with progress.progress_line(True) as outer:
        assert screen.written.wait(30)
        outer("fold 2")
        with progress.progress_line(True) as inner:
            inner("iteration 7")
    assert "s, fold 2, iteration 7" in screen.getvalue()
