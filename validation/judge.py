"""An independent judge of our verdicts: Clarabel through CVXPY, and CVXPY's own evaluation.

Where Clarabel and we disagree, CVXPY's evaluation of the two points decides.
"""

import warnings
from typing import NamedTuple

import cvxpy as cp
import numpy as np

SLACK = 1e-3  # Ten times the tolerance, since CVXPY measures a violation in other units.
STRICT = 1e-7  # A point of Clarabel's refutes us only if it is this nearly feasible.


class Reference(NamedTuple):
    """Clarabel's status; and by CVXPY's evaluation, its point's cost and worst violation."""

    status: str
    cost: float = np.nan
    violation: float = np.nan


def evaluated(problem):
    """The cost to minimise, and the worst relative violation, at the variables' values."""
    with warnings.catch_warnings(action="ignore"):
        for variable in problem.variables():  # CVXPY cannot index its own sparse values.
            variable.save_value(_dense(variable.value).reshape(variable.shape))
        try:
            value, worst = float(np.real(problem.objective.value).item()), 0.0
            domains = [rule for item in problem.constraints for x in item.args for rule in x.domain]
            for rule in (*problem.constraints, *problem.objective.expr.domain, *domains):
                if rule.size:
                    worst = np.maximum(worst, _violation(rule))
        except (np.linalg.LinAlgError, ValueError, AssertionError):  # No value at this point.
            return np.nan, np.nan
    return (-value if isinstance(problem.objective, cp.Maximize) else value), float(worst)


def _violation(rule):
    values = [np.abs(_dense(x.value)) for x in (*rule.args, *rule.variables())]
    size = max(1.0, *(x[np.isfinite(x)].max(initial=0.0) for x in values))
    if isinstance(rule, cp.ExpCone):  # CVXPY would solve a problem for these two.
        r, s, t = (np.ravel(x.value) for x in rule.args)
        s, t = s + SLACK * size / 100, t + SLACK * size / 100
        return np.max([-s, -t, np.minimum(r - s * np.log(t / s), s * np.exp(r / s) - t)]) / size
    if isinstance(rule, cp.PowCone3D):
        a, b, z = (np.ravel(x.value) for x in rule.args)
        power, margin = np.ravel(rule.alpha.value), SLACK * size / 10
        mean = np.abs(a + margin) ** power * np.abs(b + margin) ** (1 - power)
        return np.max([-a, -b, np.abs(z) - mean]) / size
    return np.max(np.abs(_dense(rule.violation()))) / size


def _dense(value):
    return np.atleast_1d(value.toarray() if hasattr(value, "toarray") else value)


def reference(problem):
    """Solve with Clarabel alone. It calls a problem unbounded that is infeasible as well."""
    status = _clarabel(problem)
    if status in ("optimal", "optimal_inaccurate"):
        return Reference(status, *evaluated(problem))
    if status == "unbounded":
        domains = [rule for rule in problem.objective.expr.domain if rule.is_dcp()]
        found = _clarabel(cp.Problem(cp.Minimize(0), [*problem.constraints, *domains]))
        return Reference(status if found == "optimal" else found)
    return Reference(status)


def _clarabel(problem):
    with warnings.catch_warnings(action="ignore"):
        try:
            problem.solve("CLARABEL", canon_backend="SCIPY")
        except BaseException as error:  # A panic in its Rust is no Exception.
            if isinstance(error, KeyboardInterrupt):
                raise
            return "failed"
    return problem.status


def fault(problem, solution, known):
    """What is false in our solution, whose point is in the variables; or nothing."""
    sense = -1 if isinstance(problem.objective, cp.Maximize) else 1
    status, cost = str(solution.status), sense * solution.objective
    bound = -solution.upper_bound if sense < 0 else solution.lower_bound
    is_witness = known.violation <= STRICT and np.isfinite(known.cost)
    if is_witness and bound > known.cost + 1e-4 * max(abs(known.cost), 0.1):
        return "false bound"
    if status == "infeasible":
        return "false status" if is_witness and known.violation <= 1e-12 else ""
    if status == "unbounded":
        return "false status" if known.status in ("optimal", "infeasible") else ""
    if known.status == "unbounded" and bound > -np.inf:
        return "false bound"
    if status != "optimal":
        return ""
    value, violation = evaluated(problem)
    if not np.isfinite(value) or np.isnan(violation):
        return "no value at the point"
    if violation > SLACK:
        return "infeasible point"
    if abs(value - cost) > 1e-5 * max(abs(cost), 0.1):
        return "wrong objective"
    return "not optimal" if is_witness and cost > known.cost + SLACK * max(abs(cost), 0.01) else ""
