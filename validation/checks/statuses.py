"""Are the statuses and the bounds true, in any units? Exits with 1 if not.

Each random problem is solved well scaled and then rescaled. The truth is Clarabel's, through CVXPY
alone, on the well-scaled one. An answer is false if its verdict differs, if its bound is over the
optimum, or if its point, taken back to the well-scaled units and evaluated by CVXPY, breaks a
constraint or misses the optimum by over 10 tolerances.
"""

import argparse
import sys
import warnings
from collections import Counter
from functools import partial
from itertools import chain
from multiprocessing import Pool
from typing import NamedTuple

import cvxpy as cp
import numpy as np

import cvxclust as cc
from validation.support.random_problems import TOL, both, clarabel

VERDICTS = ("optimal", "converged", "infeasible", "unbounded")
SLACK, LEAST_SHARE = 10 * TOL, 0.99


class Result(NamedTuple):
    seed: int
    rescaled: bool
    truth: str
    status: str
    fault: str
    iterations: int


def check(seed, backend="admm", **options):
    """A result for each of the two statements; none if Clarabel reaches no clear verdict."""
    plain, rescaled = both(seed)
    truth, optimum = clarabel(plain.problem), plain.problem.value
    if truth == "unbounded":  # Clarabel says so of a problem that is infeasible as well.
        found = clarabel(cp.Problem(cp.Minimize(0), plain.problem.constraints))
        truth = truth if found == "optimal" else found
    if truth not in VERDICTS:
        return []
    results = []
    for built in (plain, rescaled):
        with warnings.catch_warnings(action="ignore", category=cc.ConvergenceWarning):
            solution = cc.solve(built.problem, backend, tol=TOL, **options)
        fault = find_fault(solution, built, plain, truth, optimum)
        status = str(solution.status)
        results.append(Result(seed, built is rescaled, truth, status, fault, solution.iterations))
    return results


def find_fault(solution, built, plain, truth, optimum):
    if solution.status in VERDICTS and solution.status.replace("converged", "optimal") != truth:
        return "false status"
    if truth == "unbounded" and solution.lower_bound > -np.inf:
        return "false bound"
    if truth != "optimal":
        return ""
    if solution.lower_bound / built.unit > optimum + 1e-6 * max(1, abs(optimum)):
        return "false bound"
    if not solution.status.solved:
        return ""
    for (ours, unit), (theirs, _) in zip(built.variables, plain.variables, strict=True):
        theirs.save_value(unit * ours.value)
    if not abs(plain.problem.objective.value - optimum) <= SLACK * max(abs(optimum), 0.01):
        return "wrong objective"
    for rule in plain.problem.constraints:
        size = max(1.0, *(np.abs(side.value).max() for side in (*rule.args, *rule.variables())))
        if not np.max(rule.violation()) <= SLACK * size:
            return "infeasible point"
    return ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=100_000, help="the first seed")
    parser.add_argument("--backend", default="admm")
    parser.add_argument("--max-iter", type=int)
    parser.add_argument("--workers", type=int, default=2)
    options, results = parser.parse_args(), []
    seeds = range(options.first, options.first + options.problems)
    one = partial(check, backend=options.backend, max_iter=options.max_iter)
    with Pool(options.workers) as pool:
        for result in chain.from_iterable(pool.imap(one, seeds, 10)):
            results.append(result)
            if result.fault or result.status != result.truth:
                print(result, file=sys.stderr, flush=True)
    counts = Counter((r.truth, r.status, r.rescaled) for r in results)
    print("| Clarabel | Ours | Well scaled | Rescaled |\n|---|---|--:|--:|")
    for truth, status in sorted({key[:2] for key in counts}):
        plain, rescaled = (counts[truth, status, flag] for flag in (False, True))
        print(f"| {truth} | {status} | {plain:,} | {rescaled:,} |")
    faults, share = (
        sum(bool(r.fault) for r in results),
        np.mean([r.status in VERDICTS for r in results]),
    )
    steps = np.percentile([r.iterations for r in results], [50, 90, 99])
    print(f"\n{options.problems - len(results) // 2} problems had no clear truth. {faults} faults.")
    print(f"{share:.2%} have a verdict. Iterations at 50%, 90% and 99%: {steps.round()}.")
    sys.exit(bool(faults or share < LEAST_SHARE))


if __name__ == "__main__":
    main()
