"""``cvxclust check``."""

from __future__ import annotations

from typing import Annotated

import typer

from cvxclust.cli.options import Columns, Files, Lam, Tol, Zero, read


def check(
    files: Files,
    lam: Lam = "auto",
    tol: Tol = 1e-4,
    budget: Annotated[float, typer.Option(help="Seconds allowed to each backend.")] = 120.0,
    column: Columns = None,
    zero: Zero = None,
) -> None:
    """Solve a study on every backend and compare the optima."""
    read(files, column, zero)
