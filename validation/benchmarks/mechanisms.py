"""What each speed mechanism is worth: it is switched off, and every model that uses it is solved.

    python -m validation.benchmarks.mechanisms [--only WORD ...] [--models FILE ... --size 150]

The usual models are those of ``support/models.py``, ``problems/`` and ``support/solves.py``. A
mechanism that shows no clear gain on any of them is also tried on harder ones: the same at other
sizes, and those of ``support/large.py``. ``--models`` takes instead the ``MODELS[name](n, seed)``
of other files. All run on the backend "admm", in processor time on one thread. A model is left out
unless it is solved within ``--limit`` seconds with every mechanism on.

The worst of many noisy ratios would overstate the gain. So the slowest few of a first pass are
timed again, with the mechanism on and off in turn, and the least time of each side counts.
"""

import argparse
import math
import runpy
import signal
import sys
import time
import warnings
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cvxpy as cp
from numba.core.compiler_lock import global_compiler_lock
from threadpoolctl import threadpool_limits

import cvxclust as cc
from validation.support import models, solves
from validation.support.large import GALLERY
from validation.support.switches import MECHANISMS
from validation.support.timing import timed

CUT_OFF = 5  # A solve is stopped at this many times its usual time,
GRACE = 0.3  # plus these seconds.
CLEAR_GAIN = 1.15  # A tenth, and room for the noise of a timing.
SUSPECTS = 2  # Of a mechanism's models: the slowest so many are timed again.


class Result(NamedTuple):
    """``status`` is None for a solve that was stopped."""

    status: str | None
    iterations: int
    seconds: float


class Model(NamedTuple):
    """``prepare()`` returns a solve that is ready to call. ``calls`` is the code that it runs."""

    prepare: object
    usual: Result
    calls: set


class Worth(NamedTuple):
    """The ratios of time and of iterations without a mechanism, and the verdicts that were lost."""

    models: int
    slowdowns: dict
    iterations: list
    lost: list

    @property
    def is_clear(self):
        return bool(self.lost) or max(self.slowdowns.values(), default=0.0) >= CLEAR_GAIN

    def joined(self, other):
        return Worth(
            self.models + other.models,
            self.slowdowns | other.slowdowns,
            self.iterations + other.iterations,
            self.lost + other.lost,
        )


class OutOfTime(BaseException):
    pass


@contextmanager
def processor_limit(seconds):
    """The solver's own ``time_limit`` reads the clock, and also changes what the solver does."""

    def stop(*_):
        if not global_compiler_lock.is_locked():  # A loop that is being compiled must end first.
            raise OutOfTime

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds, 0.1)  # Again and again, until it is heard.
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def run(solve, limit):
    try:
        with processor_limit(limit):  # Under its timer, the process's own clock moves by ticks.
            solution, seconds = timed(solve, "admm", clock=time.thread_time)
    except OutOfTime:
        return Result(None, 0, limit)
    return Result(str(solution.status), solution.iterations, seconds)


def profiled(prepare, limit):
    """Return the model with its usual result, and the code of every function that it calls."""
    prepare()("admm", max_iter=2)  # Compiles most of the loops.
    solve, calls = prepare(), set()
    sys.settrace(lambda frame, *_: calls.add(frame.f_code))
    try:
        run(solve, 2 * limit)
    finally:
        sys.settrace(None)
    return Model(prepare, run(prepare(), limit), calls)


def run_without(mechanism, model):
    solve = model.prepare()
    with mechanism.switched_off():
        return run(solve, CUT_OFF * model.usual.seconds + GRACE)


def retimed(mechanism, model):
    """Return the ratio of the least times, off over on. Quick models get more turns."""
    turns = min(7, max(2, int(0.3 / model.usual.seconds)))
    on = off = math.inf
    for _ in range(turns):
        on = min(on, run(model.prepare(), 60).seconds)
        off = min(off, run_without(mechanism, model).seconds)
    return off / on


def measured(mechanism, all_models):
    """Return the ``Worth`` of a mechanism on those of the models that use it."""
    users = {name: one for name, one in all_models.items() if mechanism.is_used_by(one.calls)}
    first_pass, iterations, slowdowns, lost = {}, {}, {}, []
    for name, model in users.items():
        result = run_without(mechanism, model)
        if result.status is None:  # It may only have been compiling a loop.
            result = run_without(mechanism, model)
        if result.status is None:
            slowdowns[name] = math.inf
        elif result.status != model.usual.status:
            lost.append(f"{name} ({result.status})")
        else:
            first_pass[name] = result.seconds / model.usual.seconds
            iterations[name] = result.iterations / max(model.usual.iterations, 1)
    if first_pass and not slowdowns:
        suspects = sorted(first_pass, key=first_pass.get)[-SUSPECTS:]
        for name in {*suspects, max(iterations, key=iterations.get)}:
            slowdowns[name] = retimed(mechanism, users[name])
    return Worth(len(users), slowdowns, list(iterations.values()), lost)


def row(mechanism, worth):
    cells = [mechanism.part, mechanism.title, str(worth.models), "", "", "", ", ".join(worth.lost)]
    if worth.slowdowns:
        name = max(worth.slowdowns, key=worth.slowdowns.get)
        if (ratio := worth.slowdowns[name]) == math.inf:
            cells[3:5] = f"over {CUT_OFF}", name
        else:
            cells[3:6] = f"{ratio:.2f}", name, f"{max(worth.iterations):.2f}"
    return f"| {' | '.join(cells)} |"


def of_file(path, size):
    builds = runpy.run_path(str(path))["MODELS"]
    return {f"{name} {size}": partial(build, size, 0) for name, build in builds.items()}


def of_gallery(size):
    builds = {
        path.stem: runpy.run_path(str(path))["build"] for path in sorted(GALLERY.glob("*.py"))
    }
    return {f"{name} {size}": partial(build, size) for name, build in builds.items()}


def solved(builds, limit):
    """Return the ``Model`` of each builder that is solved within the limit."""
    found = {}
    for name, build in builds.items():
        model = profiled(partial(_prepared, build), limit)
        print(f"{name}: {model.usual}", file=sys.stderr, flush=True)
        if model.usual.status in ("optimal", "converged"):
            found[name] = model
    return found


def _prepared(build):
    built = build()
    return partial(cc.solve, built) if isinstance(built, cp.Problem) else built.solve


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="words of a mechanism or its part")
    parser.add_argument("--models", nargs="+", type=Path, help="files of other models")
    parser.add_argument("--size", type=int, default=150)
    parser.add_argument("--limit", type=float, default=1.5, help="seconds of a usual solve")
    options = parser.parse_args()

    usual, harder = {}, {}
    for path in options.models or [models.__file__]:
        usual |= of_file(path, options.size)
    if not options.models:
        usual |= of_gallery(options.size) | solves.usual()
        harder = of_file(models.__file__, 30) | of_file(models.__file__, 60) | of_gallery(30)
        harder |= solves.harder()
    usual, harder = solved(usual, options.limit), solved(harder, options.limit)

    print(f"{len(usual)} usual models, and {len(harder)} harder ones.\n")
    print("| Part | Mechanism | Models | Worst time | On | Worst iterations | Verdicts lost |")
    print("|---|---|--:|--:|---|--:|---|")
    for mechanism in MECHANISMS:
        if any(word in f"{mechanism.part} {mechanism.title}" for word in options.only):
            worth = measured(mechanism, usual)
            if not worth.is_clear:
                worth = worth.joined(measured(mechanism, harder))
            print(row(mechanism, worth), flush=True)


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
