"""Metric clustering to a certified gap of 1e-4: the ADMM beside pyproximal and CVXPY + SCS.

python -m validation.benchmarks.metric [standard] [hard] [scs] [--seed N]

Our time is the median of several calls of ``metric_clustering(A, lam).solve()``, with the input
checks and the certificate. The peer is pyproximal's Douglas-Rachford. Its step is tuned on the
very instance, and it stops at the first iteration that reaches the gap; neither the tuning nor
the checks of the gap count in its time. The "helped" peer also gets our starting point and
over-relaxation, in place of zero and the library's default.
"""

import argparse
import statistics

import numpy as np
import pyproximal
from pyproximal.optimization.primal import DouglasRachfordSplitting

import cvxclust as cc
from cvxclust.simulate import planted_matrix
from cvxclust.theory import TwoGroups
from validation.support.timing import timed

TOL = 1e-4
STANDARD = [(0.4, 0.8, 0.1), (0.3, 0.5, 0.2), (0.3, 0.2, 0.15)]
HARD = {
    "10 groups": ((500, 500), {"groups": 10}, 1.0),
    "groups of 450 and 50": ((500, 500), {"groups": [450, 50]}, 1.0),
    "50 x 5,000": ((50, 5000), {}, 1.0),
    "5,000 x 50": ((5000, 50), {}, 1.0),
    "answer rate 0.005": ((500, 500), {"rate": 0.005}, 0.7),
    "lambda 0.5 x default": ((500, 500), {}, 0.5),
    "lambda 0.1 x default": ((500, 500), {}, 0.1),
}


class Reached(Exception):
    pass


class Nuclear(pyproximal.Nuclear):
    """Spares the peer the objective that it computes, and does not use, before it starts."""

    def __call__(self, x):
        return 0.0


def gap(A, lam, tau, x, y):
    """The peer's gap, at the better of its two primal iterates."""
    L = x.reshape(A.shape)
    Y = (y.reshape(A.shape) - L) / tau  # On the ball, since its thresholding is exact.
    points = np.clip(L, -1, 1), np.clip(L - tau * (Y - A), -1, 1)
    primal = min(lam * np.linalg.norm(Z, "nuc") - np.vdot(A, Z) for Z in points)
    dual = -np.abs(A - Y).sum()
    return (primal - dual) / max(1, abs(primal), abs(dual))


def run_peer(A, lam, helped, tau, iterations, on_iterate=None):
    nuclear = Nuclear(A.shape, lam)
    if on_iterate:
        threshold = nuclear.prox

        def watched(y, step):
            x = threshold(y, step)
            on_iterate(x, y)
            return x

        nuclear.prox = watched
    box = pyproximal.Box(-1, 1).affine_addition(-A.ravel())
    start, eta = (tau * A.ravel(), 1.5) if helped else (np.zeros(A.size), 1.0)
    DouglasRachfordSplitting(box, nuclear, start, tau, eta=eta, niter=iterations)


def peer_iterations(A, lam, helped, tau, most):
    """How many iterations reach the gap, or else ``most`` and a fraction for the gap left."""
    gaps, count, due = [], 0, 1

    def check(x, y):
        nonlocal count, due
        count += 1
        if count in (due, most):
            gaps.append(gap(A, lam, tau, x, y))
            due += 1 if gaps[-1] < 1.5 * TOL else 1 + count // 8
            if gaps[-1] <= TOL:
                raise Reached

    try:
        run_peer(A, lam, helped, tau, most, check)
    except Reached:
        return count
    return most + min(gaps[-1], 0.99)


def peer(A, lam, helped, most):
    """Iterations and seconds at the best step, by a walk over powers of two.

    A peer that is not there after ``most`` iterations is timed for those: a lower bound.
    """
    tau = 2 / np.sqrt(np.count_nonzero(A) / A.size)
    best = peer_iterations(A, lam, helped, tau, most)
    for factor in (0.5, 2.0):
        while (count := peer_iterations(A, lam, helped, tau * factor, int(best))) < best:
            tau, best = tau * factor, count
    repeats = 3 if best < 30 else 1
    seconds = median_seconds(lambda: run_peer(A, lam, helped, tau, int(best)), repeats)
    return (f"{best}" if best <= most else f"over {most}"), seconds


