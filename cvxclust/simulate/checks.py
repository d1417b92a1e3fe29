"""The ranges of the planted model's parameters, with messages that name them."""

from __future__ import annotations

from cvxclust.base.errors import InputError, TooLargeError

MAX_ENTRIES = 200_000_000
MAX_RESPONSES = 20_000_000


def check_rate(rate: float) -> None:
    if not 0 < rate <= 1:
        raise InputError(
            f"rate (r, the share of questions that a person answers) must be in (0, 1], not {rate}."
        )


def check_flip(flip: float) -> None:
    if not 0 <= flip < 0.5:
        raise InputError(
            f"flip (q, the chance of a wrong answer) must be in [0, 0.5), not {flip}: "
            "at 0.5 the answers are coin tosses."
        )


def check_share(name: str, value: float, most: float = 1.0) -> None:
    if not 0 <= value <= most:
        raise InputError(f"{name} must be between 0 and {most:.3g}, not {value}.")


def check_mismatch(mismatch: float, groups: int) -> None:
    check_share(f"With {groups} group(s), mismatch", mismatch, most=min(1, max(0.5, 2 / groups)))


def check_smallest(smallest: float | None, groups: int) -> None:
    if smallest is not None and not 0 < smallest <= 1 / groups:
        raise InputError(
            f"smallest (the smallest group's share of the people) must be in (0, {1 / groups:.3g}] "
            f"with {groups} group(s), not {smallest}: no group may be empty."
        )


def check_size(what: str, entries: int, limit: int = MAX_ENTRIES) -> None:
    if entries > limit:
        raise TooLargeError(
            f"{what} is {entries:,}, and the limit is {limit:,}. Simulate a smaller study."
        )
