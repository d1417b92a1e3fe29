"""Verify random problems, and judge each proof by Clarabel and by CVXPY's own evaluation.

    python -m validation.checks.proofs_of_trees [--count 10000] [--first 0] [--cases FILE]

Each problem of random_trees.py is solved and verified. So is a spoiled copy of its point, which
gives the checker something to refute. A proof is at fault if its bounds exclude the value of a
feasible point or lie under the optimum, if its outcome is false, if it refutes what the
certificate calls optimal, or if it reads differently once it has been saved. Any exception but
cvxclust's own refusals is a fault too.

--cases FILE adds the CASES of a file, each () -> (problem, true status, true optimum), and its
CLAIMS, each () -> (problem, a point that is far from optimal). Exits with 1 on any fault.
"""

import argparse
import runpy
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import cvxpy as cp
import numpy as np

import cvxclust as cc
from validation.support.judge import SLACK, STRICT, evaluated, reference
from validation.support.random_trees import problem_of

ACCURACY = 1e-5  # Of Clarabel's optimum, beside the larger of its size and 1.
MAX_ITER = 2000  # Of a solve and of polishing. Nearly all the time would go to the few beyond it.
REFUSALS = (cc.UnsupportedError, cc.TooLargeError)


def cost_bounds(problem, proof):
    """The bounds on the cost to minimise."""
    if isinstance(problem.objective, cp.Maximize):
        return -proof.upper, -proof.lower
    return proof.lower, proof.upper


def evaluated_with_attributes(problem):
    """As ``evaluated``, but a variable's own bounds, sign and definiteness count as constraints."""
    cost, violation = evaluated(problem)
    for variable in problem.variables():
        if not variable.attributes["diag"]:
            value = variable.value
            distance = np.abs(variable.project(value) - value).max()
            violation = np.maximum(violation, distance / max(np.abs(value).max(), 1))
    return cost, float(violation)


def at_witness(problem, solution, proof):
    """CVXPY's least cost and violation at the witness's point, which should be exactly feasible.

    Near a singular matrix, CVXPY's own rounding moves the cost. So the point's last bits are
    varied, and the spread of the costs is taken off.
    """
    x, found = proof.document["witness"]["point"]["x"], []
    for shift in (0, *np.random.default_rng(0).uniform(-1e-15, 1e-15, (4, len(x)))):
        values = solution.lowered.program.values(x * (1 + shift))
        for name, variable in solution.lowered.variables.items():
            variable.save_value(np.array(values[name]))
        found.append(evaluated_with_attributes(problem))
    costs = [cost for cost, _ in found]
    return min(costs) - 3 * np.ptp(costs), found[0][1]


def fault_of_bounds(problem, solution, proof, known):
    """An upper bound is judged at its own point, and a lower one at Clarabel's."""
    lower, upper = cost_bounds(problem, proof)
    if lower > upper:
        return "crossed bounds"
    if upper < np.inf:
        cost, violation = at_witness(problem, solution, proof)
        if violation > STRICT or cost > upper + 1e-9 * max(abs(cost), 1):
            return "false upper bound"
    if known.status == "unbounded" and -np.inf < lower < np.inf:
        return "lower bound on an unbounded problem"
    if not (known.violation <= STRICT and np.isfinite(known.cost)):
        return ""
    if lower == np.inf:
        return "false infeasibility" if known.violation <= 1e-12 else ""
    return "false lower bound" if lower > known.cost + ACCURACY * max(abs(known.cost), 1) else ""


def fault_of_claim(solution, proof, known, cost, violation):
    """``cost`` and ``violation`` are CVXPY's, at the claimed point."""
    is_known = known.status == "optimal" and known.violation <= STRICT
    excess = (cost - known.cost) / max(abs(known.cost), abs(cost), 0.01)
    if proof.outcome == "proved":
        if not np.isfinite(cost) or not violation <= SLACK:
            return "proved a point that is not feasible"
        return "proved a point that is not optimal" if is_known and excess > SLACK else ""
    if proof.outcome == "refuted":
        if solution.status == "optimal":
            return "refuted what the certificate passed"
        if violation <= 1e-14 and is_known and excess < 1e-7 and abs(known.cost) > 0.01:
            return "refuted an optimal point"
    return ""


