"""Arguments and options that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from cvxclust.base.errors import InputError

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="The study's files.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")]
Lam = Annotated[str, typer.Option(metavar="NUMBER|auto", help="The weight of the nuclear norm.")]
Tol = Annotated[float, typer.Option(help="The relative gap to certify.")]
Backend = Annotated[
    str, typer.Option(metavar="NAME", help="auto, admm, scs, clarabel or another CVXPY solver.")
]
Flip = Annotated[float, typer.Option(help="q: the chance that an answer is wrong.")]
Seed = Annotated[int, typer.Option(min=0, help="The seed of every random choice.")]


def number_or_auto(text: str) -> float | str:
    """Return the value of ``--lam``. The factory checks a number's range."""
    if text.lower() == "auto":
        return "auto"
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--lam must be a number or auto, not {text!r}.") from None
