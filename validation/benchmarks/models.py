"""A file's models on our default backend, beside CVXPY + SCS at eps = 1e-4 in the same run.

The file has ``MODELS[name](n, seed)`` and ``SMALL``, as ``support/models.py`` has. Both sides
run on one thread and are timed by the processor's clock, from the built problem to its solution.
Exits with 1 if an answer is wrong, or under nine in ten are "optimal".
"""

import argparse
import runpy
import sys
import time
import warnings
from pathlib import Path

import cvxpy as cp
import numpy as np
from threadpoolctl import threadpool_limits

import cvxclust as cc
from validation.support.timing import timed

AGREEMENT = 2e-3  # SCS at this eps is often off by 1e-3.


def peer(problem, limit, eps=1e-4):
    """SCS's objective, and whether it ended by itself. CVXPY's default compiler can crash."""
    with warnings.catch_warnings(action="ignore"):
        problem.solve("SCS", eps=eps, time_limit_secs=limit, canon_backend="SCIPY")
    return problem.value, problem.status == cp.OPTIMAL


def is_right(solution, problem, build, reference):
    """By CVXPY's own evaluation of our point, and beside SCS; tighter, if the two differ."""
    if not solution.status.solved:
        return False
    with warnings.catch_warnings(action="ignore"):
        if abs(problem.objective.value - solution.objective) > 1e-6 * abs(solution.objective):
            return False
        size = max(1.0, *(np.abs(variable.value).max() for variable in problem.variables()))
        for rule in problem.constraints[:200]:
            if np.max(np.abs(rule.violation())) > 1e-3 * max(
                size, np.abs(rule.args[-1].value).max()
            ):
                return False
    value, ended = reference
    if ended and not np.isclose(solution.objective, value, rtol=AGREEMENT, atol=1e-6):
        value, ended = peer(build(), 300, eps=1e-6)
    return not ended or bool(np.isclose(solution.objective, value, rtol=AGREEMENT, atol=1e-6))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "file", nargs="?", default=Path(__file__).parents[1] / "support" / "models.py"
    )
    parser.add_argument("--only", nargs="+", help="names of models")
    parser.add_argument("--size", type=int, default=200)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument(
        "--limit", type=float, default=60, help="seconds of SCS's iterations; 0 skips it"
    )
    options = parser.parse_args()
    found = runpy.run_path(str(options.file))
    print("| Model | Ours, s | SCS, s | Speed-up | Status | Iterations | Right |")
    print("|---|--:|--:|--:|---|--:|---|")
    ratios, optimal, right = {}, [], []
    warnings.simplefilter("ignore", cc.ConvergenceWarning)
    for name in options.only or found["MODELS"]:
        # Loads the compiled loops. The size decides the engine, and so which they are.
        cc.solve(found["MODELS"][name](options.size, 99), max_iter=5)
        for seed in options.seeds:

            def build(name=name, seed=seed):
                return found["MODELS"][name](options.size, seed)

            problem, reference, theirs = build(), (np.nan, False), np.nan
            solution, ours = timed(cc.solve, problem, clock=time.process_time)
            if options.limit:
                reference, theirs = timed(peer, build(), options.limit, clock=time.process_time)
            ratios[name, seed], capped = theirs / ours, "" if reference[1] else "> "
            optimal.append(solution.status == "optimal")
            right.append(is_right(solution, problem, build, reference))
            label = name + " (small)" * (name in found["SMALL"])
            print(
                f"| {label} | {ours:.3f} | {capped}{theirs:.1f} | {capped}{theirs / ours:.3g}x "
                f"| {solution.status} | {solution.iterations} | {'yes' if right[-1] else 'NO'} |",
                flush=True,
            )
    large = [ratio for (name, _), ratio in ratios.items() if name not in found["SMALL"]] or [np.nan]
    print(f"\n{sum(right)} of {len(right)} right, {sum(optimal)} optimal.")
    print(f"Geometric mean {np.exp(np.mean(np.log(list(ratios.values())))):.1f}x.", end=" ")
    print(f"Without the small ones {np.exp(np.mean(np.log(large))):.1f}x, least {min(large):.1f}x.")
    sys.exit(not all(right) or sum(optimal) < 0.9 * len(optimal))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
