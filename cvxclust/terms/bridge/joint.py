"""A formulation and its additions as one problem, in the form that each kind of backend takes."""

from __future__ import annotations

import cvxpy as cp
import numpy as np

from cvxclust.base.errors import UnsupportedError
from cvxclust.base.linalg.factors import Array
from cvxclust.formulations.base import Formulation
from cvxclust.pair import Pair
from cvxclust.terms.bridge.additions import Additions
from cvxclust.terms.bridge.checks import require_admm_cones
from cvxclust.terms.bridge.cones import Cones, Kind, triangle_to_square
from cvxclust.terms.bridge.cores import core_of
from cvxclust.terms.bridge.program import Program, stack


class _Joint:
    def __init__(self, formulation: Formulation, additions: Additions) -> None:
        self.formulation, self.additions = formulation, additions
        names = formulation.variable_names
        self.variables = {name: cp.Variable(formulation.shape, name=name) for name in names}
        self.statement = formulation.state(self.variables)

    def _pair(self, point: Array, multipliers: Array, tangent: Array) -> Pair:
        solved = self.variables, self.statement
        return self.additions.pair(self.formulation, solved, point, multipliers, tangent)


class JointProgram(_Joint):
    """For the ADMM: ``lam ||T||_* + program``, where the program's x opens with T."""

    def __init__(self, formulation: Formulation, additions: Additions) -> None:
        super().__init__(formulation, additions)
        if (additions.program.cones.kinds != Kind.SECOND_ORDER).any():
            require_admm_cones(additions.compiled.constraints)  # Names a variable's attribute.
            raise UnsupportedError("The additions need a cone that the ADMM lacks. Use 'scs'.")
        self.core = core = core_of(formulation, self.variables, self.statement)
        (count, width), lead = core.program.shape, additions.lead
        self._rows = slice(count, None)
        self._columns = np.arange(additions.program.shape[1])
        self._columns[:lead] += core.first
        self._columns[lead:] += width - lead
        self._change = None
        if core.scale is not None and core.shift is not None:
            others = len(self._columns) - lead
            self._change = (
                np.append(core.scale, np.ones(others)),
                np.append(core.shift, np.zeros(others)),
            )

    def program(self) -> Program:
        """The formulation's rows and columns, then those of the additions."""
        ours, theirs = self.core.program, self.additions.program
        if self._change:
            theirs = theirs.substituted(*self._change)
        width = ours.shape[1] + theirs.shape[1] - self.additions.lead
        return stack(
            [ours.placed(np.arange(ours.shape[1]), width), theirs.placed(self._columns, width)]
        )

    def pair(self, point: Array, multipliers: Array, box: Array, tangent: Array) -> Pair:
        """From x, the multipliers of the rows and of the core's box, and the squares' tangent."""
        point, tangent = self._theirs(point), self._theirs(tangent)
        for name, variable in self.variables.items():
            variable.save_value(
                point[self.additions.compiled.columns[name]].reshape(variable.shape)
            )
        duals = self.core.duals(multipliers, box)
        for name, constraint in self.statement.constraints.items():
            constraint.save_dual_value(duals[name])
        return self._pair(point, multipliers[self._rows], tangent)

    def _theirs(self, x: Array) -> Array:
        x = x[self._columns]
        return self._change[0] * x + self._change[1] if self._change else x

    def conflict(self, ray: Array, box: Array) -> str:
        """Name the constraints behind a direction of z that shows infeasibility."""
        names = self.additions.involved(ray[self._rows]) or ["the added terms' domains"]
        if len(names) > 5:
            names[4:] = [f"{len(names) - 4} more"]
        own = np.abs(np.append(ray[: self._rows.start], box)).max()
        if own > 0.02 * np.abs(ray).max():
            names.append(f"the constraints of {self.formulation.name}")
        return f"No point meets {'; '.join(names)}."


class JointProblem(_Joint):
    """For conic solvers. The additions enter as compiled, which gives every row a dual."""

    def __init__(self, formulation: Formulation, additions: Additions) -> None:
        super().__init__(formulation, additions)
        program = additions.program
        parts = [cp.vec(variable, order="C") for variable in self.variables.values()]
        self._x = x = cp.hstack([*parts, cp.Variable(program.shape[1] - additions.lead)])
        objective = self.statement.objective + program.cost @ x + program.constant
        if len(curved := np.flatnonzero(program.curvature)):
            objective += cp.sum_squares(
                cp.multiply(np.sqrt(program.curvature[curved] / 2), x[curved])
            )
        priced = np.isfinite(program.most)
        equal, unequal = (
            program.linear & np.isinf(program.least),
            program.linear & (program.least == 0),
        )
        self._rows = [(equal, program.matrix[equal] @ x == program.rhs[equal])]
        if unequal.any():
            self._rows.append((unequal, program.matrix[unequal] @ x <= program.rhs[unequal]))
        if priced.any():  # Their intervals are symmetric.
            residual = cp.Variable(int(priced.sum()))
            objective += program.most[priced] @ cp.abs(residual)
            self._rows.append(
                (priced, program.matrix[priced] @ x - residual == program.rhs[priced])
            )
        constraints = list(self.statement.constraints.values())
        if len(rows := program.cones.rows):
            slack = cp.Variable(len(rows))
            self._rows.append((rows, program.matrix[rows] @ x + slack == program.rhs[rows]))
            constraints += _memberships(slack, program.cones)
        constraints += [constraint for _, constraint in self._rows]
        self.problem = cp.Problem(cp.Minimize(objective), constraints)

    def read_pair(self) -> Pair:
        multipliers = np.zeros(self.additions.program.shape[0])
        for rows, constraint in self._rows:
            multipliers[rows] = constraint.dual_value
        point = np.asarray(self._x.value)
        return self._pair(point, multipliers, point)


def _memberships(slack: cp.Variable, cones: Cones) -> list[cp.Constraint]:
    """``slack``, which has an entry for each of the cones' rows, lies in them."""
    starts, constraints = np.cumsum(cones.sizes) - cones.sizes, []
    for kind, size in sorted(set(zip(cones.kinds, cones.sizes, strict=True))):
        alike = (cones.kinds == kind) & (cones.sizes == size)
        blocks = slack[starts[alike] + np.arange(size)[:, None]]  # A column a block.
        if kind == Kind.SEMIDEFINITE:
            side, unpack = triangle_to_square(size)
            squares = (unpack @ blocks[:, k] for k in range(blocks.shape[1]))
            constraints += [cp.reshape(s, (side, side), order="C") >> 0 for s in squares]
        elif kind == Kind.SECOND_ORDER:
            constraints.append(cp.SOC(blocks[0], blocks[1:], axis=0))
        elif kind == Kind.EXPONENTIAL:
            constraints.append(cp.ExpCone(blocks[0], blocks[1], blocks[2]))
        else:
            constraints.append(cp.PowCone3D(blocks[0], blocks[1], blocks[2], cones.powers[alike]))
    return constraints
