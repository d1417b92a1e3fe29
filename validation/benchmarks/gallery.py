"""The gallery on the ADMM and on CVXPY + SCS: time with compilation, and peak memory.

    python -m validation.benchmarks.gallery [--size 500] [--tol 1e-4] [PROBLEM ...]

Each side runs in a process of its own, which first solves a small instance so that imports and
cached kernels are loaded. SCS gets the same tolerance, looser than CVXPY's default for it, and
is stopped at --limit seconds. Memory is the process's peak, then the part that the solve added.
"""

import argparse
import json
import resource
import runpy
import subprocess
import sys
import time
import warnings
from pathlib import Path
from statistics import geometric_mean

GALLERY = Path(__file__).resolve().parents[2] / "problems"
COLUMNS = "Problem", "ADMM, s", "SCS, s", "Speed-up", "ADMM, MB", "SCS, MB", "Share"
DETAILS = "ADMM status", "Iterations", "Objectives differ by"


def measure(name, side, size, tol, limit):
    """One side's figures, in this process."""
    import cvxpy as cp

    import cvxclust as cc

    warnings.filterwarnings("ignore", "Solution may be inaccurate")  # The table marks it.
    example = runpy.run_path(str(GALLERY / f"{name}.py"))
    for n in (20, size):
        built = example["build"](n)
        idle, began = peak_memory(), time.perf_counter()
        own = isinstance(built, cp.Problem)
        if side == "admm":
            found = cc.solve(built, tol=tol) if own else built.solve(tol=tol)
            value, status, iterations = found.objective, found.status, found.iterations
        else:
            problem = built if own else built.problem
            value = problem.solve(
                "SCS", eps_abs=tol, eps_rel=tol, time_limit_secs=limit, canon_backend="SCIPY"
            )
            status, iterations = problem.status, problem.solver_stats.num_iters
        seconds = time.perf_counter() - began
    memory = {"peak": peak_memory(), "added": max(peak_memory() - idle, 1.0)}
    return {"seconds": seconds, "value": value, "status": status, "steps": iterations, **memory}


def peak_memory():
    """Megabytes."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 976.6
    )


def in_subprocess(name, side, options):
    settings = ["--side", side, "--size", str(options.size), "--tol", str(options.tol)]
    command = [sys.executable, __file__, name, *settings, "--limit", str(options.limit)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main():
    names = sorted(path.stem for path in GALLERY.glob("*.py"))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("problems", nargs="*", metavar="PROBLEM", help=", ".join(names))
    parser.add_argument("--size", type=int, default=500)
    parser.add_argument("--tol", type=float, default=1e-4)
    parser.add_argument("--limit", type=float, default=150.0, help="Seconds for SCS's iterations.")
    parser.add_argument("--side", choices=["admm", "scs"], help="Print one side's raw figures.")
    options = parser.parse_args()
    if unknown := set(options.problems) - set(names):
        parser.error(f"{', '.join(sorted(unknown))}: choose from {', '.join(names)}")
    chosen = options.problems or names
    if options.side:
        for name in chosen:
            print(json.dumps(measure(name, options.side, options.size, options.tol, options.limit)))
        return
    print_row(*COLUMNS, *DETAILS)
    print_row(*["---"] * len(COLUMNS + DETAILS))
    speedups, shares = [], []
    for name in chosen:
        ours, scs = (in_subprocess(name, side, options) for side in ("admm", "scs"))
        speedups.append(scs["seconds"] / ours["seconds"])
        shares.append([ours[kind] / scs[kind] for kind in ("peak", "added")])
        apart = abs(ours["value"] - scs["value"]) / max(1, abs(scs["value"]))
        over = "" if scs["status"] == "optimal" else "> "
        times = (
            f"{ours['seconds']:.3f}",
            f"{over}{scs['seconds']:.1f}",
            f"{over}{speedups[-1]:,.0f}x",
        )
        memory = [f"{side['peak']:,.0f} ({side['added']:,.0f})" for side in (ours, scs)]
        details = ours["status"], f"{ours['steps']} / {scs['steps']}", f"{apart:.0e}"
        print_row(name, *times, *memory, "{:.0%} ({:.0%})".format(*shares[-1]), *details)
    peak, added = map(max, zip(*shares, strict=True))
    print(
        f"\n{options.size} x {options.size}: geometric mean {geometric_mean(speedups):,.0f}x, "
        f"least {min(speedups):,.0f}x; at most {peak:.0%} ({added:.0%}) of the memory."
    )


if __name__ == "__main__":
    main()
