"""What commands write and show: tables in which users' text stays text, and progress."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from cvxclust.readers import Reading

_FORMULA = re.compile(r"\s*(?![+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\Z)[=+\-@]")


def write_csv(frame: pd.DataFrame, path: Path, *, index: bool = False, **options: Any) -> None:
    """Write a table. Text that a spreadsheet would run as a formula gains a leading apostrophe."""
    table = frame.reset_index(allow_duplicates=True) if index else frame.copy(deep=False)
    header = [_as_text(name) for name in table.columns]
    has_return = "\r" in "".join(map(str, header))
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biufmM":
            column = table.iloc[:, position].astype(object)
            texts = [text for text in column.unique() if isinstance(text, str)]
            has_return |= any("\r" in text for text in texts)
            if risky := {text: safe for text in texts if (safe := _as_text(text)) is not text}:
                table.isetitem(position, column.map(risky).fillna(column))
    if has_return:  # The writer quotes a carriage return only if lines end with one.
        options["lineterminator"] = "\r\n"
    table.to_csv(path, index=False, header=header, **options)


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def write_json(content: object, path: Path) -> None:
    """Write strict JSON: NumPy values as plain ones, NaN and infinities as null."""
    loose = json.dumps(content, default=lambda value: value.tolist())
    strict = json.loads(loose, parse_constant=lambda _: None)
    path.write_text(json.dumps(strict, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def print_account(reading: Reading) -> None:
    from cvxclust.readers.reading import account_lines

    print(f"Read {reading.layout}:", *account_lines(reading.account), sep="\n  ")


@contextmanager
def progress(total: int | None = None) -> Iterator[Callable[..., None]]:
    """Yield ``report(message, completed=None)``, shown on standard error.

    A terminal gets a live line; a log gets a plain line every few seconds.
    """
    import time

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console, last_line = Console(stderr=True), time.monotonic()
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=total)

        def report(message: str, completed: int | None = None) -> None:
            nonlocal last_line
            bar.update(task, description=message, completed=completed)
            if not console.is_terminal and time.monotonic() - last_line > 5:
                last_line = time.monotonic()
                console.out(message, highlight=False)

        yield report