def fault_of_file(model, proof):
    with tempfile.TemporaryDirectory() as folder:
        proof.save(path := Path(folder) / "proof.json")
        again = cc.check_proof(path)
    if (again.outcome, again.lower, again.upper) != (proof.outcome, proof.lower, proof.upper):
        return "another verdict from the file"
    return "" if repr(again) and again.is_about(model) else "not about its own model"


def judged(problem, solution, known):
    """The proof of a solution, and what is false in it."""
    proof = cc.verify(solution, max_iter=MAX_ITER)
    fault = ""
    if solution.status != "infeasible":
        solution.model.fill(solution.lowered, solution.pair)
        fault = fault_of_claim(solution, proof, known, *evaluated_with_attributes(problem))
    fault = fault or fault_of_bounds(problem, solution, proof, known)
    return proof, fault or fault_of_file(solution.model, proof)


def spoiled(solution, seed):
    """The solution's point, with each variable scaled by up to a tenth, as a candidate."""
    random, variables = np.random.default_rng(seed), solution.lowered.variables
    step = 10 ** random.uniform(-6, -1)
    point = {
        variable: solution.pair.primal[name] * (1 + step * random.uniform(-1, 1))
        for name, variable in variables.items()
    }
    return cc.certify(solution.model, point, time_limit=2)


def trial(seed):
    """Yield a label and a fault for the proof of a problem's solution, and of a spoiled point."""
    problem, known, label = problem_of(seed), reference(problem_of(seed)), "not solved"
    try:
        solution = cc.from_problem(problem).solve(max_iter=MAX_ITER)
        label = str(solution.status)
        proof, fault = judged(problem, solution, known)
        width = "" if label == "infeasible" else f", {described(proof)}"
        yield f"{label}: {proof.outcome}{width}", fault
        if label == "optimal":
            label = "spoiled"
            candidate = spoiled(solution, seed)
            proof, fault = judged(problem, candidate, known)
            yield f"spoiled, {candidate.status}: {proof.outcome}", fault
    except REFUSALS as error:
        yield f"{label}: {type(error).__name__}", ""
    except cc.InputError as error:  # Right for a point with no value, but not for a certified one.
        yield f"{label}: InputError", str(error) if label == "optimal" else ""
    except Exception as error:
        yield f"{label}: exception", repr(error)


def described(proof):
    if "approximations" in proof.document["instance"]:
        return "approximated"
    return (
        "narrow" if proof.width <= 1e-6 else "wide" if proof.width < np.inf else "a bound missing"
    )


def cases_of(path):
    """Yield (name, label, fault) for problems whose truth is known."""
    found = runpy.run_path(path)
    for name, build in found.get("CASES", {}).items():
        problem, status, optimum = build()
        try:
            proof = cc.verify(cc.from_problem(problem).solve())
        except REFUSALS as error:
            yield name, type(error).__name__, ""
            continue
        slack = 1e-6 * abs(optimum) if status == "optimal" else 0.0  # They have seven digits.
        is_enclosed = proof.lower - slack <= optimum <= proof.upper + slack
        yield name, f"{proof.outcome}, {described(proof)}", "" if is_enclosed else "false bounds"
    for name, build in found.get("CLAIMS", {}).items():
        outcome = cc.verify(cc.certify(*build())).outcome
        yield name, outcome, "proved a point that is not optimal" * (outcome == "proved")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0, help="seed")
    parser.add_argument("--cases", metavar="FILE")
    parser.add_argument("--list", metavar="TEXT", help="print each seed whose label has this text")
    settings = parser.parse_args()
    warnings.simplefilter("ignore", cc.ConvergenceWarning)
    labels, faults, began = Counter(), 0, time.process_time()
    for name, label, fault in cases_of(settings.cases) if settings.cases else ():
        print(f"{name}: {label}. {fault.upper()}", flush=True)
        faults += bool(fault)
    for seed in range(settings.first, settings.first + settings.count):
        for label, fault in trial(seed):
            labels[label] += 1
            faults += bool(fault)
            if fault or (settings.list and settings.list in label):
                print(f"seed {seed}: {label}. {fault}", flush=True)
    print("\n| Status: outcome | Count |\n|---|--:|")
    print("\n".join(f"| {label} | {count:,} |" for label, count in sorted(labels.items())))
    print(f"\n{faults} faults in {settings.count:,} problems, {time.process_time() - began:.0f} s")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
