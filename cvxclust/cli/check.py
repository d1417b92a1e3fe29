"""``cvxclust check``: the cross-check of a study's model, and the diagnosis of a candidate."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from cvxclust.base.errors import CvxclustError
from cvxclust.cli.candidates import CandidateOption, expected_order, read_candidate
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
    candidate: CandidateOption = None,
    *,
    how: HowToRead,
) -> None:
    """Solve a study on every backend and compare the optima, and a candidate of yours."""
    from cvxclust.model.crosscheck import BACKENDS, Solver, compared

    with (
        optional_folder("check", out, [TABLE], [*files, how.labels, candidate]) as folder,
        progress() as report,
    ):
        report("Reading")
        model = model_for(how.read(files).data, number_or_auto(lam), formulation)
        backends: list[Solver] = [*BACKENDS]
        if candidate is not None:
            backends.append(_returning(read_candidate(candidate, model, how.encoding)))
        report("Solving on each backend")
        table, solutions = compared(model, backends, tol, budget)
        if folder:
            write_csv(table, folder / TABLE, index=True)
    print(repr(model)[1:-1])
    print(table)
    if candidate is not None and table.loc["candidate", "status"] == "inaccurate":
        print(f"\n{solutions['candidate'].diagnose().drop(columns='note')}\n")
        print(expected_order(model))
    verdicts = table["agrees"].dropna()
    if not verdicts.all():
        failed = ", ".join(verdicts.index[~verdicts])
        raise CvxclustError(f"No agreement from {failed}: see the table.")
    print("The backends agree." if len(verdicts) else "Nothing was compared: too few backends ran.")


def _returning(values: object) -> Callable[[object], object]:
    """Return a solver that gives these values. Its name is its row's in the table."""

    def candidate(model: object) -> object:
        return values

    return candidate
