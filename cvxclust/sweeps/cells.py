"""Cells: the settings of one experiment each. A cell's identity and seed come from its settings."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping
from itertools import product
from math import floor, isfinite, prod
from numbers import Integral, Real
from typing import Any

from cvxclust.base.errors import InputError, TooLargeError

Cell = Mapping[str, Any]

MAX_CELLS = 1_000_000


def grid(**axes: object) -> list[Cell]:
    """List every combination of some settings, as cells for `sweep`.

    Parameters
    ----------
    **axes : iterable, number or str
        The values of each setting. A single number or text is held fixed.

    Returns
    -------
    list of dict
        A cell for each combination. The first axis changes slowest.

    Raises
    ------
    InputError
        If an axis has no values.
    TooLargeError
        If there would be over 1,000,000 cells.

    Examples
    --------
    >>> from cvxclust.sweeps import grid
    >>> grid(rate=[0.5, 1.0], people=40)
    [{'rate': 0.5, 'people': 40}, {'rate': 1.0, 'people': 40}]
    """
    values = {name: _values(axis) for name, axis in axes.items()}
    for name, axis in values.items():
        if not axis:
            raise InputError(f"The axis {name} has no values.")
    _check_size(prod(map(len, values.values())))
    return [dict(zip(values, chosen, strict=True)) for chosen in product(*values.values())]


def cell_key(cell: Cell) -> str:
    """One text for equal settings: in any order, and whether 0.3 was typed or reached by steps."""
    return json.dumps({name: _plain(name, value) for name, value in cell.items()}, sort_keys=True)


def cell_seed(cell: Cell) -> int:
    """Return a seed that depends on a cell's settings alone, and not on the grid or the workers.

    Parameters
    ----------
    cell : dict
        Settings, which are numbers, text or None. Their order does not matter, and nor do digits
        past the twelfth.

    Returns
    -------
    int
        A seed under 2**64.

    Raises
    ------
    InputError
        If a setting is of another type.

    Examples
    --------
    >>> from cvxclust.sweeps import cell_seed
    >>> cell_seed({"rate": 0.3, "trial": 1}) == cell_seed({"trial": 1, "rate": 0.1 + 0.2})
    True
    """
    return int.from_bytes(hashlib.sha256(cell_key(cell).encode()).digest()[:8], "big")


def parse_axis(name: str, text: str) -> list[float]:
    """Numbers from ``0.1,0.2`` or ``START:STOP:STEP`` (STOP included), or a mix; no repeats."""
    values: list[float] = []
    for part in text.split(","):
        try:
            numbers = [float(word) for word in part.split(":")]
        except ValueError:
            numbers = []
        if len(numbers) not in (1, 3) or not all(map(isfinite, numbers)):
            raise InputError(
                f"Cannot read {part.strip()!r} in {name}. Give numbers with a decimal point, as a "
                "list (0.1,0.2) or as START:STOP:STEP (0.1:0.5:0.1)."
            )
        values += numbers if len(numbers) == 1 else _steps(name, *numbers)
    return list(dict.fromkeys(_plain(name, value) for value in values))


def _values(axis: object) -> list[Any]:
    if isinstance(axis, range):
        _check_size((axis.stop - axis.start) // axis.step)
    return list(axis) if isinstance(axis, Iterable) and not isinstance(axis, str) else [axis]


def _steps(name: str, start: float, stop: float, step: float) -> list[float]:
    if step <= 0 or stop < start:
        raise InputError(f"In {name}, START:STOP:STEP needs START <= STOP and a STEP over 0.")
    count = floor(min((stop - start) / step, 1e18) + 1e-9) + 1
    _check_size(count)
    return [start + index * step for index in range(count)]


def _check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise TooLargeError(
            f"The grid has at least {cells:,} cells, and the limit is {MAX_CELLS:,}. Take "
            "coarser steps or fewer trials."
        )


def _plain(name: str, value: object) -> Any:
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        rounded = float(f"{value:.12g}")
        return int(rounded) if rounded.is_integer() else rounded
    raise InputError(f"A cell's settings must be numbers or text, and {name} is {value!r}.")
