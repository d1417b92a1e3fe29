"""The power cone, a row each: rows (a, b, x) with ``||x|| <= a^p b^(1 - p)`` and ``a, b >= 0``.

Its polar has the rows (u, v, w) with ``||w|| <= (-u / p)^p (-v / (1 - p))^(1 - p)``. Scaling a and
b apart, and x to match, maps the cone to itself, so each side can be weighed by its own size.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.base.linalg.jit import strict_kernel
from cvxclust.base.linalg.norms import lengths
from cvxclust.terms.atoms.base import ROUNDING
from cvxclust.terms.atoms.conic import ConicForm
from cvxclust.terms.atoms.constraint import Cone
from cvxclust.terms.atoms.freedom import Freedom, along_edge
from cvxclust.terms.form.affine import Affine, side_by_side


@dataclass(frozen=True, eq=False)
class PowerCone(Cone):
    power: Values

    def prox(self, v: Array, step: Values) -> Array:
        scale = np.sqrt(step)  # ``metric`` only rescales the cone into itself.
        v = v / scale
        size = lengths(v[:, 2:])
        ends = np.hstack([v[:, :2], size])
        _project_power(ends, np.broadcast_to(self.power, size.shape).ravel().copy())
        shrink = np.divide(ends[:, 2:], size, out=np.ones_like(size), where=size > 0)
        return np.hstack([ends[:, :2], shrink * v[:, 2:]]) * scale

    def contains(self, z: Array, rounding: Array) -> Array:
        """The sides gain nothing from rounding, since the mean is infinitely steep at zero."""
        signs_hold = (z[:, :2] >= -rounding[:, :2]).all(axis=1, keepdims=True)
        reach = (1 + ROUNDING) * self._mean(np.maximum(z[:, :2], 0.0)) + lengths(rounding[:, 2:])
        return signs_hold & (lengths(z[:, 2:]) <= reach)

    def project_dual(self, y: Array) -> Array:
        """Project, then mend what rounding left over: in u, in v or in w, whichever moves least."""
        outside = ~self.polar_contains(y)
        if not outside.any():
            return y
        near = y - self.prox(y, 1.0)
        near[:, :2] = np.minimum(near[:, :2], 0.0)
        p, reach, size = self.power, self._polar_mean(near[:, :2]), lengths(near[:, 2:])
        ways = np.array([near, near, near])
        ways[2, :, 2:] *= np.divide(reach, size, out=np.ones_like(size), where=size > reach)
        with np.errstate(all="ignore"):
            for own, share in ((0, p), (1, 1 - p)):
                other = (-near[:, [1 - own]] / (1 - share)) ** (1 - share)
                needed = (1 + ROUNDING) * share * (size / other) ** (1 / share)
                ways[own, :, own] = np.fmin(near[:, own], -needed[:, 0])
        nearest = np.abs(ways - near).max(axis=2).argmin(axis=0)
        return np.where(outside, ways[nearest, np.arange(len(y))], y)

    def dual_freedom(self, y: Array, room: Array) -> Freedom:
        """The edge is where ``||w||`` meets the mean of the sides."""
        sides, reach, size = -y[:, :2], self._polar_mean(y[:, :2]), lengths(y[:, 2:])
        shares = np.array([0.0, 1.0]) + np.array([1.0, -1.0]) * self.power
        slopes = shares * reach / np.maximum(sides, 1e-300)
        normal = np.hstack([slopes, y[:, 2:] / np.maximum(size, 1e-300)])
        clearance = np.hstack([sides, np.broadcast_to(reach, y[:, 2:].shape)])
        return along_edge(room, clearance, normal, reach - size)

    def dual_retracted(self, y: Array) -> Array:
        sides, size = np.minimum(y[:, :2], 0.0), lengths(y[:, 2:])
        reach = self._polar_mean(sides)
        shrink = np.divide(reach, size, out=np.ones_like(size), where=size > reach)
        return np.hstack([sides, shrink * y[:, 2:]])

    def polar_contains(self, y: Array) -> Array:
        reach = (1 + ROUNDING / 10) * self._polar_mean(np.minimum(y[:, :2], 0.0))
        return (y[:, :2] <= 0).all(axis=1, keepdims=True) & (lengths(y[:, 2:]) <= reach)

    def centre_line(self, shape: tuple[int, ...]) -> Values:
        return 1.0 * (np.arange(shape[1]) < 2)[None]

    def metric(self, squares: Array) -> Values:
        """Return weights under which a and b are of one size, whatever their units."""
        sides = np.where(squares[:, :2] > 0, squares[:, :2], squares.max() or 1.0)
        return 1 / np.hstack([sides, np.broadcast_to(self._mean(sides), squares[:, 2:].shape)])

    def first_metric(self, squares: Array, offset: Values) -> Values:
        """A side is often a constant, which has a size too."""
        return self.metric(squares + np.square(offset))

    def metric_near(self, metric: Values, first: Values, z: Array, image: Array) -> Values:
        """The two sides can end at any sizes, and converge only if they are weighed by them.

        A side that ends at zero keeps a share of its first size, or its weight would grow for ever.
        """
        squares = np.square(z) + np.square(image)
        wanted = squares + 1e-2 * squares.mean(axis=0) + 1e-8 / first
        return self.metric(np.sqrt(wanted / metric))  # Halfway there, on a log scale.

    def conic_form(self, z: Affine, form: ConicForm) -> bool:
        if z.shape[1] > 3:
            size = form.variable((z.shape[0],))
            form.second_order(side_by_side([size, z.take(z.places()[:, 2:])]))
            z = side_by_side([z.take(z.places()[:, :2]), size])
        form.power(z, self.power)
        return True

    def _mean(self, sides: Array) -> Array:
        return sides[:, :1] ** self.power * sides[:, 1:] ** (1 - self.power)

    def _polar_mean(self, sides: Array) -> Array:
        return self._mean(np.hstack([-sides[:, :1] / self.power, -sides[:, 1:] / (1 - self.power)]))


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
