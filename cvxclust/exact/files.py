"""Proof files: one JSON object with the instance, the claim, the witness and the results."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from cvxclust.base.errors import InputError, TooLargeError
from cvxclust.base.limits import require_memory
from cvxclust.base.saving import save_whole
from cvxclust.exact import checker
from cvxclust.exact.checker import Section, Verdict, integers, numbers
from cvxclust.exact.limits import (
    MAX_COMPARISONS,
    MAX_ENTRIES,
    MAX_FILE_BYTES,
    MAX_SIDE,
    require_provable,
)

FORMAT, VERSION = "cvxclust-proof", 1
# No proof has more lists or numbers, and the parser needs far more memory for them than the file.
_MAX_LISTS, _MAX_NUMBERS = 12 * MAX_SIDE, 14 * MAX_ENTRIES + 6 * MAX_COMPARISONS
_SECTIONS = ("instance", "claim", "witness", "results")


def write(document: Section, verdict: Verdict, path: Path, overwrite: bool) -> None:
    """Write the whole file or nothing."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, such as {path / 'proof.json'}.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent} for the proof. Create it first.")
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or pass overwrite=True.")
    content = {"format": FORMAT, "version": VERSION, "results": _results(verdict)}
    content |= {name: section for name, section in document.items() if name not in content}
    if "results" in document:  # Saving again must not launder what a file overstated.
        content["results"] = document["results"]
    save_whole(path, (_json(content) + "\n").encode())


def _results(verdict: Verdict) -> dict[str, Any]:
    # Rounded outwards, so that they hold as decimals too, and under any release of Arb.
    lower, upper = float(verdict.lower), float(verdict.upper)
    return {
        "lower": lower - 1e-15 * max(1.0, abs(lower)),
        "upper": upper + 1e-15 * max(1.0, abs(upper)),
        "signs": int(np.count_nonzero(verdict.signs)),
        "unique": verdict.unique,
        "claim": verdict.claim,
    }


def _json(value: Any, indent: str = "") -> str:
    """Strict JSON with a line for each key. Infinity is the string "inf"."""
    if isinstance(value, dict):
        inner = indent + " "
        lines = (f"{inner}{json.dumps(key)}: {_json(item, inner)}" for key, item in value.items())
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    plain = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    text = json.dumps(plain, separators=(",", ":"))
    return text.replace("-Infinity", '"-inf"').replace("Infinity", '"inf"')


def read(path: Path) -> tuple[Section, Verdict]:
    """A file's document and the checker's verdict on it."""
    try:
        document = _parse(path)
        instance = document["instance"]
        shape = integers(instance, "shape", (2,), 1, 2**31).tolist()
        comparisons = instance.get("user")
        require_provable(shape, len(comparisons) if isinstance(comparisons, list) else 0)
        return document, checker.check(document)
    except TooLargeError:
        raise
    except InputError as error:
        raise InputError(f"{path} is not a proof that can be checked: {error}.") from None


def _parse(path: Path) -> Section:
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            content = file.read(0 if size > MAX_FILE_BYTES else size or MAX_FILE_BYTES)
    except OSError as error:
        raise InputError(error.strerror) from None
    lists, values = content.count(b"[") + content.count(b"{"), content.count(b",")
    if size > MAX_FILE_BYTES or lists > _MAX_LISTS or values > _MAX_NUMBERS:
        raise TooLargeError(
            f"{path} is larger than any proof: the limits are {MAX_FILE_BYTES // 10**6} MB, "
            f"{_MAX_LISTS:,} lists and {_MAX_NUMBERS:,} numbers."
        )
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
    if (version := float(numbers(document, "version", (), 1))) != VERSION:
        raise InputError(f"it has version {version:g}, and this release reads {VERSION}. Upgrade")
    for name in _SECTIONS:
        if not isinstance(document.get(name), dict):
            raise InputError(f"it has no {name!r} section")
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """With a repeated key, a reader could see one value and the checker another."""
    if len(section := dict(pairs)) < len(pairs):
        raise InputError("a key is repeated")
    return section
