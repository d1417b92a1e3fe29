"""Each atom alone: its value and prox against CVXPY and Clarabel, and its conjugate by duality."""

import cvxpy as cp
import numpy as np
import pytest

from cvxclust.terms import atoms

RNG = np.random.default_rng(0)
W, ROW = RNG.uniform(0.5, 2, (4, 4)), RNG.uniform(0.5, 2, (4, 1))


def weighted(values):
    return cp.sum(cp.multiply(W, values))


def power_cone(z):
    size = cp.Variable(4)
    return [cp.PowCone3D(z[:, 0], z[:, 1], size, 0.3), cp.norm(z[:, 2:], axis=1) <= size]


# The atom, and the same function in CVXPY: a cost, or a list of constraints.
CASES = {
    "Box": (atoms.Box(-W, np.where(W > 1, np.inf, 0.3)), lambda z: [z >= -W, z[W <= 1] <= 0.3]),
    "Squares": (atoms.Squares(W), lambda z: weighted(z**2) / 2),
    "SquaredHinge": (atoms.SquaredHinge(W), lambda z: weighted(cp.pos(z) ** 2) / 2),
    "Kink": (atoms.Kink(-0.3 * W, W), lambda z: weighted(cp.maximum(-0.3 * z, z))),
    "Huber": (atoms.Huber(W, 0.7), lambda z: weighted(cp.huber(z, 0.7)) / 2),
    "Logistic": (atoms.Logistic(W), lambda z: weighted(cp.logistic(z))),
    "Exp": (atoms.Exp(W), lambda z: weighted(cp.exp(z))),
    "NegativeLog": (atoms.NegativeLog(W), lambda z: -weighted(cp.log(z))),
    "NegativeEntropy": (atoms.NegativeEntropy(W), lambda z: -weighted(cp.entr(z))),
    "LogSumExp": (atoms.LogSumExp(ROW), lambda z: ROW[:, 0] @ cp.log_sum_exp(z, axis=1)),
    "RowMax": (atoms.RowMax(ROW), lambda z: ROW[:, 0] @ cp.max(z, axis=1)),
    "RowNorms": (atoms.RowNorms(ROW), lambda z: ROW[:, 0] @ cp.norm(z, axis=1)),
    "RowBalls": (atoms.RowBalls(ROW), lambda z: [cp.norm(z, axis=1) <= ROW[:, 0]]),
    "NormBudget": (atoms.NormBudget(3.0), lambda z: [cp.sum(cp.norm(z, axis=1)) <= 3]),
    "LargestRowSum": (atoms.LargestRowSum(1.5), lambda z: 1.5 * cp.norm(z, "inf")),
    "SecondOrderCone": (atoms.SecondOrderCone(), lambda z: [cp.SOC(z[:, 0], z[:, 1:], axis=1)]),
    "PowerCone": (atoms.PowerCone(0.3), power_cone),
    "ExponentialCone": (
        atoms.ExponentialCone(),
        lambda z: [cp.ExpCone(*(z[:, k] for k in range(3)))],
    ),
    "Nuclear": (atoms.Nuclear(1.5), lambda z: 1.5 * cp.normNuc(z)),
    "Nuclear, ridge": (
        atoms.Nuclear(1.5, 0.4),
        lambda z: 1.5 * cp.normNuc(z) + cp.sum_squares(z) / 5,
    ),
    "NuclearBall": (atoms.NuclearBall(3.0), lambda z: [cp.normNuc(z) <= 3]),
    "Spectral": (atoms.Spectral(1.5), lambda z: 1.5 * cp.sigma_max(z)),
    "SpectralBall": (atoms.SpectralBall(2.0), lambda z: [cp.sigma_max(z) <= 2]),
    "Semidefinite": (atoms.Semidefinite(), lambda z: [z >> 0]),
    "Semidefinite, on a face": (
        atoms.Semidefinite(np.full((4, 1), 0.5)),
        lambda z: [z[1:, 1:] >> 0, z == z.T, cp.sum(z, axis=0) == 0],
    ),
    "SemidefiniteStack": (
        atoms.SemidefiniteStack(),
        lambda z: [z[:, 1] == z[:, 2], *(cp.reshape(row, (2, 2), order="C") >> 0 for row in z)],
    ),
    "NegativeLogDet": (atoms.NegativeLogDet(1.5), lambda z: -1.5 * cp.log_det(z)),
}


