"""Shrink a program before the ADMM runs on it, and lift its solutions back.

CVXPY gives ``abs``, ``pos``, ``huber`` and every square an auxiliary variable. Most can be
substituted out again along one of their rows, after which ``|r|`` is a single row with a bounded
multiplier, and ``r^2`` a single soft row. Rows that bound one entry become a box.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array
from cvxclust.engines.admm.constrained import presolve_kernels
from cvxclust.terms.bridge.program import Program, compressed

MAX_ROUNDS = 8


class Presolved:
    """``program`` on the box ``[lower, upper]``. The columns of the given box stay in place.

    Its rows also have a ``softness`` k, which adds ``-sum(k z^2) / 2`` to the Lagrangian.
    """

    def __init__(self, program: Program, lower: Array, upper: Array) -> None:
        lead, lower, upper = len(lower), lower.copy(), upper.copy()
        self.lead = lead
        self._steps: list[_Fold | _Substitution] = []
        program = self._take(_Fold(program, lower, upper), program)
        for _ in range(MAX_ROUNDS):
            step = _Substitution(program, lead)
            few = len(step.columns) <= (program.shape[1] - lead) // 100
            if few and program.curvature[step.columns].all():  # Softening takes care of those.
                break
            program = self._take(step, program)
        unbounded = np.full(program.shape[1] - lead, np.inf)
        lower, upper = np.append(lower, -unbounded), np.append(upper, unbounded)
        program = self._take(_Fold(program, lower, upper), program)
        self._soft = _Softening(program, lead, lower, upper)
        self.program, self.softness = self._soft.program, self._soft.softness
        self.lower, self.upper = lower[self._soft.kept], upper[self._soft.kept]

    def lift_point(self, x: Array) -> Array:
        x = self._soft.lift(x, self._soft.prices(x))[0]
        for step in reversed(self._steps):
            x = step.lift_point(x)
        return x

    def lift_multipliers(self, z: Array, box: Array, x: Array) -> tuple[Array, Array, Array]:
        """Multipliers of the rows and the box, stationary at x, and x: each for the original."""
        x, z = self._soft.lift(x, z)
        held = np.zeros(len(x))
        held[self._soft.kept] = box
        for step in reversed(self._steps):
            x = step.lift_point(x)
            z = step.lift_multipliers(z, held, x)
        return z, held[: self.lead], x

    def _take(self, step: _Fold | _Substitution, program: Program) -> Program:
        if step.kept_rows.all():
            return program
        self._steps.append(step)
        return step.apply(program)


class _Fold:
    """Empty rows dropped, and rows that bound one of the box's entries moved into it, in place."""

    def __init__(self, program: Program, lower: Array, upper: Array) -> None:
        intervals = program.least, program.most
        self.kept_rows, self.edge_rows, self.edge_entries = presolve_kernels.fold(
            compressed(program.matrix), program.rhs, *intervals, program.linear, lower, upper
        )

    def apply(self, program: Program) -> Program:
        return program.take_rows(np.flatnonzero(self.kept_rows))

    def lift_point(self, kept: Array) -> Array:
        return kept

    def lift_multipliers(self, kept: Array, box: Array, x: Array) -> Array:
        z = np.zeros(len(self.kept_rows))
        z[self.kept_rows] = kept
        presolve_kernels.unfold(box, self.edge_rows, self.edge_entries, z)
        return z


