"""Twenty low-rank models from the literature, in CVXPY, on synthetic data.

``MODELS[name](n, seed)`` is a problem. Those in ``SMALL`` cap a side of their matrix far under n.
"""

import cvxpy as cp
import numpy as np

MODELS = {}
SMALL = {
    "state_tomography",
    "multinomial_regression",
    "system_identification",
    "blind_deconvolution",
}


def model(build):
    MODELS[build.__name__] = lambda n, seed: build(n, np.random.default_rng(seed))
    return build


def planted(rng, rows, columns, rank=3):
    return rng.standard_normal((rows, rank)) @ rng.standard_normal((rank, columns)) / np.sqrt(rank)


def blocks(rng, n, groups, inside=0.6, across=0.15):
    label = np.arange(n) % groups
    edges = np.triu(rng.random((n, n)) < np.where(label[:, None] == label, inside, across), 1)
    return 1.0 * (edges + edges.T)


def minimise(cost, *rules):
    return cp.Problem(cp.Minimize(cost), list(rules))


@model
def two_communities(n, rng):
    A = blocks(rng, n, 2)
    X = cp.Variable((n, n), symmetric=True)
    return cp.Problem(cp.Maximize(cp.trace((A - A.mean()) @ X)), [X >> 0, cp.diag(X) == 1])


@model
def block_model(n, rng):
    A, X = blocks(rng, n, 4), cp.Variable((n, n), PSD=True)
    rules = [X >= 0, cp.diag(X) == 1, cp.sum(X, axis=1) == n / 4]
    return cp.Problem(cp.Maximize(cp.sum(cp.multiply(A, X))), rules)


