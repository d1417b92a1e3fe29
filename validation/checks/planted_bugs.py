"""Does ``diagnose()`` find a planted bug, and does it ever name a wrong one?

    python -m validation.checks.planted_bugs [--seeds 3] [--side 30] [--show]

Each family yields a model and the answers of faulty solvers. A bug is *named* if a test confirmed
its cause, and *located* if the table only points to the right place, rank or constraint. An early
stop has no cause to confirm, so it is located if nothing is named. Exits with 1 if a bug is missed,
or a cause is named that is not true of it.
"""

import argparse
import sys
import time
import warnings
from collections import Counter
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import pandas as pd

import cvxclust as cc
from validation.support.timing import timed


class Bug(NamedTuple):
    """``check`` is the row that should show it, with this place or figure where one is known."""

    name: str
    candidate: object
    check: str = ""
    value: object = None


def solved(problem, **options):
    """A stand-in for a user's solver that is right but for its statement of the problem."""
    with warnings.catch_warnings(action="ignore", category=cc.ConvergenceWarning):
        return cc.solve(problem, "admm", **{"tol": 1e-5, "warm_start": False} | options).pair.primal


def shrunk(matrix, threshold, rank=None):
    U, s, Vt = np.linalg.svd(matrix, full_matrices=False)
    return (U[:, :rank] * np.maximum(s[:rank] - threshold, 0)) @ Vt[:rank]


def completion(rng, side):
    """Soft-impute, on a labelled square matrix."""
    M = rng.standard_normal((side, 4)) @ rng.standard_normal((4, side))
    M += 0.3 * rng.standard_normal(M.shape)
    seen, lam, X = rng.random(M.shape) < 0.6, 0.5 * side**0.5, cp.Variable(M.shape, name="X")
    problem = cp.Problem(cp.Minimize(cp.sum_squares((X - M)[seen]) / 2 + lam * cp.normNuc(X)))
    names = [f"user {i}" for i in range(side)], [f"film {j}" for j in range(side)]

    def impute(M=M, seen=seen, lam=lam, rank=None, steps=400):
        Z = np.zeros(M.shape)
        for _ in range(steps):
            Z = shrunk(np.where(seen, M, Z), lam, rank)
        return pd.DataFrame(Z, *names)

    last = np.arange(side) == side - 1
    yield problem
    yield Bug("lambda doubled", impute(lam=2 * lam), "lam", 2 * lam)
    yield Bug("lambda times the rate", impute(lam=0.6 * lam), "lam", 0.6 * lam)
    yield Bug("last row dropped", impute(seen=seen & ~last[:, None]), "row", names[0][-1])
    yield Bug("last column dropped", impute(seen=seen & ~last), "column", names[1][-1])
    yield Bug("a row's signs", impute(M=np.where(last[:, None], -M, M)), "row", names[0][-1])
    yield Bug("transposed data", impute(M=M.T, seen=seen.T), "transpose")
    yield Bug("rank cap", impute(rank=2), "rank", 2)
    yield Bug("negated", -impute(), "scale")
    yield Bug("rows shuffled", impute().to_numpy()[rng.permutation(side)], "order of rows")
    yield Bug("zeros as data", impute(M=M * seen, seen=np.ones(M.shape, bool)))
    for steps in (1, 3, 8):
        yield Bug("early stop", impute(steps=steps))


