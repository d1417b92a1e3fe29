"""The processor time and the memory that lowering takes, for loops and for large sparse problems.

Each problem is built first, since CVXPY's own cost is not ours. A row has the time to check and
lower it and to choose its form, the audit's part of that, and the most memory that this held. For
the large problems, both should follow the data, and not the side squared.
"""

import argparse
import time
import tracemalloc
import warnings
from unittest import mock

import cvxpy as cp
import numpy as np
from scipy import sparse

import cvxclust as cc
from cvxclust.terms.lowering import lower
from validation.support.timing import timed


def graph(n):
    rng = np.random.default_rng(0)
    edges = sparse.random_array((n, n), density=3 / n, rng=rng, format="csr")
    return edges + edges.T


def cut(n, cost, diagonal, attribute="PSD"):
    X = cp.Variable((n, n), **({attribute: True} if attribute else {}))
    rules = diagonal(X) + ([] if attribute == "PSD" else [X >> 0])
    return cp.Problem(cp.Minimize(cost(graph(n), X)), rules)


def completion(n, loss=None, rule=None):
    X, data = cp.Variable((n, n)), graph(n)
    mask = 1.0 * (data != 0)
    cost = cp.normNuc(X) + (loss(mask, X, data) if loss else 0)
    return cp.Problem(cp.Minimize(cost), [rule(mask, X, data)] if rule else [])


def of_a_vector(n, cost):
    x = cp.Variable(n)
    return cp.Problem(cp.Minimize(cost(x, np.cos(np.arange(n))) + cp.norm1(x)))


def in_a_loop(count, side, rule=None, cost=None):
    rng, X = np.random.default_rng(0), cp.Variable((side, side), PSD=True)
    cells, vectors = (
        rng.integers(side, size=(count, 2)).tolist(),
        rng.standard_normal((count, side)),
    )
    each = [(X, i, j, u) for (i, j), u in zip(cells, vectors, strict=True)]
    total = cp.sum(cp.hstack([cost(*own) for own in each])) if cost else 0
    return cp.Problem(cp.Minimize(cp.trace(X) + total), [rule(*own) for own in each if rule])


def trace(C, X):
    return cp.trace(C @ X)


def unit_diagonal(X):
    return [cp.diag(X) == 1]


def masked(mask, X, data):
    return cp.multiply(mask, X) - data


