"""One-bit comparisons to a certified gap of 1e-4: beside CVXPY + SCS, and at scale.

    python -m validation.benchmarks.one_bit [small] [scs] [scale] [--cpu-time]

Each study has rank 5. A time runs from the array of comparisons to a solution, at the lambda that
"auto" picks, given as a number. SCS runs once, at CVXPY's default settings. Each size of "scale"
runs in a process of its own, whose peak memory includes the study. Exits with 1 if a solve is not
certified, if the optima disagree, or if the ratio to SCS is under 250.
"""

import argparse
import itertools
import multiprocessing
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import cvxclust as cc
from validation.support.timing import repeated, timed

TARGET, TOL, RANK = 250, 1e-4, 5
SMALL = list(itertools.product((100, 400), (0.1, 0.0), (0.0, 1.0)))  # A user, flipped, Zipf.
SCALE = [(4_000, 4_000, 100), (7_000, 1_000, 143), (70_000, 10_000, 143)]


def small_case(per_user, flip, zipf, options):
    shape = 500, 500
    rows = cc.simulate.comparison_study(
        *shape, rank=RANK, per_user=per_user, flip=flip, zipf=zipf, seed=options.seed
    ).rows()
    lam = cc.one_bit(rows, shape=shape).lam
    solution, times = repeated(lambda: cc.one_bit(rows, lam, shape=shape).solve(), 5, options.clock)
    return solution, statistics.median(times)


def small(options):
    print("| Comparisons a user | Flipped | Items | Engine | ms |\n|--:|--:|---|---|--:|")
    passed = True
    for per_user, flip, zipf in SMALL:
        solution, seconds = small_case(per_user, flip, zipf, options)
        passed &= solution.status == "optimal"
        items, engine = "Zipf" if zipf else "uniform", solution.model.explain().engine.iloc[0]
        print(f"| {per_user} | {flip:.0%} | {items} | {engine} | {1e3 * seconds:.0f} |", flush=True)
    return passed


def scs(options):
    solution, seconds = small_case(*SMALL[0], options)
    value, slow = timed(solution.model.problem.solve, "SCS", clock=options.clock)
    apart = abs(value / solution.objective - 1)
    print(f"{1e3 * seconds:.0f} ms; SCS {slow:.0f} s; ratio {slow / seconds:,.0f}; {apart = :.0e}")
    return apart < 2 * TOL and slow / seconds >= TARGET


def draw(left, right, per_user, rng):
    """Comparisons of which a tenth are flipped, with no users x items matrix."""
    user = np.repeat(np.arange(len(left), dtype=np.int32), per_user)
    first = rng.integers(len(right), size=len(user), dtype=np.int32)
    second = (first + rng.integers(1, len(right), size=len(user), dtype=np.int32)) % len(right)
    lead = sum(a[user] * (b[first] - b[second]) for a, b in zip(left.T, right.T, strict=True))
    wins = (lead > 0) ^ (rng.random(len(user)) < 0.1)
    return np.column_stack([user, np.where(wins, first, second), np.where(wins, second, first)])


def large_case(users, items, per_user, options):
    small_case(*SMALL[0], options)  # Loads the compiled loops.
    rng = np.random.default_rng(options.seed)
    truth = rng.standard_normal((users, RANK)), rng.standard_normal((items, RANK))
    rows, began = draw(*truth, per_user, rng), options.clock()
    lam = cc.one_bit(rows).lam
    choosing, began = options.clock() - began, options.clock()
    solution = cc.one_bit(rows, lam).solve()
    seconds, iterating = options.clock() - began, solution.outcome.history[-1].seconds
    user, winner, loser = draw(*truth, 5, rng).T
    right = np.mean(solution.entries(user, winner) > solution.entries(user, loser))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(
        f"| {users:,} x {items:,} | {len(rows):,} | {solution.factors.rank} | {choosing:.1f} "
        f"| {seconds:.1f} | {iterating:.2f} | {peak:.2f} | {right:.1%} |",
        flush=True,
    )
    return solution.status == "optimal"


def scale(options):
    columns = "Comparisons | Rank | Lambda, s | Solve, s | Its iterations, s | Peak, GB | Right"
    print(f"| Users x items | {columns} |\n|---|{'--:|' * 7}", flush=True)
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        passed = [pool.submit(large_case, *size, options).result() for size in SCALE]
    return all(passed)


def main():
    # SCS comes last, since a new process inherits its parent's peak of memory.
    parts = {"small": small, "scale": scale, "scs": scs}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seed", type=int, default=2024)
    parser.add_argument("--cpu-time", action="store_true", help="For a busy machine.")
    options = parser.parse_args()
    options.clock = time.process_time if options.cpu_time else time.perf_counter
    passed = [parts[name](options) for name in options.parts]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
