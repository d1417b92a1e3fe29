"""An atom and a map from outside the package get a right solve and a right certificate."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

from cvxclust.engines.outcome import Job
from cvxclust.engines.own import Own, engines
from cvxclust.engines.status import Settings
from cvxclust.pair import Pair
from cvxclust.terms.atoms import Atom, Box, Nuclear
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.factored_pair import FactoredPair
from cvxclust.terms.form.program import Block, Program, Term
from cvxclust.terms.lowering.lowered import Lowered
from cvxclust.terms.maps import CustomMap


@dataclass(frozen=True, eq=False)
class Expectile(Atom):
    """``sum w z^2 / 2``, where w is ``above`` for a positive z and otherwise 1."""

    above: float

    smooth = finite_conjugate = True

    def _weights(self, z):
        return np.where(z > 0, self.above, 1.0).astype(z.dtype)

    def value(self, z):
        return float(np.sum(self._weights(z) * z * z)) / 2

    def gradient(self, z):
        return self._weights(z) * z

    def prox(self, v, step):
        return v / (1 + step * self._weights(v))

    def conjugate(self, y):
        return float(np.sum(y * y / self._weights(y))) / 2

    def recession(self):
        return Box(0.0, 0.0)


@dataclass(frozen=True, eq=False)
class Steps(CustomMap):
    """How much some entries of x exceed the entries before them."""

    places: np.ndarray
    width: int

    @property
    def rows(self):
        return len(self.places)

    def apply(self, x):
        return x[self.places] - x[self.places - 1]

    def add_adjoint(self, y, out):
        out[self.places] += y
        out[self.places - 1] -= y

    def write_out(self):
        identity = sparse.eye_array(self.width, format="csr")
        return identity[self.places] - identity[self.places - 1]


def stated_twice(side):
    """Return one problem as a job on our terms, and in CVXPY's own atoms."""
    rng = np.random.default_rng(0)
    steps = Steps(1 + np.flatnonzero(rng.random(side**2 - 1) < 0.3), side**2)
    seen = steps.apply(np.outer(*rng.standard_normal((2, side))).ravel())
    block = Block.plain("X", 0, (side, side))
    loss = Term("loss", Expectile(4.0), Affine(seen.shape, (steps,), -seen))
    program = Program((block,), (loss, Term("norm", Nuclear(5.0), block.real)))

    X = cp.Variable((side, side))
    z = steps.write_out() @ cp.vec(X, order="C") - seen
    cost = 2 * cp.sum_squares(cp.pos(z)) + cp.sum_squares(cp.neg(z)) / 2 + 5 * cp.normNuc(X)
    return Job(Lowered(program), Settings()), cp.Problem(cp.Minimize(cost))


@pytest.mark.parametrize(("side", "engine"), [(15, "general"), (66, "factored")])
def test_a_new_atom_behind_a_new_map(side, engine):
    job, problem = stated_twice(side)
    outcome = Own().solve(job)
    found, pair = outcome.assessment, outcome.pair
    assert engines(job)[0].name == engine and found.proves(1e-4)
    assert isinstance(pair, FactoredPair) == (engine == "factored")

    problem.variables()[0].value = pair.primal["X"]
    assert problem.objective.value == pytest.approx(found.objective, rel=1e-9)
    best = problem.solve("SCS", eps=1e-6)
    assert found.lower_bound <= best * (1 + 1e-5) and found.objective <= best * (1 + 2e-4)

    spoiled = Pair({"X": 0.9 * pair.primal["X"]}, dict(pair.dual))
    assert not job.judge(spoiled).assessment.passes(1e-4)
