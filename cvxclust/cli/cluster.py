"""``cvxclust cluster``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cvxclust.cli.folder import Output
from cvxclust.cli.options import (
    Backend,
    Files,
    Lam,
    Out,
    Seed,
    Tol,
    number_or_auto,
)
from cvxclust.cli.output import print_account, progress, write_csv, write_json
from cvxclust.cli.reading import HowToRead, reads_study
from cvxclust.cli.report import (
    GROUP_OUTPUTS,
    Features,
    Figures,
    Format,
    NamePeople,
    PageOptions,
    about_sharing,
    describe_groups,
    features_for,
)

if TYPE_CHECKING:
    import pandas as pd

    from cvxclust.readers import Reading
    from cvxclust.studies.groups.result import Clustering

OUTPUTS = (
    "people.csv",
    "keys.csv",
    "orders.csv",
    "kkt.csv",
    "summary.json",
    "fit.json",
    "predictions.csv",
    *GROUP_OUTPUTS,
)


@reads_study
def cluster(
    files: Files,
    out: Out,
    clusters: Annotated[
        int | None, typer.Option(metavar="K", help="The number of groups. By default it is chosen.")
    ] = None,
    predict: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Questions whose answers to predict.")
    ] = None,
    features: Features = None,
    method: Annotated[
        str, typer.Option(metavar="auto|metric|pairs", help="Metric clustering or the pair model.")
    ] = "auto",
    lam: Lam = "auto",
    backend: Backend = "auto",
    tol: Tol = 1e-4,
    seed: Seed = 0,
    figures: Figures = Format.SVG,
    name_people: NamePeople = False,
    *,
    how: HowToRead,
) -> None:
    """Find the groups of people in a study of triplets, votes or comparisons."""
    from cvxclust.studies.groups import clustering
    from cvxclust.studies.report.wording import about_wording

    weight, page = number_or_auto(lam), PageOptions(figures, name_people)
    output = Output("cluster", out, OUTPUTS, [*files, predict, features, how.labels])
    with output.draft() as folder, progress() as report:
        report("Reading")
        reading = how.read(files)
        study = reading.data
        queries = None if predict is None else how.queries(predict, study)
        described = features_for(study, features, how.encoding)
        result = clustering.cluster(
            study,
            clusters,
            lam=weight,
            method=method.lower(),
            backend=backend,
            tol=tol,
            seed=seed,
            progress=report,
        )
        output.certified = result.solution.status.solved
        report("Writing")
        write_results(result, folder, page, reading, described)
        if queries is not None:
            write_csv(result.predict(queries), folder / "predictions.csv")
    print_account(reading)
    print(result)
    if advice := about_wording(study):
        print(advice)
    print(f"Results are in {output.place}\n{about_sharing(page)}")
    output.finish()


def write_results(
    result: Clustering,
    folder: Path,
    page: PageOptions,
    reading: Reading | None = None,
    features: pd.DataFrame | None = None,
) -> None:
    """Write those of ``OUTPUTS`` that apply, but for the predictions."""
    people, summary = result.people, result.summary()
    if reading is not None:
        summary["reading"] = {
            "layout": reading.layout,
            "account": reading.account.to_dict("records"),
        }
        if reading.quality is not None:
            people = people.join(reading.quality.drop(columns="responses"), on="person")
    write_csv(people.round(4), folder / "people.csv")
    write_csv(result.keys, folder / "keys.csv", index=True)
    if result.orders is not None:
        write_csv(result.orders.round(4), folder / "orders.csv")
    write_csv(result.solution.kkt(), folder / "kkt.csv", index=True)
    summary |= describe_groups(result, folder, reading, features, page)
    write_json(summary, folder / "summary.json")
    result.fit.save(folder / "fit.json")
