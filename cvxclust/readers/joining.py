"""The parts of a study, one a file, joined into a ``Reading``."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cvxclust.base.errors import InputError
from cvxclust.base.observations import Comparisons, Triplets, Votes
from cvxclust.readers.ordering import natural_ids, row_order, same_as_previous
from cvxclust.readers.part import Account, Part
from cvxclust.readers.quality import quality_table
from cvxclust.readers.ratings import derive_comparisons
from cvxclust.readers.reading import EXAMPLES, Reading
from cvxclust.readers.table import Codes, Mask
from cvxclust.readers.words import listed

_ENOUGH_PEOPLE = 10  # Who never say no, or never yes, to doubt what their codes mean.


def join(name: str, parts: Sequence[Part], per_user: int, seed: int) -> Reading:
    """``parts`` are of one kind. ``per_user`` and ``seed`` matter only for ratings."""
    kind, texts = parts[0].kind, [part.text for part in parts]
    people, person_maps = natural_ids(texts, [part.people for part in parts])
    things, thing_maps = natural_ids(texts, [part.things for part in parts])
    person = _remap(person_maps, [part.person for part in parts])
    about = [_remap(thing_maps, codes) for codes in zip(*(p.about for p in parts), strict=True)]
    value = np.concatenate([part.value for part in parts])
    account = _sum_accounts(parts)
    for ids in (people, things):
        _check_lookalikes(name, ids, account)
    # One file may well be unanimous, so only the whole study can show that a side is missing.
    doubts = [part.doubt for part in parts if part.doubt]
    if doubts and len(people) >= _ENOUGH_PEOPLE and not ((value > 0).any() and (value < 0).any()):
        raise InputError(doubts[0])

    if kind == "ratings" and len(person):
        person, *about = derive_comparisons(person, about[0], value, per_user, seed, account)
        if not len(person):
            raise InputError(
                f"{name} holds ratings, but nobody rated two items differently, so there is "
                "nothing to compare. Check the columns, or name them with --column ROLE=HEADER."
            )
        kind, value = "comparisons", np.full(len(person), -1, np.int8)
    if parts[0].time is not None and len(person):
        time = np.concatenate([part.time for part in parts if part.time is not None])
        kept, value = _latest_votes(person, about[0], time, value, account)
        person, about = person[kept], [about[0][kept]]
    extras: dict[str, Any] = _trials_and_sides(parts)
    person, about, value = _in_one_order(person, about, value, extras)
    if kind == "votes":
        kept = np.flatnonzero(value)
        account["dropped", "answers", "passed"] = len(value) - len(kept)
        extras["passes"] = _passes(person, about[0], value)
        person, about, value = person[kept], [about[0][kept]], value[kept]
    if not len(person):
        lost = _account_table(account).query("action == 'dropped' and unit != 'columns'")
        reasons = "; ".join(f"{n:,} {unit}: {why}" for _, n, unit, why in lost.to_numpy())
        raise InputError(
            f"{name} holds no usable responses ({reasons or 'nothing is answered'}). "
            "Check that this is the full export, and name its columns with --column ROLE=HEADER."
        )

    repeat = same_as_previous([person, *about])
    _note_shared_ids(people, person, repeat, account)

    catches = [part.catch_trials or (part.person[:0], np.zeros(0, bool)) for part in parts]
    catch = _remap(person_maps, [who for who, _ in catches])
    failed = np.concatenate([failed for _, failed in catches])
    _count_kept(account, kind, len(people), len(things), person, value, repeat)
    return Reading(
        replace(_observations(kind, people, things, person, about, value), **extras),
        " + ".join(sorted({part.layout for part in parts})),
        _account_table(account),
        quality_table(people, person, value, repeat, catch, failed),
    )


def _remap(maps: Sequence[Codes], codes: Sequence[Codes]) -> Codes:
    return np.concatenate([places.take(some) for places, some in zip(maps, codes, strict=True)])


def _trials_and_sides(parts: Sequence[Part]) -> dict[str, Codes]:
    """The fields ``trial`` and ``side`` of the study, if any part has them."""
    fields = {}
    if any(part.trial is not None for part in parts):
        own = [np.arange(len(part.value)) if part.trial is None else part.trial for part in parts]
        fields["trial"] = np.concatenate([n + len(parts) * one for n, one in enumerate(own)])
    if any(part.sided for part in parts):
        fields["side"] = np.concatenate([part.value * part.sided for part in parts]).astype(np.int8)
    return fields


def _in_one_order(
    person: Codes, about: list[Codes], value: Codes, extras: dict[str, Any]
) -> tuple[Codes, list[Codes], Codes]:
    """The responses, sorted. The trials and sides in ``extras`` are sorted with them."""
    if len(about) > 1:  # (left, right) and (right, left) are one question
        value = np.where(about[-2] > about[-1], -value, value)
        about = [*about[:-2], np.minimum(*about[-2:]), np.maximum(*about[-2:])]
    value = value.astype(np.int8)
    columns = [person, *about, value + 1]
    if "trial" in extras:
        extras["trial"] = _number_by_content(extras["trial"], columns)
    by_row = [name for name in ("trial", "side") if name in extras]
    order = row_order([*columns, *(extras[name] + 1 for name in by_row)])
    extras |= {name: extras[name][order] for name in by_row}
    return person[order], [column[order] for column in about], value[order]


def _number_by_content(trial: Codes, columns: list[Codes]) -> Codes:
    """Trials numbered from 0 by what they hold, not by where they stood in a file."""
    trial = np.unique(trial, return_inverse=True)[1]
    rows = pd.util.hash_pandas_object(
        pd.DataFrame(dict(enumerate(columns)), dtype=np.int64), index=False
    )
    content = np.zeros(trial.max(initial=0) + 1, np.uint64)
    np.add.at(content, trial, rows.to_numpy())
    return np.argsort(np.argsort(content))[trial]


def _passes(person: Codes, question: Codes, vote: Codes) -> Codes:
    """Of sorted votes, the rows (person, question) that were passed and never answered."""
    starts = np.flatnonzero(~same_as_previous([person, question]))
    rows = starts[~np.logical_or.reduceat(vote, starts)] if len(starts) else starts
    return np.column_stack([person[rows], question[rows]]).astype(np.int64)


def _sum_accounts(parts: Sequence[Part]) -> Account:
    account: Account = Counter()
    for part in parts:
        for entry, count in part.account.items():
            same_in_each_file = entry[1] in ("columns", "user")
            account[entry] = (
                max(account[entry], count) if same_in_each_file else account[entry] + count
            )
    return account


def _check_lookalikes(name: str, ids: pd.Index, account: Account) -> None:
    """5 and 5.0 are a slip. Ann and ANN may be two people, so they stay apart, and are named."""
    floats = ids[ids.str.endswith(".0")]
    if twins := [one for one in floats if one[:-2].isdigit() and one[:-2] in ids]:
        raise InputError(
            f"{name} has both the ids {twins[0][:-2]!r} and {twins[0]!r}, as happens when ids "
            "are saved as numbers. Spell the id in one way throughout."
        )
    plain = ids.str.lower().str.rstrip(".")
    if not plain.equals(ids) and (alike := plain.duplicated(keep=False)).any():
        first, second = ids[plain == plain[alike][0]][:2]
        reason = f"apart, though spelled almost alike{EXAMPLES}{first!r} and {second!r}"
        account["kept", "ids", reason] = int(alike.sum())


def _note_shared_ids(people: pd.Index, person: Codes, repeat: Mask, account: Account) -> None:
    """Where few ids repeat any question, one that repeats most may be two people with one name."""
    repeats, responses = (np.bincount(x, minlength=len(people)) for x in (person[repeat], person))
    doubled = (repeats > 2) & (3 * repeats >= responses)
    if doubled.any() and 4 * np.count_nonzero(repeats) <= len(people):
        names = listed(people[doubled], 3)
        reason = f"answered twice, unlike the rest, so two people may share an id{EXAMPLES}{names}"
        account["kept", "ids", reason] = int(doubled.sum())


def _latest_votes(
    person: Codes, question: Codes, time: NDArray[np.float64], vote: Codes, account: Account
) -> tuple[Codes, Codes]:
    """A row of each cell, and its last vote. At equal times the majority counts."""
    row = row_order([person, question])
    first = ~same_as_previous([person[row], question[row]])
    starts, when = np.flatnonzero(first), time[row]
    is_last = when == np.maximum.reduceat(when, starts)[np.cumsum(first) - 1]
    totals = np.add.reduceat(vote[row] * is_last, starts, dtype=np.int32)
    account["merged", "rows", "replaced by the person's later vote"] = len(row) - len(starts)
    return row[starts], np.sign(totals)


def _observations(
    kind: str,
    people: pd.Index,
    things: pd.Index,
    person: Codes,
    about: list[Codes],
    value: NDArray[Any],
) -> Votes | Triplets | Comparisons:
    who = person.astype(np.int64)
    if kind == "votes":
        return Votes(people, things, who, about[0].astype(np.int64), value)
    left, right = about[-2:]
    picked = np.where(value > 0, right, left).astype(np.int64)
    other = left + right - picked
    if kind == "triplets":
        return Triplets(people, things, who, about[0].astype(np.int64), picked, other)
    return Comparisons(people, things, who, picked, other, value == 0)


def _count_kept(
    account: Account,
    kind: str,
    people: int,
    things: int,
    person: Codes,
    value: Codes,
    repeat: Mask,
) -> None:
    noun = "questions" if kind == "votes" else "items"
    account[
        "kept",
        "responses",
        f"from {people:,} {'person' if people == 1 else 'people'}, on {things:,} {noun}",
    ] = len(person)
    account["kept", "ties", "among the responses"] = int((value == 0).sum())
    silent = people - 1 - np.count_nonzero(person[1:] != person[:-1])
    account["kept", "people", "with no response"] = int(silent)
    either_way = "" if kind == "votes" else ", with the options in either order"
    account["kept", "repeats", f"of a question by the same person{either_way}"] = int(repeat.sum())


def _account_table(account: Account) -> pd.DataFrame:
    lines = [
        (action, count, unit, reason)
        for wanted in ("kept", "read", "merged", "dropped")
        for (action, unit, reason), count in account.items()
        if count and action == wanted
    ]
    return pd.DataFrame(lines, columns=["action", "count", "unit", "reason"])
