"""``-weight log det z``, for a symmetric z. It and its prox act on each eigenvalue alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cvxclust.base.linalg.factors import Array, Values
from cvxclust.terms.atoms.base import Absorbs, Atom, DataSize
from cvxclust.terms.atoms.conic import ConicForm
from cvxclust.terms.atoms.exponential import NegativeLog, positive_root
from cvxclust.terms.atoms.freedom import Freedom
from cvxclust.terms.atoms.semidefinite import Semidefinite, symmetric_part
from cvxclust.terms.form.affine import Affine, concatenate


@dataclass(frozen=True, eq=False)
class NegativeLogDet(Atom):
    weight: float

    splits = "whole"
    spectral = True
    bounded_below = False
    logarithmic = True
    absorbs = Absorbs.AS_A_NORM

    def value(self, z: Array) -> float:
        return NegativeLog(self.weight).value(np.linalg.eigvalsh(symmetric_part(z)))

    def prox(self, v: Array, step: Values) -> Array:
        values, vectors = np.linalg.eigh(v)
        root = vectors * np.sqrt(positive_root(values, float(np.max(step)) * self.weight))
        return root @ root.T

    def conjugate(self, y: Array) -> float:
        return NegativeLog(self.weight).conjugate(np.linalg.eigvalsh(symmetric_part(y)))

    def recession(self) -> Atom:
        return Semidefinite()

    def domain(self) -> Semidefinite:
        return Semidefinite()

    def project_dual(self, y: Array) -> Array:
        return Semidefinite().project_dual(y)

    def dual_freedom(self, y: Array, room: Array) -> Freedom:
        return Semidefinite().dual_freedom(y, room)

    def dual_retracted(self, y: Array) -> Array:
        return Semidefinite().dual_retracted(y)

    def dual_violation(self, y: Array) -> float:
        return Semidefinite().dual_violation(y)

    def dual_excess(self, y: Array) -> float:
        return Semidefinite().dual_excess(y)

    def data_size(self, offset: Array) -> DataSize:
        return DataSize(offset, True)

    def conic_form(self, z: Affine, form: ConicForm) -> bool:
        """``det z`` is the largest product of d with ``[[z, T], [T', diag(d)]]`` semidefinite,
        over the triangular T whose diagonal is d.
        """
        side, places = z.shape[0], z.places()
        both = concatenate([z, form.symmetric_variable(side)])
        own, lower, diagonal = places + z.size, np.tri(side), np.eye(side)
        weights = np.block([[np.ones(z.shape), lower], [lower.T, diagonal]])
        form.semidefinite(both.take(np.block([[places, own], [own, own]]), weights))
        return NegativeLog(self.weight).conic_form(both.take(own.diagonal()), form)