def cases(n):
    ones = np.ones(n)
    costs = {
        "trace(C @ X)": trace,
        "trace(X @ C)": lambda C, X: cp.trace(X @ C),
        "trace(C.T @ X.T) / 4": lambda C, X: cp.trace(C.T @ X.T) / 4,
        "sum(multiply(C, X))": lambda C, X: cp.sum(cp.multiply(C, X)),
        "sum(multiply(C, 1 - X))": lambda C, X: cp.sum(cp.multiply(C, 1 - X)),
        "sum(diag(C @ X))": lambda C, X: cp.sum(cp.diag(C @ X)),
        "trace(2 * (C @ X))": lambda C, X: cp.trace(2 * (C @ X)),
        "trace(C @ X) + sum(X)": lambda C, X: trace(C, X) + cp.sum(X) + ones @ X @ ones,
    }
    diagonals = {
        "X[i, i] == 1 in a loop": lambda X: [X[i, i] == 1 for i in range(n)],
        "multiply(I, X) == I": lambda X: [
            cp.multiply(sparse.eye_array(n), X) == sparse.eye_array(n)
        ],
        "trace(X) == n, X @ 1 == 0": lambda X: [cp.trace(X) == n, X @ ones == 0],
        "diag(X) <= 1, sum(X, 0) == 0": lambda X: [cp.diag(X) <= ones, cp.sum(X, axis=0) == 0],
    }
    losses = {
        "sum_squares(W * X - M)": lambda *own: cp.sum_squares(masked(*own)),
        "sum_squares(W * (X - M))": lambda W, X, M: cp.sum_squares(cp.multiply(W, X - M)),
        "norm(W * X - M, 'fro')": lambda *own: cp.norm(masked(*own), "fro"),
        "sum(huber(W * X - M))": lambda *own: cp.sum(cp.huber(masked(*own))),
        "sum(abs(W * X - M)) / 2": lambda *own: cp.sum(cp.abs(masked(*own)) / 2),
        "sum(W * square(X - M))": lambda W, X, M: cp.sum(cp.multiply(W, cp.square(X - M))),
        "sum(W * logistic(-M * X))": lambda W, X, M: cp.sum(
            cp.multiply(W, cp.logistic(-cp.multiply(M, X)))
        ),
    }
    rules = {
        "W * X == M": lambda W, X, M: cp.multiply(W, X) == M,
        "abs(W * X - M) <= 1": lambda *own: cp.abs(masked(*own)) <= 1,
        "norm(W * X - M, 'fro') <= 1": lambda *own: cp.norm(masked(*own), "fro") <= 1,
        "norm1(W * X - M) <= 1": lambda *own: cp.norm1(masked(*own)) <= 1,
    }
    vectors = {
        "sum_squares(diag(x)), 4 n": (4 * n, lambda x, v: cp.sum_squares(cp.diag(x))),
        "norm(diag(x), 'fro'), 4 n": (4 * n, lambda x, v: cp.norm(cp.diag(x), "fro")),
        "diag(x) @ v, 4 n": (4 * n, lambda x, v: cp.sum_squares(cp.diag(x) @ v - 1)),
        "trace(diag(x)), 4 n": (4 * n, lambda x, v: cp.trace(cp.diag(x)) + cp.sum(cp.diag(x))),
        "diag(diag(x)), 4 n": (4 * n, lambda x, v: cp.sum_squares(cp.diag(cp.diag(x)) - v)),
        "convolve(9 taps, x), 10 n": (10 * n, lambda x, v: cp.norm(cp.convolve(v[:9], x) - 1)),
        "convolve(v, x[:9]), 10 n": (10 * n, lambda x, v: cp.norm(cp.convolve(v, x[:9]) - 1)),
        "cumsum(x), 10 n": (10 * n, lambda x, v: cp.sum_squares(cp.cumsum(x) - v)),
    }
    loops = {
        "distances": lambda X, i, j, u: X[i, i] + X[j, j] - 2 * X[i, j] <= 1,
        "dense u @ X @ u": lambda X, i, j, u: u @ X @ u == 1,
        "norm(row) <= 1": lambda X, i, j, u: cp.norm(X[i, :3] - X[j, :3]) <= 1,
        "SOC": lambda X, i, j, u: cp.SOC(X[i, i], X[j, :3] + u[:3]),
        "2 x 2 blocks": lambda X, i, j, u: cp.bmat([[1, X[i, j]], [X[i, j], X[i, i]]]) >> 0,
        "max(row) <= X[i, i]": lambda X, i, j, u: cp.max(X[j, :3]) <= X[i, i],
    }
    found = {name: (cut, n, cost, unit_diagonal) for name, cost in costs.items()}
    found |= {name: (cut, n, trace, diagonal) for name, diagonal in diagonals.items()}
    found["X >> 0, symmetric"] = cut, n, trace, unit_diagonal, "symmetric"
    found["X >> 0, plain"] = cut, n, trace, unit_diagonal, ""
    found["X >> 0, X == X.T"] = cut, n, trace, lambda X: [*unit_diagonal(X), X == X.T], ""
    found |= {name: (completion, n, loss) for name, loss in losses.items()}
    found |= {name: (completion, n, None, rule) for name, rule in rules.items()}
    found |= {name: (of_a_vector, *own) for name, own in vectors.items()}
    found |= {f"1,000 of {name}": (in_a_loop, 1000, 200, rule) for name, rule in loops.items()}
    found["1,000 hinges"] = in_a_loop, 1000, 200, None, lambda X, i, j, u: cp.pos(1 - X[i, j])
    return found


def lowered(problem):
    found = cc.from_problem(problem).lowered
    return found.reduced, found.low_rank


def measured(build):
    """The seconds, the audit's seconds, the peak bytes, and whether it can be held as factors."""
    audits = []

    def clocked(audit):
        return lambda *given: audits.append(timed(audit, *given, clock=time.process_time)[1])

    problem = build()
    tracemalloc.start()
    try:
        lowered(problem)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    problem, names = build(), ("audit_maps", "audit_atoms")
    with mock.patch.multiple(lower, **{name: clocked(getattr(lower, name)) for name in names}):
        (_, low_rank), seconds = timed(lowered, problem, clock=time.process_time)
    return seconds, sum(audits), peak, low_rank is not None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=10_000, help="n, of the large problems")
    parser.add_argument("--only", default="", help="a part of the names to run")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", ".* too many subexpressions")
    print("| Spelling | ms | Audit, ms | MB | On factors |\n|---|--:|--:|--:|---|")
    for name, (build, *arguments) in cases(options.side).items():
        if options.only not in name:
            continue
        try:
            seconds, audit, peak, factors = measured(lambda: build(*arguments))  # noqa: B023
        except (cc.TooLargeError, MemoryError) as error:
            print(f"| `{name}` | {type(error).__name__} | | | |", flush=True)
            continue
        figures = f"{1e3 * seconds:,.1f} | {1e3 * audit:.1f} | {peak / 1e6:,.1f}"
        print(f"| `{name}` | {figures} | {'yes' if factors else 'no'} |", flush=True)


if __name__ == "__main__":
    main()
