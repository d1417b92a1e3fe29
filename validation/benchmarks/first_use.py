"""Time the first and the second use after a fresh install, each in a process of its own.

python -m validation.benchmarks.first_use
"""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[2] / "cvxclust"
CONSTRAINED = """
import cvxclust as cc
from cvxclust.simulate import planted_matrix
model = cc.metric_clustering(planted_matrix(200, 200, rate=0.5, flip=0.1, seed=0).answers)
L = model.variable
assert model.subject_to(L[0] == L[1], L[2:, 0] >= L[2:, 1]).solve().status == "optimal"
"""
USES = {
    "`cvxclust demo`": ["-m", "cvxclust", "demo"],
    "A 200 x 200 solve with two added constraints": ["-c", CONSTRAINED],
}


def seconds(arguments, folder):
    """Processor time and wall time."""
    homes = dict.fromkeys(["PYTHONPATH", "HOME", "XDG_CACHE_HOME", "MPLCONFIGDIR"], str(folder))
    environment = os.environ | homes | {"NUMBA_CACHE_DIR": str(folder / "compiled")}
    before, start = sum(os.times()[2:4]), time.perf_counter()
    command = [sys.executable, *arguments]
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return sum(os.times()[2:4]) - before, time.perf_counter() - start


print("| Seconds | First, processor | First, wall | Second, wall |\n|---|--:|--:|--:|")
for name, arguments in USES.items():
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "cvxclust")
        shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__"))
        compileall.compile_dir(copy, quiet=1)  # As pip does.
        first, second = seconds(arguments, copy.parent), seconds(arguments, copy.parent)
    print(f"| {name} | {first[0]:.1f} | {first[1]:.1f} | {second[1]:.1f} |", flush=True)
