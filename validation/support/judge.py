"""An independent judge of our verdicts: Clarabel through CVXPY, and CVXPY's own evaluation.

Where Clarabel and we disagree, CVXPY's evaluation of the two points decides.
"""

import warnings
from contextlib import suppress
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.suppfunc import SuppFuncAtom
from cvxpy.transforms.indicator import indicator
from cvxpy.transforms.partial_optimize import PartialProblem

SLACK = 1e-3  # Ten times the tolerance, since CVXPY measures a violation in other units.
STRICT = 1e-7  # A point of Clarabel's refutes us only if it is this nearly feasible.


class Reference(NamedTuple):
    """Clarabel's status; and by CVXPY's evaluation, its point's cost and worst violation."""

    status: str
    cost: float = np.nan
    violation: float = np.nan
    point: tuple = ()  # A value for each of the problem's variables.

    @property
    def is_witness(self):
        """Does its point show that the optimum is at most its cost?"""
        return bool(self.violation <= STRICT and np.isfinite(self.cost))


def evaluated(problem):
    """The cost to minimise, and the worst relative violation, at the variables' values."""
    with warnings.catch_warnings(action="ignore"):
        for variable in problem.variables():  # CVXPY cannot index its own sparse values.
            value = np.zeros(variable.shape) if variable.value is None else variable.value
            variable.save_value(_dense(value).reshape(variable.shape))
        try:
            value = float(np.real(np.asarray(problem.objective.value)).item())
            rules = [*problem.constraints, *_domains(problem.objective.expr)]
            rules += [rule for item in problem.constraints for rule in _domains(item)]
            worst = np.max([0.0, *(_violation(rule) for rule in rules if rule.size)])
        except (np.linalg.LinAlgError, ValueError, AssertionError):  # No value at this point.
            return np.nan, np.nan
    return (-value if isinstance(problem.objective, cp.Maximize) else value), float(worst)


def _domains(item):
    """CVXPY's own ``domain`` fails on an indicator, and is of copied variables in a subproblem."""
    if isinstance(item, indicator | PartialProblem):
        return []
    own = item._domain() if isinstance(item, cp.atoms.atom.Atom) else []
    return [*own, *(rule for part in item.args for rule in _domains(part))]


def _violation(rule):
    values = [np.abs(_dense(x.value)) for x in (*rule.args, *rule.variables())]
    size = max(1.0, *(x[np.isfinite(x)].max(initial=0.0) for x in values))
    if isinstance(rule, cp.OpRelEntrConeQuad):  # CVXPY has no measure of it.
        return 0.0
    # For the cones CVXPY would solve a problem, whose answer is too rough to judge by.
    if isinstance(rule, cp.SOC):  # Its measure of this one drops imaginary parts.
        top, rest = (x.value for x in rule.args)
        return np.max(np.linalg.norm(np.atleast_1d(rest), axis=rule.axis) - top) / size
    if isinstance(rule, cp.ExpCone):
        return _outside_exponential_cone(*(np.ravel(x.value) for x in rule.args), size) / size
    if isinstance(rule, cp.PowCone3D):
        a, b, z = (np.ravel(x.value) for x in rule.args)
        power = np.ravel(rule.alpha.value)
        return _outside_power_cone(np.array([a, b]), np.array([power, 1 - power]), z, size) / size
    if isinstance(rule, cp.PowConeND):
        sides, powers = (np.moveaxis(x.value, rule.axis, 0) for x in (rule.W, rule.alpha))
        return _outside_power_cone(sides, powers, rule.z.value, size) / size
    return np.max(np.abs(_dense(rule.violation()))) / size


def _outside_exponential_cone(r, s, t, size):
    """The cone is infinitely steep at its faces, so s and t are first moved a little inside."""
    inner_s, inner_t = (np.maximum(side, 0.0) + SLACK * size / 100 for side in (s, t))
    by_r, by_t = r - inner_s * np.log(inner_t / inner_s), inner_s * np.exp(r / inner_s) - inner_t
    return np.max([-s, -t, np.minimum(by_r, by_t)])


def _outside_power_cone(sides, powers, z, size):
    mean = np.prod((np.maximum(sides, 0.0) + SLACK * size / 10) ** powers, axis=0)
    return max(np.max(-sides), np.max(np.abs(z) - mean))


def _dense(value):
    return np.atleast_1d(value.toarray() if hasattr(value, "toarray") else value)


