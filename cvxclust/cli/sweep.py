"""``cvxclust sweep``."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Option

from cvxclust.base.errors import InputError
from cvxclust.cli.folder import Output
from cvxclust.cli.options import Out, Seed
from cvxclust.cli.output import progress, write_csv

if TYPE_CHECKING:
    from pathlib import Path

    import pandas as pd

STORE = "sweep.sqlite"
_FILES = ("results.csv", "shares.csv", "phases.png")


def _axis(meaning: str) -> object:
    return Option(metavar="AXIS", help=meaning)


def sweep(
    out: Out,
    rate: Annotated[str, _axis("r: the share of questions answered.")] = "0.1:1:0.1",
    flip: Annotated[str, _axis("q: the chance that an answer is wrong.")] = "0:0.4:0.1",
    mismatch: Annotated[str, _axis("The share of questions that split two groups.")] = "0.3",
    people: Annotated[str, _axis("People.")] = "200",
    questions: Annotated[str, _axis("Triplets in the shared pool.")] = "200",
    objects: Annotated[str, _axis("Objects that the triplets are drawn from.")] = "50",
    groups: Annotated[str, _axis("Groups.")] = "2",
    smallest: Annotated[str | None, _axis("The smallest group's share; by default equal.")] = None,
    method: Annotated[
        str, Option(metavar="NAME,...", help="Any of default, paper, svd, ceiling and oracle.")
    ] = "default",
    trials: Annotated[int, Option(min=1, help="Planted studies at each point.")] = 5,
    seed: Seed = 0,
    workers: Annotated[int | None, Option(help="Local processes; by default one a core.")] = None,
    dask: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler to run on instead.")
    ] = None,
) -> None:
    """Measure recovery over a grid of planted studies.

    An AXIS is a number, a list (0.1,0.2) or START:STOP:STEP. Results are saved as they arrive: run
    the same command again to resume, or a larger grid to extend.
    """
    from cvxclust import sweeps
    from cvxclust.sweeps.cells import parse_axis
    from cvxclust.sweeps.methods import read_cell
    from cvxclust.sweeps.runner import check_workers
    from cvxclust.sweeps.store import damaged

    typed = {"people": people, "questions": questions, "objects": objects, "groups": groups}
    typed |= {"mismatch": mismatch, "rate": rate, "flip": flip}
    axes = {name: parse_axis(f"--{name}", text) for name, text in typed.items()}
    shares = None if smallest is None else parse_axis("--smallest", smallest)
    methods = list(dict.fromkeys(name.strip().lower() for name in method.split(",")))
    cells = sweeps.grid(trial=range(trials), **axes, smallest=shares, method=methods, seed=seed)
    for cell in cells[: len(cells) // trials]:
        read_cell(cell)
    check_workers(workers, dask)

    out.mkdir(parents=True, exist_ok=True)
    with Output("sweep", out, _FILES).draft() as folder, progress(len(cells)) as report:
        counts = []

        def show(done: int, total: int) -> None:
            counts.append(done)
            report(f"{done:,} of {total:,} cells", done)

        try:
            results = sweeps.sweep(
                sweeps.recovery, cells, out / STORE, workers=workers, dask=dask, progress=show
            )
        except KeyboardInterrupt:
            print("Stopped. Finished cells are saved; the same command resumes.", file=sys.stderr)
            raise
        if results.reindex(columns=["recovered", "wrong"]).isna().any(axis=None):
            raise damaged(out / STORE, "a result is incomplete")
        _write(results, [*axes, "smallest", "method"], folder)
    print(f"{len(cells):,} cells: {len(cells) - counts[0]:,} run now, {counts[0]:,} from {STORE}.")
    for name, recovered in results.groupby("method", sort=False)["recovered"]:
        print(f"  {name}: {recovered.sum():,} of {len(recovered):,} recovered")
    print(f"In {out}: {', '.join(name for name in _FILES if (out / name).exists())}.")


def _write(results: pd.DataFrame, settings: list[str], folder: Path) -> None:
    from cvxclust.sweeps.plots import phase_diagram

    write_csv(results, folder / "results.csv")
    points = results.groupby(settings, sort=False, dropna=False)
    shares = points.agg(
        trials=("trial", "size"), recovered=("recovered", "mean"), wrong=("wrong", "mean")
    )
    write_csv(shares, folder / "shares.csv", index=True)
    try:
        phase_diagram(results).savefig(folder / "phases.png", dpi=130)
    except InputError as too_many_panels:
        print(f"No figure. {too_many_panels}", file=sys.stderr)
