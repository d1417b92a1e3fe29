"""The gallery on the ADMM and on CVXPY + SCS: time with compilation, and peak memory.

    python validation/bench_gallery.py [--size 500] [--tol 1e-4] [PROBLEM ...]

Each side runs in a process of its own, which first solves a small instance so that imports and
cached kernels are loaded. SCS gets the same tolerance, looser than CVXPY's default for it.
"""

import argparse
import json
import resource
import runpy
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean

GALLERY = Path(__file__).resolve().parent.parent / "problems"
COLUMNS = "Problem", "ADMM, s", "SCS, s", "Speed-up", "ADMM, MB", "SCS, MB", "Memory share"
DETAILS = "ADMM status", "Iterations", "Objectives differ by"


def measure(name, side, size, tol):
    """One side's figures, in this process."""
    import cvxpy as cp

    import cvxclust as cc

    example = runpy.run_path(str(GALLERY / f"{name}.py"))
    for n in (20, size):
        built = example["build"](n)
        began = time.perf_counter()
        own = isinstance(built, cp.Problem)
        if side == "admm":
            found = cc.solve(built, tol=tol) if own else built.solve(tol=tol)
            value, status, iterations = found.objective, found.status, found.iterations
        else:
            problem = built if own else example.get("as_sdp", lambda model: model.problem)(built)
            value = problem.solve("SCS", eps_abs=tol, eps_rel=tol)
            status, iterations = problem.status, problem.solver_stats.num_iters
        seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 976.6
    )
    return {"seconds": seconds, "mb": peak, "value": value, "status": status, "steps": iterations}


def in_subprocess(name, side, options):
    settings = ["--side", side, "--size", str(options.size), "--tol", str(options.tol)]
    command = [sys.executable, __file__, name, *settings]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main():
    names = sorted(path.stem for path in GALLERY.glob("*.py"))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("problems", nargs="*", metavar="PROBLEM", help=", ".join(names))
    parser.add_argument("--size", type=int, default=500)
    parser.add_argument("--tol", type=float, default=1e-4)
    parser.add_argument("--side", choices=["admm", "scs"], help="Print one side's raw figures.")
    options = parser.parse_args()
    if unknown := set(options.problems) - set(names):
        parser.error(f"{', '.join(sorted(unknown))}: choose from {', '.join(names)}")
    chosen = options.problems or names
    if options.side:
        for name in chosen:
            print(json.dumps(measure(name, options.side, options.size, options.tol)))
        return
    print_row(*COLUMNS, *DETAILS)
    print_row(*["---"] * len(COLUMNS + DETAILS))
    speedups, shares = [], []
    for name in chosen:
        ours, scs = (in_subprocess(name, side, options) for side in ("admm", "scs"))
        speedups.append(scs["seconds"] / ours["seconds"])
        shares.append(ours["mb"] / scs["mb"])
        apart = abs(ours["value"] - scs["value"]) / max(1, abs(scs["value"]))
        note = "" if scs["status"] == "optimal" else f" (SCS: {scs['status']})"
        times = f"{ours['seconds']:.3f}", f"{scs['seconds']:.1f}", f"{speedups[-1]:,.0f}x"
        memory = f"{ours['mb']:,.0f}", f"{scs['mb']:,.0f}", f"{shares[-1]:.0%}"
        details = ours["status"], f"{ours['steps']} / {scs['steps']}", f"{apart:.0e}{note}"
        print_row(name, *times, *memory, *details)
    print(
        f"\n{options.size} x {options.size}: geometric mean {geometric_mean(speedups):,.0f}x, "
        f"least {min(speedups):,.0f}x; at most {max(shares):.0%} of the memory."
    )


if __name__ == "__main__":
    main()
