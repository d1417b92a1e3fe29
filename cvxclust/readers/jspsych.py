"""A jsPsych export, rewritten as plain triplets."""

from __future__ import annotations

import json
from pathlib import Path

from cvxclust.readers.layouts import Match
from cvxclust.readers.part import Rows
from cvxclust.readers.table import Table, as_text, text_column
from cvxclust.readers.words import MISSING, fold

_ROLES = ["person", "anchor", "left", "right", "choice"]


def triplet_rows(table: Table, match: Match) -> Rows:
    """In a trial, ``choices`` is a list of two and ``response`` is an index into it.

    A file with no ids is one person, who goes by the file's name.
    """
    raw = Rows(table, match)
    options = {code: _two_options(raw.text[code]) for code in set(raw["choices"])}
    people = [""] * len(raw.positions)
    if "person" in match.found:
        people = ["" if cell == "null" else cell for cell in raw.text[raw["person"]]]
    named = set(people) - {""}
    only_person = next(iter(named), Path(table.name).name.split(".")[0]) if len(named) < 2 else ""

    trials, positions = [], []
    for n, position in enumerate(raw.positions):
        pair, response = options[raw["choices"][n]], fold(raw.text[raw["response"][n]])
        if pair and (response in ("0", "1") or response in MISSING):
            choice = "" if response in MISSING else pair[int(response)]
            trials.append([people[n] or only_person, raw.text[raw["stimulus"][n]], *pair, choice])
            positions.append(position)

    columns = [text_column(trial[j] for trial in trials) for j in range(len(_ROLES))]
    plain = Table(table.name, _ROLES, columns, table.rows[positions])
    rows = Rows(plain, Match(match.layout, {role: j for j, role in enumerate(_ROLES)}))
    rows.account.update(raw.account)
    rows.account["dropped", "rows", "not a triplet trial"] = len(raw.positions) - len(trials)
    return rows


def _two_options(cell: str) -> list[str] | None:
    try:
        options = json.loads(cell)
    except (ValueError, RecursionError):
        return None
    is_pair = isinstance(options, list) and len(options) == 2
    return [as_text(option) for option in options] if is_pair else None
