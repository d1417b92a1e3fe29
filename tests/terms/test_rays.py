"""A true ray passes, and each check of a ray rejects one that is corrupted in just that way."""

import cvxpy as cp
import numpy as np
import pytest

import cvxclust as cc
from cvxclust.engines.general.no_optimum import RaySearch
from cvxclust.terms.certificates.rays import Rays
from cvxclust.terms.lowering.lower import lower

RNG = np.random.default_rng(0)


def rays_of(cost, rules):
    return Rays(cc.from_problem(cp.Problem(cp.Minimize(cost), rules)).lowered.certifier)


def failed(rows):
    return [row.condition for row in rows if not row.passed]


def multipliers(*each):
    return {f"constraint {k}": np.array(y, dtype=float) for k, y in enumerate(each, start=1)}


def test_each_check_of_a_contradiction_can_fail():
    x = cp.Variable(2)
    rays = rays_of(0, [cp.sum(x) >= 3, x <= 1, cp.sum(x) <= 5])
    true = multipliers([1], [1, 1], [0])
    assert failed(rays.contradiction_rows(true)) == []
    assert rays.contradiction(true).parts["constraint 1"] == pytest.approx(1)
    for corrupted, check in (
        (multipliers([1], [0, 0], [1]), "contradiction"),  # It adds up to 0 <= 2, which is true.
        (multipliers([1], [1, 1 + 1e-9], [0]), "residual of the ray"),
        (multipliers([0], [1, 1], [-1]), "violation"),
    ):
        assert failed(rays.contradiction_rows(corrupted)) == [check]
        assert rays.contradiction(corrupted) is None


def test_vast_multipliers_that_cancel_hide_no_residual():
    """Beside 1e15, a residual of 1 is only rounding. It is all that the contradiction rests on."""
    x = cp.Variable(2)
    rays = rays_of(0, [x[0] + x[1] >= 1, x[0] == x[1], x[1] == x[0]])
    assert failed(rays.contradiction_rows(multipliers([1], [1e15], [1e15]))) == ["contradiction"]


@pytest.mark.parametrize("cone", ["power", "exponential"])
def test_a_row_that_is_a_rounding_outside_its_cone_is_no_dual(cone):
    """A multiple of it is far outside. Taken for a dual, it would say that z is 0."""
    a, b, z = cp.Variable(), cp.Variable(), cp.Variable()
    held = cp.PowCone3D(a, b, z, 0.5) if cone == "power" else cp.ExpCone(z, a, b)
    row = [[0, 0, 1e-16]] if cone == "power" else [[1e-16, 0, 0]]
    rays, guess = rays_of(0, [held, z == 1]), multipliers(row, [-1e-16])
    assert failed(rays.contradiction_rows(guess)) == ["violation"]
    assert rays.infeasibility(guess, np.zeros(3)) is None


def test_each_check_of_a_descent_can_fail():
    x = cp.Variable(3)
    rays = rays_of(cp.abs(x[2]) - x[0], [x[0] <= x[1]])
    assert failed(rays.descent_rows(np.array([1.0, 1, 0.5]))) == []
    assert failed(rays.descent_rows(np.array([1.0, 1, 1]))) == ["slope"]
    assert failed(rays.descent_rows(np.array([1.0, 1 - 1e-9, 0]))) == ["violation"]


def test_a_rough_descent_is_polished_and_one_that_a_square_closes_is_not():
    x, guess = cp.Variable(2, name="x"), np.array([1.0, 0.999])
    ray = rays_of(-x[0], [x[0] <= x[1]]).descent(guess)
    assert 0 < ray.parts["x"][0] <= ray.parts["x"][1] * (1 + 1e-13)
    assert rays_of(1e-20 * cp.square(x[1]) - x[0], [x[0] <= x[1]]).descent(guess) is None


def unbounded_problems():
    x, X = cp.Variable(4), cp.Variable((3, 3), PSD=True)
    return {
        "cone": (x[0] - 2 * x[1], [cp.norm(x[1:]) <= x[0]]),
        "semidefinite": (-X[0, 1], [X[2, 2] == 1, X[0, 0] == X[1, 1]]),
        "losses": (cp.sum(cp.logistic(x)) + cp.sum(cp.huber(x)) - 3.1 * x[0], []),
        "domain": (-cp.sum(cp.sqrt(x)) - 1e-3 * x[0], [cp.sum(x[1:]) <= 1]),
    }