@model
def sparse_pca(n, rng):
    spike = (np.arange(n) < max(3, n // 10)) * 0.8
    C = np.cov(rng.standard_normal((n, 2 * n)) + np.outer(spike, rng.standard_normal(2 * n)))
    X = cp.Variable((n, n), PSD=True)
    gain = cp.trace(C @ X) - 1.5 / np.sqrt(n) * cp.sum(cp.abs(X))
    return cp.Problem(cp.Maximize(gain), [cp.trace(X) == 1])


@model
def latent_graphical_lasso(n, rng):
    samples = rng.standard_normal((n, 5 * n)) + 0.6 * planted(rng, n, 5 * n, 2)
    S, L = cp.Variable((n, n), symmetric=True), cp.Variable((n, n), PSD=True)
    fit = cp.trace(np.cov(samples) @ (S - L)) - cp.log_det(S - L)
    return minimise(fit + 1 / np.sqrt(n) * cp.sum(cp.abs(S)) + 2 * cp.trace(L))


@model
def nearest_correlation(n, rng):
    F = rng.standard_normal((n, 3))
    F /= np.linalg.norm(F, axis=1, keepdims=True)
    E, X = 0.1 * rng.standard_normal((n, n)), cp.Variable((n, n), PSD=True)
    return minimise(cp.norm(X - F @ F.T - E - E.T, "fro"), cp.diag(X) == 1)


@model
def phase_synchronisation(n, rng):
    z, E = np.exp(2j * np.pi * rng.random(n)), rng.standard_normal((2, n, n))
    C = np.outer(z, z.conj()) + (E[0] + E[0].T + 1j * (E[1] - E[1].T)) / 2
    X = cp.Variable((n, n), hermitian=True)
    return cp.Problem(cp.Maximize(cp.real(cp.trace(C @ X))), [X >> 0, cp.diag(X) == 1])


@model
def state_tomography(n, rng):
    d = min(n, 16)
    vectors = rng.standard_normal((6 * d + 1, d)) + 1j * rng.standard_normal((6 * d + 1, d))
    state, *probes = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    rho = cp.Variable((d, d), hermitian=True)
    seen = [abs(v.conj() @ state) ** 2 + 0.002 * rng.standard_normal() for v in probes]
    errors = [cp.real(v.conj() @ rho @ v) - p for v, p in zip(probes, seen, strict=True)]
    return minimise(cp.sum_squares(cp.hstack(errors)), rho >> 0, cp.trace(rho) == 1)


@model
def poisson_counts(n, rng):
    counts, X = rng.poisson(np.exp(0.7 * planted(rng, n, n))), cp.Variable((n, n))
    return minimise(cp.sum(cp.exp(X) - cp.multiply(counts, X)) + 2.6 * np.sqrt(n) * cp.normNuc(X))


@model
def poisson_intensities(n, rng):
    rate, seen = rng.gamma(3, size=(n, 2)) @ rng.random((2, n)), rng.random((n, n)) < 0.6
    X, counts = cp.Variable((n, n)), rng.poisson(rate[seen])
    loss = cp.sum(X[seen]) - counts @ cp.log(X[seen])
    return minimise(loss + np.sqrt(n) * cp.normNuc(X), X >= 0.05)


@model
def multinomial_regression(n, rng):
    d, k = min(n, 30), min(n, 10)
    F = rng.standard_normal((5 * n, d))
    label = np.argmax(F @ planted(rng, d, k, 2) + rng.gumbel(size=(5 * n, k)), axis=1)
    label[:k] = np.arange(k)  # With a class that nobody is in, there is no optimum.
    W, b = cp.Variable((d, k)), cp.Variable((1, k))
    scores = F @ W + b
    loss = cp.sum(cp.log_sum_exp(scores, axis=1)) - cp.sum(scores[np.arange(5 * n), label])
    return minimise(loss + np.sqrt(5 * n) * cp.normNuc(W))


@model
def entropic_transport(n, rng):
    place = rng.standard_normal((2, n, 1)) + 3 * (np.arange(n) % 2)[:, None]
    P = cp.Variable((n, n))
    cost = cp.sum(cp.multiply((place[0] - place[1].T) ** 2, P)) - cp.sum(cp.entr(P))
    return minimise(cost + 3 * cp.normNuc(P), cp.sum(P, axis=0) == 1, cp.sum(P, axis=1) == 1)


@model
def quantile_completion(n, rng):
    M, seen = planted(rng, n, n) + 0.3 * rng.standard_t(3, (n, n)), rng.random((n, n)) < 0.5
    X = cp.Variable((n, n))
    error = M[seen] - X[seen]
    return minimise(
        cp.sum(0.7 * cp.pos(error) + 0.3 * cp.neg(error)) + 0.7 * np.sqrt(n) * cp.normNuc(X)
    )


@model
def max_margin_factorisation(n, rng):
    Y = np.sign(planted(rng, n, n)) * (rng.random((n, n)) < 0.5)
    X = cp.Variable((n, n))
    loss = cp.sum(cp.multiply(np.abs(Y), cp.pos(1 - cp.multiply(Y, X))))
    return minimise(loss + 1.2 * np.sqrt(n) * cp.norm(X, "nuc"))


@model
def inductive_completion(n, rng):
    d = max(4, n // 8)
    (A, B), seen = rng.standard_normal((2, n, d)) + 0.5, rng.random((n, n)) < 0.3
    M = A @ planted(rng, d, d, 2) @ B.T / d + 0.3 * planted(rng, n, n, 1)
    W, N = cp.Variable((d, d)), cp.Variable((n, n))
    fit = cp.sum_squares((A @ W @ B.T + N - M)[seen])
    return minimise(fit + n / 4 * cp.normNuc(W) + 0.5 * np.sqrt(n) * cp.normNuc(N))


@model
def video_with_smooth_foreground(n, rng):
    moving = np.abs(np.subtract.outer(np.arange(n), np.arange(n))) < max(2, n // 20)
    L, S = cp.Variable((n, n)), cp.Variable((n, n))
    cost = cp.sum(cp.abs(S)) + 0.3 * cp.sum(cp.abs(cp.diff(S, axis=0)))
    return minimise(cp.normNuc(L) + cost / np.sqrt(n), planted(rng, n, n, 2) + 3 * moving == L + S)


@model
def graph_regularised(n, rng):
    W = blocks(rng, n, 4, min(0.9, 20 / n), 0.5 / n)
    M, seen = rng.standard_normal((4, n))[np.arange(n) % 4], rng.random((n, n)) < 0.3
    values, vectors = np.linalg.eigh(np.diag(W.sum(1)) - W)
    X, root = cp.Variable((n, n)), vectors * np.sqrt(np.maximum(values, 0))
    fit = cp.sum_squares(cp.multiply(seen, X - M)) + 0.1 * cp.sum_squares(root.T @ X)
    return minimise(fit + 0.3 * np.sqrt(n) * cp.normNuc(X))


@model
def matrix_dantzig(n, rng):
    M, X = planted(rng, n, n) + 0.5 * rng.standard_normal((n, n)), cp.Variable((n, n))
    seen = rng.random((n, n)) < 0.6
    return minimise(cp.normNuc(X), cp.sigma_max(cp.multiply(seen, X - M)) <= np.sqrt(n))


@model
def fastest_mixing(n, rng):
    ends = np.array(
        [rng.choice(n, 2, replace=False) for _ in range(4 * n)] + [(k, k - 1) for k in range(n)]
    )
    B = np.zeros((n, len(ends)))
    B[ends.T, np.arange(len(ends))] = [[1], [-1]]
    w = cp.Variable(len(ends), nonneg=True)
    P = np.eye(n) - B @ cp.diag(w) @ B.T
    return minimise(cp.lambda_max(P - 1 / n), cp.diag(P) >= 0)


@model
def system_identification(n, rng):
    length, order = 4 * min(n, 50), min(n, 50) // 2
    u = rng.standard_normal(length)
    y = np.convolve(u, 0.8 ** np.arange(30) * np.cos(np.arange(30)))[:length]
    g = cp.Variable(2 * order - 1)
    hankel = g[np.add.outer(np.arange(order), np.arange(order))]
    fit = cp.convolve(u, g)[:length] - y - 0.1 * rng.standard_normal(length)
    return minimise(cp.sum_squares(fit) + 2 * cp.normNuc(hankel))


@model
def blind_deconvolution(n, rng):
    d = min(n, 25)
    B, C = rng.standard_normal((2, 8 * d, d))
    y = (B @ rng.standard_normal(d)) * (C @ rng.standard_normal(d))
    X = cp.Variable((d, d))
    return minimise(cp.normNuc(X), cp.diag(B @ X @ C.T) == y)
