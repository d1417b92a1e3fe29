"""The ADMM against optima that conic solvers certified, stored by the cross-check matrix."""

import json

import pytest

from validation.checks.cross_check_matrix import REFERENCE, build

CASES = json.loads(REFERENCE.read_text())


@pytest.mark.parametrize("case", CASES, ids=[case["case"] for case in CASES])
def test_admm_finds_the_stored_optimum(case):
    solution = build(case["formulation"], case["data"], case["settings"]).solve(tol=1e-6)
    low, high = sorted([case["lower_bound"], case["objective"]])
    slack = 2e-6 * max(1, abs(high))
    assert solution.status == "optimal"
    assert low - slack <= solution.objective <= high + (high - low) + slack
    assert solution.lower_bound <= high + (high - low) + slack
