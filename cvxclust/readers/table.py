"""A header over columns of text, with each row's number as the user sees it."""

from __future__ import annotations

import json
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cvxclust.base.errors import InputError
from cvxclust.readers.limits import check_size
from cvxclust.readers.words import MISSING

Codes = NDArray[np.integer]
Mask = NDArray[np.bool_]
Text = NDArray[np.object_]

BLANK = 0  # the code of an empty cell


@dataclass(frozen=True, eq=False)
class Table:
    """``columns[j][i]`` is the text under ``header[j]`` in row ``rows[i]`` of the file ``name``."""

    name: str
    header: list[str]
    columns: list[pa.ChunkedArray]
    rows: NDArray[Any] | pd.Index
    headerless: bool = False

    def error(self, position: int, problem: str) -> InputError:
        return InputError(f"{self.name}, row {self.rows[position]}: {problem}")

    def cell(self, position: int, column: int) -> str:
        return self.columns[column][position].as_py().strip()

    def take(self, positions: Codes) -> Table:
        columns = [column.take(positions) for column in self.columns]
        return replace(self, columns=columns, rows=self.rows[positions])

    def encode(self, columns: Sequence[int], first: int | None = None) -> tuple[Codes, Text]:
        """``text[codes[j, i]]`` is row i of ``columns[j]``, trimmed. Equal cells share a code.

        All later work is on the codes, and on each distinct text once. ``first`` limits the rows.
        """
        shape = (len(columns), len(self.rows[:first]))
        chunks = [chunk for j in columns for chunk in self.columns[j][:first].chunks]
        cells = pa.chunked_array(chunks, pa.string())
        typed = cells.dictionary_encode().combine_chunks()
        merged = tidy(pa.concat_arrays([pa.array([""]), typed.dictionary])).dictionary_encode()
        codes = merged.indices.to_numpy()[1:].take(typed.indices.to_numpy())
        return codes.reshape(shape), merged.dictionary.to_numpy(zero_copy_only=False)

    def numbers(self, column: int, positions: Codes) -> NDArray[np.float64]:
        """The column's finite numbers at ``positions``, and NaN where a cell is missing."""
        cells = self.columns[column].take(positions)
        with suppress(pa.ArrowInvalid):
            values = cells.cast(pa.float64()).to_numpy()
            if np.isfinite(values).all():
                return values
        text = cells.to_pandas().str.strip().str.replace("\N{MINUS SIGN}", "-")
        commas = text[text.str.contains(",")]
        # 1,234 could be either. One cell such as 4,5 shows that the column has decimal commas.
        if not commas.str.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?").all():
            text = text.str.replace(",", ".")
        values = pd.to_numeric(text, errors="coerce").to_numpy(np.float64, na_value=np.nan)
        wrong = positions[~np.isfinite(values) & ~text.str.lower().isin(MISSING).to_numpy()]
        if len(wrong):
            raise self.error(
                wrong[0],
                f"{self.cell(wrong[0], column)!r} under {self.header[column]!r} is not a plain "
                "finite number. Write it like 1234.5, with no unit or thousands separator.",
            )
        return values


def tidy(cells: pa.Array) -> pa.Array:
    """Without differences that nobody can see: outer spaces, kinds of space, forms of accent."""
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.replace_substring_regex(cells, "[\ufeff\u200b]", "")
        cells = pc.replace_substring_regex(cells, "[\u00a0\u202f]", " ")
        cells = pa.array([unicodedata.normalize("NFC", cell) for cell in cells.to_pylist()])
    return pc.utf8_trim_whitespace(cells)


def as_text(value: object) -> str:
    """A typed cell as its user would write it: 7 for 7.0, and nothing for a missing value."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple | dict | np.ndarray):
        return json.dumps(value, default=list)
    if pd.isna(value):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def text_column(values: Iterable[object]) -> pa.ChunkedArray:
    return pa.chunked_array([[as_text(value) for value in values]], pa.string())


def from_frame(frame: pd.DataFrame, name: str = "The DataFrame") -> Table:
    """An index that is more than a row count becomes the first column, as in ``to_csv``."""
    check_size(name, frame.size, "cells")
    named = list(frame.items())
    if frame.index.name is not None or not frame.index.equals(pd.RangeIndex(len(frame))):
        levels = [frame.index.get_level_values(n) for n in range(frame.index.nlevels)]
        named = [(level.name, level) for level in levels if level.name not in frame] + named
    header = [as_text(label).strip() for label, _ in named]
    return Table(name, header, [_cast_to_text(values) for _, values in named], frame.index)


def _cast_to_text(values: pd.Series | pd.Index) -> pa.ChunkedArray:
    try:
        column = pa.array(values, from_pandas=True)
        if pa.types.is_floating(column.type):
            with suppress(pa.ArrowInvalid):  # whole numbers that a gap has turned into floats
                column = column.cast(pa.int64())
        column = column.cast(pa.string()).fill_null("")
    except (pa.ArrowException, OverflowError):  # mixed or nested cells
        return text_column(values)
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