def infeasible_problems():
    x, X = cp.Variable(3), cp.Variable((3, 3), PSD=True)
    return {
        "balls": (cp.sum(x), [cp.norm(x - 1) <= 1, cp.norm(x + 0.2) <= 1]),
        "semidefinite": (cp.trace(X), [cp.diag(X) == 1, X[0, 1] == 1.01]),
        "exponential": (0, [cp.log_sum_exp(x) <= 1, cp.sum(x) >= 0]),
        "domain": (-cp.sum(cp.log(x)), [cp.sum(x) <= -1e-3]),
        "unbounded as well": (x[2], [cp.inv_pos(x[0]) + x[0] <= 1.99]),
    }


@pytest.mark.parametrize("backend", ["admm", "auto"])
@pytest.mark.parametrize(
    ("status", "name"),
    [("unbounded", name) for name in unbounded_problems()]
    + [("infeasible", name) for name in infeasible_problems()],
)
def test_a_problem_with_no_optimum_ends_on_a_ray_that_passes(status, name, backend):
    cost, rules = (unbounded_problems if status == "unbounded" else infeasible_problems)()[name]
    with pytest.warns(cc.ConvergenceWarning, match=status):
        solution = cc.solve(cp.Problem(cp.Minimize(cost), rules), backend)
    assert solution.status == status and solution.certificate().passed.all()


def test_a_side_solve_finds_the_descent_that_the_iterates_do_not_show(monkeypatch):
    """The iterates' own moves are refused here, as if they were too slow to settle."""
    descent, search, searching = Rays.descent, RaySearch._steepest_descent, []

    def searched(self, iterations):
        searching.append(True)
        ray = search(self, iterations)
        searching.pop()
        return ray

    monkeypatch.setattr(RaySearch, "_steepest_descent", searched)
    monkeypatch.setattr(Rays, "descent", lambda rays, x: descent(rays, x) if searching else None)
    x, A = cp.Variable(5, name="x"), RNG.standard_normal((3, 5))
    with pytest.warns(cc.ConvergenceWarning, match="unbounded"):
        ray = cc.solve(cp.Problem(cp.Minimize(cp.sum(x)), [A @ x <= 1]), "admm", max_iter=2000).ray
    assert ray["x"].sum() < 0 and (A @ ray["x"]).max() <= 1e-12 * np.abs(ray["x"]).max()


def test_the_relaxed_cones_of_an_entropy_give_no_ray():
    """The cost is a positive multiple of t, but a coarse quadrature makes it a negative one."""
    t = cp.Variable(nonneg=True)
    X, Y = (cp.hermitian_wrap(t * size * np.eye(2)) for size in (400.0, 1.0))
    cost = cp.quantum_rel_entr(X, Y, (1, 0)) - 790 * np.log(400) * t
    with pytest.warns(cc.ConvergenceWarning):
        assert cc.solve(cp.Problem(cp.Minimize(cost)), max_iter=300).status == "iteration_limit"


@pytest.mark.parametrize("backend", ["admm", "auto"])
def test_a_logarithm_that_nothing_holds_back_is_unbounded(backend):
    x, X = cp.Variable(3), cp.Variable((2, 2), symmetric=True)
    costs = [-cp.sum(cp.log(x)) + cp.square(x[0] - x[1]) + x[2], -cp.log_det(X) + X[0, 0]]
    for cost in costs:
        with pytest.warns(cc.ConvergenceWarning):
            solution = cc.solve(cp.Problem(cp.Minimize(cost)), backend, max_iter=3000)
        assert solution.status == "unbounded"


@pytest.mark.parametrize("brake", [lambda x: 1e-15 * x, lambda x: 1e-15 * cp.abs(x), cp.square])
def test_a_logarithm_is_no_ray_beside_anything_that_rises(brake):
    x = cp.Variable()
    rays = Rays(lower([-cp.log(x) + brake(x)], []).certifier)
    assert failed(rays.descent_rows(np.ones(1)))
