"""Are our verdicts on random expression trees true? Exits with 1 if one is false, or raises.

Each tree is judged by Clarabel and by CVXPY's evaluation (judge.py). Of each four seeds, two are
plain trees, one is a harsh restatement of a tree, and one has loops. A solve counts as quick if it
is optimal within 3 times Clarabel's processor time through CVXPY, plus 50 ms.
"""

import argparse
import sys
import time
import warnings
from collections import Counter
from functools import partial
from itertools import chain
from multiprocessing import Pool
from typing import NamedTuple

import numpy as np

import cvxclust as cc
from validation.support import judge
from validation.support.harsh_trees import Harsh
from validation.support.random_trees import looped_problem_of, problem_of
from validation.support.timing import timed

KINDS = ("plain", "harsh", "plain", "looped")
VERDICTS = ("optimal", "infeasible", "unbounded")


class Result(NamedTuple):
    """``fault`` is what was false, or the exception. ``is_quick`` is None if Clarabel failed."""

    seed: int
    kind: str
    backend: str
    truth: str
    status: str
    fault: str
    is_quick: bool | None = None


def check(seed, backends=("admm", "auto"), kind=None, **options):
    """Return a result for each backend."""
    kind = kind or KINDS[seed % len(KINDS)]
    with warnings.catch_warnings(action="ignore"):
        problem = (looped_problem_of if kind == "looped" else problem_of)(seed)
        status, seconds = timed(judge.clarabel_status, problem, clock=time.process_time)
        known = judge.reference(problem, status)
        harsh = Harsh(problem, known, seed) if kind == "harsh" else None
    results = []
    for backend in backends:
        status, fault, taken = _verdict(problem, harsh, known, backend, options)
        is_quick = status == "optimal" and taken <= 3 * seconds + 0.05
        is_refuted = status == "unbounded" and not fault
        is_rightly_solved = known.status == "optimal" and known.is_witness and not is_refuted
        results.append(
            Result(
                seed,
                kind,
                backend,
                known.status,
                status,
                fault,
                is_quick if is_rightly_solved else None,
            )
        )
    return results


def _verdict(problem, harsh, known, backend, options):
    """Return the status, the fault and the processor time."""
    solve = partial(cc.solve, harsh.problem if harsh else problem, backend, warm_start=False)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            warnings.simplefilter("ignore", cc.ConvergenceWarning)
            solution, seconds = timed(solve, clock=time.process_time, **options)
    except Exception as error:
        return "raised", f"{type(error).__name__}: {error}"[:200], np.inf
    judge.leave_ray(solution)
    if harsh is None:
        return str(solution.status), judge.fault(problem, solution, known), seconds
    harsh.hand_back()
    fault = judge.fault(problem, solution, known, harsh.unit, harsh.shift, harsh.extra.value)
    return str(solution.status), fault, seconds


def summary(results):
    """Return a row of the table."""
    faults = Counter("raised" if r.status == "raised" else r.fault for r in results if r.fault)
    raised, bounds = faults.pop("raised", 0), faults.pop("false bound", 0)
    verdicts = np.mean([r.status in VERDICTS for r in results])
    quick = np.mean([r.is_quick for r in results if r.is_quick is not None] or np.nan)
    return (
        f"{len(results):,} | {faults.total()} | {bounds} | {raised} | {verdicts:.2%} | {quick:.1%}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trees", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=1_000_000, help="the first seed")
    parser.add_argument("--backends", nargs="+", default=["admm", "auto"])
    parser.add_argument("--kind", choices=sorted(set(KINDS)), help="grow only this kind")
    parser.add_argument("--max-iter", type=int)
    parser.add_argument("--workers", type=int, default=1)
    options, results = parser.parse_args(), []
    one = partial(check, backends=options.backends, kind=options.kind, max_iter=options.max_iter)
    with Pool(options.workers) as pool:
        seeds = range(options.first, options.first + options.trees)
        for result in chain.from_iterable(pool.imap(one, seeds, 10)):
            results.append(result)
            if result.fault or result.status not in VERDICTS:
                print(*result[:6], sep=" | ", file=sys.stderr, flush=True)
    print("| Backend | Trees | Count | False statuses | False bounds | Raised | Verdict | Quick |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for backend in options.backends:
        own = [result for result in results if result.backend == backend]
        for kind in dict.fromkeys(result.kind for result in own):
            print(f"| {backend} | {kind} | {summary([r for r in own if r.kind == kind])} |")
        print(f"| {backend} | all | {summary(own)} |")
    sys.exit(any(result.fault for result in results))


if __name__ == "__main__":
    main()