def reference(problem, status=None):
    """Solve with Clarabel alone, unless it has just ended with this status.

    It calls a problem unbounded that is infeasible as well.
    """
    status = status or clarabel_status(problem)
    if status in ("optimal", "optimal_inaccurate"):
        return Reference(status, *evaluated(problem), tuple(x.value for x in problem.variables()))
    if status == "unbounded":
        domains = [rule for rule in _domains(problem.objective.expr) if rule.is_dcp()]
        found = clarabel_status(cp.Problem(cp.Minimize(0), [*problem.constraints, *domains]))
        return Reference(status if found == "optimal" else found)
    return Reference(status)


def clarabel_status(problem):
    """Solve through CVXPY, whose own last step fails to evaluate a diagonal variable's entries."""
    with warnings.catch_warnings(action="ignore"):
        try:
            data, chain, inverse = problem.get_problem_data(
                "CLARABEL", canon_backend="SCIPY", solver_opts={}
            )
            solution = chain.invert(chain.solve_via_data(problem, data), inverse)
        except BaseException as error:  # A panic in its Rust is no Exception.
            if isinstance(error, KeyboardInterrupt):
                raise
            return "failed"
        if solution.status in cp.settings.ERROR:
            return "failed"
        # By the time that it fails, it has set the values.
        with suppress(TypeError, ValueError, AssertionError, AttributeError):
            problem.unpack(solution)
    return solution.status


def fault(problem, solution, known, unit=1.0, shift=0.0, extra=0.0):
    """What is false in our solution, whose point or ray is in the variables; or nothing.

    The solution may be of a restated problem, whose cost is ``unit * (cost + extra - shift)``,
    where ``extra`` is 0 at the optimum.
    """
    sense = -1 if isinstance(problem.objective, cp.Maximize) else 1
    status, cost = str(solution.status), sense * solution.objective / unit + shift
    bound = (-solution.upper_bound if sense < 0 else solution.lower_bound) / unit + shift
    if known.is_witness and bound > known.cost + 1e-4 * max(abs(known.cost), 0.1):
        return "false bound"
    if status == "infeasible":
        return "false status" if known.is_witness and known.violation <= 1e-12 else ""
    if status == "unbounded":
        is_bounded = known.status == "optimal" and not _is_beaten_along_the_ray(problem, known)
        return "false status" if is_bounded or known.status == "infeasible" else ""
    if known.status == "unbounded" and bound > -np.inf:
        return "false bound"
    if status != "optimal":
        return ""
    if known.is_witness and _holds_a_problem(problem):
        return "" if abs(cost - known.cost) <= SLACK * max(abs(cost), 0.1) else "wrong objective"
    value, violation = evaluated(problem)
    if not np.isfinite(value) or np.isnan(violation):
        return "no value at the point"
    if violation > SLACK:
        return "infeasible point"
    if abs(value + extra - cost) > 1e-5 * max(abs(cost), 0.1):
        return "wrong objective"
    is_beaten = known.is_witness and cost > known.cost + SLACK * max(abs(cost), 0.01)
    return "not optimal" if is_beaten else ""


def leave_ray(solution):
    """Put an unbounded solution's direction in its variables, where ``fault`` looks for it."""
    if solution.status == "unbounded":
        for name, variable in solution.lowered.variables.items():
            variable.save_value(np.array(solution.outcome.ray.parts[name]))


def _is_beaten_along_the_ray(problem, known):
    """Does our direction lead from Clarabel's optimum to a clearly better, feasible point?

    Clarabel calls a problem solved whose cost falls for ever, but only as a logarithm does.
    """
    variables = problem.variables()
    ray = [np.zeros(x.shape) if x.value is None else x.value for x in variables]
    reach, length = (max(np.abs(part).max() for part in own) for own in (known.point, ray))
    for step in (1, 1e2, 1e4) if length else ():
        for variable, start, direction in zip(variables, known.point, ray, strict=True):
            variable.save_value(start + step * reach / length * direction)
        cost, violation = evaluated(problem)
        is_feasible = violation <= max(STRICT, known.violation)
        if is_feasible and cost < known.cost - SLACK * max(abs(known.cost), 0.1):
            return True
    return False


def _holds_a_problem(item):
    """CVXPY evaluates these by a solve, which allows their constraints no tolerance."""
    if isinstance(item, cp.Problem):
        return any(map(_holds_a_problem, [item.objective, *item.constraints]))
    return isinstance(item, SuppFuncAtom | PartialProblem) or any(map(_holds_a_problem, item.args))