class _Softening:
    """Squares of columns that have one row, minimised out: ``x = -(c + g z) / p``.

    The rows are also put in the order of their columns, so that a sweep walks through memory.
    """

    def __init__(self, program: Program, lead: int, lower: Array, upper: Array) -> None:
        matrix, (count, width) = program.matrix, program.shape
        columns, rows, entries = presolve_kernels.lone_squares(
            compressed(matrix),
            (program.least, program.most, program.linear),
            (program.cost, program.curvature, lower, upper),
            lead,
        )
        cost, curvature = program.cost[columns], program.curvature[columns]
        self.columns, self.rows = columns, rows
        self.at_zero, self.rates = -cost / curvature, -entries / curvature
        self.kept = np.ones(width, dtype=bool)
        self.kept[columns] = False
        if len(columns):
            program = replace(
                program,
                curvature=program.curvature[self.kept],
                cost=program.cost[self.kept],
                constant=program.constant + float(cost @ self.at_zero) / 2,
                matrix=matrix[:, np.flatnonzero(self.kept)],
                rhs=program.rhs - np.bincount(rows, entries * self.at_zero, count),
            )
        self.order = presolve_kernels.row_order(compressed(program.matrix), program.linear, width)
        self.program = program.take_rows(self.order)
        self.softness = np.bincount(rows, -entries * self.rates, count).astype(float)[self.order]

    def prices(self, x: Array) -> Array:
        """The soft rows' best multipliers at x."""
        program, soft = self.program, self.softness > 0
        wanted = (program.matrix @ x - program.rhs) / np.where(soft, self.softness, np.inf)
        return np.clip(wanted, program.least, program.most)

    def lift(self, kept: Array, ordered: Array) -> tuple[Array, Array]:
        x, z = np.empty(len(self.kept)), np.empty(len(ordered))
        x[self.kept], z[self.order] = kept, ordered
        x[self.columns] = self.at_zero + self.rates * z[self.rows]
        return x, z


class _Substitution:
    """Columns solved for along their pivot rows: ``x = lift @ x_kept + shift``.

    A pivot's multiplier then follows from the column's zero slope. Where its interval does not
    hold by itself, the column has just one other row, its partner, which inherits the interval.
    """

    def __init__(self, program: Program, lead: int) -> None:
        self.by_column = program.matrix[:, lead:].tocsc()
        self.least, self.most = program.least.copy(), program.most.copy()
        found = presolve_kernels.choose_pivots(
            compressed(program.matrix),
            compressed(self.by_column),
            program.curvature,
            program.cost,
            self.least,
            self.most,
            program.linear,
        )
        self.columns, self.pivots, self.entries, self.partners, self.partner_entries = found
        self.lead, self.kept_rows = lead, np.ones(program.shape[0], dtype=bool)
        self.kept_rows[self.pivots] = False

    def apply(self, program: Program) -> Program:
        matrix, width, columns = program.matrix, program.shape[1], self.columns
        parts = presolve_kernels.lift(compressed(matrix), columns, self.pivots, self.entries, width)
        self.lift = sparse.csr_array(parts, shape=(width, width - len(columns)))
        self.shift = np.zeros(width)
        self.shift[columns] = program.rhs[self.pivots] / self.entries
        self.cost, self.curvature = program.cost[columns], program.curvature[columns]

        paired = np.flatnonzero(self.partners >= 0)
        partners = self.partners[paired]
        self.paired = columns[paired], self.partner_entries[paired]
        self.partner_rows = matrix[partners], program.rhs[partners]
        self.inherited = (
            self.least[partners] > program.least[partners],
            self.most[partners] < program.most[partners],
        )

        rest = replace(program, least=self.least, most=self.most).take_rows(
            np.flatnonzero(self.kept_rows)
        )
        del self.least, self.most
        pull = program.curvature * self.shift
        reduced = rest.matrix @ self.lift
        return replace(
            rest,
            curvature=self.lift.power(2).T @ program.curvature,
            cost=self.lift.T @ (program.cost + pull),
            constant=program.constant + float((program.cost + pull / 2) @ self.shift),
            matrix=reduced,
            rhs=rest.rhs - rest.matrix @ self.shift,
        )

    def lift_point(self, kept: Array) -> Array:
        """Past an inherited end of its interval, the partner is the tight row, not the pivot."""
        x = self.lift @ kept + self.shift
        (columns, entries), (rows, rhs) = self.paired, self.partner_rows
        residual = rows @ x - rhs
        tight = np.where(residual < 0, *self.inherited)
        x[columns] -= tight * residual / entries
        return x

    def lift_multipliers(self, kept: Array, box: Array, x: Array) -> Array:
        z = np.zeros(len(self.kept_rows))
        z[self.kept_rows] = kept
        slope = (self.by_column.T @ z)[self.columns - self.lead]
        z[self.pivots] = -(slope + self.cost + self.curvature * x[self.columns]) / self.entries
        return z
