import runpy
from pathlib import Path

import numpy as np
import pytest

from cvxclust.base.errors import InputError
from cvxclust.sweeps import Trial, grid, recovery, sweep
from cvxclust.sweeps.methods import METHODS, wrong_share
from cvxclust.sweeps.plots import phase_diagram
from cvxclust.theory import TwoGroups

VALIDATION = Path(__file__).parents[2] / "validation" / "checks"
SMALL = {"people": 60, "questions": 80, "mismatch": 0.4}


@pytest.mark.parametrize("method", METHODS)
def test_each_method_recovers_a_clean_study_and_not_a_noisy_one(method):
    clean = recovery({**SMALL, "method": method, "rate": 0.9, "flip": 0.05})
    noisy = recovery({**SMALL, "method": method, "rate": 0.3, "flip": 0.4})
    assert clean["recovered"] and clean["wrong"] == 0
    assert not noisy["recovered"] and noisy["wrong"] > 0.05
    if method in ("default", "svd"):
        assert clean["misplaced"] == 0
        assert 0.25 < noisy["misplaced"] <= 0.5


def test_a_zero_is_a_wrong_sign():
    assert wrong_share(np.array([[0.3, 0.0, -2.0, -1e-9]]), np.array([[1, 1, 1, -1]])) == 0.5


def test_trials_sample_their_questions_from_one_pair_of_metrics():
    designs = [TwoGroups.of(Trial(people=10, trial=n, smallest=0.2).planted()) for n in range(20)]
    mismatched = [design.mismatched for design in designs]
    assert np.mean(mismatched) == pytest.approx(150, abs=8)
    assert 5 < np.std(mismatched) < 16
    assert designs[0].sizes == (2, 8)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ({"method": "magic"}, "Unknown method 'magic'"),
        ({"noise": 0.1}, "Unknown setting 'noise'"),
        ({"method": "paper", "groups": 3}, "needs two groups"),
        ({"smallest": 0.0001}, "smallest group would be empty"),
        ({"smallest": 0.7}, "smallest"),
        ({"mismatch": 0.0001}, "differ on none"),
    ],
)
def test_impossible_cells_are_named(cell, message):
    with pytest.raises(InputError, match=message):
        recovery(cell)


def test_the_phase_diagram_shows_the_shares_and_the_paper_s_curves():
    cells = grid(trial=range(2), rate=[0.1, 1], flip=[0, 0.2, 0.45], method="ceiling", **SMALL)
    results = sweep(recovery, cells, workers=1)
    panel = phase_diagram(results).axes[0]
    shares = results.groupby(["flip", "rate"])["recovered"].mean().tolist()
    assert panel.collections[0].get_array().ravel().tolist() == shares
    for line, threshold in zip(panel.lines, ("sigma_succ", "sigma_fail"), strict=True):
        design = TwoGroups((30, 30), 48, 32, *line.get_xydata()[-1])
        assert 0.9 * design.delta == pytest.approx(getattr(design, threshold))


@pytest.mark.parametrize("script", ["figure1.py", "merging_window.py"])
def test_the_validation_figures_pass_their_checks_on_a_coarse_grid(script, tmp_path):
    main = runpy.run_path(str(VALIDATION / script))["main"]
    places = ["--store", str(tmp_path), "--figure", str(tmp_path / "figure.png")]
    assert main(["--coarse", "--workers", "1", *places]) == 0
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")
