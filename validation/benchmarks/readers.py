"""Time read_study beside pandas on the same file, for each layout and format.

python -m validation.benchmarks.readers [--rows 1000000] [--repeats 5] [--only TEXT]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from cvxclust.readers import read_study
from validation.support.timing import timed

FORMATS = {
    ".csv": (lambda frame, path: frame.to_csv(path, index=False), pd.read_csv),
    ".gz": (lambda frame, path: frame.to_csv(path, index=False), pd.read_csv),
    ".parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
    ".jsonl": (
        lambda frame, path: frame.to_json(path, orient="records", lines=True),
        lambda path: pd.read_json(path, lines=True),
    ),
}


def cases(rows):
    """(file name, table), in shuffled row order."""
    random = np.random.default_rng(0)
    person = random.integers(rows // 100, size=rows)
    anchor = random.integers(50, size=rows)
    left = (anchor + random.integers(1, 25, size=rows)) % 50
    right = (anchor + random.integers(25, 50, size=rows)) % 50
    choice = np.where(random.random(rows) < 0.5, left, right)
    question, answer = random.integers(500, size=rows), random.choice([-1, 1], rows)

    triplets = pd.DataFrame(
        {"person": person, "anchor": anchor, "left": left, "right": right, "choice": choice}
    )
    yield "triplets-numbers.csv", triplets
    named = ("image_" + triplets.astype(str) + ".png").assign(person=[f"w{n}" for n in person])
    yield "triplets-names.csv", named
    yield "votes.csv", pd.DataFrame({"person": person, "question": question, "answer": answer})
    hashes = np.array([random.bytes(8).hex() for _ in range(rows // 10)])
    many = {"person": random.choice(hashes, rows), "question": question, "answer": answer}
    yield "votes-many-people.csv", pd.DataFrame(many)
    yield "comparisons.csv", pd.DataFrame({"user": person, "winner": left, "loser": right})
    stamp = 1_500_000_000_000 + random.integers(10**9, size=rows)
    polis = {"timestamp": stamp, "comment-id": question, "voter-id": person}
    yield "polis.csv", pd.DataFrame(polis | {"vote": random.integers(-1, 2, size=rows)})
    side = int(rows**0.5)
    wide = pd.DataFrame(random.integers(-1, 2, (side, side))).add_prefix("q")
    yield "wide.csv", wide.rename_axis("person").reset_index()
    tall = pd.DataFrame(random.choice([-1, 1], (rows, 5))).add_prefix("q")
    yield "wide-million-people.csv", tall.rename_axis("person").reset_index()
    rating = random.integers(1, 11, size=rows) / 2
    yield "ratings.csv", pd.DataFrame({"user": person, "item": question, "rating": rating})
    yield "triplets-numbers.csv.gz", triplets
    yield "triplets-names.parquet", named
    yield "triplets-names.jsonl", named


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", default="", help="run the cases whose name contains this")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, not wall time")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter

    print("| File | read_study (s) | pandas (s) | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in cases(options.rows):
            if options.only not in name:
                continue
            path = Path(folder, name)
            write, peer = FORMATS[path.suffix]
            write(frame, path)
            seconds = np.empty((1 if path.suffix == ".jsonl" else options.repeats, 2))
            for repeat, which in np.ndindex(seconds.shape):
                seconds[repeat, which] = timed((read_study, peer)[which], path, clock=clock)[1]
            ours, theirs = np.median(seconds, axis=0)
            print(f"| {name} | {ours:.3f} | {theirs:.3f} | {ours / theirs:.1f} |", flush=True)


if __name__ == "__main__":
    main()
