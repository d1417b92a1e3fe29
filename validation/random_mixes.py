"""The test suite's random mixes of constraints and terms, on many more seeds.

python validation/random_mixes.py [--seeds 1000]
"""

import argparse
import runpy
from collections import Counter
from pathlib import Path

import cvxpy as cp
import numpy as np

TEST = Path(__file__).resolve().parent.parent / "tests" / "model" / "test_random_mixes.py"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=1000)
    both_answers = runpy.run_path(str(TEST))["both_answers"]
    verdicts, errors, iterations = Counter(), [], []
    for seed in range(parser.parse_args().seeds):
        try:
            solution, verdict, value = both_answers(seed)
        except cp.SolverError:
            verdicts["failed", "not run"] += 1
            continue
        verdicts[verdict, str(solution.status)] += 1
        iterations.append(solution.iterations)
        if verdict == "optimal":
            errors.append(abs(solution.objective - value) / max(1, abs(value)))
    print("| Clarabel | ADMM | Problems |\n| --- | --- | --- |")
    for (theirs, ours), count in verdicts.most_common():
        print(f"| {theirs} | {ours} | {count} |")
    print(f"\nLargest relative difference of objectives: {max(errors):.1e}")
    print("Iterations (median, 99th percentile, most):", np.percentile(iterations, [50, 99, 100]))


if __name__ == "__main__":
    main()
