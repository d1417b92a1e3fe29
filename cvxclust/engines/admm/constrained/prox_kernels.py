"""Passes over a program's rows and columns.

What a sweep reads of column j lies together, in ``cells[j]``: x before it is clipped to its box,
how far a unit of slope moves that, and the box.
"""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.jit import inlined, strict_kernel
from cvxclust.terms.bridge.program import Compressed

Box = tuple[Array, Array]
FREE, REACH, LOWER, UPPER = range(4)


@strict_kernel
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


@strict_kernel
def sweep(
    rows: Compressed,
    data: tuple[Array, Array, Array, Array, Array],
    cones: tuple[Array, Array],
    cells: Array,
    z: Array,
    count: int,
    enough: float,
) -> int:
    """Ascend in each multiplier in turn, ``count`` times or until a sweep gains under ``enough``.

    ``data`` is (rhs, least, most, softness, steps) by row, and ``cones`` (starts, sizes); the
    cones' rows come last. Returns the number of sweeps.
    """
    start, column_of, entry_of = rows
    rhs, least, most, softness, steps = data
    starts, sizes = cones
    trial = np.empty(sizes.max() if len(sizes) else 0)
    for done in range(1, count + 1):
        gain = 0.0
        for i in range(len(z) - sizes.sum()):
            span = start[i], start[i + 1]
            residual = _product(span, column_of, entry_of, cells) - rhs[i] - softness[i] * z[i]
            change = min(max(z[i] + steps[i] * residual, least[i]), most[i]) - z[i]
            z[i] += change
            gain += change * residual
            _push(span, column_of, entry_of, cells, change)
        for b in range(len(starts)):
            first, block = starts[b], trial[: sizes[b]]
            for i in range(first, first + sizes[b]):
                residual = _product((start[i], start[i + 1]), column_of, entry_of, cells) - rhs[i]
                block[i - first] = z[i] + steps[i] * residual
            _onto_cone(block)
            for i in range(first, first + sizes[b]):
                change, z[i] = block[i - first] - z[i], block[i - first]
                gain += change * change / steps[i]
                _push((start[i], start[i + 1]), column_of, entry_of, cells, change)
        if gain <= enough:
            return done
    return count


@inlined
def _product(span: tuple[int, int], column_of: Array, entry_of: Array, cells: Array) -> float:
    total = 0.0
    for k in range(np.uint64(span[0]), np.uint64(span[1])):  # Unsigned: no test for wraparound.
        j = np.uint32(column_of[k])
        total += entry_of[k] * min(max(cells[j, FREE], cells[j, LOWER]), cells[j, UPPER])
    return total


@inlined
def _push(
    span: tuple[int, int], column_of: Array, entry_of: Array, cells: Array, change: float
) -> None:
    for k in range(np.uint64(span[0]), np.uint64(span[1])):
        j = np.uint32(column_of[k])
        cells[j, FREE] -= entry_of[k] * cells[j, REACH] * change


@strict_kernel
def _onto_cone(block: Array) -> None:
    squares = 0.0
    for k in range(1, len(block)):
        squares += block[k] ** 2
    norm = np.sqrt(squares)
    if norm > block[0]:
        block[0] = max(0.0, (block[0] + norm) / 2)
        for k in range(1, len(block)):
            block[k] *= block[0] / max(norm, 1e-300)


@strict_kernel
def restart(
    rho: float, weights: Array, curvature: Array, centre: Array, slope: Array, cells: Array
) -> None:
    """``reach = 1 / (rho w + p)`` and ``free = reach (rho w centre - slope)``."""
    for j in range(len(cells)):
        cells[j, REACH] = 1 / (rho * weights[j] + curvature[j])
        cells[j, FREE] = cells[j, REACH] * (rho * weights[j] * centre[j] - slope[j])


@strict_kernel
def reflect(state: Array, low_rank: Array, rho: float, centre: Array, cells: Array) -> None:
    """Move the centre of T's entries to ``2 L - X``."""
    for j in range(len(state)):
        target = 2.0 * low_rank[j] - state[j]
        cells[j, FREE] += rho * cells[j, REACH] * (target - centre[j])
        centre[j] = target


@strict_kernel
def advance(state: Array, low_rank: Array, cells: Array, relax: float) -> float:
    """``X += relax (Z - L)``, and ``||Z - L||^2``."""
    total = 0.0
    for j in range(len(state)):
        move = min(max(cells[j, FREE], cells[j, LOWER]), cells[j, UPPER]) - low_rank[j]
        state[j] += relax * move
        total += move * move
    return total


@strict_kernel
def follow(lead: int, weights: Array, rho: float, centre: Array, cells: Array) -> float:
    """Move the centres of the auxiliary columns to x, and sum ``w (x - centre)^2``."""
    total = 0.0
    for j in range(lead, len(cells)):
        move = min(max(cells[j, FREE], cells[j, LOWER]), cells[j, UPPER]) - centre[j]
        centre[j] += move
        cells[j, FREE] += rho * weights[j] * cells[j, REACH] * move
        total += weights[j] * move * move
    return total


@strict_kernel
def point(cells: Array) -> Array:
    x = np.empty(len(cells))
    for j in range(len(cells)):
        x[j] = min(max(cells[j, FREE], cells[j, LOWER]), cells[j, UPPER])
    return x


@strict_kernel
def row_costs(residual: Array, data: tuple[Array, Array, Array, Array]) -> tuple[float, float]:
    """The finite part of the rows' costs, and their worst violation over ``max(1, |rhs|)``."""
    rhs, least, most, softness = data
    total = worst = 0.0
    for i in range(len(residual)):
        price = most[i] if residual[i] > 0 else least[i]
        if softness[i] > 0:
            price = min(max(residual[i] / softness[i], least[i]), most[i])
        if np.isinf(price):
            worst = max(worst, abs(residual[i]) / max(1.0, abs(rhs[i])))
        else:
            total += price * (residual[i] - softness[i] * price / 2)
    return total, worst


@strict_kernel
def column_costs(x: Array, cost: Array, curvature: Array, box: Box) -> tuple[float, float]:
    """``sum(c x + p x^2 / 2)``, and the worst violation of the box over ``max(1, |edge|)``."""
    lower, upper = box
    total = worst = 0.0
    for j in range(len(x)):
        total += x[j] * (cost[j] + curvature[j] * x[j] / 2)
        inside = min(max(x[j], lower[j]), upper[j])
        worst = max(worst, abs(x[j] - inside) / max(1.0, abs(inside)))
    return total, worst


@strict_kernel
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
