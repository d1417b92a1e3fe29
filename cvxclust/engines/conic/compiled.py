"""CVXPY's own conic data for a problem, and its solvers' way in and out.

This is beyond CVXPY's documented interface, so a contract test holds each piece.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones

from cvxclust.base.errors import UnsupportedError
from cvxclust.engines.conic.scaling import Data

Options = dict[str, float]  # Under the solver's own names.


class Compiled:
    """``data`` has the solver's A, b and c, and CVXPY's description of the cones."""

    def __init__(self, problem: cp.Problem, solver: str) -> None:
        self.problem = problem
        self.solver = solver
        with self._in_cvxpy("take this model"):
            # The default compiler crashes on some ordinary models of a few hundred a side.
            self.data, self._chain, self._inverse = problem.get_problem_data(
                solver, solver_opts={}, canon_backend="SCIPY", ignore_dpp=True
            )

    def run(self, data: Data, options: Options, start: Mapping[str, object]) -> Any:
        """Return the solver's own result, whose type is different for each solver."""
        return self._chain.solver.solve_via_data(dict(data), bool(start), False, options, {**start})

    def clarabel_inputs(self, options: Options) -> tuple[Sequence[object], object]:
        """Return the cones and the settings."""
        settings = self._chain.solver.parse_solver_opts(False, options)
        return dims_to_solver_cones(self.data["dims"]), settings

    def cone_sizes(self) -> list[int]:
        """Return those of the blocks of rows that must be scaled alike, in order."""
        dims = self.data["dims"]
        triangles = [side * (side + 1) // 2 for side in dims.psd]
        small = [3] * (dims.exp + len(dims.p3d))
        many_sided = [len(powers) + 1 for powers in dims.pnd]
        return [*[1] * (dims.zero + dims.nonneg), *dims.soc, *triangles, *small, *many_sided]

    def unpack(self, raw: object) -> None:
        """Leave the solver's result in the problem. Raise ``cp.SolverError`` if it has none."""
        with self._in_cvxpy("hand back its answer", cp.SolverError), np.errstate(all="ignore"):
            self.problem.unpack_results(raw, self._chain, self._inverse)

    @contextmanager
    def _in_cvxpy(self, task: str, *expected: type[Exception]) -> Iterator[None]:
        """CVXPY fails on some valid problems with errors of any class. Its warnings are of an
        accuracy that our certificate judges anyway.
        """
        passed_on: tuple[type[Exception], ...] = (MemoryError, *expected)
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        except passed_on:
            raise
        except Exception as error:
            raise UnsupportedError(
                f"{self.solver} cannot {task}, through CVXPY: {error or type(error).__name__}"
            ) from error
