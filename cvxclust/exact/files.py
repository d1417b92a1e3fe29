"""Writing and reading proof files.

A file is one JSON object with the instance, the claim, the witness and the results. It is written
whole or not at all, and is read only within limits on its size. docs/proofs.md lists its keys.
"""

from __future__ import annotations

import json
import math
import os
from pathlib import Path

import numpy as np

from cvxclust.base.errors import InputError, TooLargeError
from cvxclust.base.limits import require_memory
from cvxclust.base.saving import save_whole
from cvxclust.exact.checker.decide import VERSION
from cvxclust.exact.checker.fields import Section, numbers
from cvxclust.exact.checker.verdict import Verdict
from cvxclust.exact.documents import Subject, checked
from cvxclust.exact.limits import MAX_FILE_BYTES, MAX_PROGRAM, MAX_SIDE

FORMAT = "cvxclust-proof"
# No proof has more lists or numbers, and the parser needs far more memory for them than the file.
_MAX_LISTS, _MAX_NUMBERS = 15 * MAX_SIDE, 5 * MAX_PROGRAM
_SECTIONS = ("instance", "claim", "witness", "results")


def write(document: Section, verdict: Verdict, path: Path, overwrite: bool) -> None:
    """Write the whole file or nothing."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, such as {path / 'proof.json'}.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent} for the proof. Create it first.")
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or pass overwrite=True.")
    content = {"format": FORMAT, "version": int(document["version"]), "results": _results(verdict)}
    content |= {name: section for name, section in document.items() if name not in content}
    if "results" in document:  # Saving again must not launder what a file overstated.
        content["results"] = document["results"]
    text = (_json(content) + "\n").encode()
    _require_readable(text, len(text), "This proof's file")
    save_whole(path, text)


def _results(verdict: Verdict) -> Section:
    """The bounds are rounded outwards, so that they hold as decimals, under any release of Arb."""
    lower, upper = float(verdict.lower), float(verdict.upper)
    return {
        "lower": lower - 1e-15 * abs(lower) - 1e-300 if math.isfinite(lower) else lower,
        "upper": upper + 1e-15 * abs(upper) + 1e-300,
        "signs": int(np.count_nonzero(verdict.signs)),
        "unique": verdict.unique,
        "claim": verdict.outcome,
    }


def _json(value: object, indent: str = "") -> str:
    """Return strict JSON with a line for each key. Infinity is the string "inf"."""
    if isinstance(value, dict):
        inner = indent + " "
        lines = (f"{inner}{json.dumps(key)}: {_json(item, inner)}" for key, item in value.items())
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    text = json.dumps(value, separators=(",", ":"), default=lambda array: array.tolist())
    if '"' in text:  # A list with words in it has no infinity.
        return text
    return text.replace("-Infinity", '"-inf"').replace("Infinity", '"inf"')


def read(path: Path, tol: float) -> tuple[Section, Verdict, Subject]:
    """Return a file's document, and the checker's verdict on it."""
    try:
        document = _parse(path)
        return document, *checked(document, tol)
    except TooLargeError:
        raise
    except InputError as error:
        raise InputError(f"{path} is not a proof that can be checked: {error}.") from None


def _parse(path: Path) -> Section:
    """Return a file's document, or raise ``InputError`` with the reason that it has none.

    Its size is checked before it is parsed. Only its format, version and sections are checked here.
    """
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            content = file.read(0 if size > MAX_FILE_BYTES else size or MAX_FILE_BYTES)
    except OSError as error:
        raise InputError(error.strerror) from None
    values = _require_readable(content, size, str(path))
    require_memory(2 * len(content) + 40 * values, f"Reading {path}", "Use a larger machine.")
    try:
        # As floats, integers of a million digits cost nothing, and are out of range.
        document = json.loads(content, parse_int=float, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise InputError("it is nested too deeply") from None
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"it is not JSON, or is cut short ({error})") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f'it lacks "format": "{FORMAT}"')
    document["version"] = version = float(numbers(document, "version", (), 1))
    if version not in range(1, VERSION + 1):
        raise InputError(
            f"it has version {version:g}, and this release reads 1 to {VERSION}. Upgrade"
        )
    for name in _SECTIONS:
        if not isinstance(document.get(name), dict):
            raise InputError(f"it has no {name!r} section")
    return document


def _require_readable(content: bytes, size: int, name: str) -> int:
    """Refuse a file past the limits, and otherwise return about how many numbers it holds."""
    lists, values = content.count(b"[") + content.count(b"{"), content.count(b",")
    if size > MAX_FILE_BYTES or lists > _MAX_LISTS or values > _MAX_NUMBERS:
        raise TooLargeError(
            f"{name} is larger than any proof may be: the limits are {MAX_FILE_BYTES // 10**6} MB, "
            f"{_MAX_LISTS:,} lists and {_MAX_NUMBERS:,} numbers."
        )
    return values


def _without_repeats(pairs: list[tuple[str, object]]) -> Section:
    """With a repeated key, a reader could see one value and the checker another."""
    if len(section := dict(pairs)) < len(pairs):
        raise InputError("a key is repeated")
    return section
