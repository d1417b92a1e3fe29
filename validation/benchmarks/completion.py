"""Noisy matrix completion through ``cc.solve``, certified to 1e-4, beside cmfrec.

    OPENBLAS_NUM_THREADS=1 python -m validation.benchmarks.completion [--movielens RATINGS.csv]

The problem is ``min ||seen entries of X - M||^2 / 2 + lam ||X||_*``. Our time is that of
``cc.solve`` on a new CVXPY problem: reading it, finding the rank, the certificate, and filling the
dense variable. cmfrec minimises the same objective over factors, by alternating least squares on
one thread. It is given our rank, and the fewest sweeps that bring its objective within 1e-4 of the
optimum, in the quicker of float32 and float64. It proves nothing.
"""

import argparse
import statistics
import time

import cvxpy as cp
import numpy as np
import pandas as pd
from cmfrec import CMF
from scipy import sparse

import cvxclust as cc

TOL, RANK, NOISE = 1e-4, 5, 0.5


def planted(side, seen, above_noise, seed):
    rng = np.random.default_rng(seed)
    rows, columns = np.nonzero(rng.random((side, side)) < seen)
    left, right = rng.standard_normal((2, side, RANK))
    values = np.einsum("ik,ik->i", left[rows], right[columns])
    values += NOISE * rng.standard_normal(len(rows))
    lam = above_noise * NOISE * 2 * np.sqrt(seen * side)
    name = f"{side:,} x {side:,}, {seen:.0%} seen, lambda {above_noise:g} x the noise"
    return name, sparse.coo_array((values, (rows, columns)), (side, side)), lam


def movielens(path):
    table = pd.read_csv(path)
    rows, columns = (pd.factorize(table.iloc[:, k])[0] for k in (0, 1))
    values = table.iloc[:, 2].to_numpy(float)
    data = sparse.coo_array((values - values.mean(), (rows, columns)))
    return "MovieLens, {:,} x {:,}, lambda 15".format(*data.shape), data, 15.0


def problem(data, lam, masked):
    X = cp.Variable(data.shape)
    if masked:
        seen = sparse.coo_array((np.ones(data.nnz), data.coords), data.shape).toarray()
        misfit = cp.multiply(seen, X - data.toarray())
    else:
        misfit = X[data.coords] - data.data
    return cp.Problem(cp.Minimize(cp.sum_squares(misfit) / 2 + lam * cp.normNuc(X)))


def median_time(call, prepare, options):
    times = []
    for _ in range(options.repeats):
        given, began = prepare(), options.clock()
        result = call(given)
        times.append(options.clock() - began)
    return result, statistics.median(times)


def fit(data, lam, rank, sweeps, single):
    plain = {"user_bias": False, "item_bias": False, "center": False, "finalize_chol": False}
    model = CMF(
        rank,
        lambda_=lam,
        niter=sweeps,
        use_float=single,
        nthreads=1,
        precompute_for_predictions=False,
        **plain,
    )
    return model.fit(sparse.coo_matrix(data))


def objective(data, lam, model):
    left, right = model.A_.astype(float), model.B_.astype(float)
    misfit = np.einsum("ik,ik->i", left[data.row], right[data.col]) - data.data
    core = np.linalg.qr(left, "r") @ np.linalg.qr(right, "r").T
    return misfit @ misfit / 2 + lam * np.linalg.norm(core, "nuc")


def fewest_sweeps(data, lam, rank, optimum):
    def enough(sweeps):
        return objective(data, lam, fit(data, lam, rank, sweeps, True)) <= optimum * (1 + TOL)

    low, high = 0, 8
    while not enough(high) and high < 500:
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high


def compare(name, data, lam, options):
    times = []
    for masked in (False, True):
        solution, seconds = median_time(cc.solve, lambda m=masked: problem(data, lam, m), options)
        assert solution.status == "optimal"
        times.append(seconds)
    rank = solution.factors.rank
    sweeps = fewest_sweeps(data, lam, rank, solution.objective)
    peer = min(
        median_time(lambda s: fit(data, lam, rank, sweeps, s), lambda s=single: s, options)[1]
        for single in (True, False)
    )
    ours = " | ".join(f"{1e3 * seconds:,.0f} | {peer / seconds:.2f}" for seconds in times)
    print(f"| {name} | {rank} | {1e3 * peer:,.0f} ({sweeps}) | {ours} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--movielens", help="A table of user, item and rating.")
    parser.add_argument("--seed", type=int, default=2029)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--cpu-time", action="store_true", help="For a busy machine.")
    options = parser.parse_args()
    options.clock = time.process_time if options.cpu_time else time.perf_counter
    sizes = [(2000, 0.05, 1.2), (500, 0.2, 1.2), (500, 0.2, 0.7)]
    cases = [planted(*size, options.seed) for size in sizes]
    cases += [movielens(options.movielens)] if options.movielens else []
    cc.solve(problem(*cases[1][1:], masked=False))  # Compiles the loops.
    print("| Case | Rank | cmfrec, ms (sweeps) | Indexed, ms | Ratio | Masked, ms | Ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for case in cases:
        compare(*case, options)


if __name__ == "__main__":
    main()
