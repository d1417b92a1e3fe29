"""Semidefinite cones that the constraints hold to a face, as a centred Gram matrix is held.

If ``sum(Z) == 0``, every feasible Z has ``Z 1 = 0``. No such Z is strictly inside the cone, and the
equality has no finite multiplier, so neither bound can be proved in the usual way. On the face
``{Z >= 0, Z N = 0}`` both can: the point must have ``Z N = 0`` exactly, and the dual need only be
semidefinite off the span of N.

This module finds the null vectors N. For each it finds a *reason*: multipliers of the linear
constraints under which they add up to ``a'Z a <= 0``. The checker verifies every reason exactly.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from flint import ctx

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.norms import largest
from cvxclust.exact import elimination
from cvxclust.exact.checker.balls import EXACT_BITS, balls, zeros
from cvxclust.exact.checker.bounds import forces_null_vector
from cvxclust.exact.checker.fields import Section
from cvxclust.exact.checker.instance import Affine, Program, Term
from cvxclust.exact.checker.rules import Box
from cvxclust.exact.hints import Hint, root_hint
from cvxclust.terms.form.faces import null_vectors
from cvxclust.terms.lowering.lowered import Lowered

CENTRED = 1e-1  # A solution's row sums, beside its largest entry, under which a face is tried.


class Face(NamedTuple):
    """A ``cone`` whose every feasible matrix Z has ``Z null = 0``, with each column's reason."""

    cone: Term
    null: Array
    reasons: list[Section]

    @property
    def basis(self) -> Array:
        """Orthonormal columns with the span of ``null``."""
        return np.linalg.qr(self.null)[0]

    def equations(self, width: int) -> Term:
        """Return ``Z null = 0`` as a constraint."""
        K, (side, count) = self.cone.argument, self.null.shape
        i, j = np.divmod(K.rows, side)
        section = {
            "shape": (side, count),
            "offset": np.broadcast_to(K.offset, K.shape) @ self.null,
            "rows": (i[:, None] * count + np.arange(count)).ravel(),
            "columns": np.repeat(K.columns, count),
            "weights": (K.weights[:, None] * self.null[j]).ravel(),
        }
        box = Box({"lower": 0.0, "upper": 0.0}, (side, count))
        return Term(f"face of {self.cone.name}", box, Affine(section, width))

    def point_hint(self, Z: Array) -> Hint:
        """Return the hint under which the checker tests ``Z + N N'``, for an N of Z's own size."""
        typical = np.sqrt(largest(Z) or 1.0) / np.linalg.norm(self.null, axis=0)
        null = self.null * 2.0 ** np.round(np.log2(typical))  # This scaling is exact.
        return root_hint(Z + null @ null.T) | {"null": null}

    def dual_section(self, y: Array) -> tuple[Section, Hint]:
        """Return the face as a dual states it, and the cone's hint.

        The checker tests the symmetric part of ``N H' - y``. With P the projection off the span of
        N, this H makes that ``-P y P``, plus a positive multiple of ``I - P``.
        """
        Q, slack = self.basis, -(y + y.T) / 2
        lift = (largest(slack) or 1.0) * Q - 2 * slack @ Q + Q @ (Q.T @ slack @ Q)
        H = np.linalg.solve(Q.T @ self.null, lift.T).T
        section = {"null": self.null, "H": H, "reasons": self.reasons}
        return section, root_hint(self.null @ H.T - y)


def faces_of(lowered: Lowered, program: Program, x: Array) -> list[Face]:
    """Return the faces that the checker accepts. x is a solution, or else is empty."""
    found = []
    for cone in (term for term in program.terms if term.atom == "Semidefinite"):
        null, reasons = np.zeros((cone.argument.shape[0], 0)), list[Section]()
        for vector, linear in _candidates(lowered, program, cone, x):
            longer = np.column_stack([null, vector])
            if np.linalg.matrix_rank(longer) == null.shape[1]:
                continue
            reason = _reason(program, cone, vector, linear)
            if forces_null_vector(program, cone, balls(vector), reason):
                null, reasons = longer, [*reasons, reason]
        if 0 < len(reasons) < len(null):
            found.append(Face(cone, null, reasons))
    return found


def _candidates(
    lowered: Lowered, program: Program, cone: Term, x: Array
) -> Iterator[tuple[Array, list[Term]]]:
    """Yield vectors that may be null, each with the constraints that may force that.

    Lowering has found those of a symmetric variable. Any other matrix is tried for being centred.
    """
    stated = {term.name: term for term in program.terms}
    own = next(term for term in lowered.program.terms if term.name == cone.name)
    if (variable := own.argument.whole) is not None and variable.symmetric:
        for term in (term for term in lowered.reduced.implied if term.name in stated):
            vectors = null_vectors(term, variable)
            for vector in () if vectors is None else vectors.T:
                yield _as_integers(vector), [stated[term.name]]
                yield vector, [stated[term.name]]
    if len(x) and largest((Z := cone.argument.in_floats(x)).sum(axis=1)) <= CENTRED * largest(Z):
        is_read = np.zeros(program.width, bool)
        is_read[cone.argument.columns] = True
        boxes = (t for t in program.terms if isinstance(t.rule, Box) and t.rule.is_equality)
        if equalities := [term for term in boxes if is_read[term.argument.columns].any()]:
            yield np.ones(len(Z)), equalities


def _as_integers(vector: Array) -> Array:
    """Return the small integers that a vector was before it was normalised, or else the vector."""
    scaled = vector / np.abs(vector[vector != 0]).min(initial=np.inf)
    for multiple in range(1, 13):
        if largest(multiple * scaled - (whole := np.round(multiple * scaled))) < 1e-13:
            return whole
    return vector


def _reason(program: Program, cone: Term, vector: Array, linear: Sequence[Term]) -> Section:
    """Solve ``sum_k K_k' y_k = K'(a a')`` exactly, for the linear constraints' multipliers y."""
    constants, starts = zeros(program.width), np.cumsum([0, *(t.argument.size for t in linear)])
    with ctx.workprec(EXACT_BITS):
        cone.argument.add_adjoint(-np.outer(balls(vector), balls(vector)), constants)
    maps = map(elimination.Coefficients.of, (term.argument for term in linear), starts)
    adjoint = elimination.Coefficients.joined(maps).transposed()
    y = np.zeros(starts[-1])
    rest = elimination.absorbed(y, elimination.corrections(adjoint, y, constants, np.ones(len(y))))
    denominator = elimination.common_denominator(rest)
    duals = {
        term.name: {
            "y": y[start:stop],
            **elimination.written(rest, denominator, range(start, stop)),
        }
        for term, start, stop in zip(linear, starts, starts[1:], strict=False)
    }
    return {"duals": duals, "denominator": f"{denominator:x}"}
