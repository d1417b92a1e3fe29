"""CSV and its kin: find the separator, then parse."""

from __future__ import annotations

import csv
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from cvxclust.base.errors import InputError
from cvxclust.readers import grid
from cvxclust.readers.limits import LIMITS, check_size
from cvxclust.readers.table import Table

SEPARATORS = ",\t;|"


def read_delimited(name: str, content: bytes, is_header: grid.HeaderTest) -> Table:
    """``content`` is valid UTF-8."""
    separator, head = _find_separator(content, is_header)
    header, above = grid.find_header(name, head, is_header)
    width = len(header or head[above])
    if width * len(content) > 4 * LIMITS["cells"]:  # smaller tables are checked once parsed
        check_size(name, width * (content.count(b"\n") or content.count(b"\r")), "cells")
    # Arrow is fast, but needs rows of one length and misreads stray or indented quotes.
    quoted = b'"' in content
    if not quoted or (content.count(b'"') % 2 == 0 and f'{separator} "'.encode() not in content):
        with suppress(pa.ArrowInvalid):
            columns = _parse_regular(content, separator, above, width, quoted)
            return grid.build_table(name, header, above, columns)
    rows: list[list[str]] = []
    try:
        rows.extend(_reader(content, separator, strict=True))
    except csv.Error as error:
        raise InputError(
            f"{name}, row {len(rows) + 1}: a quoted cell is not closed where it should be "
            f'({error}). Close it just before the separator, and write a quote inside it as "".'
        ) from None
    return grid.from_grid(name, rows, is_header)


def _reader(content: bytes, separator: str, strict: bool = False) -> Iterator[list[str]]:
    text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", newline="")
    return csv.reader(text, delimiter=separator, skipinitialspace=True, strict=strict)


def _find_separator(content: bytes, is_header: grid.HeaderTest) -> tuple[str, grid.Grid]:
    """The one that shows a known header, or else gives the most rows of one width."""
    heads: dict[str, list[list[str]]] = {}
    for separator in SEPARATORS:
        head = heads.setdefault(separator, [])
        with suppress(csv.Error):  # under the wrong separator a whole line is one huge cell
            head.extend(islice(_reader(content, separator), grid.HEAD_ROWS))
        if grid.known_header(head, is_header) is not None:
            return separator, head

    def regularity(separator: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in heads[separator] if len(row) > 1)
        return max(((rows, width) for width, rows in widths.items()), default=(0, 0))

    separator = max(SEPARATORS, key=regularity)
    return separator, heads[separator]


def _parse_regular(
    content: bytes, separator: str, above: int, width: int, quoted: bool
) -> list[pa.ChunkedArray]:
    names = [str(j) for j in range(width)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(content),
        # Every block costs time for every column, so wide files get large blocks.
        pyarrow.csv.ReadOptions(
            column_names=names,
            skip_rows_after_names=above,
            block_size=min(max(2**20, width * 2**14), 2**28),
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=quoted, ignore_empty_lines=False
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        ),
    ).columns
