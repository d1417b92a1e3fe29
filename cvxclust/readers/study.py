"""``read_study``: recognise each file's layout, read it, and join the files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from cvxclust.base.errors import InputError
from cvxclust.base.observations import Votes
from cvxclust.readers import layouts
from cvxclust.readers.codebook import Codebook
from cvxclust.readers.files import Source
from cvxclust.readers.joining import join
from cvxclust.readers.labels import Labels, read_labels
from cvxclust.readers.layouts import KINDS, Columns
from cvxclust.readers.limits import check_size
from cvxclust.readers.one_file import NoRows, Request, read_file
from cvxclust.readers.part import Part
from cvxclust.readers.reading import Reading
from cvxclust.readers.words import listed

# Only a file type and a compression are cut from a title. Any other dot may be part of a person's
# id, which the report must see whole to leave it out.
_SUFFIXES = re.compile(r"(?i)\.[a-z]\w{0,6}(\.(gz|bz2|xz|zst|zip))?$")
# Tools give every study these names, so the folder says more.
_COMMON_NAMES = ("votes", "participants-votes", "responses", "ratings", "study", "data", "results")


def read_study(
    source: Source | Iterable[Source],
    *,
    kind: str | None = None,
    columns: Columns | None = None,
    values: Mapping[Any, str] | None = None,
    zero: str | None = None,
    where: Mapping[str, Any] | None = None,
    encoding: str | None = None,
    labels: Source | Mapping[Any, str] | None = None,
    per_user: int = 400,
    seed: int = 0,
) -> Reading:
    """Read votes, triplets or comparisons from a file, several files or a DataFrame.

    The layout is recognised from the header. Ids come back as text, in natural order, and the
    responses in one order, whatever the order of the rows. Rankings, ratings, best-worst tasks and
    match scores become comparisons.

    Parameters
    ----------
    source : path, DataFrame, or a list of them
        The tables that make up one study. A file may be CSV, Excel, Parquet, JSON or PrefLib, and
        may be compressed.
    kind : {"votes", "triplets", "comparisons"}, optional
        The kind of study that is wanted. Any other is refused.
    columns : dict, optional
        The header of each role that is not recognised, such as ``{"person": "Code"}``. The roles
        ``items``, ``ranks``, ``ratings`` and ``ignore`` take several headers, joined by commas.
    values : dict, optional
        The meaning of each code that is not recognised, such as ``{1: "yes", 2: "no"}``.
    zero : {"no", "unanswered"}, optional
        What a vote of 0 means. It is needed when the votes are 0 and 1, with no -1.
    where : dict, optional
        The rows to read, by the value or list of values under a header: ``{"phase": "test"}``.
    encoding : str, optional
        The encoding of every text file, if it is not UTF-8.
    labels : path, DataFrame or dict, optional
        The wording of the questions or items: a table of ids and texts, or a dict from id to text.
    per_user : int, default 400
        The most comparisons to derive from one user's ratings.
    seed : int, default 0
        Seeds the draw of those comparisons.

    Returns
    -------
    Reading
        The study as ``data``, and an account of what was kept, merged and dropped.

    Raises
    ------
    InputError
        If a file is malformed or ambiguous. The message names the cause, and the option that
        settles it.
    TooLargeError
        If a file is over 512 MiB, a table over 100 million cells, or the study over 50 million
        responses.

    Examples
    --------
    >>> import pandas as pd
    >>> import cvxclust as cc
    >>> table = pd.DataFrame({"person": ["ann", "bo"], "q1": [1, 2], "q2": [2, 2]})
    >>> votes = cc.read_study(table, values={1: "yes", 2: "no"}).data
    >>> votes.matrix().toarray().tolist()
    [[1, -1], [-1, -1]]
    """
    if kind not in (None, *KINDS):
        raise InputError(f"kind is {kind!r}. Use one of {', '.join(KINDS)}.")
    if per_user < 1 or seed < 0:
        raise InputError(f"per_user is {per_user} and seed {seed}. Use at least 1 and 0.")
    if not isinstance(where, Mapping | None):
        raise InputError('where must map headers to values, such as {"phase": "test"}.')
    roles = layouts.checked_columns(columns)
    request = Request(kind, roles, Codebook(values, zero), where or {}, encoding)
    parts, texts, wordings = _read_files(_named_sources(source), request)
    if labels is not None:
        wordings.append(read_labels(labels, encoding))
    for wording in wordings:
        parts = {name: wording.leave_out(part) for name, part in parts.items()}

    name = next(iter(parts)) if len(parts) == 1 else "The study"
    reading = join(name, list(parts.values()), per_user, seed)
    data = reading.data
    ids = data.questions if isinstance(data, Votes) else data.items
    for wording in wordings:
        if not ids.isin(wording.texts).any():
            raise InputError(
                f"{wording.name} has a text for none of the study's ids, which are like "
                f"{listed(ids[:3])}. Use the same ids in both."
            )
        texts |= wording.texts
    texts = {one: texts[one] for one in ids[ids.isin(texts)]}
    return replace(reading, data=replace(data, name=_title(parts), texts=texts))


def _read_files(
    sources: dict[str, Source], request: Request
) -> tuple[dict[str, Part], dict[str, str], list[Labels]]:
    """The files of responses, the wording in their own headers, and the files of texts."""
    parts: dict[str, Part] = {}
    texts: dict[str, str] = {}
    wordings, responses, empty = [], 0, None
    for name, source in sources.items():
        try:
            part = read_file(name, source, request, texts, f"{name}:" if len(sources) > 1 else "")
        except NoRows as error:
            empty = error
            continue
        if isinstance(part, Labels):
            wordings.append(part)
            continue
        parts[name] = part
        if request.kind and request.kind != part.kind.replace("ratings", "comparisons"):
            raise InputError(
                f"{name} holds {part.kind}, but {request.kind} are needed. cvxclust cluster takes "
                "votes and triplets; cvxclust rank takes comparisons, rankings and ratings. "
                "If a column was not recognised, name it with --column ROLE=HEADER."
            )
        first, other = next(iter(parts.items()))
        if part.kind != other.kind or (part.time is None) != (other.time is None):
            raise InputError(
                f"{first} holds {other.layout} and {name} holds {part.layout}, which do not "
                "make one study. Read them one at a time."
            )
        check_size("The study", responses := responses + len(part.person), "responses")
    if not parts:
        raise empty or InputError(
            f"{wordings[0].name} holds the statements' texts, but no votes. Name votes.csv too."
        )
    return parts, texts, wordings


def _title(parts: dict[str, Part]) -> str:
    """What to call the study. Several files are often named after people, so their folder is."""
    name = min(parts)
    path = Path(name)
    if not path.is_file():
        return ""
    folder = path.absolute().parent.name
    if len(parts) > 1:
        return f"{len(parts):,} files" + f" in {folder}" * bool(folder)
    title = parts[name].title or _SUFFIXES.sub("", path.name)
    return f"{folder} {title}".strip() if title.lower() in _COMMON_NAMES else title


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
