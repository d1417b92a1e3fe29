"""Large constrained and semidefinite problems with the defaults, beside LoRADS where it applies.

    python -m validation.benchmarks.low_rank [NAME ...] [--lorads PROGRAM] [--threads 1]

Each problem of ``support/large.py`` is solved in a process of its own. A first solve, stopped after
a few iterations, loads the compiled loops. Our time is the least of a few solves, from the built
CVXPY problem to the certified answer. The time to fill the variables' dense ``.value`` is given
apart. Memory is the whole process's peak during the solve, before that filling.

LoRADS (github.com/COPT-Public/LoRADS) reads the same problem from a file, and runs on one thread to
a tolerance of 1e-4. Its time is the one that it reports, which leaves out the reading.
Exits with 1 if a solve is not "optimal", or if LoRADS finds another optimum.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import cvxpy as cp
import numpy as np
import psutil
from threadpoolctl import threadpool_limits

import cvxclust as cc
from cvxclust.terms.lowering.lowered import Lowered
from validation.support.large import AS_SDPA, LARGE, LARGEST
from validation.support.sdpa import write_sdpa
from validation.support.timing import timed

ENOUGH_SECONDS, MOST_REPEATS = 2.0, 5
AGREEMENT = 1e-3


class Measured(NamedTuple):
    seconds: float
    filling: float
    megabytes: float
    status: str
    objective: float
    engine: str


class PeakMemory(threading.Thread):
    """Watches the resident size, since the system's own peak counts the problem's building too."""

    def __init__(self):
        super().__init__()
        self.process, self.done = psutil.Process(), threading.Event()
        self.peak = self.process.memory_info().rss
        self.start()

    def run(self):
        while not self.done.wait(0.01):
            self.peak = max(self.peak, self.process.memory_info().rss)

    def megabytes(self):
        self.done.set()
        self.join()
        return self.peak / 1e6


def solve(built, **options):
    model = cc.from_problem(built) if isinstance(built, cp.Problem) else built
    return model.solve(**options)


def measure(name, options):
    def build():
        return (LARGE | LARGEST)[name](np.random.default_rng(options.seed))

    clock = time.process_time if options.cpu_time else time.perf_counter
    warnings.simplefilter("ignore")  # Of the first solve's limit, and of values left empty.
    times, peaks = [], []
    with threadpool_limits(options.threads), mock.patch.object(Lowered, "fill") as fill:
        if name in LARGE:
            solve(build(), max_iter=3)
        while sum(times) < ENOUGH_SECONDS and len(times) < MOST_REPEATS:
            built, memory = build(), PeakMemory()
            solution, seconds = timed(solve, built, time_limit=options.seconds, clock=clock)
            peaks.append(memory.megabytes())
            times.append(seconds)
    filling = 0.0
    if fill.called:
        with threadpool_limits(options.threads):
            filling = timed(solution.lowered.fill, *fill.call_args.args, clock=clock)[1]
    engine = solution.model.explain().engine.iloc[0]
    return Measured(min(times), filling, max(peaks), solution.status, solution.objective, engine)


def run_lorads(name, options):
    """Return the least of the times that it reports, and the size of its objective."""
    times = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "problem.dat-s")
        write_sdpa(path, AS_SDPA[name](np.random.default_rng(options.seed)))
        command = [options.lorads, path, "--phase2Tol", "1e-4"]
        while sum(times) < ENOUGH_SECONDS and len(times) < MOST_REPEATS:
            printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
            times.append(float(re.search(r"^all_time: (\S+)", printed, re.MULTILINE)[1]))
    return min(times), abs(float(re.search(r"1\.Primal Objective:\s*: (\S+)", printed)[1]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(LARGE | LARGEST))
    parser.add_argument("--lorads", help="The path of its program.")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=600.0, help="Our time limit.")
    parser.add_argument("--cpu-time", action="store_true", help="For a busy machine.")
    options = parser.parse_args()

    print("| Problem | First engine | Status | Seconds | Filling | MB | LoRADS | Ratio |")
    print("|---|---|---|--:|--:|--:|--:|--:|")
    faults = 0
    for name in options.names or LARGE:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            ours = process.submit(measure, name, options).result()
        faults += ours.status != "optimal"
        peer = " | "
        if options.lorads and name in AS_SDPA:
            seconds, objective = run_lorads(name, options)
            faults += not np.isclose(objective, ours.objective, rtol=AGREEMENT)
            peer = f"{seconds:.3g} | {seconds / ours.seconds:.1f}x"
        times = f"{ours.seconds:.3g} | {ours.filling:.2g} | {ours.megabytes:.0f}"
        print(f"| {name} | {ours.engine} | {ours.status} | {times} | {peer} |", flush=True)
    return faults > 0


if __name__ == "__main__":
    sys.exit(main())
