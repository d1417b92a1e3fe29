"""Every formulation x backend x shape and regime. Exits with 1 on any disagreement.

python -m validation.checks.cross_check_matrix            everything: three SCS solves at 500 x 500
python -m validation.checks.cross_check_matrix --small    without those
python -m validation.checks.cross_check_matrix --store    also rewrite tests/reference_optima.json
"""

import argparse
import json
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

import cvxclust as cc
from cvxclust.simulate import Outliers, comparison_study, planted_matrix

REFERENCE = Path(__file__).resolve().parents[2] / "tests" / "reference_optima.json"
SMALL_TOL, LARGE_TOL = 1e-6, 1e-4


def answers(people, questions, seed, outliers=0, blank=False, **options):
    strays = Outliers(random=outliers)
    A = planted_matrix(people, questions, seed=seed, outliers=strays, **options).answers
    if blank:
        A[0], A[:, 0] = 0, 0
    return A


def comparisons(users, items, seed, **options):
    return comparison_study(users, items, seed=seed, **options).comparisons


def build(formulation, data, settings):
    """A case's model. ``data`` is literal, or the simulator's arguments with the seed."""
    if isinstance(data, dict):
        data = comparisons(**data) if formulation == "one_bit" else answers(**data)
    return getattr(cc, formulation)(np.array(data) if isinstance(data, list) else data, **settings)


def matrix_cases():
    def planted(people, questions, **options):
        return {"people": people, "questions": questions, "seed": people + questions} | options

    return {
        "square": (planted(14, 14, rate=0.8, outliers=2), 3.0),
        "wide": (planted(8, 20, rate=0.6), 3.0),
        "tall": (planted(20, 8, rate=0.6, groups=3), 2.5),
        "sparse": (planted(14, 15, rate=0.12), 1.2),
        "high rank": (planted(13, 13, flip=0.3), 0.8),
        "no noise": (planted(10, 12, rate=1.0, flip=0.0), 2.0),
        "blank row and column": (planted(10, 11, blank=True), 2.0),
        "lambda 0": (planted(8, 9), 0.0),
        "optimum 0": (planted(8, 9), 20.0),
        "one row": ([[1, -1, 0, 1]], 1.0),
        "one entry": ([[1]], 0.5),
        "no answers": ([[0, 0], [0, 0]], 1.0),
        "many optima": ([[1, 1], [1, 1]], 2.0),
    }


def one_bit_cases():
    noisy = {"users": 10, "items": 12, "seed": 1, "rank": 2, "per_user": 20, "flip": 0.1}
    clean = noisy | {"flip": 0.0}
    cycle = [[0, 0, 1], [0, 1, 2], [0, 2, 0], [1, 0, 1]]
    return {
        "soft": (noisy, {"lam": 2.0}),
        "tall": (noisy | {"users": 20, "items": 6, "per_user": 8}, {"lam": 2.0}),
        "popular items": (noisy | {"zipf": 1.0}, {"lam": 2.0}),
        "unweighted, mu 0": (noisy, {"lam": 2.0, "weighted": False, "mu": 0.0}),
        "box": (noisy, {"lam": 0.5, "eta": 2.0, "margin": 1.0}),
        "hard": (clean, {"lam": 1.0, "hard": True}),
        "hard, box": (clean, {"lam": 1.0, "hard": True, "eta": 5.0}),
        "lambda 0": (noisy, {"lam": 0.0}),
        "optimum 0": (noisy, {"lam": 100.0}),
        "one comparison": ([[0, 0, 1]], {"lam": 0.5}),
        "cycle": (cycle, {"lam": 0.5}),
        "cycle, hard": (cycle, {"lam": 0.5, "hard": True}),
    }


def small_cases():
    for name, (data, lam) in matrix_cases().items():
        yield name, "metric_clustering", data, {"lam": lam}
    for name, (data, lam) in matrix_cases().items():
        yield name, "outlier_merge", data, {"lam": lam, "gamma": 1.5}
    for name, (data, settings) in one_bit_cases().items():
        yield name, "one_bit", data, settings


def large_cases():
    votes = {"people": 500, "questions": 500, "seed": 8, "rate": 0.5, "flip": 0.2}
    rated = {"users": 500, "items": 500, "seed": 8, "rank": 5, "per_user": 100, "flip": 0.1}
    yield "500 x 500", "metric_clustering", votes, {"lam": 60.0}
    yield "500 x 500", "outlier_merge", votes | {"outliers": 50}, {"lam": 32.0, "gamma": 14.0}
    yield "500 x 500", "one_bit", rated, {"lam": 12.0, "mu": 0.004}


def reference(case, table, tol):
    """The case with the conic backend whose certificate is tightest."""
    name, formulation, data, settings = case
    backend = table.drop("admm")["gap"].abs().idxmin()
    return {
        "case": f"{formulation}: {name}",
        "formulation": formulation,
        "data": data,
        "settings": settings,
        "objective": table.loc[backend, "objective"],
        "lower_bound": table.loc[backend, "lower_bound"],
        "obtained": f"{backend} {version(backend)}, cvxpy {version('cvxpy')}, certified to {tol:g}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--small", action="store_true")
    choice.add_argument("--store", action="store_true")
    arguments = parser.parse_args()
    jobs = [(case, SMALL_TOL, ("admm", "scs", "clarabel")) for case in small_cases()]
    if not arguments.small:
        jobs += [(case, LARGE_TOL, ("admm", "scs")) for case in large_cases()]
    tables, optima = {}, []
    for case, tol, backends in jobs:
        table = cc.cross_check(build(*case[1:]), backends, tol=tol, budget=900)
        tables[case[1], case[0]] = table.drop(columns=["note", "lower_bound"])
        if (table["status"] == "optimal").all():
            optima.append(reference(case, table, tol))
    whole = pd.concat(tables, names=["formulation", "case"])
    print(whole.to_string())
    failed = int((~whole["agrees"].fillna(False)).sum())
    print(f"{len(jobs)} cases, {len(whole)} solves, {failed} without agreement")
    if arguments.store and not failed:
        REFERENCE.write_text("[\n" + ",\n".join(map(json.dumps, optima)) + "\n]\n")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
