"""Passes over a program's rows and columns. ``free`` is x before it is clipped to its box."""

from __future__ import annotations

import numpy as np

from cvxclust.admm.presolve_kernels import kernel
from cvxclust.bridge.program import Compressed
from cvxclust.linalg.factors import Array

Box = tuple[Array, Array]


@kernel
def row_curvatures(rows: Compressed, reach: Array, starts: Array, sizes: Array) -> Array:
    """``sum_j G_ij^2 reach_j`` by row; for a cone's rows, Gershgorin's bound on their block."""
    start, column_of, entry_of = rows
    curvatures, sums = np.zeros(len(start) - 1), np.zeros(len(reach) if len(starts) else 0)
    for i in range(len(curvatures)):
        for k in range(start[i], start[i + 1]):
            curvatures[i] += entry_of[k] ** 2 * reach[column_of[k]]
    for b in range(len(starts)):
        first, stop, largest = starts[b], starts[b] + sizes[b], 0.0
        for k in range(start[first], start[stop]):
            sums[column_of[k]] += abs(entry_of[k]) * reach[column_of[k]]
        for i in range(first, stop):
            total = 0.0
            for k in range(start[i], start[i + 1]):
                total += abs(entry_of[k]) * sums[column_of[k]]
            largest = max(largest, total)
        for k in range(start[first], start[stop]):
            sums[column_of[k]] = 0.0
        curvatures[first:stop] = largest
    return curvatures


@kernel
def sweep(
    rows: Compressed,
    data: tuple[Array, Array, Array, Array],
    cones: tuple[Array, Array, Array],
    columns: tuple[Array, Array, Array, Array],
    z: Array,
    count: int,
    enough: float,
) -> int:
    """Ascend in each multiplier in turn, ``count`` times or until a sweep gains under ``enough``.

    ``data`` is (rhs, least, most, steps) by row, ``cones`` (linear rows, starts, sizes), and
    ``columns`` (free, reach, lower, upper). Returns the number of sweeps.
    """
    start, column_of, entry_of = rows
    rhs, least, most, steps = data
    linear, starts, sizes = cones
    free, reach, lower, upper = columns
    trial = np.empty(sizes.max() if len(sizes) else 0)
    for done in range(1, count + 1):
        gain = 0.0
        for i in linear:
            residual = -rhs[i]
            for k in range(start[i], start[i + 1]):
                j = column_of[k]
                residual += entry_of[k] * min(max(free[j], lower[j]), upper[j])
            change = min(max(z[i] + steps[i] * residual, least[i]), most[i]) - z[i]
            if change != 0:
                z[i] += change
                gain += change * residual
                for k in range(start[i], start[i + 1]):
                    free[column_of[k]] -= entry_of[k] * reach[column_of[k]] * change
        for b in range(len(starts)):
            first, block = starts[b], trial[: sizes[b]]
            for i in range(first, first + sizes[b]):
                residual = -rhs[i]
                for k in range(start[i], start[i + 1]):
                    j = column_of[k]
                    residual += entry_of[k] * min(max(free[j], lower[j]), upper[j])
                block[i - first] = z[i] + steps[i] * residual
            _onto_cone(block)
            for i in range(first, first + sizes[b]):
                change, z[i] = block[i - first] - z[i], block[i - first]
                gain += change * change / steps[i]
                for k in range(start[i], start[i + 1]):
                    free[column_of[k]] -= entry_of[k] * reach[column_of[k]] * change
        if gain <= enough:
            return done
    return count


@kernel
def _onto_cone(block: Array) -> None:
    squares = 0.0
    for k in range(1, len(block)):
        squares += block[k] ** 2
    norm = np.sqrt(squares)
    if norm > block[0]:
        block[0] = max(0.0, (block[0] + norm) / 2)
        for k in range(1, len(block)):
            block[k] *= block[0] / max(norm, 1e-300)


@kernel
def reflect(
    state: Array, low_rank: Array, rho: float, reach: Array, centre: Array, free: Array
) -> None:
    """Move the centre of T's entries to ``2 L - X``, and ``free`` with it."""
    for j in range(len(state)):
        target = 2.0 * low_rank[j] - state[j]
        free[j] += rho * reach[j] * (target - centre[j])
        centre[j] = target


@kernel
def advance(state: Array, low_rank: Array, free: Array, box: Box, relax: float) -> float:
    """``X += relax (Z - L)``, and ``||Z - L||^2``."""
    lower, upper = box
    total = 0.0
    for j in range(len(state)):
        move = min(max(free[j], lower[j]), upper[j]) - low_rank[j]
        state[j] += relax * move
        total += move * move
    return total


@kernel
def follow(
    which: Array, pull: Array, reach: Array, box: Box, relax: float, centre: Array, free: Array
) -> float:
    """Move the centres of auxiliary columns towards x, and sum ``pull (x - centre)^2``."""
    lower, upper = box
    total = 0.0
    for j in which:
        move = min(max(free[j], lower[j]), upper[j]) - centre[j]
        centre[j] += relax * move
        free[j] += pull[j] * reach[j] * relax * move
        total += pull[j] * move * move
    return total


@kernel
def row_costs(
    residual: Array, rhs: Array, least: Array, most: Array, linear: Array
) -> tuple[float, float]:
    """The finite part of ``max_z <z, residual>``, and the worst violation over ``max(1, |rhs|)``."""
    total = worst = 0.0
    for i in linear:
        price = most[i] if residual[i] > 0 else least[i]
        if np.isinf(price):
            worst = max(worst, abs(residual[i]) / max(1.0, abs(rhs[i])))
        else:
            total += price * residual[i]
    return total, worst


@kernel
def column_costs(x: Array, cost: Array, curvature: Array, box: Box) -> tuple[float, float]:
    """``sum(c x + p x^2 / 2)``, and the worst violation of the box over ``max(1, |edge|)``."""
    lower, upper = box
    total = worst = 0.0
    for j in range(len(x)):
        total += x[j] * (cost[j] + curvature[j] * x[j] / 2)
        inside = min(max(x[j], lower[j]), upper[j])
        worst = max(worst, abs(x[j] - inside) / max(1.0, abs(inside)))
    return total, worst


@kernel
def respond(slope: Array, curvature: Array, box: Box, x: Array, held: Array) -> float:
    """Set each x_j to minimise ``slope x + p x^2 / 2`` on its box, and sum the minima.

    ``held`` gets the box's multiplier, and ``slope`` becomes what is left of it: zero, unless the
    minimum is -inf, in which case x_j stays as it was.
    """
    lower, upper = box
    total = 0.0
    for j in range(len(x)):
        best = upper[j] if slope[j] < 0 else lower[j]
        wanted = -slope[j] / curvature[j] if curvature[j] > 0 else np.inf
        if curvature[j] > 0:
            best = min(max(wanted, lower[j]), upper[j])
        if np.isinf(best):
            total += slope[j] * x[j]
            held[j] = 0.0
        else:
            total += best * (slope[j] + curvature[j] * best / 2)
            held[j] = 0.0 if best == wanted else -slope[j] - curvature[j] * best
            x[j], slope[j] = best, 0.0
    return total
