"""CVXPY constraints and terms as a ``Program``, and the way back for values and duals.

This is the one place that knows the shape of CVXPY's compiled data. It compiles copies, on plain
variables of its own, so that the caller's objects keep their values.
"""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from cvxclust.base.errors import InputError, UnsupportedError
from cvxclust.base.linalg.factors import Array
from cvxclust.terms.bridge import summands
from cvxclust.terms.bridge.attributes import spelled_out
from cvxclust.terms.bridge.cones import Cones, Kind
from cvxclust.terms.bridge.program import Program
from cvxclust.terms.bridge.quadratic import with_quadratic


class Compiled:
    """``program``'s x opens with the ``shared`` variables, each row by row. Any others follow.

    ``variables`` has them all, by distinct names. ``plain``, ``constraints`` and ``objective``
    are the copies; the constraints include the variables' attributes.
    """

    def __init__(
        self,
        shared: Mapping[str, cp.Variable],
        constraints: Mapping[str, cp.Constraint],
        terms: Sequence[cp.Expression],
    ) -> None:
        items = [*constraints.values(), *terms]
        self.variables = _by_name(shared, [v for item in items for v in item.variables()])
        self.plain = {name: cp.Variable(v.shape, name=name) for name, v in self.variables.items()}
        swaps: dict[int, cp.Expression] = {
            id(p): cp.Constant(p.value) for item in items for p in item.parameters()
        }
        attributes: dict[str, cp.Constraint] = {}
        for name, variable in self.variables.items():
            swaps[id(variable)], rules = spelled_out(variable, self.plain[name])
            attributes |= {f"{rule} of {name}": found for rule, found in rules.items()}
        copies = {
            k: summands.with_balanced_squares(rule.tree_copy(swaps))
            for k, rule in constraints.items()
        }
        self.constraints: dict[str, cp.Constraint] = copies | attributes
        self.objective = sum((term.tree_copy(swaps) for term in terms), cp.Constant(0.0))

        # CVXPY's own routes for these atoms take twice the time and memory of plain rows.
        squares, rest = summands.take(self.objective, summands.squares)
        magnitudes, rest = summands.take(rest, summands.magnitudes)
        markers = {id(term): cp.Zero(term.argument) for term in (*squares, *magnitudes)}
        data = self._compile(rest, [*self.constraints.values(), *markers.values()])
        self._size = rows, count = data["A"].shape
        # Handing back 0, 1, 2, ... as a solution shows where CVXPY put each entry.
        found = self._invert(np.arange(count), np.arange(rows))
        program = _program(data, float(self._inverse[-1]["offset"]))
        if data.get("P") is not None:
            program = with_quadratic(program, data["P"])
        del data
        marked = {
            key: np.ravel(found.dual_vars[marker.id], "F").astype(np.int64)
            for key, marker in markers.items()
        }
        for term in magnitudes:
            program.least[marked[id(term)]] = -term.weight
            program.most[marked[id(term)]] = term.weight
        if squares:
            blocks = [marked[id(term)] for term in squares]
            weights = np.repeat([2 * term.weight for term in squares], list(map(len, blocks)))
            program = program.with_slacks(np.concatenate(blocks), weights)
        self.program = self._in_our_order(program, found.primal_vars)

    def values(self, x: Array) -> dict[str, Array]:
        """Each variable's part of x, as a new array."""
        return {
            name: x[part].reshape(self.plain[name].shape).copy()
            for name, part in self.columns.items()
        }

    def duals(self, multipliers: Array) -> dict[str, Any]:
        """Each constraint's part of z, in the form that its ``save_dual_value`` takes."""
        found = self._invert(np.zeros(self._size[1]), multipliers[: self._size[0]]).dual_vars
        return {name: found.get(rule.id, np.zeros(0)) for name, rule in self.constraints.items()}

    def _invert(self, x: Array, y: Array) -> Any:
        info = {"status_val": 1, "solve_time": 0, "setup_time": 0, "iter": 0, "pobj": 0.0}
        return self._chain.invert({"x": x, "y": y, "info": info}, self._inverse)

    def _compile(self, objective: cp.Expression, constraints: list[cp.Constraint]) -> Any:
        # The spare keeps CVXPY from taking a short cut when nothing else varies or is constrained.
        problem = cp.Problem(cp.Minimize(objective), [*constraints, 0 * cp.Variable() == 0])
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".* is being approximated")
                data, self._chain, self._inverse = problem.get_problem_data("SCS", ignore_dpp=True)
        except cp.SolverError as error:
            raise UnsupportedError(f"CVXPY cannot compile the additions: {error}") from error
        return {key: data.get(key) for key in ("A", "b", "c", "P", "dims")}

    def _in_our_order(self, program: Program, theirs: Mapping[int, Array]) -> Program:
        """Set ``columns``, the variables' parts of x, and move CVXPY's columns there."""
        self.columns: dict[str, slice] = {}
        places, width = np.full(program.shape[1], -1), 0
        for name, variable in self.plain.items():
            self.columns[name] = slice(width, width + variable.size)
            if variable.id in theirs:
                where = np.ravel(theirs[variable.id]).astype(np.int64)
                places[where] = width + np.arange(variable.size)
            width += variable.size
        auxiliary = np.flatnonzero(places < 0)
        places[auxiliary] = width + np.arange(len(auxiliary))
        return program.placed(places, width + len(auxiliary))


def _by_name(shared: Mapping[str, cp.Variable], used: list[cp.Variable]) -> dict[str, cp.Variable]:
    variables, seen = dict(shared), {variable.id for variable in shared.values()}
    for variable in used:
        if variable.id not in seen:
            seen.add(variable.id)
            name = variable.name()
            while name in variables:
                name += "'"
            variables[name] = variable
    return variables


def _program(data: Mapping[str, Any], constant: float) -> Program:
    matrix, rhs, dims = sparse.csr_array(data["A"]), np.array(data["b"]), data["dims"]
    cones = Cones.from_dimensions(dims)
    least, most = np.full(len(rhs), -np.inf), np.full(len(rhs), np.inf)
    inequalities = slice(dims.zero, dims.zero + dims.nonneg)
    least[inequalities] = least[cones.starts[cones.kinds == Kind.SECOND_ORDER]] = 0.0
    if not np.isfinite(rhs).all():  # "x <= inf" says nothing, and becomes "0 <= 0".
        void = dims.zero + np.flatnonzero(rhs[inequalities] == np.inf)
        matrix.data[np.repeat(np.isin(np.arange(len(rhs)), void), np.diff(matrix.indptr))] = 0.0
        rhs[void] = 0.0
    if not all(np.isfinite(part).all() for part in (matrix.data, rhs, data["c"], constant)):
        raise InputError(
            "A constraint or term comes to an infinity or a NaN. Only an inequality's bound may "
            "be infinite, on the side that leaves it open."
        )
    matrix.eliminate_zeros()
    cost = np.asarray(data["c"], dtype=float)
    return Program(np.zeros(len(cost)), cost, constant, matrix, rhs, least, most, cones)
