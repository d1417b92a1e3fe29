"""About how long Clarabel would take on a program, and in how much memory. No clock is read.

An interior-point iteration factorises one linear system. A semidefinite cone of side n puts in it a
dense block of side ``n (n + 1) / 2``. The rows that couple several variables add a block that is at
worst dense, on the smaller of their count and that of the variables that they read.
"""

from __future__ import annotations

from typing import NamedTuple

from cvxclust.terms.form.program import Program, Term

ITERATIONS = 20
SET_UP = 0.003  # Seconds, with our certificate.
SECONDS_PER_ENTRY = 6e-7  # Of a term's argument or a map's coefficients, in one iteration.
SECONDS_PER_CUBE = 2.5e-11  # Of a dense block's side, in one iteration.
BYTES_PER_SQUARE, BYTES_PER_ENTRY = 52, 600


class Forecast(NamedTuple):
    seconds: float
    memory: float


def clarabel_forecast(program: Program) -> Forecast:
    coupled = [term.argument for term in program.terms if term.argument.weighted is None]
    coupled = [K for K in coupled if K.entries is None]
    entries: float = sum(term.argument.size for term in program.terms)
    entries += sum(min(K.nonzeros, K.size * program.width) for K in coupled)
    blocks = [side * (side + 1) / 2 for side in map(cone_side, program.terms) if side]
    blocks.append(min(sum(K.size for K in coupled), program.width))
    seconds = SECONDS_PER_ENTRY * entries + SECONDS_PER_CUBE * sum(side**3 for side in blocks)
    memory = BYTES_PER_ENTRY * entries + BYTES_PER_SQUARE * sum(side**2 for side in blocks)
    return Forecast(SET_UP + ITERATIONS * seconds, memory)


def cone_side(term: Term) -> int:
    """Return the side of the semidefinite cone that a conic solver needs for a term, or 0."""
    if not term.atom.spectral:
        return 0
    is_cone = term.atom.constrains and not term.atom.finite_conjugate
    return term.argument.shape[0] if is_cone else sum(term.argument.shape)
