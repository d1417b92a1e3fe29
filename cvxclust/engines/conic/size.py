"""How large CVXPY's conic form of a problem will be, known before it is made."""

from __future__ import annotations

from typing import NamedTuple

from cvxclust.engines.outcome import Job
from cvxclust.terms.atoms import Semidefinite
from cvxclust.terms.maps import Map, Product

BYTES_PER_COEFFICIENT = 200  # In CVXPY's compiler and the solver's factors together.


class ConicSize(NamedTuple):
    sides: list[int]  # Of the semidefinite blocks.
    data_bytes: float

    @classmethod
    def of(cls, job: Job) -> ConicSize:
        terms, sides = job.lowered.program.terms, []
        for term in (term for term in terms if term.atom.spectral):
            rows, columns = term.argument.shape

            sides.append(rows if isinstance(term.atom, Semidefinite) else rows + columns)
        coefficients = sum(_coefficients(part) for term in terms for part in term.argument.parts)
        return cls(sides, BYTES_PER_COEFFICIENT * coefficients)


def _coefficients(part: Map) -> float:
    """CVXPY writes out all of a product, before it takes the entries that are wanted."""
    if not isinstance(part, Product):
        return part.nonzeros
    whole = part.core_shape[0] * part.core_shape[1]
    return part.nonzeros * max(1.0, whole / max(part.outer.nonzeros, 1))
