"""Rows with three or more options, each of which implies several triplets or comparisons."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, permutations

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.readers import picks
from cvxclust.readers.codebook import Codebook
from cvxclust.readers.layouts import option
from cvxclust.readers.limits import check_size
from cvxclust.readers.part import Part, Rows
from cvxclust.readers.table import BLANK, Mask
from cvxclust.readers.words import MISSING, fold

_ANSWERS = ("odd", "choice", "best", "worst")
_NO_OPTION = ("na", "nan", "null", "n/a", "#n/a")


def read_tasks(rows: Rows, book: Codebook) -> Part:
    """An empty option is no option, so tasks may differ in size."""
    options = [role for role in rows.found if role.startswith(("item", "left", "right"))]
    answers = [role for role in _ANSWERS if role in rows.found]
    anchor = ["anchor"] if "anchor" in rows.found else []
    if answers == ["choice"] and not anchor and len(options) > 3:
        header = rows.table.header[rows.found["choice"]]
        raise InputError(
            f"{rows.table.name} has {len(options)} options a row. Say whether {header!r} is the "
            f"best or the odd one out: {option('best', header)} or {option('odd', header)}."
        )
    rows.drop(np.all([rows[role] == BLANK for role in options + answers], axis=0), "no options")
    rows.require("person", *anchor)
    people = rows.ids("person")
    picks.merge_whole_numbers(rows, [*anchor, *options, *answers])
    for role in options:
        rows.codes[role] = np.where(rows.among(role, _NO_OPTION), BLANK, rows[role])
    if answers == ["best", "worst"] and _lists_only_the_rest(rows, options, book):
        for role in answers:
            options.append(f"item_{role}")
            rows.found[options[-1]] = rows.found[role]
            rows.codes[options[-1]] = np.where(rows.among(role, MISSING), BLANK, rows[role])
    for role in answers:
        rows.codes[f"{role}_place"] = picks.picked(rows, role, options, book)
    pairs = combinations([*anchor, *options], 2)
    twice = np.any([(rows[a] == rows[b]) & (rows[a] != BLANK) for a, b in pairs], axis=0)
    rows.drop(twice, "an item is shown twice")
    things = rows.ids(*anchor, *options)
    things[BLANK] = False
    rows.drop(np.all([rows[f"{role}_place"] < 0 for role in answers], axis=0), "unanswered")
    if answers == ["best", "worst"]:
        problem = "{best} is both the best and the worst. Correct one, or remove the row."
        rows.refuse(rows["best_place"] == rows["worst_place"], problem)

    trials, about, count = [], [], 0
    for holds, roles in _implied(rows, options, answers):
        trials.append(np.flatnonzero(holds & np.all([rows[r] != BLANK for r in roles], axis=0)))
        check_size(rows.table.name, count := count + len(trials[-1]), "responses")
        about.append([rows[role][trials[-1]] for role in roles])
    trial, kind = np.concatenate(trials), rows.layout.kind
    rows.account["merged", "trials", f"each turned into the {kind} it implies"] = len(
        rows.positions
    )
    return Part(
        kind,
        rows.layout.name,
        rows.text,
        people,
        things,
        rows["person"][trial],
        list(np.hstack(about)),
        np.full(len(trial), -1, np.int8),
        rows.account,
        trial=trial,
    )


def _lists_only_the_rest(rows: Rows, options: list[str], book: Codebook) -> bool:
    """Are the best and the worst items, and never among their own row's options?"""
    picked = rows.ids("best", "worst")
    picked[BLANK] = False
    is_listed = any(
        ((rows[role] == rows[one]) & (rows[role] != BLANK)).any()
        for role in ("best", "worst")
        for one in options
    )
    # Codes for places, such as 1 to 4, are not among the options either.
    words = [fold(cell) for cell in rows.text[picked]]
    are_places = all(
        word in book.given or (word.isdecimal() and int(word) <= len(options)) for word in words
    )
    return not is_listed and not are_places and bool((picked & rows.ids(*options)).any())


def _implied(
    rows: Rows, options: list[str], answers: list[str]
) -> Iterator[tuple[Mask, list[str]]]:
    """The rows that imply it, and the roles of (anchor, near, far) or of (winner, loser)."""

    def is_at(role: str, one: str) -> Mask:
        if role not in answers:
            return np.zeros(len(rows.positions), bool)
        return rows[f"{role}_place"] == options.index(one)

    if "best" in answers:
        for winner, loser in permutations(options, 2):
            yield is_at("best", winner) | is_at("worst", loser), [winner, loser]
    elif "anchor" in rows.found:
        for near, far in permutations(options, 2):
            yield is_at("choice", near), ["anchor", near, far]
    else:  # Any two of the others are nearer to each other than to the odd one.
        for anchor, near, odd in permutations(options, 3):
            yield is_at(answers[0], odd), [anchor, near, odd]
