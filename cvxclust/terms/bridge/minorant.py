"""An affine minorant of a program's value, as a function of its leading columns.

For admissible multipliers z, the Lagrangian lies under the program. Its squares in the leading
columns lie above their tangents. The other, auxiliary, columns are minimised out: in closed form
if they have curvature, and otherwise only if their slope ``c + G'z`` is zero. A solver leaves that
slope near zero, so z is first corrected until it is zero to rounding.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.bridge.program import Program

ROUNDING = 1e-12
LARGEST_BORROWED_SCALE = 1e3


class Minorant(NamedTuple):
    """``<slope, x> + offset``, a true minorant only if ``residual`` is 0."""

    slope: Array
    offset: float
    multipliers: Array
    residual: float  # The largest auxiliary slope that is left, over its column's scale.


def minorant(program: Program, multipliers: Array, tangent: Array) -> Minorant:
    """``tangent`` is where the squares are touched; its length is that of the leading columns."""
    lead, z = len(tangent), program.admissible(multipliers)
    slope, curvature = program.slope(z), program.curvature
    flat = lead + np.flatnonzero(curvature[lead:] == 0)
    residual = 0.0
    if slope[flat].any():
        z, residual = _levelled(program, z, flat, slope[flat])
        slope = program.slope(z)
    curved = lead + np.flatnonzero(curvature[lead:])
    pull = curvature[:lead] * tangent
    squares = pull @ tangent + slope[curved] @ (slope[curved] / curvature[curved])
    offset = program.constant - float(program.rhs @ z + squares / 2)
    return Minorant(slope[:lead] + pull, offset, z, residual)


def box_floor(program: Program) -> float:
    """A constant under the program: its least cost within its bounds on single entries."""
    matrix, lower = program.matrix, np.full(program.shape[1], -np.inf)
    upper = -lower
    rows = np.flatnonzero((np.diff(matrix.indptr) == 1) & program.linear & np.isinf(program.most))
    columns, entries = matrix.indices[matrix.indptr[rows]], matrix.data[matrix.indptr[rows]]
    edges, equal = program.rhs[rows] / entries, program.least[rows] < 0
    np.minimum.at(upper, columns, np.where(equal | (entries > 0), edges, np.inf))
    np.maximum.at(lower, columns, np.where(equal | (entries < 0), edges, -np.inf))
    costly = np.flatnonzero(program.cost)
    cost = program.cost[costly]
    return program.constant + float(cost @ np.where(cost > 0, lower[costly], upper[costly]))


def _levelled(program: Program, z: Array, flat: Array, slope: Array) -> tuple[Array, float]:
    """Multipliers near z with no slope on the ``flat`` columns; or z, and the slope left."""
    cost = program.cost[flat]
    size = max(np.abs(z).max(initial=0.0), np.abs(program.cost).max())
    # A column whose own multipliers are near zero borrows the scale of the others. That is capped,
    # or one large cost or row would pass a real slope off as rounding.
    entries = abs(program.matrix).T
    borrowed = np.minimum(size * (entries @ np.ones(len(z)))[flat], LARGEST_BORROWED_SCALE)
    scale = np.abs(cost) + np.maximum((entries @ np.abs(z))[flat], borrowed)
    if np.all(np.abs(slope) <= ROUNDING * scale):
        return z, 0.0
    from scipy.sparse.linalg import lsqr

    columns, trial, left = program.matrix[:, flat].T, z, slope
    for _ in range(6):
        moves = _moves(program, trial)
        system = columns @ moves
        lengths = np.sqrt(system.power(2).sum(axis=1))
        lengths[lengths == 0] = 1.0
        system = sparse.diags_array(1 / lengths) @ system
        step = lsqr(system, -left / lengths, atol=1e-13, btol=1e-13, iter_lim=100)[0]
        trial = program.admissible(trial + moves @ step)
        left = cost + columns @ trial
        if np.all(np.abs(left) <= ROUNDING * scale):
            return trial, 0.0
    return z, float(np.max(np.abs(slope) / np.maximum(1.0, np.abs(cost))))


def _moves(program: Program, z: Array) -> sparse.csr_array:
    """Columns along which z stays admissible: a cone's block scales, and other rows shift.

    Their lengths make a least-squares step spare the multipliers near an end of their interval.
    """
    cones, count = program.cones, len(z)
    largest = max(np.abs(z).max(initial=0.0), 1e-300)
    lengths = np.sqrt(np.minimum(np.minimum(z - program.least, program.most - z), largest))
    norms = np.sqrt(np.bincount(cones.blocks, z[cones.rows] ** 2))
    lengths[cones.rows] = z[cones.rows] / np.sqrt(np.maximum(norms, 1e-300))[cones.blocks]
    group = np.arange(count)
    group[cones.rows] = cones.starts[cones.blocks]
    return sparse.csr_array((lengths, group, np.arange(count + 1)), shape=(count, count))
