"""A file, compressed or not, into a ``Table`` of text."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, TypeAlias

import pandas as pd
import pyarrow as pa

from cvxclust.base.errors import InputError
from cvxclust.readers import grid
from cvxclust.readers.delimited import read_delimited
from cvxclust.readers.limits import LIMITS, check_size
from cvxclust.readers.records import read_json
from cvxclust.readers.table import Table, as_text, from_frame

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda stream: pa.CompressedInputStream(stream, "zstd"),
}
_ZIP, _OLD_EXCEL, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1\x15"
_DAMAGE = (OSError, EOFError, RuntimeError, lzma.LZMAError, zlib.error, zipfile.BadZipFile)


def read_table(source: Source, is_header: grid.HeaderTest, encoding: str | None = None) -> Table:
    if isinstance(source, pd.DataFrame):
        return from_frame(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"Cannot read a table from a {type(source).__name__}. Pass a path or a DataFrame."
        )
    return parse_table(os.fspath(source), read_bytes(source), is_header, encoding)


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """The file's content, decompressed. The content tells the format; the name need not."""
    name = os.fspath(path)
    if Path(name).is_dir():
        raise InputError(f"{name} is a folder. Name the files in it, such as {Path(name)}/*.csv.")
    try:
        size = Path(name).stat().st_size
        check_size(name, size, "bytes")
        with Path(name).open("rb") as stream:
            # A pipe has no size to check beforehand.
            content = stream.read(size) if size else _read_bounded(name, stream)
    except OSError as error:
        raise InputError(f"Cannot open {name}: {error.strerror}. Check the path.") from None
    try:
        for magic, decompress in _DECOMPRESSORS.items():
            if re.match(magic, content):
                content = _read_bounded(name, decompress(io.BytesIO(content)))
        return _unzip(name, content) if content.startswith(_ZIP) else content
    except _DAMAGE as error:
        raise _damaged(name, error) from None


def parse_table(
    name: str, content: bytes, is_header: grid.HeaderTest, encoding: str | None
) -> Table:
    if content.startswith((_ZIP, _OLD_EXCEL)):
        return _read_workbook(name, content, is_header)
    if content.startswith(_PARQUET):
        return _read_parquet(name, content)
    if encoding or not content.isascii() or b"\0" in content[:4096]:
        content = decode(name, content, encoding).encode(errors="replace")
    if re.match(rb'\s*(\{\s*["}]|\[\s*[\[\]{])', content):
        return read_json(name, content.decode())
    return read_delimited(name, content, is_header)


def decode(name: str, content: bytes, encoding: str | None) -> str:
    try:
        text = content.decode(encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise _not_text(name, content, error.start, encoding) from None
    except (LookupError, ValueError):
        raise InputError(
            f"--encoding {encoding!r} is not known. Use a name such as cp1252, latin-1 or utf-16."
        ) from None
    if "\0" in text[:4096]:
        raise _not_text(name, content, content.find(b"\0"), encoding)
    return text


def _read_bounded(name: str, stream: IO[bytes]) -> bytes:
    blocks, size = [], 0
    while block := stream.read(min(2**26, LIMITS["bytes"] + 1 - size)):
        blocks.append(block)
        size += len(block)
        check_size(name, size, "bytes")
    return b"".join(blocks)


def _unzip(name: str, content: bytes) -> bytes:
    """The one file in an archive. A workbook is an archive too, and stays whole."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_size(name, sum(member.file_size for member in archive.infolist()), "bytes")
        names = archive.namelist()
        if "[Content_Types].xml" in names or "mimetype" in names:
            return content
        files = [n for n in names if not n.endswith(("/", ".DS_Store")) and "__MACOSX" not in n]
        if len(files) != 1:
            raise InputError(f"{name} holds {len(files)} files. Unpack it and name those to read.")
        return _read_bounded(name, archive.open(files[0]))


def _read_workbook(name: str, content: bytes, is_header: grid.HeaderTest) -> Table:
    """The one sheet that has a known header, or else the one that has a table at all."""
    from python_calamine import CalamineError, CalamineWorkbook

    sheets = {}
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for title in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(title, load_merged_cells=False)
            if sheet.end and sheet.width > 1 and sheet.height > 1:
                check_size(name, (sheet.end[0] + 1) * (sheet.end[1] + 1), "cells")
                rows = sheet.to_python(skip_empty_area=False)
                sheets[title] = [[as_text(cell) for cell in row] for row in rows]
    except CalamineError as error:
        raise _damaged(name, error) from None
    titles = [t for t in sheets if any(map(is_header, sheets[t][: grid.HEAD_ROWS]))] or list(sheets)
    if not titles:
        raise InputError(f"{name} is empty: none of its sheets holds a table.")
    if len(titles) > 1:
        raise InputError(
            f"{name} has data in the sheets {', '.join(map(repr, titles))}. "
            "Save each sheet that belongs to the study as a file of its own."
        )
    return grid.from_grid(name, sheets[titles[0]], is_header)


def _read_parquet(name: str, content: bytes) -> Table:
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(pa.BufferReader(content))
        about = file.metadata
        check_size(name, about.num_rows * about.num_columns, "cells")
        groups = map(about.row_group, range(about.num_row_groups))
        check_size(name, sum(group.total_byte_size for group in groups), "bytes")
        # Arrow's own types, since NumPy's would round long integer ids beside a gap.
        frame = file.read().to_pandas(types_mapper=pd.ArrowDtype)
    except (pa.ArrowException, OSError) as error:
        raise _damaged(name, error) from None
    return replace(from_frame(frame, name), rows=pd.RangeIndex(1, len(frame) + 1))


def _damaged(name: str, error: Exception) -> InputError:
    return InputError(f"{name} is damaged, cut short or locked ({error}). Export it again.")


def _not_text(name: str, content: bytes, position: int, encoding: str | None) -> InputError:
    line = content.count(b"\n", 0, position) + 1
    return InputError(
        f"{name}, line {line}: the byte 0x{content[position]:02x} is not {encoding or 'UTF-8'} "
        "text. Name the file's encoding, such as --encoding cp1252 or --encoding utf-16, or save "
        'it as UTF-8 (in Excel, "CSV UTF-8").'
    )
