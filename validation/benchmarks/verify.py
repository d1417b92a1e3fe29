"""Time proofs beside uncertified conic solves, and count how often they succeed.

    python -m validation.benchmarks.verify [small] [large] [unique] [width] [programs] [certify]

--models FILE adds the MODELS of a file, by name and of (n, seed), to the gallery's. A proof's
time includes the solve that it starts from. Times are the processor's, so set OMP_NUM_THREADS=1,
OPENBLAS_NUM_THREADS=1 and NUMBA_NUM_THREADS=1. Exits with 1 if a target is missed.
"""

import argparse
import runpy
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import cvxpy as cp
import numpy as np

import cvxclust as cc
from cvxclust.simulate import comparison_study, planted_matrix
from cvxclust.theory import TwoGroups
from validation.support import timing

timed = partial(timing.timed, clock=time.process_time)


def header(*columns):
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def race(side, designs, solver, **options):
    columns = "Size", "Mismatch, r, q", "Lambda", "Proof, s", "Peer, s", "Ratio", "Width"
    header(*columns, "Signs proved", "People with all signs proved", "Unique")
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
            f"| {side} x {side} | {mismatch}, {rate}, {flip} | {rule} | {ours:.3f} | "
            f"{solver} {more}{theirs:.1f} | "
            f"{more}{theirs / ours:.1f} | {proof.width:.0e} | {np.mean(proof.signs != 0):.1%} | "
            f"{proof.people()['group'].notna().mean():.0%} | {proof.unique} |",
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

    header("Model", "Instances", "Median width", "Worst", "At most 1e-9")
    for name, make in {
        "metric_clustering": lambda: cc.metric_clustering(answers()),
        "outlier_merge": lambda: cc.outlier_merge(answers(), gamma=random.uniform(1, 4)),
        "one_bit": lambda: cc.one_bit(comparisons(0.1)),
        "one_bit, hard": lambda: cc.one_bit(comparisons(0), hard=True),
    }.items():
        widths = [cc.verify(scaled(make()).solve()).width for _ in range(settings.instances // 5)]
        narrow = np.count_nonzero(np.less_equal(widths, 1e-9))
        figures = f"{np.median(widths):.0e} | {max(widths):.0e} | {narrow}"
        print(f"| {name} | {len(widths)} | {figures} |")
        passed &= narrow == len(widths)
    return passed


def gallery(size):
    paths = sorted(Path(__file__).parents[2].glob("problems/*.py"))
    return {path.stem: partial(runpy.run_path(str(path))["build"], size) for path in paths}


def as_model(built):
    return cc.from_problem(built) if isinstance(built, cp.Problem) else built


def programs(settings):
    """At n = 12, an enclosure of relative width 1e-6 in the time of 100 Clarabel solves."""
    sets = {"The gallery": (gallery(12), 1.0)}
    if settings.models:
        models = runpy.run_path(settings.models)["MODELS"].items()
        sets["Models"] = {name: partial(make, 12, settings.seed) for name, make in models}, 0.9
    header("Set", "Models", "Enclosed", "Median width", "Worst", "Median time", "Worst", "The rest")
    passed = True
    for title, (makers, share) in sets.items():
        found = {}
        for name, make in makers.items():
            if any(variable.is_complex() for variable in as_model(make()).problem.variables()):
                continue
            try:
                cc.verify(as_model(make()).solve(), max_iter=5)  # Loads its compiled loops.
                proof, ours = timed(lambda model=make(): cc.verify(as_model(model).solve()))  # noqa: B008
            except cc.UnsupportedError:
                found[name] = np.inf, np.inf
                continue
            size = max(abs(proof.lower), abs(proof.upper))  # No floor of 1, unlike proof.width.
            relative = float((proof.upper - proof.lower) / size) if size < np.inf else np.inf
            found[name] = relative, ours / timed(as_model(make()).problem.solve, "CLARABEL")[1]
        good = {name: pair for name, pair in found.items() if pair[0] <= 1e-6 and pair[1] < 100}
        widths, ratios = np.array(list(good.values())).T
        rest = ", ".join(f"{name} ({found[name][0]:.0e})" for name in found if name not in good)
        print(
            f"| {title} | {len(found)} | {len(good)} | {np.median(widths):.0e} | "
            f"{widths.max():.0e} | {np.median(ratios):.1f} | {ratios.max():.0f} | {rest} |"
        )
        passed &= len(good) >= share * len(found)
    return passed


def certify(settings):
    """A candidate that was solved to 1e-6, beside a cold solve. The least of three times."""
    header("Problem", "Cold solve, s", "Certify, s", "Ratio", "Status")
    passed = True
    for name, make in gallery(settings.certify_side).items():
        model = as_model(make())
        good = dict(model.solve(tol=1e-6).pair.primal)
        runs = [(timed(model.solve)[1], *timed(cc.certify, model, good)) for _ in range(3)]
        cold, ours, status = min(r[0] for r in runs), min(r[2] for r in runs), runs[0][1].status
        print(f"| {name} | {cold:.3f} | {ours:.3f} | {ours / cold:.2f} | {status} |", flush=True)
        passed &= ours <= cold and status == "optimal"
    return passed


PARTS = {part.__name__: part for part in (small, large, unique, width, programs, certify)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--side", type=int, default=500, help="of the large instances")
    parser.add_argument("--instances", type=int, default=500)
    parser.add_argument("--scs-seconds", type=float, help="cut SCS off after this long")
    parser.add_argument("--models", metavar="FILE")
    parser.add_argument("--seed", type=int, default=0, help="of the models")
    parser.add_argument("--certify-side", type=int, default=200)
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
