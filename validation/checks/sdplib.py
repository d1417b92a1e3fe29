"""SDPLIB's instances through ``cc.solve``, beside CSDP. It fails on a false status or bound.

    python -m validation.checks.sdplib FOLDER [NAME ...] [--csdp PROGRAM] [--seconds 300]

FOLDER holds the ``.dat-s`` files of SDPLIB 1.2 (Borchers 1999). Each is stated in CVXPY as

    maximise <F_0, Y>    subject to  <F_i, Y> = c_i,  Y semidefinite and block diagonal

and solved with the defaults. Our time is that of ``cc.solve`` on the built problem, and CSDP's is
that of its whole process at a tolerance of 1e-5. Both are processor times. A second run of CSDP, at
its own tolerance of 1e-8, gives the optimum that our answer and our bound are held to.
"""

import argparse
import re
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import cvxclust as cc
from validation.support.sdpa import problem_of, read_sdpa

LARGEST_SIDE = 1000
CSDP_STATUS = {0: "solved", 1: "infeasible", 2: "unbounded", 3: "reduced accuracy"}
HEADINGS = ["Instance", "Rows", "Side", "Status", "Objective", "Gap", "Seconds"]
HEADINGS += ["CSDP", "Its objective", "Seconds"]
LOOSE = "axtol=1.0e-5\natytol=1.0e-5\nobjtol=1.0e-5\n"


def run_csdp(program, path, seconds, parameters=None):
    """Return its status, its primal and dual values, and its processor time."""
    began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with tempfile.TemporaryDirectory() as folder:
        if parameters:
            Path(folder, "param.csdp").write_text(parameters)
        try:
            done = subprocess.run(
                [program, path.resolve()],
                cwd=folder,
                capture_output=True,
                text=True,
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            return "time limit", [], seconds
    values = [float(x) for x in re.findall(r"(?:Primal|Dual) objective value: *(\S+)", done.stdout)]
    taken = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - began
    return CSDP_STATUS.get(done.returncode, "failed"), values, taken


def fault(problem, solution, status, values):
    """Return what is false in our answer, if CSDP's shows anything to be."""
    if solution.status in ("infeasible", "unbounded"):
        return "" if status not in ("solved", "reduced accuracy") else "false ray"
    if solution.status == "optimal" and status in ("infeasible", "unbounded"):
        return "false optimum"
    if status != "solved":
        return ""
    room = 1e-6 * (1 + abs(values[0]))
    if solution.upper_bound < min(values) - room:
        return "false bound"
    if solution.status == "optimal" and problem.value < min(values) - 2e-4 * abs(values[0]) - room:
        return "false optimum"
    return ""


def row(*cells):
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--csdp", default="csdp")
    parser.add_argument("--seconds", type=float, default=300.0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", cc.ConvergenceWarning)
    paths = [options.folder / f"{name}.dat-s" for name in options.names]
    paths = paths or sorted(options.folder.glob("*.dat-s"))
    for name in ("mcp124-1", "theta1", "control1"):  # These load the compiled loops.
        cc.solve(problem_of(read_sdpa(options.folder / f"{name}.dat-s")), max_iter=3000)

    print(row(*HEADINGS))
    print("|---|--:|--:|---|--:|--:|--:|---|--:|--:|")
    faults = 0
    for path in paths:
        data = read_sdpa(path)
        if (side := max(data.sides)) > LARGEST_SIDE:
            continue
        problem, began = problem_of(data), time.process_time()
        solution = cc.solve(problem, time_limit=options.seconds)
        seconds = time.process_time() - began
        status, values, _ = run_csdp(options.csdp, path, options.seconds)
        theirs = (
            run_csdp(options.csdp, path, options.seconds, LOOSE)[2]
            if status != "time limit"
            else np.nan
        )
        faults += bool(found := fault(problem, solution, status, values))
        instance = path.stem, f"{len(data.right_sides):,}", f"{side:,}"
        verdict = f"{solution.status} {found.upper()}".strip()
        ours = verdict, f"{solution.objective:.6g}", f"{solution.gap:.0e}", f"{seconds:.2f}"
        peers = status, f"{values[0] if values else np.nan:.6g}", f"{theirs:.2f}"
        print(row(*instance, *ours, *peers), flush=True)
    return faults


if __name__ == "__main__":
    sys.exit(main())
