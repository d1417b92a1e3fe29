"""A nearby point that meets linear equations and lies strictly inside convex sets.

A solver's answer is on the edge of its sets, or just outside, where no rounding-proof test can
accept it. So each set is shrunk by a small margin, and Douglas-Rachford iterations between the
equations and the shrunk sets bring the point inside. This is all float64, and serves the primal
point and the dual alike.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.exact.elimination import Coefficients
from cvxclust.terms.atoms import Atom
from cvxclust.terms.atoms.base import even_metric
from cvxclust.terms.form.program import Term
from cvxclust.terms.form.units import Units

LEAST_MARGIN, MOST_MARGIN = 1e-12, 1e-3  # As shares of each unknown's typical size.
GROWTH = 20  # Of the margin, from one attempt to the next.
STEPS = 300
RIDGE = 1e-13
Projection = Callable[[Array, float], Array]  # On a set that is shrunk by the given margin.


class Piece(NamedTuple):
    """Some of the unknowns, their typical sizes, and the projection on their set."""

    start: Array
    sizes: Array
    project: Projection


def inward(
    equations: Coefficients, sides: Array, pieces: Sequence[Piece]
) -> Iterator[tuple[float, Array]]:
    """Yield ever wider margins, each with a v that has ``equations @ v = sides``.

    v is the pieces, flattened one after another. It is inside their sets by about that margin, if
    the iterations found such a point.
    """
    sizes = np.concatenate([piece.sizes.ravel() for piece in pieces])
    start = np.concatenate([piece.start.ravel() for piece in pieces])
    ends = np.cumsum([piece.start.size for piece in pieces])[:-1]
    on_equations = affine_projection(equations, sides, sizes)

    def on_sets(v: Array, margin: float) -> Array:
        parts = zip(pieces, np.split(v, ends), strict=True)
        projected = (piece.project(x.reshape(piece.start.shape), margin) for piece, x in parts)
        return np.concatenate([x.ravel() for x in projected])

    def distance(a: Array, b: Array) -> float:
        return float(np.abs((a - b) / sizes).max())

    start = on_equations(start)
    margin = max(3 * distance(start, on_sets(start, 0.0)), LEAST_MARGIN)
    while margin <= MOST_MARGIN:
        state = point = last = start
        for step in range(1, STEPS + 1):
            state = state + on_sets(2 * point - state, margin) - point
            point = on_equations(state)
            if step % 4 == 0:
                outside, moved = distance(point, on_sets(point, margin / 4)), distance(point, last)
                if min(outside, moved) < margin / 200:
                    break
                last = point
        yield margin, point
        margin *= GROWTH


def affine_projection(
    equations: Coefficients, sides: Array, sizes: Array
) -> Callable[[Array], Array]:
    """Return the projection on the equations, in the norm that divides each unknown by its size.

    With A the equations in those units, and rows of length 1, the step solves
    ``[[I, A'], [A, -ridge]]``. The ridge is there because equations may repeat each other.
    """
    from scipy import sparse
    from scipy.sparse.linalg import splu

    (rows, columns, weights), count, width = equations, len(sides), len(sizes)
    lengths = np.sqrt(np.bincount(rows, np.square(weights * sizes[columns]), count))
    shrink = 1 / np.where(lengths > 0, lengths, np.inf)
    A = Coefficients(width + rows, columns, shrink[rows] * weights * sizes[columns])
    places = np.arange(width + count)
    diagonal = Coefficients(places, places, np.where(places < width, 1.0, -RIDGE))
    i, j, values = Coefficients.joined([diagonal, A, A.transposed()])
    factors = splu(sparse.csc_array((values, (i, j))), "MMD_AT_PLUS_A", diag_pivot_thresh=0.01)

    def project(v: Array) -> Array:
        residual = shrink * (np.bincount(rows, weights * v[columns], count) - sides)
        return v - sizes * factors.solve(np.concatenate([np.zeros(width), residual]))[:width]

    return project


def row_sizes(term: Term, units: Units) -> Array:
    """Return a typical size for each entry of the argument, equal wherever the atom needs that."""
    metric = even_metric(term.atom.splits, units.row_squares(term))
    return np.broadcast_to(1 / np.sqrt(metric), term.argument.shape)


def anywhere(v: Array, margin: float) -> Array:
    return v


def interval(lower: Values, upper: Values, sizes: Array) -> Projection:
    """Return the projection on an interval for each entry. A narrow one keeps its middle half."""

    def project(v: Array, margin: float) -> Array:
        inset = np.minimum(margin * sizes, (upper - lower) / 4)
        return np.clip(v, lower + inset, upper - inset)

    return project


def curved(atom: Atom, sizes: Array, dual: bool = False) -> Projection:
    """Return the projection on a constraint's set or, for a ``dual``, on the conjugate's domain.

    A ball is shrunk towards its centre, and a cone is shifted along its axis.
    """
    cone = atom.domain()
    if cone is None or not cone.is_cone:

        def into_ball(v: Array, margin: float) -> Array:
            wider = v / (1 - margin)
            return (1 - margin) * (atom.project_dual(wider) if dual else atom.prox(wider, 1.0))

        return into_ball

    axis = sizes * cone.centre_line(sizes.shape)

    def into_cone(v: Array, margin: float) -> Array:
        if dual:  # What the projection on a cone leaves of a point is that on its polar.
            return v - cone.prox(v + margin * axis, 1.0)
        return cone.prox(v - margin * axis, 1.0) + margin * axis

    return into_cone
