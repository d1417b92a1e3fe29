"""The parts of a study, one a file, joined into a ``Reading``."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cvxclust.base.errors import InputError
from cvxclust.base.observations import Comparisons, Triplets, Votes
from cvxclust.readers.ordering import natural_ids, same_as_previous, sort_rows
from cvxclust.readers.part import Account, Part
from cvxclust.readers.quality import quality_table
from cvxclust.readers.ratings import derive_comparisons
from cvxclust.readers.reading import Reading
from cvxclust.readers.table import Codes, Mask


def join(name: str, parts: Sequence[Part], per_user: int = 0, seed: int = 0) -> Reading:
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
    if not len(person):
        lost = _account_table(account).query("action == 'dropped' and unit != 'columns'")
        reasons = "; ".join(f"{n:,} {unit}: {why}" for _, n, unit, why in lost.to_numpy())
        raise InputError(
            f"{name} holds no usable responses ({reasons or 'nothing is answered'}). "
            "Check that this is the full export, and name its columns with --column ROLE=HEADER."
        )

    if kind != "votes":  # (left, right) and (right, left) are one question
        swapped = about[-2] > about[-1]
        about[-2:] = np.minimum(*about[-2:]), np.maximum(*about[-2:])
        value = value * (1 - 2 * swapped.view(np.int8))
    person, *about, shifted = sort_rows([person, *about, value.astype(np.int8) + 1])
    value = shifted - 1
    repeat = same_as_previous([person, *about])

    catches = [part.catch_trials or (part.person[:0], np.zeros(0, bool)) for part in parts]
    catch = _remap(person_maps, [who for who, _ in catches])
    failed = np.concatenate([failed for _, failed in catches])
    _count_kept(account, kind, len(people), len(things), person, value, repeat)
    return Reading(
        _observations(kind, people, things, person, about, value),
        " + ".join(sorted({part.layout for part in parts})),
        _account_table(account),
        quality_table(people, person, value, repeat, catch, failed),
    )


def _remap(maps: Sequence[Codes], codes: Sequence[Codes]) -> Codes:
    mapped = [places.take(some) for places, some in zip(maps, codes, strict=True)]
    return mapped[0] if len(mapped) == 1 else np.concatenate(mapped)


def _sum_accounts(parts: Sequence[Part]) -> Account:
    account: Account = Counter()
    for part in parts:
        for entry, count in part.account.items():
            same_in_each_file = entry[1] == "columns"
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
        reason = f"apart, though spelled almost alike, such as {first!r} and {second!r}"
        account["kept", "ids", reason] = int(alike.sum())


def _latest_votes(
    person: Codes, question: Codes, time: NDArray[np.float64], vote: Codes, account: Account
) -> tuple[Codes, Codes]:
    """A row of each cell, and its last vote if not a pass. At equal times the majority counts."""
    *cell, row = sort_rows([person, question, np.arange(len(vote), dtype=np.int32)])
    again = same_as_previous(cell)
    final = vote.take(row)
    # Few cells have several votes, and only those need their times.
    rivals = np.flatnonzero(again | np.roll(again, -1))
    starts, when = np.flatnonzero(~again[rivals]), time[row[rivals]]
    last = np.repeat(np.maximum.reduceat(when, starts), np.diff(starts, append=len(rivals)))
    totals = np.add.reduceat(final[rivals] * (when == last), starts, dtype=np.int32)
    final[rivals] = 0
    final[rivals[starts]] = np.sign(totals)
    kept = np.flatnonzero(final != 0)
    account["merged", "rows", "replaced by the person's later vote"] = int(again.sum())
    account["dropped", "rows", "passed"] += len(vote) - int(again.sum()) - len(kept)
    return row[kept], final[kept]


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
    shift = (right - left) * (value > 0)  # swaps the two where right was picked
    picked, other = (left + shift).astype(np.int64), (right - shift).astype(np.int64)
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
    account["kept", "responses", f"from {people:,} people, on {things:,} {noun}"] = len(person)
    account["kept", "ties", "among the responses"] = int((value == 0).sum())
    silent = people - 1 - np.count_nonzero(person[1:] != person[:-1])
    account["kept", "people", "with no response"] = int(silent)
    either_way = "" if kind == "votes" else ", with the options in either order"
    account["kept", "repeats", f"of a question by the same person{either_way}"] = int(repeat.sum())


def _account_table(account: Account) -> pd.DataFrame:
    lines = [
        (action, count, unit, reason)
        for wanted in ("kept", "merged", "dropped")
        for (action, unit, reason), count in account.items()
        if count and action == wanted
    ]
    return pd.DataFrame(lines, columns=["action", "count", "unit", "reason"])
