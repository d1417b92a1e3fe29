"""The weight that stands in for a constraint ``|T|_* <= radius``.

At the optimum the constraint acts as a norm with some weight, which is its multiplier. Descent uses
a guess of that weight, and ends at a norm that falls as the guess rises. So the next guess is a
secant step towards the radius. The convex step puts each iterate back inside the ball.
"""

from __future__ import annotations

import math

from cvxclust.engines import tuning


class BallWeight:
    """The guesses of one solve."""

    def __init__(self, radius: float) -> None:
        self.radius = radius
        self._last = math.nan, math.nan  # A weight, and the norm at which its descent ended.

    def after(self, weight: float, norm: float, of_convex_step: float) -> float:
        """Return the next weight, after a descent at this ``weight`` has ended at this ``norm``.

        ``of_convex_step`` is the weight that brought the point back to the radius along its own
        directions. It has the right sign but overshoots, since descent also turns the directions.
        It sets the limit of the secant step, and half of it stands in when there is no secant.
        """
        (last_weight, last_norm), self._last = self._last, (weight, norm)
        if not (weight and norm):
            return of_convex_step
        change = of_convex_step - weight
        slope = (norm - last_norm) / (weight - last_weight) if weight != last_weight else math.nan
        share = (self.radius - norm) / slope / change if slope < 0 and change else 0.5
        return max(weight + min(max(share, 0.1), 1.0) * change, tuning.NEXT_WEIGHT * weight)
