"""A random tree restated so that its answer is the same, but its numbers are hard to judge.

The truth is then known from the plain problem, on which Clarabel is reliable. A restatement has
some of these: variables and rows in mixed units, a cost in other units, loose bounds, a huge entry
beside the small ones of a variable, a constraint or a cost, and an optimum of zero.
"""

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality

MATRIX_FORMS = ("symmetric", "PSD", "NSD", "hermitian")


class Harsh:
    """``problem`` has the cost ``unit * (plain cost + extra - shift)``, at the same points."""

    def __init__(self, plain, known, seed):
        self.rng = rng = np.random.default_rng((seed, 1))
        self.twins = [(x, *self._in_other_units(x)) for x in plain.variables()]
        held = self._beside_huge_entries(np.random.default_rng((seed, 2)))
        swaps = {id(x): cp.multiply(unit, own) for x, own, unit in self.twins}
        sense = -1 if isinstance(plain.objective, cp.Maximize) else 1
        cost = sense * plain.objective.expr.tree_copy(swaps)
        rules = [self._rescaled(rule.tree_copy(swaps)) for rule in plain.constraints] + held

        if known.status != "unbounded" and rng.random() < 0.4:
            loose = 10.0 ** rng.integers(6, 13)
            rules += [cp.abs(own) <= loose / unit for _, own, unit in self.twins]
        self.extra = cp.Constant(0.0)
        if rng.random() < 0.4:
            huge, far = cp.Variable(), 10.0 ** rng.integers(5, 10)
            rules = [_beside(rule, huge, far) for rule in rules]
            rules.append(huge >= far)
            self.extra = [cp.square(huge - far), cp.abs(huge - far), self.extra][rng.integers(3)]
        self.shift = known.cost if known.is_witness and rng.random() < 0.25 else 0.0
        self.unit = self._unit(0.5)
        cost = self.unit * (cost + self.extra - self.shift)
        self.problem = cp.Problem(cp.Minimize(cost) if sense > 0 else cp.Maximize(-cost), rules)

    def hand_back(self):
        """Leave the point in the plain problem's variables."""
        for variable, own, unit in self.twins:
            variable.save_value(None if own.value is None else unit * own.value)

    def _unit(self, chance, shape=()):
        return 10.0 ** (self.rng.integers(-4, 5, shape) * (self.rng.random() < chance))

    def _in_other_units(self, variable):
        """Return a new variable, and the unit that it is counted in."""
        attributes = {name: True for name, value in variable.attributes.items() if value is True}
        by_entry = self.rng.random() < 0.3 and not attributes.keys() & set(MATRIX_FORMS)
        unit = self._unit(0.6, variable.shape if by_entry else ())
        if variable.bounds is not None:
            attributes["bounds"] = [bound / unit for bound in variable.bounds]
        return cp.Variable(variable.shape, **attributes), unit

    def _beside_huge_entries(self, rng):
        """Make some variables part of one with a huge entry. Return the rules that hold those."""
        rules = []
        for place, (variable, own, unit) in enumerate(self.twins):
            if not any(own.attributes.values()) and rng.random() < 0.3:
                host = cp.Variable(own.size + 1)
                rules.append(host[0] >= 10.0 ** rng.integers(5, 10))
                self.twins[place] = variable, cp.reshape(host[1:], own.shape, order="C"), unit
        return rules

    def _rescaled(self, rule):
        if type(rule) not in (Equality, Inequality):
            return rule
        unit = self._unit(0.5, rule.shape)
        return type(rule)(*(cp.multiply(unit, side) for side in rule.args))


def _beside(rule, huge, far):
    """Return the constraint with one more row, which ``huge == far`` meets."""
    if type(rule) not in (Equality, Inequality):
        return rule
    return type(rule)(cp.hstack([cp.vec(rule.expr, order="C"), far - huge]), cp.Constant(0.0))
