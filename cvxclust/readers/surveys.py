"""What survey tools put around the answers: more header rows, and columns of their own."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from cvxclust.readers.codebook import MOST_CODES, Codebook
from cvxclust.readers.table import Table
from cvxclust.readers.words import UNKNOWN, fold, fold_header, is_numeral

POLIS = "groupid ncomments nvotes nagree ndisagree xid"
_BOOKKEEPING = (
    POLIS,
    # Qualtrics
    "startdate enddate status ipaddress progress durationinseconds finished recordeddate "
    "responseid responseset recipientlastname recipientfirstname recipientemail externalreference "
    "externaldatareference locationlatitude locationlongitude locationaccuracy "
    "distributionchannel userlanguage name emailaddress",
    # SurveyMonkey
    "collectorid startdate enddate ipaddress emailaddress firstname lastname customdata1",
    # Microsoft Forms, LimeSurvey
    "starttime completiontime email name lastmodifiedtime",
    "submitdate lastpage startlanguage seed startdate datestamp token ipaddr",
)
_NOT_A_WORDING = ("Response", "Open-Ended Response")
_SAMPLE_ROWS = 50


def bookkeeping(header: list[str], tools: tuple[str, ...] = _BOOKKEEPING) -> set[int]:
    """The columns that a tool adds. One or two such headers may be chance."""
    found = [
        {j for j, name in enumerate(header) if fold_header(name) in names}
        for names in (set(tool.split()) for tool in tools)
    ]
    return {j for columns in found if len(columns) > 2 for j in columns}


def split_wording(table: Table, book: Codebook) -> tuple[Table, dict[str, str]]:
    """The table without its extra header rows, and the wording that they give each question."""
    codes, text = table.encode(range(len(table.header)), first=_SAMPLE_ROWS)
    filled = np.flatnonzero(codes.any(axis=0))
    if table.headerless or len(filled) < 2:
        return table, {}
    codes = codes[:, filled]
    # Qualtrics ends its header with a row of {"ImportId": ...}.
    marked = [n for n in (0, 1) if any('"ImportId"' in cell for cell in text[codes[:, n]])]
    if not marked and not _is_wording(codes, text, book):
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


def _is_wording(codes: np.ndarray, text: np.ndarray, book: Codebook) -> bool:
    """Is the first row all words that recur nowhere below it, over columns of answers or codes?"""
    over_codes = 0
    for column in codes[codes[:, 0] > 0]:
        first, rest = text[column[0]], set(column[1:].tolist()) - {0}
        if book.answer(first) != UNKNOWN or is_numeral(fold(first)) or column[0] in rest:
            return False
        repeats = len(rest) <= min(MOST_CODES, len(column) // 4)
        over_codes += bool(rest) and (repeats or all(book.answer(text[c]) != UNKNOWN for c in rest))
    return over_codes > 1
