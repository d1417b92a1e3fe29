"""The exponential cone, a row each: rows (r, s, t) with ``s exp(r / s) <= t``, and their closure.

Its polar has the rows (u, v, w) with ``u exp(v / u - 1) <= -w`` and ``u > 0``, and their closure.
So (u, v, w) is in the polar just when ``(v - u, u, -w)`` is in the cone.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.jit import strict_kernel
from cvxclust.terms.atoms.base import ROUNDING
from cvxclust.terms.atoms.conic import ConicForm
from cvxclust.terms.atoms.constraint import Cone
from cvxclust.terms.atoms.freedom import Freedom, along_edge
from cvxclust.terms.form.affine import Affine


@dataclass(frozen=True, eq=False)
class ExponentialCone(Cone):
    def prox(self, v: Array, step: Values) -> Array:
        rows = np.array(v, dtype=float, order="C")
        _project_exponential(rows)
        return rows

    def contains(self, z: Array, rounding: Array) -> Array:
        least = _least_top(z[:, 0] - rounding[:, 0], np.maximum(z[:, 1], 0.0))
        top = (1 + ROUNDING) * z[:, 2] + rounding[:, 2]
        return ((z[:, 1] >= -rounding[:, 1]) & (least <= top))[:, None]

    def project_dual(self, y: Array) -> Array:
        """Project, then mend what rounding left over: by lowering w or v, whichever moves less."""
        outside = ~self.polar_contains(y)
        if not outside.any():
            return y
        u, v, w = (y - self.prox(y, 1.0)).T
        u, w = np.maximum(u, 0.0), np.minimum(w, 0.0)
        lowest_w = np.minimum(w, -_least_top(v - u, u))
        lowest_v = np.minimum(v, _highest_v(u, w))
        ways = np.array([(u, v, lowest_w), (u, lowest_v, w), (0 * u, np.minimum(v, 0.0), w)])
        nearest = np.abs(ways - np.array([u, v, w])).max(axis=1).argmin(axis=0)
        return np.where(outside, ways[nearest, :, np.arange(len(y))], y)

    def dual_freedom(self, y: Array, room: Array) -> Freedom:
        """Where u is positive, the edge is ``v = u (1 + log(-w / u))``. Elsewhere it is v = 0."""
        u, v, w = y.T
        ratio = np.where(u > 0, -w / np.maximum(u, 1e-300), 1.0)
        normal = np.column_stack([-np.log(ratio), np.ones_like(v), 1 / ratio * (u > 0)])
        clearance = np.column_stack([u, u + np.abs(v), -w])
        return along_edge(room, clearance, normal, (_highest_v(u, w) - v)[:, None])

    def dual_retracted(self, y: Array) -> Array:
        u, v, w = y.T
        u, w = np.where(w < 0, np.maximum(u, 0.0), 0.0), np.minimum(w, 0.0)
        inside = np.column_stack([u, np.minimum(v, _highest_v(u, w)), w])
        return np.where(self.polar_contains(y), y, inside)

    def polar_contains(self, y: Array) -> Array:
        u, v, w = y.T
        return self.contains(np.column_stack([v - u, u, -w]), np.zeros_like(y))

    def centre_line(self, shape: tuple[int, ...]) -> Values:
        return np.array([[-1.0, 0.5, 1.0]])

    def conic_form(self, z: Affine, form: ConicForm) -> bool:
        form.exponential(*(z.take(column) for column in z.places().T))
        return True


def _highest_v(u: Array, w: Array) -> Array:
    """Return the greatest v that safely puts (u, v, w) in the polar, for ``u >= 0 >= w``."""
    with np.errstate(all="ignore"):
        return np.where(u > 0, u * (1 + np.log(-w / u) - ROUNDING), 0.0)


def _least_top(r: Array, s: Array) -> Array:
    """Return the least t that puts (r, s, t) in the cone, for ``s >= 0``."""
    with np.errstate(all="ignore"):
        return np.where(s > 0, s * np.exp(r / s), np.where(r > 0, math.inf, 0.0))


@strict_kernel
def _project_exponential(rows: Array) -> None:
    """In place, by bisection on the ratio r / s of the projection (Friberg 2023)."""
    for i in range(len(rows)):
        r, s, t = rows[i, 0], rows[i, 1], rows[i, 2]
        if s > 0 and s * math.exp(r / s) <= t:
            continue
        if r > 0 and r * math.exp(s / r - 1) <= -t:
            rows[i] = 0.0
            continue
        low = 1 - s / r if r > 0 else -300.0
        high = r / s if s > 0 else 300.0
        if (r <= 0 and s <= 0) or low >= 300:
            rows[i, 0], rows[i, 1], rows[i, 2] = min(r, 0.0), 0.0, max(t, 0.0)
            continue
        if high <= -300:
            rows[i, 2] = max(t, 0.0)
            continue
        low, high = max(low, -300.0), min(high, 300.0)
        for _ in range(62):
            x = (low + high) / 2
            power, norm = math.exp(x), x * (x - 1) + 1
            inside, outside = ((x - 1) * r + s) / norm, (r - x * s) / norm
            if inside * power - outside / power > t:
                high = x
            else:
                low = x
        top = t + outside / power if x > 0 else inside * power  # The one that does not cancel.
        inside = top / power if x > 0 else inside
        rows[i, 0], rows[i, 1], rows[i, 2] = inside * x, inside, top
