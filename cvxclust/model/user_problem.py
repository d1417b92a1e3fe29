"""``cc.solve(problem)``: the fast path for a user's own CVXPY problem with a nuclear norm."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, ClassVar
from weakref import WeakKeyDictionary

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solution import Solution as CvxpySolution

from cvxclust.base.errors import InputError, UnsupportedError
from cvxclust.engines.outcome import Outcome
from cvxclust.engines.status import Status
from cvxclust.formulations.nuclear import NuclearNorm
from cvxclust.model.model import Model
from cvxclust.model.solution import Solution
from cvxclust.pair import Pair
from cvxclust.terms.bridge import checks
from cvxclust.terms.bridge.summands import split_objective
from cvxclust.terms.certificates import Assessment

if TYPE_CHECKING:
    import pandas as pd

METHOD = "cvxclust"
ARGUMENT = "the norm's argument"
_STATUSES = {
    Status.OPTIMAL: cp.OPTIMAL,
    Status.CONVERGED: cp.OPTIMAL,
    Status.INACCURATE: cp.OPTIMAL_INACCURATE,
    Status.ITERATION_LIMIT: cp.USER_LIMIT,
    Status.TIME_LIMIT: cp.USER_LIMIT,
    Status.INFEASIBLE: cp.INFEASIBLE,
    Status.UNBOUNDED: cp.UNBOUNDED,
}
_last: WeakKeyDictionary[cp.Problem, Outcome] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False, repr=False)
class ProblemSolution(Solution):
    """``matrix`` is the norm's argument. The objective and bounds are in the problem's sense."""

    model: ProblemModel

    @property
    def objective(self) -> float:
        return -super().objective if self.model.maximise else super().objective

    @property
    def lower_bound(self) -> float:
        return -math.inf if self.model.maximise else super().lower_bound

    @property
    def upper_bound(self) -> float:
        """The certified bound of a maximisation."""
        return -super().lower_bound if self.model.maximise else math.inf

    def certificate(self) -> pd.DataFrame:
        table = super().certificate()
        if self.model.maximise:
            table.loc[["objective", "lower bound"], "value"] *= -1
            table = table.rename(index={"lower bound": "upper bound"})
        return table


@dataclass(frozen=True, eq=False, repr=False)
class ProblemModel(Model):
    """A user's problem, minimised: a nuclear norm, with all the rest as additions."""

    maximise: bool = False

    solution_type: ClassVar[type[Solution]] = ProblemSolution

    def named_terms(self) -> dict[str, cp.Expression]:
        return {"the objective": self.penalties[0]} | checks.named("term", self.penalties[1:], 2)

    def assess(self, pair: Pair) -> Assessment:
        """Where the norm is of an expression, judge that expression and not its stand-in."""
        if ARGUMENT in pair.primal:
            self.additions.hold(pair.primal)
            links = self.additions.compiled.constraints
            link = next(rule for name, rule in links.items() if name.endswith(f"({ARGUMENT})"))
            pair = replace(pair, primal={**pair.primal, ARGUMENT: np.asarray(link.args[1].value)})
        return super().assess(pair)


def from_problem(problem: cp.Problem) -> ProblemModel:
    """The problem as a model, for ``cross_check``. Lambda is read at its present value."""
    if not isinstance(problem, cp.Problem):
        hint = " Call its own solve()." if isinstance(problem, Model) else ""
        raise InputError(f"Expected a cvxpy.Problem, not a {type(problem).__name__}.{hint}")
    maximise = isinstance(problem.objective, cp.Maximize)
    constraints = list(checks.checked_constraints((), problem.constraints))
    objective = -problem.objective.expr if maximise else problem.objective.expr
    checks.require_convex("The objective", objective, objective.is_convex())
    checks.require_values({"the objective": objective})
    weight, argument, rest = split_objective(objective)
    if argument.ndim != 2:
        raise UnsupportedError(f"The nuclear norm needs a matrix, not shape {argument.shape}.")
    if isinstance(argument, cp.Variable):
        matrix = argument
    else:
        matrix = cp.Variable(argument.shape, name=ARGUMENT)
        constraints.append((matrix == argument).set_label(ARGUMENT))
    formulation = NuclearNorm(weight, (matrix.shape[0], matrix.shape[1]), matrix.name())
    terms = (cp.sum(rest) if rest.shape else rest,)
    variables = {matrix.name(): matrix}
    return ProblemModel(formulation, None, tuple(constraints), terms, variables, maximise=maximise)


def solve(
    problem: cp.Problem, backend: str = "admm", *, warm_start: bool = True, **options: Any
) -> ProblemSolution:
    """Solve a problem whose objective has a term ``lam * cp.normNuc(affine)``.

    The variables, duals, status and solver statistics are filled as by any CVXPY solver. Solving
    the same problem again, as after changing a parameter, starts from its last solution.
    ``options`` are those of ``Model.solve``: tol, max_iter, time_limit and callback.
    """
    model = from_problem(problem)
    last = _last.get(problem) if warm_start else None
    previous = None if last is None else ProblemSolution(model, backend, 0.0, 0.0, last)
    solution: ProblemSolution = model.solve(backend, warm_start=previous, **options)
    _last[problem] = solution.outcome
    _report(problem, solution)
    return solution


def register() -> str:
    """Offer ``problem.solve(method="cvxclust")``, and return that name.

    As with any solver, the call returns the optimal value. Our solution, with its tables, is
    ``problem.solver_stats.extra_stats``.
    """

    def method(problem: cp.Problem, *arguments: Any, **options: Any) -> Any:
        solve(problem, *arguments, **options)
        return problem.value

    cp.Problem.register_solve(METHOD, method)
    return METHOD


def _report(problem: cp.Problem, solution: ProblemSolution) -> None:
    """Set the status, the value and the statistics. The model's solve has filled in the rest."""
    status = _STATUSES[solution.status]
    if solution.outcome.pair is None and status not in (cp.INFEASIBLE, cp.UNBOUNDED):
        raise cp.SolverError(f"{solution.backend} gave no solution: {solution.reason}")
    stats = {
        cp.settings.SOLVE_TIME: solution.seconds,
        cp.settings.NUM_ITERS: solution.iterations,
        cp.settings.EXTRA_STATS: solution,
    }
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate|Reading from a sparse")
        values = {variable.id: variable.value for variable in problem.variables()}
        found = CvxpySolution(status, solution.objective, values, {}, stats)
        solver = SimpleNamespace(name=METHOD.upper)
        chain: Any = SimpleNamespace(invert=lambda *_: found, solver=solver)
        problem.unpack_results(found, chain, [])
