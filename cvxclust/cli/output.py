"""Writing results: all of a command's files or none, and users' text as text."""

from __future__ import annotations

import errno
import json
import re
import signal
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from os.path import lexists
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cvxclust.base.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from cvxclust.readers import Reading

MANIFEST = ".cvxclust-files"  # Lists what we wrote into a folder, so that only that is replaced.
# These commands share summary.json and report.html, so one would replace part of the other's run.
_MAIN_TABLES = {"people.csv": "cluster", "ratings.csv": "rank"}
_FORMULA = re.compile(r"\s*(?![+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\Z)[=+\-@]")


@contextmanager
def output_folder(
    out: Path, names: Iterable[str], inputs: Iterable[Path | None] = ()
) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into ``out`` if the block succeeds.

    ``names`` are all the files that the command may write. Earlier results under those names
    go, so that the folder never mixes two runs. An input, or a file that cvxclust did not write,
    is never replaced. Enter this before the work, so that a refusal comes at once.
    """
    names, manifest = set(names), out / MANIFEST
    ours = set(manifest.read_text().splitlines()) if manifest.is_file() else set()
    sources = [path for path in inputs if path and path.exists()]
    for name in sorted(names):
        if not (target := out / name).exists():
            continue
        if any(target.samefile(source) for source in sources):
            raise InputError(f"{target} is an input, and would be replaced. Choose another --out.")
        if name not in ours or not target.is_file():
            raise InputError(f"{target} was not written by cvxclust. Move it, or change --out.")
    for name, command in _MAIN_TABLES.items():
        if names & _MAIN_TABLES.keys() and name in ours - names and (out / name).exists():
            raise InputError(f"{out} holds the results of {command}. Choose another --out.")
    nearest = next(folder for folder in (out, *out.absolute().parents) if lexists(folder))
    if not nearest.is_dir():
        raise NotADirectoryError(errno.ENOTDIR, "Not a folder", str(nearest))
    try:
        temporary = tempfile.TemporaryDirectory(prefix=".cvxclust-", dir=nearest)
    except OSError as error:
        raise InputError(
            f"Cannot write in {nearest}: {error.strerror}. Choose another --out."
        ) from None
    with temporary as scratch:
        yield Path(scratch)
        written = {path.name for path in Path(scratch).iterdir()}
        Path(scratch, MANIFEST).write_text(
            "".join(f"{n}\n" for n in sorted(ours - names | written))
        )
        interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)  # The moves must all happen.
        try:
            out.mkdir(parents=True, exist_ok=True)
            for name in (MANIFEST, *written):
                Path(scratch, name).replace(out / name)
            for name in names - written:
                (out / name).unlink(missing_ok=True)
        finally:
            signal.signal(signal.SIGINT, interrupt)


def optional_folder(
    out: Path | None, names: Iterable[str], inputs: Iterable[Path | None] = ()
) -> AbstractContextManager[Path | None]:
    """``output_folder``, for a command whose ``--out`` may be left out."""
    return output_folder(out, names, inputs) if out else nullcontext()


def write_csv(frame: pd.DataFrame, path: Path, *, index: bool = False, **options: Any) -> None:
    """Write a table. Text that a spreadsheet would run as a formula gains a leading apostrophe."""
    table = frame.reset_index(allow_duplicates=True) if index else frame.copy(deep=False)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biufmM":
            column = table.iloc[:, position].astype(object)
            risky = {text: safe for text in column.unique() if (safe := _as_text(text)) is not text}
            if risky:
                table.isetitem(position, column.map(risky).fillna(column))
    table.to_csv(path, index=False, header=[_as_text(name) for name in table.columns], **options)


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def write_json(content: Any, path: Path) -> None:
    """Write strict JSON: NumPy values as plain ones, NaN and infinities as null."""
    loose = json.dumps(content, default=lambda value: value.tolist())
    strict = json.loads(loose, parse_constant=lambda _: None)
    path.write_text(json.dumps(strict, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def print_account(reading: Reading) -> None:
    print(f"Read {reading.layout}:")
    for row in reading.account.to_dict("records"):
        print("  {action} {count:,} {unit}: {reason}".format(**row).removesuffix(": "))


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
