"""Rows of cells, from a text file or a sheet, into a ``Table``: where is the header?"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import zip_longest

import numpy as np
import pyarrow as pa

from cvxclust.base.errors import InputError
from cvxclust.readers.limits import check_size
from cvxclust.readers.table import Table
from cvxclust.readers.words import UNKNOWN, meaning

Grid = Sequence[Sequence[str]]
HeaderTest = Callable[[Sequence[str]], bool]

HEAD_ROWS = 40  # the header is looked for this far down


def known_header(head: Grid, is_header: HeaderTest) -> int | None:
    return next((n for n, row in enumerate(head) if is_header(row)), None)


def find_header(name: str, head: Grid, is_header: HeaderTest) -> tuple[list[str] | None, int]:
    """The header, or None for bare rows of answers, and the number of rows above the data."""
    start = known_header(head, is_header)
    if start is None:
        filled = [sum(bool(cell.strip()) for cell in row) for row in head]
        if not any(filled):
            raise InputError(f"{name} is empty, or starts with {HEAD_ROWS} empty rows.")
        for start, row in enumerate(head):
            if _holds_answers(row):
                return None, start
            # A title is narrower than the table. A header may leave its corner cell empty.
            corner = bool(row) and not row[0].strip()
            wide = filled[start] + corner >= max(filled[start:]) or filled[start] > 2
            if filled[start] and wide and not row[0].startswith("# "):
                break
    assert start is not None
    return [cell.strip() for cell in head[start]], start + 1


def _holds_answers(row: Sequence[str]) -> bool:
    """True for answers beside an id or a few labels, but not for a header such as id,0,1,2."""
    cells = [cell.strip() for cell in row]
    if any(part in (["0", "1", "2"], ["1", "2"], ["0", "1"]) for part in (cells, cells[1:])):
        return False
    meanings = [meaning(cell) for cell in cells if cell]
    others = meanings.count(UNKNOWN)
    answers = len(meanings) - others
    return answers > (2 * others if any(meaning(cell) == UNKNOWN for cell in cells[1:]) else 0)


def build_table(
    name: str, header: list[str] | None, above: int, columns: list[pa.ChunkedArray]
) -> Table:
    rows = above + 1 + np.arange(len(columns[0]) if columns else 0, dtype=np.int32)
    check_size(name, len(rows) * len(columns), "cells")
    if header is None:
        numbered = [f"column {j + 1}" for j in range(len(columns))]
        return Table(name, numbered, columns, rows, headerless=True)
    return Table(name, header, columns, rows)


def from_grid(name: str, grid: Grid, is_header: HeaderTest) -> Table:
    """Short rows are padded. A cell beyond the header means that the row is out of line."""
    header, above = find_header(name, grid[:HEAD_ROWS], is_header)
    body = grid[above:]
    width = len(header) if header else max(map(len, body))
    check_size(name, width * len(body), "cells")
    for number, row in enumerate(body, above + 1):
        if len(row) > width and "".join(row[width:]).strip():
            raise InputError(
                f"{name}, row {number}: {len(row)} cells, but the header in row {above} has "
                f"{width}. Put quotes around a cell that contains the separator."
            )
    padded = zip_longest([""] * width, *(row[:width] for row in body), fillvalue="")
    columns = [pa.chunked_array([cells[1:]], pa.string()) for cells in padded]
    return build_table(name, header, above, columns)