def votes(rng, side):
    """Douglas-Rachford for metric clustering, with weights that make its optimum unique."""
    A = cc.simulate.planted_matrix(side, side - 6, rate=0.7, flip=0.2, seed=rng).answers
    W = rng.uniform(0.5, 1.5, A.shape)
    frame = pd.DataFrame(A, [f"p{i}" for i in range(side)], [f"q{j}" for j in range(side - 6)])
    model = cc.metric_clustering(frame, 0.9 * side**0.5, weights=W)

    def split(A=W * A, lam=model.lam, top=1, steps=1500):
        state = np.zeros(A.shape)
        for _ in range(steps):
            low_rank = shrunk(state, lam)
            L = np.clip(2 * low_rank - state + A, -1, top)
            state += L - low_rank
        return L

    yield model
    yield Bug("lambda times 1.4", split(lam=1.4 * model.lam), "lam", 1.4 * model.lam)
    yield Bug("lambda halved", split(lam=model.lam / 2), "lam", model.lam / 2)
    yield Bug("first row dropped", split(A=W * A * (np.arange(side) > 0)[:, None]), "row", "p0")
    yield Bug("a wrong bound", split(top=1.5), "constraint")
    yield Bug("weights ignored", split(A=1.0 * A))
    yield Bug("reshaped", split().ravel("F").reshape(A.shape), "layout by rows")
    for steps in (3, 10):
        yield Bug("early stop", split(steps=steps))


def max_cut(rng, side):
    """The mixing method, whose factor is the candidate."""
    W = np.triu(rng.random((2 * side, 2 * side)) < 0.2, 1) * rng.uniform(0.5, 1.5, (2 * side,) * 2)
    W, X = W + W.T, cp.Variable(W.shape, PSD=True, name="X")
    problem = cp.Problem(cp.Maximize(cp.vdot(np.diag(W.sum(1)) - W, X) / 4), [cp.diag(X) == 1])

    def mixing(W=W, rank=12, sweeps=400):
        R = rng.standard_normal((len(W), rank))
        R /= np.linalg.norm(R, axis=1, keepdims=True)
        for row in np.tile(np.arange(len(W)), sweeps):
            R[row] = -W[row] @ R / np.linalg.norm(W[row] @ R)
        return R

    yield problem
    yield Bug("rank cap", cc.low_rank(mixing(rank=2)), "rank", 2)
    signs = np.where(np.arange(len(W)) == 7, -1, 1)
    yield Bug("a node's signs", cc.low_rank(mixing(W=signs[:, None] * W * signs)), "row", 7)
    yield Bug("weights ignored", cc.low_rank(mixing(W=1.0 * (W > 0))))
    long = mixing() * np.where(np.arange(len(W)) == 5, 1.2, 1)[:, None]
    yield Bug("a row not normalised", cc.low_rank(long), "row", 5)
    for sweeps in (1, 6):
        yield Bug("early stop", cc.low_rank(mixing(sweeps=sweeps)))


def robust(rng, side):
    """Three terms in two variables, with a constraint on each."""
    M = rng.random((side, 3)) @ rng.random((3, side - 5)) * 3
    M += 0.2 * rng.standard_normal(M.shape) + 6 * (rng.random(M.shape) < 0.05)
    L, S = cp.Variable(M.shape, name="L"), cp.Variable(M.shape, name="S")
    mu = cp.Parameter(nonneg=True, name="mu", value=0.4)

    def stated(lam=1.5, mu=mu, cap=4.0, tied=True):
        cost = cp.sum_squares(L + S - M) / 2 + lam * cp.normNuc(L) + mu * cp.norm1(S)
        rules = [(cap >= L).set_label("cap"), (L[0] == L[1]).set_label("tied")]
        return cp.Problem(cp.Minimize(cost), rules[: 1 + tied])

    right = solved(stated())
    yield stated()
    yield Bug("lambda tripled", solved(stated(lam=4.5)), "lam", 4.5)
    yield Bug("mu halved", solved(stated(mu=0.2)), "mu", 0.2)
    yield Bug("mu halved, L alone", {"L": solved(stated(mu=0.2))["L"]}, "mu", 0.2)
    yield Bug("no cap", solved(stated(cap=np.inf)), "constraint")
    yield Bug("no tie", solved(stated(tied=False)), "constraint")
    yield Bug("S negated", {"L": right["L"], "S": -right["S"]}, "scale")
    spiked = right["S"] + 3 * np.outer(np.arange(side) == 4, np.arange(side - 5) == 7)
    yield Bug("one entry overwritten", {"L": right["L"], "S": spiked}, "entry", (4, 7))
    yield Bug("early stop", solved(stated(), max_iter=8))


