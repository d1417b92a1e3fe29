"""How large CVXPY's conic form of a problem will be, known before it is made."""

from __future__ import annotations

from typing import NamedTuple

from cvxclust.engines.conic.forecast import cone_side
from cvxclust.engines.outcome import Job
from cvxclust.terms.maps import Map

BYTES_PER_COEFFICIENT = 200  # In CVXPY's compiler and the solver's factors together.


class ConicSize(NamedTuple):
    sides: list[int]  # Of the semidefinite blocks.
    data_bytes: float

    @classmethod
    def of(cls, job: Job) -> ConicSize:
        terms = job.lowered.program.terms
        sides = [side for side in map(cone_side, terms) if side]
        coefficients = sum(_coefficients(part) for term in terms for part in term.argument.parts)
        return cls(sides, BYTES_PER_COEFFICIENT * coefficients)


def _coefficients(part: Map) -> float:
    """CVXPY writes out all of a product, before it takes the entries that are wanted."""
    if (product := part.product) is None:
        return part.nonzeros
    whole = product.core_shape[0] * product.core_shape[1]
    return part.nonzeros * max(1.0, whole / max(product.outer.nonzeros, 1))
