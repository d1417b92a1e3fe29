"""A nearby point that meets linear equations and lies strictly inside convex sets.

A solver's answer is on the edge of its sets, or just outside. Douglas-Rachford iterations between
the equations and the sets, each shrunk by a small margin, bring it inside. This is all float64.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.atoms import Atom, PowerCone, Semidefinite
from cvxclust.terms.atoms.base import even_metric
from cvxclust.terms.atoms.constraint import Cone
from cvxclust.terms.form.program import Term
from cvxclust.terms.form.units import Units

LEAST_MARGIN, MOST_MARGIN, GROWTH = 1e-12, 1e-3, 20
STEPS = 300
Projection = Callable[[Array, float], Array]  # On a set that is shrunk by a relative margin.


class Piece(NamedTuple):
    """Some unknowns, their typical sizes, and their set."""

    start: Array
    sizes: Array
    project: Projection


def inward(equations: Any, sides: Array, pieces: Sequence[Piece]) -> Iterator[tuple[float, Array]]:
    """For ever wider margins, the pieces flattened, with ``equations @ v = sides``."""
    sizes = np.concatenate([piece.sizes.ravel() for piece in pieces])
    start = np.concatenate([piece.start.ravel() for piece in pieces])
    ends = np.cumsum([piece.start.size for piece in pieces])[:-1]
    on_equations = _affine_projection(equations, sides, sizes)

    def on_sets(v: Array, margin: float) -> Array:
        parts = zip(pieces, np.split(v, ends), strict=True)
        return np.concatenate(
            [p.project(x.reshape(p.start.shape), margin).ravel() for p, x in parts]
        )

    def apart(a: Array, b: Array) -> float:
        return float(np.abs((a - b) / sizes).max())

    start = on_equations(start)
    margin = max(LEAST_MARGIN, 3 * apart(start, on_sets(start, 0.0)))
    while margin <= MOST_MARGIN:
        state = point = last = start
        for step in range(1, STEPS + 1):
            state = state + on_sets(2 * point - state, margin) - point
            point = on_equations(state)
            if step % 4 == 0:
                if min(apart(point, on_sets(point, margin / 4)), apart(point, last)) < margin / 200:
                    break
                last = point
        yield margin, point
        margin *= GROWTH


def _affine_projection(equations: Any, sides: Array, sizes: Array) -> Callable[[Array], Array]:
    from scipy import sparse
    from scipy.sparse.linalg import norm, splu

    scaled = equations @ sparse.diags_array(sizes)
    lengths = norm(scaled, axis=1)
    weights = 1 / np.where(lengths > 0, lengths, np.inf)
    scaled, (count, width) = sparse.diags_array(weights) @ scaled, scaled.shape
    ridge = -1e-13 * sparse.eye_array(count)  # Equations may repeat each other.
    system = sparse.block_array(
        [[sparse.eye_array(width), scaled.T], [scaled, ridge]], format="csc"
    )
    factors = splu(system, "MMD_AT_PLUS_A", diag_pivot_thresh=0.01)

    def project(v: Array) -> Array:
        residual = np.concatenate([np.zeros(width), weights * (equations @ v - sides)])
        return v - sizes * factors.solve(residual)[:width]

    return project


def row_sizes(term: Term, units: Units) -> Array:
    """A typical size for each entry of the argument, equal wherever the atom needs that."""
    metric = even_metric(term.atom.splits, units.row_squares(term))
    return np.broadcast_to(1 / np.sqrt(metric), term.argument.shape)


def anywhere(v: Array, margin: float) -> Array:
    return v


def interval(lower: Any, upper: Any, sizes: Array) -> Projection:
    def project(v: Array, margin: float) -> Array:
        room = np.minimum(margin * sizes, (upper - lower) / 4)
        return np.clip(v, lower + room, upper - room)

    return project


def curved(atom: Atom, sizes: Array, dual: bool = False) -> Projection:
    """The atom's own set, or the domain of its conjugate: a ball is scaled, and a cone shifted."""
    nearest = atom.project_dual if dual else partial(atom.prox, step=1.0)
    if not isinstance(atom, Cone):
        return lambda v, margin: (1 - margin) * nearest(v / (1 - margin))
    if isinstance(atom, Semidefinite):
        return partial(_semidefinite, axis=sizes * np.eye(len(sizes)), sign=-1.0 if dual else 1.0)
    axis = np.zeros(sizes.shape)
    axis[:, : 2 if isinstance(atom, PowerCone) else 1] = -1.0 if dual else 1.0

    def project(v: Array, margin: float) -> Array:
        moved = v - margin * sizes * axis
        inside = atom.prox(moved, 1.0)
        return v - inside if dual else v + (inside - moved)

    return project


def _semidefinite(v: Array, margin: float, axis: Array, sign: float) -> Array:
    """Only the correction is formed, so that a point inside stays as it is."""
    values, vectors = np.linalg.eigh(sign * (v + v.T) / 2 - margin * axis)
    return v - sign * (vectors * np.minimum(values, 0.0)) @ vectors.T