def point(name, seed, size=2.0):
    v = size * np.random.default_rng(seed).standard_normal((4, 3 + (name != "ExponentialCone")))
    if name == "SemidefiniteStack":
        return v[:, [0, 1, 1, 3]]
    return (v + v.T) / 2 if name.startswith(("Semidefinite", "NegativeLogDet")) else v


def test_every_atom_has_a_case():
    assert {name.split(",")[0] for name in CASES} == set(atoms.__all__) - {"Atom", "Constraint"}


@pytest.mark.parametrize("name", CASES)
def test_the_prox_and_the_value_are_clarabels(name):
    (atom, stated), v = CASES[name], point(name, 1)
    z = cp.Variable(v.shape)
    cost, rules = (0, stated(z)) if atom.constrains else (stated(z), [])
    best = cp.Problem(cp.Minimize(cost + cp.sum_squares(z - v) / 1.4), rules).solve("CLARABEL")
    found = atom.prox(v, 0.7)
    np.testing.assert_allclose(found, z.value, atol=2e-3)
    assert atom.value(found) + np.sum((found - v) ** 2) / 1.4 == pytest.approx(best, abs=1e-6)
    assert np.abs(found - v).max() > 0.01


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("step", [1e-3, 0.7, 300.0])
def test_moreau_and_fenchel_young(name, step):
    """``v = z + step y`` splits v into a point and a subgradient, at which the gap is zero."""
    atom = CASES[name][0]
    for seed in range(8):
        v = point(name, seed, 1 + step**0.5)
        z = atom.prox(v, step)
        y = (v - z) / step
        size = 1 + np.abs(y * z).sum() + np.abs(y).sum()
        assert atom.dual_excess(y) <= 1e-7 * size
        y = atom.project_dual(y)
        assert atom.value(z) + atom.conjugate(y) == pytest.approx(np.vdot(y, z), abs=1e-7 * size)
        other = atom.prox(point(name, seed + 100), 1.0)
        assert atom.value(other) + atom.conjugate(y) >= np.vdot(y, other) - 1e-7 * size
        if (slope := atom.gradient(z)) is not None and z.min() != 0:
            np.testing.assert_allclose(slope, y, atol=1e-6 * size)


@pytest.mark.parametrize("name", CASES)
def test_a_dual_outside_the_domain_is_seen_and_brought_in(name):
    atom, y = CASES[name][0], point(name, 2, size=30.0)
    unconstrained = atom.finite_conjugate or name == "Nuclear, ridge"
    assert (atom.dual_violation(y) > 0) != unconstrained
    assert atom.dual_violation(atom.project_dual(y)) <= 1e-9


@pytest.mark.parametrize("name", [name for name in CASES if CASES[name][0].domain()])
def test_a_point_outside_the_domain_is_seen(name):
    atom, v = CASES[name][0], point(name, 3)
    assert np.max(atom.domain().violation(v, 0.0)[0]) > 0.01
    assert np.max(atom.domain().violation(atom.prox(v, 1.0), 0.0)[0]) < 1e-9


@pytest.mark.parametrize("name", [name for name in CASES if not CASES[name][0].constrains])
def test_the_recession_is_the_slope_far_away(name):
    atom = CASES[name][0]
    far, start = atom.recession(), atom.prox(point(name, 4), 1.0)
    direction = far.prox(point(name, 5), 0.1)
    slope = (atom.value(start + 1e7 * direction) - atom.value(start)) / 1e7
    assert slope == pytest.approx(far.value(direction), abs=1e-4)


@pytest.mark.parametrize("name", ["Nuclear", "NuclearBall", "SpectralBall", "Semidefinite"])
@pytest.mark.parametrize("sign", [1, -1])
def test_tracking_follows_a_drifting_matrix(name, sign):
    atom, rng = CASES[name][0], np.random.default_rng(0)
    factor, noise = rng.standard_normal((120, 3)) / 5, rng.standard_normal((120, 120)) / 200
    v, tracker = sign * (factor @ factor.T - np.eye(120) / 2) + noise + noise.T, atom.tracker()
    for count in range(25):
        v = v + sign * 0.5**count * np.outer(factor[:, 0], factor[:, 0])
        found = tracker(v, 1.0)
    np.testing.assert_allclose(found, atom.prox(v, 1.0), atol=1e-6)