def median_seconds(call, repeats):
    return statistics.median(timed(call)[1] for _ in range(repeats))


def ours(A, lam, repeats=15):
    solution = cc.metric_clustering(A, lam).solve(tol=TOL)
    assert solution.status == "optimal"
    return solution, median_seconds(lambda: cc.metric_clustering(A, lam).solve(tol=TOL), repeats)


def standard_cases(seed):
    for mismatch, rate, flip in STANDARD:
        options = {"mismatch": mismatch, "rate": rate, "flip": flip}
        planted = planted_matrix(500, 500, seed=seed, **options)
        A = planted.answers.astype(float)
        edge = np.sqrt(rate - (rate * (1 - 2 * flip)) ** 2) * 2 * np.sqrt(500)
        yield f"{mismatch}, {rate}, {flip} at 1.1 edge", A, 1.1 * edge
        delta = TwoGroups.of(planted).delta
        yield f"{mismatch}, {rate}, {flip} at 0.9 Delta", A, 0.9 * delta


def hard_cases(seed):
    for name, (shape, options, share) in HARD.items():
        A = planted_matrix(*shape, seed=seed, **{"flip": 0.2} | options).answers.astype(float)
        yield name, A, share * cc.metric_clustering(A).lam


def compare(cases, repeats, most, peers):
    names = ["Helped peer" if helped else "Peer" for helped in peers]
    columns = ["Case", "ADMM", *(f"{name} | Ratio" for name in names), "ADMM to 1e-8"]
    print(f"| {' | '.join(columns)} |\n|---|{'--:|' * (2 + 2 * len(peers))}")
    ratios = {name: [] for name in names}
    for case, A, lam in cases:
        solution, seconds = ours(A, lam, repeats)
        cells = [case, f"{1e3 * seconds:,.1f} ({solution.iterations})"]
        for name, helped in zip(names, peers, strict=True):
            count, peer_seconds = peer(A, lam, helped, most)
            ratios[name].append(peer_seconds / seconds)
            cells += [f"{1e3 * peer_seconds:,.0f} ({count})", f"{ratios[name][-1]:.1f}"]
        tight = solution.model.solve(tol=1e-8)
        reached = f"{1e3 * tight.seconds:,.0f} ({tight.iterations:,})"
        cells.append(reached if tight.status == "optimal" else f"stopped at {tight.gap:.0e}")
        print(f"| {' | '.join(cells)} |", flush=True)
    for name, found in ratios.items():
        print(
            f"{name}: geometric mean {statistics.geometric_mean(found):.1f}, least {min(found):.1f}"
        )


def compare_scs(seed):
    name, A, lam = list(standard_cases(seed))[3]
    solution, seconds = ours(A, lam)
    problem = cc.metric_clustering(A, lam).problem
    scs_seconds = median_seconds(lambda: problem.solve("SCS"), 1)
    assert abs(problem.value / solution.objective - 1) < 2 * TOL
    ratio = scs_seconds / seconds
    print(f"{name}: {1e3 * seconds:.1f} ms; CVXPY + SCS {scs_seconds:.1f} s; ratio {ratio:,.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["standard", "hard", "scs"])
    parser.add_argument("--seed", type=int, default=2028)
    arguments = parser.parse_args()
    if "standard" in arguments.parts:
        compare(standard_cases(arguments.seed), repeats=15, most=400, peers=[False, True])
    if "hard" in arguments.parts:
        compare(hard_cases(arguments.seed), repeats=3, most=100, peers=[True])
    if "scs" in arguments.parts:
        compare_scs(arguments.seed)


if __name__ == "__main__":
    main()
