"""The plain cones, a row each, for whatever has no atom of its own."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.jit import strict_kernel
from cvxclust.terms.atoms.base import Cone, Values, lengths


@dataclass(frozen=True, eq=False)
class SecondOrderCone(Cone):
    """Rows (t, x) with ``||x|| <= t``."""

    def prox(self, v: Array, step: Values) -> Array:
        head, size = v[:, :1], lengths(v[:, 1:])
        top = np.maximum(np.maximum(head, (head + size) / 2), 0.0)
        shrink = np.divide(top, size, out=np.ones_like(size), where=size > top)
        return np.hstack([top, shrink * v[:, 1:]])


@dataclass(frozen=True, eq=False)
class PowerCone(Cone):
    """Rows (a, b, x) with ``||x|| <= a^power b^(1 - power)``, and a and b nonnegative."""

    power: Values

    def prox(self, v: Array, step: Values) -> Array:
        scale = np.sqrt(step)  # ``metric`` only rescales the cone into itself.
        v = v / scale
        size = lengths(v[:, 2:])
        ends = np.hstack([v[:, :2], size])
        _project_power(ends, np.broadcast_to(self.power, size.shape).ravel().copy())
        shrink = np.divide(ends[:, 2:], size, out=np.ones_like(size), where=size > 0)
        return np.hstack([ends[:, :2], shrink * v[:, 2:]]) * scale

    def metric(self, squares: Array) -> Values:
        """Weights under which a and b are of one size, whatever their units."""
        top = squares.max() or 1.0
        a, b = (np.where(side > 0, side, top) for side in (squares[:, :1], squares[:, 1:2]))
        mean = a**self.power * b ** (1 - self.power)
        return 1 / np.hstack([a, b, np.broadcast_to(mean, squares[:, 2:].shape)])

    def admit(self, y: Array) -> Array:
        """Along the scaling that balances y, which is not quite the nearest point."""
        return y - self.prox(y, 1 / self.metric(y * y)) if y.any() else y


@dataclass(frozen=True, eq=False)
class ExponentialCone(Cone):
    """Rows (r, s, t) with ``s exp(r / s) <= t`` and ``s > 0``, and their closure."""

    def prox(self, v: Array, step: Values) -> Array:
        rows = np.array(v, order="C")
        _project_exponential(rows)
        return rows


@strict_kernel
def _project_power(rows: Array, powers: Array) -> None:
    """In place, for rows (a, b, ||x||), by bisection on the new ``||x||`` (Hien 2015)."""
    for i in range(len(rows)):
        a, b, size, p = rows[i, 0], rows[i, 1], rows[i, 2], powers[i]
        if size == 0 or (a >= 0 and b >= 0 and a**p * b ** (1 - p) >= size):
            rows[i, 0], rows[i, 1] = max(a, 0.0), max(b, 0.0)
            continue
        if a <= 0 and b <= 0 and (-a / p) ** p * (-b / (1 - p)) ** (1 - p) >= size:
            rows[i] = 0.0
            continue
        low, high = -80.0, 80.0  # The logit of the new size over the old.
        for _ in range(58):
            middle = (low + high) / 2
            kept, cut = size / (1 + math.exp(-middle)), size / (1 + math.exp(middle))
            for j, (end, share) in enumerate(((a, p), (b, 1 - p))):
                product = share * kept * cut
                half = (abs(end) + math.sqrt(end * end + 4 * product)) / 2
                rows[i, j] = half if end > 0 else product / half
            if rows[i, 0] ** p * rows[i, 1] ** (1 - p) > kept:
                low = middle
            else:
                high = middle
        rows[i, 2] = kept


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
