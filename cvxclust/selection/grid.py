"""The settings that a grid spans, the order in which to solve them, and a model at each."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from numbers import Real
from typing import cast

import numpy as np

from cvxclust.base.arguments import positive
from cvxclust.base.errors import InputError
from cvxclust.model.built_in import BuiltIn
from cvxclust.model.model import Model
from cvxclust.model.parameters import assign, check_values, matching

Setting = dict[str, object]


class Grid:
    """Every combination of some parameters' values.

    Attributes:
        values: Each parameter's, by its name, in the user's order.
        settings: The combinations, with the last parameter changing fastest.
    """

    def __init__(self, given: object) -> None:
        if not isinstance(given, Mapping) or not given:
            raise InputError('The grid must be a dict of values by name, as {"lam": [1, 2, 4]}.')
        self.values = {_name(key): _listed(_name(key), values) for key, values in given.items()}
        combinations = itertools.product(*self.values.values())
        self.settings = [dict(zip(self.values, one, strict=True)) for one in combinations]

    def walk(self) -> list[int]:
        """Return the settings' numbers in an order where each is a neighbour of the one before.

        It starts at the largest weights, whose solves are the quickest, and turns back at the end
        of each line as a plough does. The longest list changes fastest, since its steps are short.
        """
        lists = list(self.values.values())
        axes = sorted(range(len(lists)), key=lambda axis: len(lists[axis]))
        steps: list[dict[int, int]] = [{}]
        for axis in axes:
            line = _descending(lists[axis])
            turns = ((step, line[:: -1 if turn % 2 else 1]) for turn, step in enumerate(steps))
            steps = [step | {axis: place} for step, places in turns for place in places]
        shape = tuple(map(len, lists))
        indices = ([step[axis] for axis in range(len(shape))] for step in steps)
        return [int(np.ravel_multi_index(index, shape)) for index in indices]

    def check(self, model: Model) -> None:
        """Raise ``InputError`` unless the model has each parameter, and can take all its values."""
        for name, values in self.values.items():
            if _is_own_lam(model, name):
                for value in values:
                    positive("lam", value, zero=True)
            else:
                for parameter in matching(model.parameters, name):
                    check_values(parameter, values)

    def edges(self, setting: Setting, model: Model) -> list[str]:
        """Return, in words, each of a setting's values beyond which the grid could have gone on."""
        found = []
        for name, value in setting.items():
            if not is_numeric(self.values[name]):
                continue
            numbers = cast("list[float]", self.values[name])
            signed = [] if _is_own_lam(model, name) else matching(model.parameters, name)
            is_floor = value == 0 and all(parameter.is_nonneg() for parameter in signed)
            if min(numbers) < max(numbers) == value:
                found.append(f"{name} = {value:.4g} is the largest")
            elif max(numbers) > min(numbers) == value and not is_floor:
                found.append(f"{name} = {value:.4g} is the smallest")
        return found


def model_at(model: Model, setting: Setting) -> Model:
    """Set the model's Parameters, and return it; at another lambda, if it is a built-in one."""
    for name, value in setting.items():
        if _is_own_lam(model, name):
            model = model.with_lam(cast("float", value))
        else:
            assign([(parameter, value) for parameter in matching(model.parameters, name)])
    return model


def described(setting: Mapping[str, object]) -> str:
    """Return words such as "lam = 0.5, mu = 2"."""
    return ", ".join(
        f"{name} = {value:.4g}" if isinstance(value, Real) else f"{name} = {brief(value)}"
        for name, value in setting.items()
    )


def brief(value: object) -> str:
    """Return an array on one short line."""
    return " ".join(
        np.array2string(np.asarray(value), precision=3, threshold=4, edgeitems=2).split()
    )


def is_numeric(values: list[object]) -> bool:
    """Are they all single numbers, and so in an order?"""
    return all(isinstance(value, Real) for value in values)


def _is_own_lam(model: Model, name: str) -> bool:
    """A built-in formulation takes its lambda as a number, so no Parameter can stand for it."""
    is_taken = any(parameter.name() == name for parameter in model.parameters)
    return name == "lam" and isinstance(model, BuiltIn) and not is_taken


def _name(key: object) -> str:
    if not isinstance(key, str):
        raise InputError(f"The grid's keys must be the names of Parameters, not {key!r}.")
    return key


def _listed(name: str, values: object) -> list[object]:
    """One number is a list of one. NumPy's numbers become Python's."""
    if isinstance(values, str | Mapping) or not (np.iterable(values) or isinstance(values, Real)):
        raise InputError(f"The values of {name} must be a list of numbers, not {values!r}.")
    listed = [values] if isinstance(values, Real) else list(values)
    if not listed:
        raise InputError(f"The grid has no values for {name}.")
    return [value.item() if isinstance(value, np.generic) else value for value in listed]


def _descending(values: list[object]) -> list[int]:
    """Return their places, from the largest value down. Arrays stay in the user's order."""
    if not is_numeric(values):
        return list(range(len(values)))
    return np.argsort(-np.array(values, dtype=float), kind="stable").tolist()
