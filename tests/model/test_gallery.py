"""Every file in problems/ runs, and the ADMM and a conic backend agree on it."""

import runpy
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest

import cvxclust as cc

GALLERY = Path(__file__).parents[2] / "problems"


@pytest.mark.parametrize("path", sorted(GALLERY.glob("*.py")), ids=lambda path: path.stem)
def test_example_runs_and_backends_agree(path, capsys):
    example = runpy.run_path(str(path), run_name="__main__")
    assert "False" not in capsys.readouterr().out
    built = example["build"]()
    model = cc.from_problem(built) if isinstance(built, cp.Problem) else built
    solution = model.solve(tol=1e-6)
    assert solution.status == "optimal"
    assert solution.certificate().passed.all()
    assert np.abs(solution.matrix).max() > 0.1
    reference = model.problem.solve("SCS", eps=1e-7, canon_backend="SCIPY")
    assert solution.objective == pytest.approx(reference, rel=1e-5)


def test_the_admm_solves_the_explicit_sdp():
    example = runpy.run_path(str(GALLERY / "explicit_sdp.py"))
    model, _ = example["plain"]()
    solution = cc.solve(example["build"](), tol=1e-6)
    assert solution.objective == pytest.approx(model.solve(tol=1e-6).objective, rel=1e-5)
