"""About how long the interior-point engine would take, and in how much memory. No clock is read."""

from __future__ import annotations

import math

from cvxclust.engines.conic.forecast import Forecast, cone_side
from cvxclust.engines.work import cholesky_work
from cvxclust.terms.form.program import Program

ITERATIONS = 20
CALLS = 0.001  # Seconds in an iteration, for each cone.
SECONDS_PER_CUBE = 1.5e-9  # Of a cone's side, in one iteration.
SECONDS_PER_ENTRY = 2e-8  # Of the linear system, or of a map.
BYTES_PER_ENTRY = 30  # Of the linear system,
BYTES_PER_COEFFICIENT = 400  # and of a cone or a map.


def interior_forecast(program: Program, unknowns: float | None = None) -> Forecast:
    """It is infinite without a semidefinite cone or a matrix norm, where Clarabel is as quick.

    ``unknowns`` is the side of the dense linear system. Until that is known, a low guess stands in.
    """
    sides = [side for side in map(cone_side, program.terms) if side]
    if not sides:
        return Forecast(math.inf, math.inf)
    unknowns = _most_unknowns(program) / 2 if unknowns is None else unknowns
    maps = (term.argument for term in program.terms)
    coefficients = sum(min(K.nonzeros, K.size * program.width) for K in maps)
    coefficients += sum(side**2 for side in sides)
    seconds = CALLS * (1 + len(sides)) + SECONDS_PER_CUBE * sum(side**3 for side in sides)
    seconds += SECONDS_PER_ENTRY * (unknowns**2 + coefficients) + cholesky_work(unknowns)
    memory = BYTES_PER_ENTRY * unknowns**2 + BYTES_PER_COEFFICIENT * coefficients
    return Forecast(ITERATIONS * seconds, memory)


def _most_unknowns(program: Program) -> int:
    """They are the rows, and the cones' entries that are no variable; or else all the variables.

    A matrix norm's cone has new variables in its corners. Small cones are eliminated.
    """
    rows = sum(term.argument.size for term in program.terms if term.atom.splits == "entries")
    entries = corners = 0
    for term in (term for term in program.terms if term.atom.spectral):
        side = cone_side(term)
        triangle = side * (side + 1) // 2
        own = triangle if side == term.argument.shape[0] else term.argument.size
        entries, corners = entries + own, corners + triangle - own
    return min(rows + max(entries - program.width, 0), program.width + corners)
