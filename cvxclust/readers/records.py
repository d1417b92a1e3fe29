"""JSON into a ``Table``: JSON Lines, a list of records, or the nested export of NEXT."""

from __future__ import annotations

import io
import json
from typing import Any

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.readers.limits import check_size
from cvxclust.readers.table import Table, text_column
from cvxclust.readers.words import fold

# Numbers stay as they were typed, since they may be ids.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)


def read_json(name: str, text: str) -> Table:
    lines = io.StringIO(text, newline=None).read().split("\n")
    try:
        if _is_whole(next(line for line in lines if line.strip())):
            numbered = {n: line for n, line in enumerate(lines, 1) if line.strip()}
        else:
            numbered = {1: text}
        values = {}
        for number, line in numbered.items():
            values[number] = _DECODER.decode(line)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {number + error.lineno - 1}: not valid JSON ({error.msg}, at character "
            f"{error.colno}). Correct the line, or export the file again."
        ) from None
    except RecursionError:
        raise InputError(f"{name} is nested too deeply to be a table of responses.") from None

    if len(values) == 1:
        (document,) = values.values()
        if isinstance(document, dict) and "participant_responses" in document:
            document = _flatten_next(name, document["participant_responses"])
        if isinstance(document, list):
            values = dict(enumerate(document, 1))
    return _from_records(name, values)


def _is_whole(line: str) -> bool:
    """A first line that closes its brackets starts JSON Lines, or is the whole document."""
    return line.rstrip().endswith(("}", "]"))


def _from_records(name: str, records: dict[int, Any]) -> Table:
    keys: dict[str, Any] = {}
    for number, record in records.items():
        if not isinstance(record, dict):
            raise InputError(
                f"{name}, row {number}: {json.dumps(record)[:40]} is not a record. "
                'Write each response like {"person": "ann", "question": "q1", "answer": 1}.'
            )
        keys.update(record)
    if not keys:
        raise InputError(f"{name} is empty: it holds no records.")
    check_size(name, len(keys) * len(records), "cells")
    columns = [text_column([record.get(key, "") for record in records.values()]) for key in keys]
    return Table(name, [key.strip() for key in keys], columns, np.array(list(records)))


def _flatten_next(name: str, responses: Any) -> list[dict[str, Any]]:
    """The records of NEXT's CSV export. Its list ``q`` is reordered, so roles come from labels."""
    records = []
    try:
        for person, queries in responses.items():
            for query in queries:
                targets = query["target_indices"]
                if "index" in targets[0]:  # Before 2016, NEXT exported no names.
                    key, shown_as, winner = "index", "index", query.get("index_winner")
                else:
                    key, winner = "target_id", query.get("target_winner")
                    shown_as = "primary_description" if "primary_description" in targets[0] else key
                shown = {fold(target["label"]): target[shown_as] for target in targets}
                record = {role: shown[role] for role in ("center", "left", "right")}
                answer = next((one[shown_as] for one in targets if one[key] == winner), winner)
                records.append({"participant_id": person, **record, "answer": answer})
    except (AttributeError, LookupError, TypeError):
        raise InputError(
            f"{name}, query {len(records) + 1}: not a NEXT triplet. Each query needs "
            "target_indices with a target for each of the labels center, left and right."
        ) from None
    return records
