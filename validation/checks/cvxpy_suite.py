"""Are our verdicts true on the problems of CVXPY's own tests? Exits with 1 if one is not.

The tests are those of the installed CVXPY, run by pytest. Each continuous DCP problem that one of
them solves is then solved by us too, and judged by Clarabel and CVXPY's evaluation (judge.py). An
error of ours that names its cause is counted as a refusal. Other arguments are passed to pytest.
"""

import argparse
import contextlib
import io
import logging
import os
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import cvxpy as cp
import pytest

import cvxclust as cc
from validation.support import judge

TESTS = Path(cp.__file__).parent / "tests"
OTHER_KINDS = ("gp", "qcp", "nlp")
# At s = 0 CVXPY evaluates a perspective as 0, whatever its recession function says.
CANNOT_BE_JUDGED = ("test_s_eq_0",)
VERDICTS = ("optimal", "infeasible", "unbounded")


class Shadow:
    """Takes the place of ``Problem.solve``, and counts how each of our solves ends."""

    def __init__(self, backend, **options):
        self.backend, self.options = backend, options
        self.original = cp.Problem.solve
        self.counts = Counter()
        self.is_solving = False  # CVXPY solves problems of its own to evaluate some atoms.

    def solve(self, problem, *arguments, **options):
        if self.is_solving:
            return self.original(problem, *arguments, **options)
        self.is_solving = True
        try:
            result = self.original(problem, *arguments, **options)
            is_ours = not any(options.get(kind) for kind in OTHER_KINDS) and problem.is_dcp()
            if is_ours and not problem.is_mixed_integer() and not _has_finite_set(problem):
                with _values_kept(problem), warnings.catch_warnings(action="ignore"):
                    self._count(*self._judged(cp.Problem(problem.objective, problem.constraints)))
            return result
        finally:
            self.is_solving = False

    def _judged(self, problem):
        known = judge.reference(problem)
        try:
            solution = cc.solve(problem, self.backend, warm_start=False, **self.options)
        except (cc.UnsupportedError, cc.InputError) as error:
            return "refused", str(error)
        except Exception as error:
            return "FAULT: raised", f"{type(error).__name__}: {error}"
        if any(name in os.environ["PYTEST_CURRENT_TEST"] for name in CANNOT_BE_JUDGED):
            return "not judged", str(solution)
        judge.leave_ray(solution)
        if fault := judge.fault(problem, solution, known):
            return f"FAULT: {fault}", f"{solution}, for {known}"
        return str(solution.status), f"{solution.reason} Clarabel: {known.status}."

    def _count(self, ending, detail):
        self.counts[ending] += 1
        if ending not in VERDICTS:
            test = os.environ["PYTEST_CURRENT_TEST"].rpartition("/")[2]
            print(f"{test} | {ending} | {detail[:300]}", file=sys.__stderr__, flush=True)


def _has_finite_set(problem):
    return any(isinstance(rule, cp.FiniteSet) for rule in problem.constraints)


@contextlib.contextmanager
def _values_kept(problem):
    """The test goes on to check the values that its own solve left."""
    leaves = [*problem.variables(), *(y for x in problem.constraints for y in x.dual_variables)]
    values = [leaf._value for leaf in leaves]
    try:
        yield
    finally:
        for leaf, value in zip(leaves, values, strict=True):
            leaf._value = value


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--max-iter", type=int, default=5000)
    parser.add_argument("--time-limit", type=float, default=30.0, help="seconds, for each problem")
    parser.add_argument("--files", nargs="+", default=["test_*.py"], help="patterns of test files")
    options, others = parser.parse_known_args()
    shadow = Shadow(options.backend, max_iter=options.max_iter, time_limit=options.time_limit)
    cp.Problem.solve = lambda *arguments, **options: shadow.solve(*arguments, **options)
    logging.getLogger("__cvxpy__").disabled = True
    files = sorted(str(path) for pattern in options.files for path in TESTS.glob(pattern))
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),  # Some of the tests write files.
        contextlib.redirect_stdout(report := io.StringIO()),
    ):
        settings = ["-c", os.devnull, "--rootdir", folder, "-p", "no:cacheprovider"]
        pytest.main([*files, *settings, "--capture=sys", "--tb=no", "-q", *others])
    print(f"CVXPY's own tests: {report.getvalue().strip().splitlines()[-1]}\n")
    print("| Ours | Problems |\n|---|--:|")
    for ending, count in shadow.counts.most_common():
        print(f"| {ending} | {count:,} |")
    sys.exit(not shadow.counts or any(ending.startswith("FAULT") for ending in shadow.counts))


if __name__ == "__main__":
    main()
