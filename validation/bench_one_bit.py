"""Time the one-bit ADMM to a certified gap of 1e-4, beside CVXPY + SCS in the same run.

    python validation/bench_one_bit.py [--side 500] [--scs CASE ... | --scs] [--eps E] [--cpu-time]

Each case is rank 5, at the lambda that "auto" picks, given as a number. Both times run from the
array of comparisons to a solution. SCS runs once at CVXPY's default settings, and its answer is
then judged by the same certificate. Exits with 1 if the optima disagree or, at the full size, if
a ratio is under 250.
"""

import argparse
import itertools
import sys
import time

import numpy as np
import pandas as pd
from timing import repeated

import cvxclust as cc

TARGET, TOL = 250, 1e-4
CASES = list(itertools.product((100, 400), (0.1, 0.0), (0.0, 1.0)))  # per user, flipped, Zipf


def time_admm(rows, lam, shape, clock, repeats):
    def solve():
        return cc.one_bit(rows, lam, shape=shape).solve(tol=TOL)

    solution, times = repeated(solve, repeats, clock)
    return solution, float(np.median(times))


def time_scs(rows, lam, shape, clock, eps):
    import cvxpy  # noqa: F401  (The import is not timed.)

    began = clock()
    model = cc.one_bit(rows, lam, shape=shape)
    model.problem.solve("SCS", **({"eps": eps} if eps else {}))
    seconds = clock() - began
    return model.assess(model.formulation.read_pair(model.variables, model.statement)), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=500)
    parser.add_argument("--scs", type=int, nargs="*", default=[0], choices=range(len(CASES)))
    parser.add_argument("--eps", type=float, help="SCS's tolerance, if not CVXPY's default.")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--seed", type=int, default=2024)
    parser.add_argument("--cpu-time", action="store_true", help="For a busy machine.")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else time.perf_counter
    shape, lines, failed = (options.side,) * 2, [], False
    for number, (per_user, flip, zipf) in enumerate(CASES):
        rows = cc.simulate.comparison_study(
            *shape, rank=5, per_user=per_user, flip=flip, zipf=zipf, seed=options.seed
        ).rows()
        lam = cc.one_bit(rows, shape=shape).lam
        solution, seconds = time_admm(rows, lam, shape, clock, options.repeats)
        failed |= solution.status != "optimal"
        line = {"per_user": per_user, "flip": flip, "zipf": zipf, "lam": lam}
        line |= {"iterations": solution.iterations, "gap": solution.gap, "admm_ms": 1e3 * seconds}
        if number in options.scs:
            scs, slow = time_scs(rows, lam, shape, clock, options.eps)
            apart = abs(scs.objective - solution.objective) / solution.objective
            line |= {"scs_s": slow, "scs_gap": scs.gap, "apart": apart, "ratio": slow / seconds}
            failed |= apart > TOL + scs.gap or (options.side >= 500 and line["ratio"] < TARGET)
        lines.append(line)
    table = pd.DataFrame(lines).rename_axis("case")
    print(table.to_string(float_format="{:.4g}".format, na_rep="-"))
    if options.scs:
        worst = 1e3 * table["scs_s"].min() / table["admm_ms"].max()
        print(f"The fastest SCS solve over the slowest ADMM case: {worst:.0f}x (target {TARGET}x).")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
