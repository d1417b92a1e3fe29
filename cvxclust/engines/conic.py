"""The reference backends: any CVXPY solver that takes semidefinite cones.

CVXPY states the nuclear norm of an m x n matrix as a semidefinite block of side m + n. A solver's
own tolerance is not ours, so it is tightened until the certificate passes.
"""

from __future__ import annotations

import signal
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from threading import current_thread, main_thread
from typing import TYPE_CHECKING, Any

from cvxclust.base.errors import InputError, TooLargeError, UnsupportedError
from cvxclust.base.limits import require_memory
from cvxclust.engines.outcome import Judge, Outcome
from cvxclust.engines.status import Record, Settings, Status
from cvxclust.pair import Pair

if TYPE_CHECKING:
    import cvxpy as cp


@dataclass(frozen=True)
class Solver:
    """A solver's option names, and its cost as a function of the block's side."""

    accuracy: tuple[str, ...] = ()
    max_iter: str | None = None
    time_limit: str | None = None
    first_accuracy: Callable[[float], float] = lambda tol: tol
    memory: Callable[[int], float] = lambda side: 2300.0 * side**2
    seconds: Callable[[int], float] = lambda side: 0.05 + 60 * (side / 1000) ** 2.3
    largest_side: float = float("inf")


SOLVERS = {
    "SCS": Solver(("eps_abs", "eps_rel"), "max_iters", "time_limit_secs"),
    "CLARABEL": Solver(
        ("tol_gap_abs", "tol_gap_rel", "tol_feas"),
        "max_iter",
        "time_limit",
        first_accuracy=lambda tol: min(1e-8, tol / 10),
        memory=lambda side: 52.0 * (side * (side + 1) / 2) ** 2,
        seconds=lambda side: 0.05 + 17 * (side / 80) ** 5,
        largest_side=120,
    ),
}
FINEST = 1e-13
LARGEST_LIMIT = 2**31 - 1  # More iterations or seconds overflow the solvers' options.
SCS_INTERRUPTED = -5  # SCS catches Ctrl-C itself, and returns this status.


def solver_name(backend: object) -> str:
    """CVXPY's name for an installed solver."""
    name = str(backend).upper()
    if name not in SOLVERS:
        import cvxpy as cp

        if name not in cp.installed_solvers():
            raise InputError(
                f"Unknown backend {backend!r}. Use 'admm', 'scs', 'clarabel' "
                "or another installed CVXPY solver that takes semidefinite cones."
            )
    return name


def require_capacity(name: str, shape: tuple[int, ...]) -> None:
    solver, side = SOLVERS.get(name, Solver()), sum(shape)
    job = f"Solving {shape[0]:,} x {shape[1]:,} with {name.lower()}"
    if side > solver.largest_side:
        raise TooLargeError(
            f"{job} needs about {solver.memory(side) / 1e9:,.1f} GB of memory; its limit is "
            f"{solver.largest_side} rows plus columns. Use the 'admm' or 'scs' backend."
        )
    require_memory(solver.memory(side), job, "Use the 'admm' backend.")


def solve(
    problem: cp.Problem,
    name: str,
    read_pair: Callable[[], Pair],
    judge: Judge,
    settings: Settings,
    warm: Outcome | None = None,
) -> Outcome:
    """Solve ``problem``; ``read_pair`` collects the values and duals that this leaves in it."""
    import cvxpy as cp

    solver, began = SOLVERS.get(name, Solver()), time.perf_counter()
    try:
        data, chain, inverse = problem.get_problem_data(name, solver_opts={})
    except cp.SolverError as error:
        raise UnsupportedError(f"{name} does not take this model's cones. Use 'scs'.") from error
    accuracy, iterations = solver.first_accuracy(settings.tol), 0
    outcome, start = Outcome(Status.INACCURATE), _scs_start(warm, name, data)
    while True:
        options = _limits(solver, name, settings, iterations, time.perf_counter() - began)
        options.update(dict.fromkeys(solver.accuracy, accuracy))
        try:
            if name == "CLARABEL" and current_thread() is main_thread():
                raw = _run_clarabel(data, chain.solver.parse_solver_opts(False, options))
            else:
                raw = chain.solver.solve_via_data(
                    dict(data), bool(start), False, options, {**start}
                )
            if name == "SCS":
                if raw["info"]["status_val"] == SCS_INTERRUPTED:
                    raise KeyboardInterrupt
                start = {name: raw}
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Solution may be inaccurate")
                problem.unpack_results(raw, chain, inverse)
        except cp.SolverError:
            return replace(outcome, reason=f"{name} failed before reaching the tolerance")
        iterations += problem.solver_stats.num_iters or 0
        record = Record(iterations, time.perf_counter() - began)
        limit = settings.limit_reached(record)
        stop = limit or Status.INACCURATE
        if problem.status in (cp.INFEASIBLE, cp.UNBOUNDED):
            reason = f"{name} found the problem {problem.status}"
            return Outcome(Status(problem.status), history=(record,), reason=reason)
        if problem.status not in cp.settings.SOLUTION_PRESENT:
            return replace(outcome, stop=stop, reason=f"{name} ended with {problem.status}")
        pair = read_pair()
        found = judge(pair)
        record = record._replace(
            objective=found.objective, lower_bound=found.lower_bound, gap=found.gap
        )
        outcome = Outcome(stop, pair, found, (*outcome.history, record), resume=start)
        if settings.callback:
            settings.callback(record)
        accuracy /= 10
        can_tighten = problem.status == cp.OPTIMAL and solver.accuracy and accuracy >= FINEST
        if found.passes(settings.tol) or limit or not can_tighten:
            return outcome


def _run_clarabel(data: dict[str, Any], settings: Any) -> Any:
    """What CVXPY does, but Ctrl-C is heard after each iteration, not only at the end."""
    import clarabel
    from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones
    from scipy import sparse

    quadratic = sparse.triu(data.get("P", sparse.csc_array((len(data["c"]),) * 2))).tocsc()
    cones = dims_to_solver_cones(data["dims"])
    solver = clarabel.DefaultSolver(quadratic, data["c"], data["A"], data["b"], cones, settings)
    # Clarabel swallows an exception in its callback, so the signal is noted and raised afterwards.
    pressed: list[int] = []
    solver.set_termination_callback(lambda _: bool(pressed))
    previous = signal.signal(signal.SIGINT, lambda number, _: pressed.append(number))
    try:
        raw = solver.solve()
    finally:
        signal.signal(signal.SIGINT, previous)
    if pressed:
        raise KeyboardInterrupt
    return raw


def _scs_start(warm: Outcome | None, name: str, data: dict[str, Any]) -> dict[str, Any]:
    """SCS's last iterate, if it fits this problem. Interior-point solvers have no warm start."""
    last = warm.resume.get(name) if warm else None
    fits = last is not None and (len(last["y"]), len(last["x"])) == data["A"].shape
    return {name: last} if fits else {}


def _limits(
    solver: Solver, name: str, settings: Settings, iterations: int, seconds: float
) -> dict[str, Any]:
    """What is left of the user's limits, under the solver's names."""
    options: dict[str, Any] = {}
    for label, option, limit, used in (
        ("max_iter", solver.max_iter, settings.max_iter, iterations),
        ("time_limit", solver.time_limit, settings.time_limit, seconds),
    ):
        if limit is None:
            continue
        if option is None:
            raise UnsupportedError(f"{label} works on 'admm', 'scs' and 'clarabel', not {name}.")
        left = min(limit - used, LARGEST_LIMIT)
        options[option] = left if label == "max_iter" else max(left, 1e-3)
    return options
