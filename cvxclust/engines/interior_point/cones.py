"""Each cone's two interior points, held in their Nesterov-Todd scaling.

A cone has a multiplier Y, and a slack S that should equal ``b - A w``. They are kept as a matrix R
and a positive diagonal L with ``Y = R L R'`` and ``R'S R = L``. A step is computed in those scaled
coordinates, where both points are L and nothing is ill-conditioned (as in CVXOPT's manual).

There, a step that aims at the complementarity ``target`` and closes the slack's residual has

    dS = R'(b - A (w + dw)) R - L,        dY = target - dS.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array
from cvxclust.engines.interior_point.schur import Congruences

SPARSE_UP_TO = 6  # A side. Such a cone's part of the linear system is a small block of a sparse one.


class Rows(NamedTuple):
    """The slack is ``b - A w``. Y is a primal variable if ``holds_primal``, and otherwise S is."""

    A: sparse.csr_array
    b: Array
    holds_primal: bool


class Cones(ABC):
    """Some cones of one kind. Their Y and S are flat vectors, and scaled arrays are shaped as L."""

    degree: int  # What ``<Y, S>`` is divided by to give the mean complementarity.

    def __init__(self, rows: Rows, L: Array) -> None:
        self.A, self.b, self.holds_primal = rows
        self.L = L

    @abstractmethod
    def scaled(self, slack: Array) -> Array:
        """Return ``R'S R``."""

    @abstractmethod
    def unscaled(self, multiplier: Array) -> Array:
        """Return ``R Y R'``."""

    @abstractmethod
    def target(self, mean: float, dY: Array, dS: Array) -> Array:
        """Return the ``dY + dS`` that leads to the central path at this mean complementarity.

        The predictor's dY and dS give the second-order term (Mehrotra).
        """

    @abstractmethod
    def relative_range(self, step: Array) -> tuple[float, float]:
        """Return the least and the greatest eigenvalue of ``L^-1/2 step L^-1/2``."""

    @abstractmethod
    def move(self, dY: Array, dS: Array) -> None:
        """Step to ``L + dY`` and ``L + dS``, and find their scaling."""

    @property
    @abstractmethod
    def is_sparse(self) -> bool:
        """Is the ``hessian`` sparse? If not, it is dense on the ``columns``."""

    @abstractmethod
    def hessian(self) -> Array | sparse.csr_array:
        """Return ``A'(W x W) A`` for ``W = R R'``: the cones' part of the linear system."""

    @property
    def columns(self) -> Array:
        """The entries of w that the cones read."""
        return np.flatnonzero(np.bincount(self.A.indices, minlength=self.A.shape[1]))


class Nonnegative(Cones):
    """Single numbers. ``weights`` is ``R R'``."""

    def __init__(self, rows: Rows, Y: float, S: float, is_sparse: bool) -> None:
        self.degree = len(rows.b)
        super().__init__(rows, np.full(self.degree, np.sqrt(Y * S)))
        self.weights = np.full(self.degree, np.sqrt(Y / S))
        self._dense = None if is_sparse else self.A[:, self.columns].toarray()

    @property
    def is_sparse(self) -> bool:
        return self._dense is None

    def scaled(self, slack: Array) -> Array:
        return self.weights * slack

    def unscaled(self, multiplier: Array) -> Array:
        return self.weights * multiplier

    def target(self, mean: float, dY: Array, dS: Array) -> Array:
        return (mean - dY * dS) / self.L - self.L

    def relative_range(self, step: Array) -> tuple[float, float]:
        shares = step / self.L
        return float(shares.min()), float(shares.max())

    def move(self, dY: Array, dS: Array) -> None:
        Y, S = self.L + dY, self.L + dS
        self.weights, self.L = self.weights * np.sqrt(Y / S), np.sqrt(Y * S)

    def hessian(self) -> Array | sparse.csr_array:
        half = self.weights[:, None] * (self.A if self._dense is None else self._dense)
        return half.T @ half


class Semidefinite(Cones):
    """A stack of matrices of one side. On a face, R has fewer columns than rows."""

    def __init__(self, rows: Rows, Y: float, S: float, basis: Array) -> None:
        """``basis`` has orthonormal columns that span the face."""
        self.side, size = basis.shape
        count = len(rows.b) // self.side**2
        self.degree = count * size
        super().__init__(rows, np.tile(np.sqrt(Y * S) * np.eye(size), (count, 1, 1)))
        self.R = np.tile((Y / S) ** 0.25 * basis, (count, 1, 1))
        self._congruences = None if self.is_sparse else Congruences(self.A[:, self.columns], self.side)

    @property
    def is_sparse(self) -> bool:
        return self.side <= SPARSE_UP_TO

    def scaled(self, slack: Array) -> Array:
        product = _turned(self.R) @ slack.reshape(-1, self.side, self.side) @ self.R
        return (product + _turned(product)) / 2  # R is ill-conditioned, so rounding counts.

    def unscaled(self, multiplier: Array) -> Array:
        return (self.R @ multiplier @ _turned(self.R)).ravel()

    def target(self, mean: float, dY: Array, dS: Array) -> Array:
        """It solves ``(L T + T L) / 2 = mean I - L^2 - (dY dS + dS dY) / 2`` for T."""
        values, product = self._values, dY @ dS
        wanted = 2 * mean * np.eye(values.shape[1]) - product - _turned(product)
        return wanted / (values[:, :, None] + values[:, None, :]) - self.L

    def relative_range(self, step: Array) -> tuple[float, float]:
        roots = np.sqrt(self._values)
        shares = np.linalg.eigvalsh(step / (roots[:, :, None] * roots[:, None, :]))
        return float(shares.min()), float(shares.max())

    def move(self, dY: Array, dS: Array) -> None:
        """With ``Y = C C'`` and ``C'S C = Q L^2 Q'``, the new scaling is ``C Q L^-1/2``."""
        C = np.linalg.cholesky(self.L + dY)
        squares, Q = np.linalg.eigh(_turned(C) @ (self.L + dS) @ C)
        if not squares.min() > 0:
            raise np.linalg.LinAlgError("The slack has left its cone.")
        self.R = self.R @ (C @ (Q * squares[:, None, :] ** -0.25))
        self.L = np.sqrt(squares)[:, None, :] * np.eye(squares.shape[1])

    def hessian(self) -> Array | sparse.csr_array:
        W = self.R @ _turned(self.R)
        if self._congruences is not None:
            return self._congruences.gram(W[0])
        count, size = len(W), self.side**2
        blocks = np.einsum("kac,kbd->kabcd", W, W).reshape(count, size, size)
        diagonal = sparse.bsr_array((blocks, np.arange(count), np.arange(count + 1)))
        return self.A.T @ (sparse.csr_array(diagonal) @ self.A)

    @property
    def _values(self) -> Array:
        return np.diagonal(self.L, axis1=1, axis2=2)


def _turned(stack: Array) -> Array:
    return stack.swapaxes(1, 2)
