"""What survey tools put around the answers: more header rows, and columns of their own."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.readers.codebook import MOST_CODES, Codebook
from cvxclust.readers.part import Account
from cvxclust.readers.table import Table
from cvxclust.readers.words import UNKNOWN, fold, fold_header, is_numeral

POLIS = "groupid ncomments nvotes nagree ndisagree xid"
_QUALTRICS = (
    "startdate enddate status ipaddress progress durationinseconds finished recordeddate "
    "responseid responseset recipientlastname recipientfirstname recipientemail externalreference "
    "externaldatareference locationlatitude locationlongitude locationaccuracy "
    "distributionchannel userlanguage name emailaddress responsetype"
)
_BOOKKEEPING = (
    POLIS,
    _QUALTRICS,
    # SurveyMonkey
    "collectorid startdate enddate ipaddress emailaddress firstname lastname customdata1",
    # Microsoft Forms, LimeSurvey
    "starttime completiontime email name lastmodifiedtime",
    "submitdate lastpage startlanguage seed startdate datestamp token ipaddr",
)
_NOT_A_WORDING = ("Response", "Open-Ended Response")
# Qualtrics's response types that are nobody's answers, as words and as numbers.
_NOT_PEOPLE = {
    "previews and tests of the survey": (
        "survey preview",
        "survey test",
        "1",
        "2",
        "17",
        "preview",
        "test",
    ),
    "marked as spam by the survey tool": ("spam", "preview spam", "imported spam", "8", "9", "12"),
}
_SAMPLE_ROWS = 50


def bookkeeping(header: list[str], tools: tuple[str, ...] = _BOOKKEEPING) -> set[int]:
    """The columns that a tool adds. One or two such headers may be chance."""
    found = [
        {j for j, name in enumerate(header) if fold_header(name) in names}
        for names in (set(tool.split()) for tool in tools)
    ]
    return {j for columns in found if len(columns) > 2 for j in columns}


def without_previews(table: Table, where: Iterable[str]) -> tuple[Table, Account]:
    """A Qualtrics export without its previews and spam, unless ``where`` picks rows by type."""
    account: Account = Counter()
    names = ("status", "responsetype", "distributionchannel")
    columns = [
        j
        for j in sorted(bookkeeping(table.header, (_QUALTRICS,)))
        if fold_header(table.header[j]) in names
    ]
    if not columns or any(fold_header(str(name)) in names for name in where):
        return table, account
    codes, text = table.encode(columns)
    gone = np.zeros(len(table.rows), bool)
    for reason, words in _NOT_PEOPLE.items():
        found = np.array([fold(cell) in words for cell in text])[codes].any(0) & ~gone
        account["dropped", "rows", reason] = int(found.sum())
        gone |= found
    if gone.any() and gone[codes.any(0)].all():
        option = shlex.quote(f"{table.header[columns[0]]}={text[codes[0, gone.argmax()]]}")
        raise InputError(
            f"{table.name} holds only previews, tests and spam. To read them, add --where {option}."
        )
    return table.take(np.flatnonzero(~gone)), account


def split_wording(table: Table, book: Codebook) -> tuple[Table, dict[str, str]]:
    """The table without its extra header rows, and the wording that they give each question."""
    codes, text = table.encode(range(len(table.header)), first=_SAMPLE_ROWS)
    filled = np.flatnonzero(codes.any(axis=0))
    if table.headerless or len(filled) < 2:
        return table, {}
    codes = codes[:, filled]
    # Qualtrics ends its header with a row of {"ImportId": ...}.
    marked = [n for n in (0, 1) if any('"ImportId"' in cell for cell in text[codes[:, n]])]
    if not marked and not _is_wording(codes, text, book, _heads_a_grid(table, codes)):
        return table, {}
    body = table.take(np.arange(filled[max(marked, default=0)] + 1, len(table.rows)))
    if marked == [0]:
        return body, {}

    header, texts, above = list(table.header), {}, ""
    below = text[codes[:, 0]].tolist()
    uses = Counter(header + below)
    for j, (name, wording) in enumerate(zip(table.header, below, strict=True)):
        above = name or above
        # SurveyMonkey heads only the first column of a grid, and names each one below.
        in_grid = not name or (table.header[j + 1 : j + 2] == [""] and below[j + 1])
        if wording and wording not in _NOT_A_WORDING:
            if in_grid:
                header[j] = wording if uses[wording] == 1 else f"{above}: {wording}"
            elif wording != name:
                texts[name] = wording
    return replace(body, header=header), texts


def _heads_a_grid(table: Table, codes: np.ndarray) -> bool:
    """SurveyMonkey leaves gaps in its header, and nothing under the id in the row below."""
    return "" in table.header[1:-1] and bool(table.header[0]) and not codes[0, 0]


def _is_wording(codes: np.ndarray, text: np.ndarray, book: Codebook, has_grid: bool) -> bool:
    """Is the first row all words that recur nowhere below it, over columns of answers or codes?

    In a grid, the name of an option does recur: wherever somebody ticked it.
    """
    over_codes = 0
    for column in codes[codes[:, 0] > 0]:
        first, rest = text[column[0]], set(column[1:].tolist()) - {0}
        if book.answer(first) != UNKNOWN or is_numeral(fold(first)):
            return False
        if column[0] in rest and not (has_grid and len(rest) == 1):
            return False
        repeats = len(rest) <= min(MOST_CODES, len(column) // 4)
        over_codes += bool(rest) and (repeats or all(book.answer(text[c]) != UNKNOWN for c in rest))
    return over_codes > 1
