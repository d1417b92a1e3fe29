"""A jsPsych export, rewritten as plain triplets or votes."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cvxclust.base.errors import InputError
from cvxclust.readers.codebook import Codebook
from cvxclust.readers.layouts import Match
from cvxclust.readers.part import Rows
from cvxclust.readers.table import Table, as_text, text_column
from cvxclust.readers.words import MISSING, UNKNOWN, first_header, fold

_ROLES = {
    "triplets": ["person", "anchor", "left", "right", "choice"],
    "votes": ["person", "question", "answer"],
}
_BUTTON = re.compile(r"(start|begin|continue|next|back|previous|quit|exit|cancel|ok|i)\b", re.I)
_MARKS = ("trialtype", "stimulus", "choices")
_TAG = re.compile(r"<[^<>]*>")


class Trial(NamedTuple):
    position: int
    person: str
    stimulus: str
    options: tuple[str, ...]
    choice: str
    by_index: bool  # False if the response is a key that was pressed.


def plain_rows(table: Table, match: Match, book: Codebook) -> Rows:
    """The commoner of the file's triplets and votes. The other rows are instructions or consent.

    In a trial, ``choices`` is a list and ``response`` is an index into it. Options that vary are
    items; options that stay the same for many stimuli are answers.
    """
    raw = Rows(table, match)
    trials = _trials(raw)
    stimuli, sets = defaultdict(set), defaultdict(set)
    for trial in trials:
        stimuli[frozenset(trial.options)].add(trial.stimulus)
        for option in trial.options:
            sets[option].add(frozenset(trial.options))
    shown = {trial.stimulus for trial in trials}

    found: dict[str, list[Trial]] = {"triplets": [], "votes": []}
    for trial in trials:
        alone = all(len(sets[option]) == 1 and option not in shown for option in trial.options)
        answers = sum(book.answer(option) != UNKNOWN for option in trial.options)
        worded = answers > 1 and not any(option.isdigit() for option in trial.options)
        if worded or (alone and len(stimuli[frozenset(trial.options)]) > 2):
            if answers or not any(map(_BUTTON.match, trial.options)):
                found["votes"].append(trial)
        elif len(trial.options) == 2 and trial.by_index and not (alone and _is_prompt(trial)):
            found["triplets"].append(trial)
    kind = max(found, key=lambda kind: len(found[kind]))
    trials = found[kind]

    cells = [
        (t.person, t.stimulus, *t.options, t.choice)
        if kind == "triplets"
        else (t.person, _words(t.stimulus), t.choice)
        for t in trials
    ]
    roles = _ROLES[kind]
    columns = [text_column(row[j] for row in cells) for j in range(len(roles))]
    plain = Table(table.name, roles, columns, table.rows[[trial.position for trial in trials]])
    layout = replace(match.layout, kind=kind)
    rows = Rows(plain, Match(layout, {role: j for j, role in enumerate(roles)}))
    rows.account.update(raw.account)
    rows.account["dropped", "rows", f"not a {kind[:-1]} trial"] = len(raw.positions) - len(trials)
    return rows


def check_choices_saved(table: Table) -> None:
    has = {name: first_header(table.header, [name]) is not None for name in _MARKS}
    if has["trialtype"] and has["stimulus"] and not has["choices"]:
        raise InputError(
            f"{table.name} is a jsPsych export without 'choices', which jsPsych saves only if a "
            "trial has save_trial_parameters: {choices: true}. If each stimulus was a question, "
            "add --column question=stimulus --column answer=response --values 0=yes,1=no, with the "
            "buttons in their order. If other columns hold a triplet's options, add --column "
            "anchor=stimulus --column left=HEADER --column right=HEADER --values 0=left,1=right. "
            "--where COLUMN=VALUE keeps only the trials."
        )


def _trials(raw: Rows) -> list[Trial]:
    """The rows that offer a list. A file with no ids is one person, who goes by the file's name."""
    lists = {code: _options(raw.text[code]) for code in set(raw["choices"])}
    people = [""] * len(raw.positions)
    if "person" in raw.found:
        people = ["" if cell == "null" else cell for cell in raw.text[raw["person"]]]
    named = set(people) - {""}
    only = next(iter(named), Path(raw.table.name).name.split(".")[0]) if len(named) < 2 else ""
    trials = []
    for n, position in enumerate(raw.positions.tolist()):
        options, response = lists[raw["choices"][n]], fold(raw.text[raw["response"][n]])
        by_index = {str(j): option for j, option in enumerate(options)} | dict.fromkeys(MISSING, "")
        choice = ({fold(option): option for option in options} | by_index).get(response)
        if len(options) > 1 and choice is not None:
            stimulus = raw.text[raw["stimulus"][n]]
            trial = position, people[n] or only, stimulus, options, choice, response in by_index
            trials.append(Trial(*trial))
    return trials


def _options(cell: str) -> tuple[str, ...]:
    try:
        options = json.loads(cell)
    except (ValueError, RecursionError):
        return ()
    return tuple(map(as_text, options)) if isinstance(options, list) else ()


def _words(stimulus: str) -> str:
    """The text of a page, or its markup if it has none, as with a picture."""
    return " ".join(_TAG.sub(" ", stimulus).split()) or stimulus


def _is_prompt(trial: Trial) -> bool:
    return _words(trial.stimulus).endswith(("?", ".", "!")) or any(
        map(_BUTTON.match, trial.options)
    )
