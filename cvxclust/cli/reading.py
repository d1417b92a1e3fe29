"""The options of every command that reads a study, declared once."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

from typer import Option

from cvxclust import readers
from cvxclust.base.errors import InputError

if TYPE_CHECKING:
    from cvxclust.base.observations import Comparisons, Triplets, Votes

# A code may hold commas ("Yes, often=yes"), so the list is cut after each meaning.
_CODE = re.compile(r"(.+?)=([^=,]*)(?:,|$)", re.DOTALL)


@dataclass(frozen=True)
class HowToRead:
    column: Annotated[
        list[str] | None,
        Option(metavar="ROLE=HEADER", help="Name a column, such as person=worker."),
    ] = None
    values: Annotated[
        list[str] | None,
        Option(metavar="CODE=MEANING,...", help="What codes mean, such as 1=yes,2=no or q=left."),
    ] = None
    zero: Annotated[
        str | None, Option(metavar="no|unanswered", help="What an answer of 0 beside 1 means.")
    ] = None
    where: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=VALUE", help="Read only these rows, such as phase=test."),
    ] = None
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="The text files' encoding, if not UTF-8.")
    ] = None
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="A table of ids and their texts.")
    ] = None

    def read(self, files: list[Path], **more: Any) -> readers.Reading:
        where: dict[str, list[str]] = {}
        for header, value in _pairs("--where", "COLUMN=VALUE, such as phase=test", self.where):
            where.setdefault(header, []).append(value)
        return readers.read_study(
            files,
            columns=self._roles(),
            values=self._meanings(),
            zero=self.zero,
            where=where,
            encoding=self.encoding,
            labels=self.labels,
            **more,
        )

    def queries(self, path: Path, study: Votes | Triplets | Comparisons) -> readers.Queries:
        return readers.read_queries(path, study, self._roles(), encoding=self.encoding)

    def _roles(self) -> dict[str, str]:
        roles: dict[str, str] = {}
        for role, header in _pairs("--column", "ROLE=HEADER, such as person=worker", self.column):
            role = role.lower()
            if roles.get(role) == header:  # A message may repeat an option that was given.
                continue
            if role in roles and role not in ("ignore", "items", "ranks", "ratings"):
                raise InputError(f"--column names two columns for {role}. Give one.")
            roles[role] = f"{roles[role]},{header}" if role in roles else header
        return roles

    def _meanings(self) -> dict[str, str]:
        meanings: dict[str, str] = {}
        for line in self.values or ():
            if _CODE.sub("", line).strip():
                raise InputError(f"--values takes CODE=MEANING, such as 1=yes,2=no, not {line!r}.")
            for code, meaning in _CODE.findall(line):
                if meanings.setdefault(code.strip(), meaning) != meaning:
                    raise InputError(f"--values gives {code.strip()!r} two meanings. Give one.")
        return meanings


def reads_study(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options in ``HowToRead``, which reach it as its argument ``how``."""
    shared = inspect.signature(HowToRead).parameters
    hints = get_type_hints(command, include_extras=True)
    hints |= get_type_hints(HowToRead, include_extras=True)
    own = [one for one in inspect.signature(command).parameters.values() if one.name != "how"]
    every = [*own, *(one.replace(kind=one.KEYWORD_ONLY) for one in shared.values())]

    @functools.wraps(command)
    def with_options(**given: Any) -> None:
        how = HowToRead(**{name: given.pop(name) for name in shared})
        command(**given, how=how)

    with_options.__annotations__ = hints
    with_options.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [one.replace(annotation=hints[one.name]) for one in every]
    )
    return with_options


def _pairs(option: str, form: str, entries: list[str] | None) -> list[tuple[str, str]]:
    parts = [entry.partition("=") for entry in entries or ()]
    for name, equals, _ in parts:
        if not equals:
            raise InputError(f"{option} takes {form}, not {name!r}.")
    return [(name.strip(), value) for name, _, value in parts]
