"""A formulation and its additions as one problem, in the form that each kind of backend takes."""

from __future__ import annotations

import cvxpy as cp
import numpy as np

from cvxclust.bridge.additions import Additions
from cvxclust.bridge.compiler import Compiled
from cvxclust.bridge.cones import Cones, Kind, triangle_to_square
from cvxclust.bridge.nuclear import split_objective
from cvxclust.bridge.program import Program, stack
from cvxclust.formulations.base import Formulation
from cvxclust.linalg.factors import Array
from cvxclust.pair import Pair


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
        _, argument, rest = split_objective(self.statement.objective)
        shared, constraints = dict(self.variables), dict(self.statement.constraints)
        if argument is not self.variables[formulation.variable_names[0]]:
            matrix = cp.Variable(argument.shape)
            shared = {"argument of the norm": matrix, **shared}
            constraints["argument of the norm"] = matrix == argument
            rest = rest.tree_copy({id(argument): matrix})
        self.core = Compiled(shared, constraints, [rest])
        ours, theirs = self.core.program, additions.program
        first = self.core.columns[formulation.variable_names[0]].start
        self._columns = np.arange(theirs.shape[1])
        self._columns[: additions.lead] += first
        self._columns[additions.lead :] += ours.shape[1] - additions.lead
        self._rows = slice(ours.shape[0], None)

    def program(self) -> Program:
        """The formulation's rows and columns, then those of the additions."""
        ours, theirs = self.core.program, self.additions.program
        width = ours.shape[1] + theirs.shape[1] - self.additions.lead
        return stack(
            [ours.placed(np.arange(ours.shape[1]), width), theirs.placed(self._columns, width)]
        )

    def pair(self, point: Array, multipliers: Array, tangent: Array) -> Pair:
        values, duals = self.core.values(point), self.core.duals(multipliers)
        for name, variable in self.variables.items():
            variable.save_value(values[name])
        for name, constraint in self.statement.constraints.items():
            constraint.save_dual_value(duals[name])
        return self._pair(point[self._columns], multipliers[self._rows], tangent[self._columns])

    def conflict(self, ray: Array) -> str:
        """Name the constraints behind a direction of z that shows infeasibility."""
        names = self.additions.involved(ray[self._rows]) or ["the added terms' domains"]
        if len(names) > 5:
            names[4:] = [f"{len(names) - 4} more"]
        if np.abs(ray[: self._rows.start]).max() > 1e-4 * np.abs(ray).max():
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
        equal = program.linear & (program.least < 0)
        unequal = program.linear & ~equal
        self._rows = [(equal, program.matrix[equal] @ x == program.rhs[equal])]
        if unequal.any():
            self._rows.append((unequal, program.matrix[unequal] @ x <= program.rhs[unequal]))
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
        point = self._x.value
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
