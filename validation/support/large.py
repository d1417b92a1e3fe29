"""Low-rank problems that are too large for dense matrices, in CVXPY, on synthetic data.

``LARGE[name](rng)`` is a problem or a model. ``AS_SDPA`` has some of the same ones, in the form
that low-rank semidefinite solvers read.
"""

import runpy
from functools import partial
from pathlib import Path

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import cvxclust as cc
from validation.support.sdpa import Sdpa

GALLERY = Path(__file__).parents[2] / "problems"


def random_graph(nodes, degree, rng):
    """Return the Laplacian of a graph with this mean degree."""
    ends = rng.integers(nodes, size=(2, nodes * degree // 2))
    edges = sparse.csr_array((np.ones(ends.shape[1]), ends), (nodes, nodes))
    return sparse.csr_array(laplacian(edges + edges.T))


def spin_glass(side, rng):
    """Return the Laplacian of a square grid that wraps around, with weights of 1 and -1."""
    grid = np.arange(side * side).reshape(side, side)
    ends = np.tile(grid.ravel(), 2), np.ravel([np.roll(grid, 1, axis) for axis in (0, 1)])
    edges = sparse.csr_array((rng.choice([-1.0, 1.0], 2 * grid.size), ends))
    return sparse.csr_array(laplacian(edges + edges.T))


def distinct_cells(shape, count, rng):
    return np.unravel_index(np.sort(rng.choice(np.prod(shape), count, replace=False)), shape)


def planted_entries(shape, per_row, rank, rng):
    """Return some cells of a random matrix of this rank, and their values."""
    i, j = distinct_cells(shape, per_row * shape[0], rng)
    left, right = (rng.standard_normal((side, rank)) for side in shape)
    return i, j, np.einsum("ik,ik->i", left[i], right[j])


def distinct_edges(graph):
    return sparse.triu(graph, 1).nonzero()


# Problems that the peers can read too. Each takes a function that draws its data.


def max_cut(draw, rng):
    graph = draw(rng)
    X = cp.Variable(graph.shape, PSD=True)
    return cp.Problem(cp.Maximize(cp.trace(graph @ X) / 4), [cp.diag(X) == 1])


def bisection(draw, rng):
    graph = draw(rng)
    X = cp.Variable(graph.shape, PSD=True)
    return cp.Problem(cp.Minimize(cp.trace(graph @ X) / 4), [cp.diag(X) == 1, cp.sum(X) == 0])


def exact_completion(side, rng):
    i, j, values = planted_entries((side, side), 100, 5, rng)
    X = cp.Variable((side, side))
    return cp.Problem(cp.Minimize(cp.normNuc(X)), [X[i, j] == values])


def one_block(cost, reads, right_sides):
    """``reads`` has each constraint's number, row, column and coefficient, all counted from 0."""
    upper = sparse.triu(cost).tocoo()
    of_cost = np.column_stack([np.full(upper.nnz, -1), *upper.coords, upper.data])
    entries = np.vstack([of_cost, np.column_stack(reads)]) + np.array([1, 1, 1, 0])
    return Sdpa([cost.shape[0]], right_sides, np.insert(entries, 1, 1, axis=1))


def max_cut_as_sdpa(draw, rng):
    graph = draw(rng)
    nodes, ones = np.arange(graph.shape[0]), np.ones(graph.shape[0])
    return one_block(graph / 4, (nodes, nodes, nodes, ones), ones)


def bisection_as_sdpa(draw, rng):
    graph = draw(rng)
    side = graph.shape[0]
    nodes, (i, j) = np.arange(side), np.triu_indices(side)
    numbers = np.concatenate([nodes, np.full(len(i), side)])
    reads = numbers, np.concatenate([nodes, i]), np.concatenate([nodes, j]), np.ones(len(numbers))
    return one_block(-graph / 4, reads, np.append(np.ones(side), 0.0))


def exact_completion_as_sdpa(side, rng):
    """The nuclear norm is half the least trace of a semidefinite ``[[U, X], [X', V]]``."""
    i, j, values = planted_entries((side, side), 100, 5, rng)
    reads = np.arange(len(i)), i, side + j, np.full(len(i), 0.5)
    return one_block(-sparse.eye_array(2 * side) / 2, reads, values)


# Problems of our own field


def from_gallery(name, size, rng, **options):
    return runpy.run_path(str(GALLERY / f"{name}.py"))["build"](size, **options)


def kmeans(count, rng):
    """Ten clusters of handwritten digits, from scikit-learn's copy of the UCI data."""
    from sklearn.datasets import load_digits

    images = rng.permutation(load_digits().data)[:count] / 16
    Z = cp.Variable((count, count), PSD=True)
    cost = cp.vdot(cdist(images, images, "sqeuclidean"), Z) / 2
    return cp.Problem(cp.Minimize(cost), [Z >= 0, cp.sum(Z, axis=1) == 1, cp.trace(Z) == 10])


def one_bit(constrained, rng):
    shape = 8000, 3000
    study = cc.simulate.comparison_study(*shape, rank=3, per_user=60, seed=rng)
    model = cc.one_bit(study.rows(), shape=shape)
    X, is_first_kind = model.variable, rng.random(shape[0]) < 0.4
    contrast = is_first_kind / is_first_kind.sum() - ~is_first_kind / (~is_first_kind).sum()
    rules = [X[0] == X[1], X[2] == X[3], cp.abs(contrast @ X) <= 0.005]
    return model.subject_to(*rules) if constrained else model


def smooth_completion(side, rng):
    i, j, values = planted_entries((side, side), 40, 3, rng)
    X, noisy = cp.Variable((side, side)), values + 0.5 * rng.standard_normal(len(values))
    return cp.Problem(cp.Minimize(cp.sum_squares(X[i, j] - noisy) / 2 + 9 * cp.normNuc(X)))


# Other kinds, which were written after the engine


def lovasz_theta(rng, nodes=500):
    i, j = distinct_edges(random_graph(nodes, 20, rng))
    X = cp.Variable((nodes, nodes), PSD=True)
    return cp.Problem(cp.Maximize(cp.sum(X)), [cp.trace(X) == 1, X[i, j] == 0])


def max_three_cut(rng, nodes=1500):
    graph = random_graph(nodes, 10, rng)
    X = cp.Variable(graph.shape, PSD=True)
    rules = [cp.diag(X) == 1, X[distinct_edges(graph)] >= -0.5]
    return cp.Problem(cp.Maximize(cp.trace(graph @ X) / 3), rules)


def phase_retrieval(rng, length=256):
    probes, signal = rng.standard_normal((6 * length, length)), rng.standard_normal(length)
    X = cp.Variable((length, length), PSD=True)
    rules = [cp.diag(probes @ X @ probes.T) == np.square(probes @ signal)]
    return cp.Problem(cp.Minimize(cp.trace(X)), rules)


def robust_completion(rng, side=1500):
    i, j, values = planted_entries((side, side), 60, 3, rng)
    values += 10 * rng.standard_normal(len(i)) * (rng.random(len(i)) < 0.05)
    X = cp.Variable((side, side))
    return cp.Problem(cp.Minimize(cp.norm1(X[i, j] - values) + 6 * cp.normNuc(X)))


def kernel_learning(rng, count=1200):
    """A kernel that is smooth over a neighbour graph, and fits some known pairs."""
    label = np.arange(count) % 4
    points = 3 * np.eye(4)[label] + rng.standard_normal((count, 4))
    nearest = KDTree(points).query(points, 6)[1][:, 1:]
    edges = sparse.csr_array((np.ones(nearest.size), (np.arange(count).repeat(5), nearest.ravel())))
    edges.resize((count, count))
    i, j = distinct_cells((count, count), 2 * count, rng)
    K = cp.Variable((count, count), PSD=True)
    roughness = cp.trace(laplacian(edges + edges.T, normed=True) @ K)
    misfit = cp.sum_squares(K[i, j] - (label[i] == label[j]))
    return cp.Problem(cp.Minimize(roughness + misfit), [cp.diag(K) == 1])


def ordered_ratings(rng, shape=(3000, 800)):
    """Completion, where everybody is known to prefer some items to others."""
    i, j, values = planted_entries(shape, 40, 4, rng)
    X, noisy = cp.Variable(shape), values + 0.5 * rng.standard_normal(len(values))
    cost = cp.sum_squares(X[i, j] - noisy) / 2 + 12 * cp.normNuc(X)
    return cp.Problem(cp.Minimize(cost), [X[:, :5] >= X[:, 5:10]])


def rotation_averaging(rng, cameras=400):
    from scipy.spatial.transform import Rotation

    i, j = distinct_edges(random_graph(cameras, 16, rng))
    truth = Rotation.random(cameras, rng)
    noise = Rotation.from_rotvec(0.2 * rng.standard_normal((len(i), 3)))
    starts = np.searchsorted(i, np.arange(cameras + 1))
    seen = (truth[i] * truth[j].inv() * noise).as_matrix()
    upper = sparse.bsr_array((seen, j, starts), (3 * cameras, 3 * cameras)).tocsr()
    G = cp.Variable(upper.shape, PSD=True)
    rules = [G[k : k + 3, k : k + 3] == np.eye(3) for k in range(0, 3 * cameras, 3)]
    return cp.Problem(cp.Maximize(cp.trace((upper + upper.T) @ G)), rules)


def distance_completion(rng, count=2000):
    points = rng.standard_normal((count, 3))
    i, j = distinct_edges(random_graph(count, 40, rng))
    squares = np.square(points[i] - points[j]).sum(axis=1) + 0.3 * rng.standard_normal(len(i))
    K = cp.Variable((count, count), PSD=True)
    misfit = cp.sum_squares(K[i, i] - 2 * K[i, j] + K[j, j] - squares)
    return cp.Problem(cp.Minimize(misfit + 10 * cp.trace(K)), [cp.sum(K) == 0])


def many_tasks(rng, samples=2000, features=300, tasks=200):
    """Logistic regressions that share a few directions, each with its own intercept."""
    data = rng.standard_normal((samples, features)) / np.sqrt(features)
    odds = data @ rng.standard_normal((features, 4)) @ rng.standard_normal((4, tasks))
    signs = np.sign(odds + rng.logistic(size=odds.shape))
    W, intercepts = cp.Variable((features, tasks)), cp.Variable((1, tasks))
    loss = cp.sum(cp.logistic(-cp.multiply(signs, data @ W + intercepts)))
    return cp.Problem(cp.Minimize(loss + 40 * cp.normNuc(W)))


CUTS = {
    "max_cut_1000": partial(random_graph, 1000, 12),
    "max_cut_5000": partial(random_graph, 5000, 5),
    "max_cut_grid_10000": partial(spin_glass, 100),
}
TO_BISECT = partial(random_graph, 1000, 8)

AS_SDPA = {name: partial(max_cut_as_sdpa, draw) for name, draw in CUTS.items()} | {
    "bisection_1000": partial(bisection_as_sdpa, TO_BISECT),
    "completion_2000": partial(exact_completion_as_sdpa, 2000),
}

LARGE = {name: partial(max_cut, draw) for name, draw in CUTS.items()} | {
    "bisection_1000": partial(bisection, TO_BISECT),
    "completion_2000": partial(exact_completion, 2000),
    "kmeans_500": partial(kmeans, 500),
    "ordinal_1000": partial(from_gallery, "ordinal_embedding", 1000),
    "unfolding_300": partial(from_gallery, "unfolding", 300),
    "one_bit_8000": partial(one_bit, False),
    "one_bit_8000_constrained": partial(one_bit, True),
    "lovasz_theta_500": lovasz_theta,
    "max_three_cut_1500": max_three_cut,
    "phase_retrieval_256": phase_retrieval,
    "robust_completion_1500": robust_completion,
    "kernel_learning_1200": kernel_learning,
    "ordered_ratings_3000": ordered_ratings,
    "rotation_averaging_1200": rotation_averaging,
    "distance_completion_2000": distance_completion,
    "many_tasks_300": many_tasks,
    "metrics_of_300_people": partial(from_gallery, "metric_for_each_person", 300, dimensions=6),
}

# These take minutes, and are run only when they are named.
LARGEST = {
    "kmeans_1797": partial(kmeans, 1797),
    "smooth_completion_16000": partial(smooth_completion, 16_000),
    "completion_20000": partial(exact_completion, 20_000),
}
