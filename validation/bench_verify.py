"""Time proofs beside uncertified conic solves, and count how often they succeed.

    python validation/bench_verify.py [small] [large] [unique] [width] [--scs-seconds N]

A proof's time includes the ADMM solve that it starts from. Exits with 1 if a target is missed.
"""

import argparse
import sys
import warnings

import numpy as np
from timing import timed

import cvxclust as cc
from cvxclust.simulate import comparison_study, planted_matrix
from cvxclust.theory import TwoGroups


def race(side, designs, solver, **options):
    print(
        f"\n{side} x {side}: mismatch, r, q | lambda | proof s | {solver} s | ratio | width | "
        "signs proved | people proved | unique"
    )
    passed = True
    for (mismatch, rate, flip), rule in designs:
        planted = planted_matrix(side, side, mismatch=mismatch, rate=rate, flip=flip, seed=7)
        lam = "auto" if rule == "auto" else 0.9 * TwoGroups.of(planted).delta
        model = cc.metric_clustering(planted.answers, lam)
        proof, ours = timed(lambda model=model: cc.verify(model.solve()))
        problem = model.problem
        _, theirs = timed(problem.solve, solver, **options)
        # A solver that was cut off would have taken longer still.
        status = problem.solver_stats.extra_stats["info"]["status"] if solver == "SCS" else ""
        more = ">" if "time_limit" in status else ""
        print(
            f"{mismatch}, {rate}, {flip} | {rule} | {ours:.3f} | {more}{theirs:.1f} | "
            f"{more}{theirs / ours:.1f} | {proof.width:.0e} | {np.mean(proof.signs != 0):.1%} | "
            f"{proof.people()['group'].notna().mean():.0%} | {proof.unique}",
            flush=True,
        )
        passed &= ours < theirs and proof.outcome == "proved"
    return passed


def small(_):
    designs = [
        ((0.4, 0.9, 0.05), "auto"),
        ((0.4, 0.8, 0.1), "0.9 Delta"),
        ((0.3, 0.5, 0.2), "auto"),
    ]
    return race(30, designs, "CLARABEL")


def large(settings):
    designs = [((0.3, 0.5, 0.2), "auto"), ((0.3, 0.5, 0.2), "0.9 Delta")]
    limit = {"time_limit_secs": settings.scs_seconds} if settings.scs_seconds else {}
    return race(settings.side, designs, "SCS", **limit)


def unique(settings):
    """A tight solve says which optima are +-1. The proof starts from a default solve."""
    random, proved = np.random.default_rng(2027), []
    for seed in range(1000, 1000 + settings.instances):
        mismatch, rate, flip = random.uniform((0.2, 0.5, 0), (0.5, 1, 0.15))
        planted = planted_matrix(60, 60, mismatch=mismatch, rate=rate, flip=flip, seed=seed)
        model = cc.metric_clustering(planted.answers)
        model = model.with_lam(model.lam * random.uniform(0.6, 1.3))
        solution = model.solve()
        if np.abs(model.solve(tol=1e-8, warm_start=solution).matrix).min() >= 1 - 1e-4:
            proved.append(cc.verify(solution).unique)
    print(
        f"\n60 x 60: of {settings.instances} planted instances, {len(proved)} have a +-1 optimum, "
        f"and {sum(proved)} of those are proved unique"
    )
    return np.mean(proved) >= 0.95


def width(settings):
    random, passed = np.random.default_rng(2028), True

    def answers():
        shape, rate = random.integers(4, 31, size=2), random.uniform(0.3, 1)
        return random.choice([-1, 0, 1], shape, p=[0.4 * rate, 1 - rate, 0.6 * rate])

    def comparisons(flip):
        users, items, seed = random.integers((3, 6, 0), (16, 16, 10**6))
        return comparison_study(users, items, rank=2, per_user=15, flip=flip, seed=seed).rows()

    def scaled(model):
        return model.with_lam(model.lam * random.uniform(0.3, 1.2))

    print("\nSides up to 30: model | instances | median width | worst | at most 1e-9")
    for name, make in {
        "metric_clustering": lambda: cc.metric_clustering(answers()),
        "outlier_merge": lambda: cc.outlier_merge(answers(), gamma=random.uniform(1, 4)),
        "one_bit": lambda: cc.one_bit(comparisons(0.1)),
        "one_bit, hard": lambda: cc.one_bit(comparisons(0), hard=True),
    }.items():
        widths = [cc.verify(scaled(make()).solve()).width for _ in range(settings.instances // 5)]
        narrow = np.count_nonzero(np.less_equal(widths, 1e-9))
        print(f"{name} | {len(widths)} | {np.median(widths):.0e} | {max(widths):.0e} | {narrow}")
        passed &= narrow == len(widths)
    return passed


PARTS = {part.__name__: part for part in (small, large, unique, width)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--side", type=int, default=500, help="of the large instances")
    parser.add_argument("--instances", type=int, default=500)
    parser.add_argument("--scs-seconds", type=float, help="cut SCS off after this long")
    settings = parser.parse_args()
    if unknown := set(settings.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    warnings.filterwarnings("ignore", "Solution may be inaccurate")
    for lam in (1.0, 2.3):  # Imports and compiled kernels, for both sides.
        model = cc.metric_clustering(planted_matrix(8, 8).answers, lam)
        cc.verify(model.solve())
        model.problem.solve("CLARABEL")
    missed = [name for name in settings.parts or PARTS if not PARTS[name](settings)]
    print(f"\nMissed: {', '.join(missed)}" if missed else "\nEvery target is met.")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
