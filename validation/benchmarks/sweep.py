"""Two workers against one, through ``cvxclust sweep`` from a cold process. Target: 1.7x.

    python -m validation.benchmarks.sweep [--trials N]

The grid is Figure 1's at one mismatch and coarser steps. Exits with 1 under the target, or if the
two runs' results differ.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from validation.support.timing import timed

TARGET = 1.7
GRID = "--people 500 --questions 500 --rate 0.1:1:0.1 --flip 0:0.4:0.1 --method paper,default"


def sweep(workers, trials, out):
    settings = ["--trials", str(trials), "--workers", str(workers), "--out", str(out)]
    command = [sys.executable, "-m", "cvxclust", "sweep", *GRID.split(), *settings]
    _, seconds = timed(subprocess.run, command, check=True, capture_output=True)
    return seconds, (out / "results.csv").read_bytes()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=10, help="100 cells each")
    trials = parser.parse_args().trials
    with tempfile.TemporaryDirectory() as folder:
        (one, alone), (two, shared) = (sweep(n, trials, Path(folder, str(n))) for n in (1, 2))
    print(f"{100 * trials:,} cells: one worker {one:.1f} s, two {two:.1f} s, {one / two:.2f}x")
    print(f"results.csv is {'the same' if alone == shared else 'DIFFERENT'}")
    return int(one / two < TARGET or alone != shared)


if __name__ == "__main__":
    sys.exit(main())
