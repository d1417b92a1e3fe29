"""The automatic lambda, and `cvxclust rank` from a file, on a very large planted study.

    python -m validation.benchmarks.rank_scale [auto] [command]
        [--users 70000] [--items 10000] [--each 143]

The ratings have rank 5, and a tenth of the comparisons are flipped, as are a tenth of the fresh
ones that measure accuracy. Exits with 1 under 78%, or if the command takes over 6 GB.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import cvxclust as cc

LEAST_ACCURACY, MOST_MEMORY = 0.78, 6e9


def planted(users, items, each, seed):
    """Rows of (user, winner, loser). The tastes are the same for every seed."""
    tastes, traits = (np.random.default_rng(n).standard_normal((n, 5)) for n in (users, items + 1))
    rng = np.random.default_rng(seed)
    user = np.repeat(np.arange(users, dtype=np.int32), each)
    left = rng.integers(items, size=len(user), dtype=np.int32)
    right = (left + rng.integers(1, items, len(user), dtype=np.int32)) % items
    lead = sum(tastes[user, k] * (traits[left, k] - traits[right, k]) for k in range(5))
    wins = (lead > 0) != (rng.random(len(user)) < 0.1)
    return np.column_stack([user, np.where(wins, left, right), np.where(wins, right, left)])


def auto(rows, fresh):
    began = time.process_time()
    solution = cc.one_bit(rows).solve()
    seconds, (user, winner, loser) = time.process_time() - began, fresh.T
    right = np.mean(solution.entries(user, winner) > solution.entries(user, loser))
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    name = f"`one_bit(rows).solve()`, {solution.status}"
    print(f"| {name} | {seconds:.0f} | {peak / 1e9:.1f} | {right:.1%} |", flush=True)
    return right >= LEAST_ACCURACY and solution.status.solved


def command(rows, fresh):
    with tempfile.TemporaryDirectory() as name:
        study, asked, out = (Path(name, part) for part in ("study.csv", "asked.csv", "out"))
        pd.DataFrame(rows, columns=["user", "winner", "loser"]).to_csv(study, index=False)
        pd.DataFrame(fresh, columns=["user", "left", "right"]).to_csv(asked, index=False)
        arguments = "rank", study, "--predict", asked, "--out", out
        subprocess.run(
            [sys.executable, "-m", "cvxclust", *arguments], stdout=sys.stderr, check=True
        )
        right = pd.read_csv(out / "predictions.csv").eval("winner == left").mean()
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds, peak = used.ru_utime + used.ru_stime, 1024 * used.ru_maxrss
    print(f"| `cvxclust rank` | {seconds:.0f} | {peak / 1e9:.1f} | {right:.1%} |", flush=True)
    return right >= LEAST_ACCURACY and peak < MOST_MEMORY


if __name__ == "__main__":
    parts = {"command": command, "auto": auto}  # A child starts with its parent's peak memory.
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default both")
    for option, default in {"users": 70_000, "items": 10_000, "each": 143}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    options = parser.parse_args()
    shape = options.users, options.items
    data = planted(*shape, options.each, seed=1), planted(*shape, 3, seed=2)
    print(
        "| Run | Processor time, s | Peak memory, GB | Fresh comparisons right |\n|---|---|---|---|"
    )
    results = [part(*data) for name, part in parts.items() if name in (options.parts or parts)]
    sys.exit(not all(results))
