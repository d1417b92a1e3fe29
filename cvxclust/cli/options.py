"""Arguments and options that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cvxclust.base.errors import InputError

if TYPE_CHECKING:
    from cvxclust.readers import Reading

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="The study's files.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="ROLE=HEADER", help="Name a column, such as person=worker."),
]
Zero = Annotated[
    str | None, typer.Option(metavar="no|unanswered", help="What an answer of 0 beside 1 means.")
]
Lam = Annotated[str, typer.Option(metavar="NUMBER|auto", help="The weight of the nuclear norm.")]
Tol = Annotated[float, typer.Option(help="The relative gap to certify.")]
Backend = Annotated[
    str, typer.Option(metavar="NAME", help="admm, scs, clarabel or another CVXPY solver.")
]
Flip = Annotated[float, typer.Option(help="q: the chance that an answer is wrong.")]
Seed = Annotated[int, typer.Option(min=0, help="The seed of every random choice.")]


def number_or_auto(text: str) -> float | str:
    if text.lower() == "auto":
        return "auto"
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--lam must be a number or auto, not {text!r}.") from None


def column_roles(columns: list[str] | None) -> dict[str, str]:
    roles = {}
    for entry in columns or ():
        role, equals, header = entry.partition("=")
        if not equals:
            raise InputError(f"--column takes ROLE=HEADER, such as person=worker, not {entry!r}.")
        roles[role.strip().lower()] = header
    return roles


def read(files: list[Path], columns: list[str] | None, zero: Any = None, **more: Any) -> Reading:
    """The study that the shared options describe."""
    from cvxclust.readers import read_study

    return read_study(files, columns=column_roles(columns) or None, zero=zero, **more)