def kernel(rng, side):
    """A centred Gram matrix from noisy distances, with a trace penalty."""
    points, (i, j) = rng.standard_normal((side, 3)), np.triu_indices(side, 1)
    i, j = (x[np.random.default_rng(side).random(len(x)) < 0.5] for x in (i, j))
    distances = np.square(points[i] - points[j]).sum(1) + rng.standard_normal(len(i))
    K, free = (cp.Variable((side, side), name="K", **{k: True}) for k in ("PSD", "symmetric"))

    def stated(K=K, weight=20.0, kept=slice(None)):
        errors = (K[i, i] + K[j, j] - 2 * K[i, j] - distances)[kept]
        ridge = cp.sum_squares(K) / 2
        cost = cp.sum_squares(errors) + ridge + weight * cp.trace(K)
        return cp.Problem(cp.Minimize(cost), [cp.sum(K, axis=0) == 0])

    values, vectors = np.linalg.eigh(solved(stated(), tol=1e-7)["K"])
    yield stated()
    yield Bug("trace weight", solved(stated(weight=70.0)), "the weight of Trace(K)", 70)
    yield Bug("no trace term", solved(stated(weight=0.0)), "the weight of Trace(K)", 0)
    yield Bug("no projection", solved(stated(K=free)), "constraint")
    yield Bug("cut to two", cc.low_rank(vectors[:, -2:] * np.sqrt(values[-2:])), "rank", 2)
    yield Bug("a point dropped", solved(stated(kept=(i != 3) & (j != 3))), "row", 3)
    yield Bug("early stop", solved(stated(), max_iter=6))


FAMILIES = completion, votes, max_cut, robust, kernel


def verdict(bug, table):
    """Return "named", "located", "missed" or "wrong"."""
    causes = set(table.index[table.cause.fillna(False)])
    if causes - {bug.check}:
        return "wrong"
    if not bug.check:
        return "located"
    if bug.check not in table.index:
        return "missed"
    row = table.loc[[bug.check]].iloc[0]
    if bug.check in ("row", "column", "entry", "constraint"):
        is_right = bug.value in (None, row.place)
    elif "any larger" in row.note:
        is_right = row.candidate <= 1.05 * bug.value
    else:
        is_right = bug.value is None or abs(row.candidate - bug.value) <= 0.05 * bug.value
    if causes:
        return "named" if is_right else "wrong"
    return "located" if is_right else "missed"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--side", type=int, default=30)
    parser.add_argument("--show", action="store_true", help="print every reason")
    options, counts, ratios = parser.parse_args(), Counter(), []
    for family in FAMILIES:
        for seed in range(options.first, options.first + options.seeds):
            model, *bugs = family(np.random.default_rng(seed), options.side)
            whole = model if isinstance(model, cc.Model) else cc.from_problem(model)
            solves = [timed(whole.solve, warm_start=False, clock=time.process_time) for _ in "12"]
            for bug in bugs:
                judged = cc.certify(model, bug.candidate)
                table, seconds = timed(judged.diagnose, clock=time.process_time)
                found = "harmless" if judged.status.solved else verdict(bug, table)
                counts[found] += 1
                ratios += [] if judged.status.solved else [seconds / solves[1][1]]
                if options.show or found in ("missed", "wrong"):
                    title = f"{family.__name__} {seed}, {bug.name}: {found} in {seconds:.2f} s"
                    print(f"{title}\n    {judged.reason}", flush=True)
    print(", ".join(f"{count} {name}" for name, count in counts.most_common()))
    median, most = np.quantile(ratios, [0.5, 0.95])
    print(
        f"A diagnosis takes {median:.0f} cold solves at the median, {most:.0f} at the 95th centile"
    )
    return int(counts["missed"] + counts["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
