"""``cvxclust assign``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from cvxclust.cli.folder import Output
from cvxclust.cli.options import Files, Out
from cvxclust.cli.output import print_account, write_csv
from cvxclust.cli.reading import HowToRead, reads_study

OUTPUT = "assigned.csv"


@reads_study
def assign(
    fit: Annotated[
        Path, typer.Argument(metavar="FIT", help="The folder of an earlier run, or its fit.json.")
    ],
    files: Files,
    out: Out,
    *,
    how: HowToRead,
) -> None:
    """Put new people into the groups that cluster found."""
    from cvxclust.studies.groups.fit import load_fit

    with Output("assign", out, [OUTPUT], [fit, *files, how.labels]).draft() as folder:
        saved, reading = load_fit(fit), how.read(files)
        people = saved.assign(reading)
        write_csv(people.round(4), folder / OUTPUT)
    print_account(reading)
    print(f"{people['answers'].sum():,} of {len(reading.data):,} answers are known to the fit.")
    for number, size in people["cluster"].value_counts().sort_index().items():
        print(f"  {'unassigned' if number < 0 else f'cluster {number}'}: {size:,} people")
    print(f"  outliers among them: {people['outlier'].sum():,}\nResults are in {out / OUTPUT}")
    print("That file gives people's ids and groups: keep it private.")
