"""``read_study``: recognise each file's layout, read it, and join the files."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from cvxclust.base.errors import InputError
from cvxclust.readers import layouts, votes, wide
from cvxclust.readers.choices import read_choices
from cvxclust.readers.files import Source, decode, parse_table, read_bytes
from cvxclust.readers.joining import join
from cvxclust.readers.jspsych import triplet_rows
from cvxclust.readers.layouts import KINDS, LAYOUTS, Columns, Match
from cvxclust.readers.limits import check_size
from cvxclust.readers.part import Part, Rows
from cvxclust.readers.preflib import is_preflib, read_preflib
from cvxclust.readers.ratings import read_ratings
from cvxclust.readers.reading import Reading
from cvxclust.readers.table import Table, from_frame


def read_study(
    source: Source | Iterable[Source],
    *,
    kind: str | None = None,
    columns: Columns | None = None,
    values: Any = None,
    zero: str | None = None,
    where: Any = None,
    encoding: str | None = None,
    labels: Any = None,
    per_user: int = 400,
    seed: int = 0,
) -> Reading:
    """Read votes, triplets or comparisons from a file, several files or a DataFrame.

    Args:
        source: A path, a DataFrame, or several of them that make up one study.
        kind: "votes", "triplets" or "comparisons", to refuse the others.
        columns: Role -> header, for headers that are not known ones: ``{"person": "Code"}``.
        zero: What a vote of 0 means: "no" or "unanswered". Needed if the file has no -1.
        per_user: The most comparisons to derive from one user's ratings.
        seed: Seeds the draw of those comparisons.

    Ids come back as text, in natural order, and responses in one order whatever the file's was.
    """
    if values or where or encoding or labels is not None:
        raise InputError("values, where, encoding and labels cannot be read yet.")
    if kind not in (None, *KINDS):
        raise InputError(f"kind is {kind!r}. Use one of {', '.join(KINDS)}.")
    if zero not in (None, "no", "unanswered"):
        raise InputError(f"--zero is {zero!r}. Use no or unanswered.")
    if per_user < 1 or seed < 0:
        raise InputError(f"per_user is {per_user} and seed {seed}. Use at least 1 and 0.")
    roles = layouts.checked_columns(columns)
    sources = _named_sources(source)

    parts: list[Part] = []
    first, responses = next(iter(sources)), 0
    for name, one in sources.items():
        part = _read_part(name, one, kind, roles, zero, f"{name}:" if len(sources) > 1 else "")
        parts.append(part)
        if kind and kind != part.kind.replace("ratings", "comparisons"):
            raise InputError(
                f"{name} holds {part.kind}, but {kind} are needed. cvxclust cluster takes votes "
                "and triplets; cvxclust rank takes comparisons, rankings and ratings. "
                "If a column was not recognised, name it with --column ROLE=HEADER."
            )
        if part.kind != parts[0].kind or (part.time is None) != (parts[0].time is None):
            raise InputError(
                f"{first} holds {parts[0].layout} and {name} holds {part.layout}, which do not "
                "make one study. Read them one at a time."
            )
        responses += len(part.person)
        check_size("The study", responses, "responses")
    return join(first if len(parts) == 1 else "The study", parts, per_user, seed)


def _named_sources(source: Source | Iterable[Source]) -> dict[str, Source]:
    if isinstance(source, pd.DataFrame):
        return {"The DataFrame": source}
    several = isinstance(source, Iterable) and not isinstance(source, str)
    named: dict[str, Source] = {}
    paths = set()
    for number, one in enumerate(source if several else [source], 1):  # type: ignore[arg-type]
        if isinstance(one, pd.DataFrame):
            named[f"DataFrame {number}"] = one
        elif not isinstance(one, str | os.PathLike):
            raise InputError(
                f"Cannot read a study from a {type(one).__name__}. Pass a path, a list of paths "
                "or a DataFrame; from_cblearn takes arrays of triplets."
            )
        elif (path := Path(one).resolve()) in paths:
            raise InputError(f"{one} is named twice, which would count its responses twice.")
        else:
            paths.add(path)
            named[os.fspath(one)] = one
    if not named:
        raise InputError("No files were given. Name at least one.")
    return named


def _read_part(
    name: str, source: Source, kind: str | None, columns: Columns, zero: str | None, prefix: str
) -> Part:
    def is_header(row: Sequence[str]) -> bool:
        return layouts.is_header(row, columns) or wide.is_wide_header(row, columns)

    if isinstance(source, pd.DataFrame):
        table = from_frame(source, name)
    else:
        content = read_bytes(source)
        if is_preflib(name, content):
            return read_preflib(name, decode(name, content), prefix)
        table = parse_table(name, content, is_header)

    match = _long_layout(table, kind, columns)
    if match is None:
        return wide.read_wide_votes(table, columns, zero, prefix)
    layouts.check_unique(table, list(match.found.values()), columns)
    if "choices" in match.found:
        return read_choices(triplet_rows(table, match))
    if "rating" in match.found:
        return read_ratings(Rows(table, match))
    if "question" in match.found:
        return votes.read_long_votes(Rows(table, match), zero)
    return read_choices(Rows(table, match))


def _long_layout(table: Table, kind: str | None, columns: Columns) -> Match | None:
    """The table's layout, or None for wide votes."""
    layouts.check_headers(table, columns)
    candidates = layouts.matches(table.header, columns, LAYOUTS)
    complete = [match for match in candidates if not match.missing]
    if complete:
        # Triplets would also fit as comparisons, but would mean nothing without their anchor.
        wanted = [match for match in complete if match.layout.kind == kind]
        return (complete if complete[0].layout.kind == "triplets" else wanted or complete)[0]
    nearest = candidates[0].found if candidates else {}
    claimed = {place for role, place in nearest.items() if role != "person"}
    if set(columns) <= {"person", "ignore"} and wide.looks_wide(table, columns, claimed):
        return None
    wanted = [match for match in candidates if kind in (None, match.layout.kind)]
    raise layouts.no_layout(table, wanted)
