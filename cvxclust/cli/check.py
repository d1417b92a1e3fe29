"""``cvxclust check``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from cvxclust.base.errors import CvxclustError
from cvxclust.cli.folder import optional_folder
from cvxclust.cli.models import Program, ProgramOption, model_for
from cvxclust.cli.options import Files, Lam, Tol, number_or_auto
from cvxclust.cli.output import progress, write_csv
from cvxclust.cli.reading import HowToRead, reads_study

TABLE = "cross_check.csv"


@reads_study
def check(
    files: Files,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help=f"Also write {TABLE}.")] = None,
    formulation: ProgramOption = Program.AUTO,
    lam: Lam = "auto",
    tol: Tol = 1e-4,
    budget: Annotated[float, typer.Option(help="Seconds allowed to each backend.")] = 120.0,
    *,
    how: HowToRead,
) -> None:
    """Solve a study on every backend and compare the optima."""
    from cvxclust.model.crosscheck import cross_check

    with (
        optional_folder("check", out, [TABLE], [*files, how.labels]) as folder,
        progress() as report,
    ):
        report("Reading")
        model = model_for(how.read(files).data, number_or_auto(lam), formulation)
        report("Solving on each backend")
        table = cross_check(model, tol=tol, budget=budget)
        if folder:
            write_csv(table, folder / TABLE, index=True)
    print(repr(model)[1:-1])
    shown = table.drop(columns="note").astype(object)
    shown[shown.isna()] = "-"
    print(shown.to_string(float_format="{:.8g}".format))
    for backend, note in table["note"].items():
        if note:
            print(f"{backend}: {note}")
    verdicts = table["agrees"].dropna()
    if not verdicts.all():
        failed = ", ".join(verdicts.index[~verdicts])
        raise CvxclustError(f"No agreement from {failed}: see the table.")
    print("The backends agree." if len(verdicts) else "Nothing was compared: too few backends ran.")
