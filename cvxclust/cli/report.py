"""report.html, and the tables of ``cluster`` that describe each group."""

from __future__ import annotations

from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from cvxclust.base.errors import InputError
from cvxclust.cli.output import write_csv

if TYPE_CHECKING:
    import pandas as pd

    from cvxclust.base.observations import Study
    from cvxclust.readers import Reading
    from cvxclust.studies.groups.result import Clustering

REPORT = "report.html"
FIGURES = "figures"
GROUP_OUTPUTS = (REPORT, FIGURES, "counts.csv", "questions.csv", "embeddings.csv", "metrics.csv")


class Format(StrEnum):
    SVG = "svg"
    PDF = "pdf"
    PNG = "png"


Figures = Annotated[
    Format, typer.Option(case_sensitive=False, help="The format of the files in figures/.")
]
NamePeople = Annotated[
    bool,
    typer.Option(
        "--name-people", help="List people by id in the report, and show even the smallest groups."
    ),
]
Features = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The items' features, to learn each group's metric."),
]


class PageOptions(NamedTuple):
    figures: str = Format.SVG
    name_people: bool = False


def features_for(
    study: Study, path: Path | None, encoding: str | None = None
) -> pd.DataFrame | None:
    """Read and check ``--features`` before the analysis, so that a refusal comes at once."""
    from cvxclust.base.observations import Triplets
    from cvxclust.readers import read_features
    from cvxclust.studies.descriptions.metrics import checked_features

    if path is None:
        return None
    if not isinstance(study, Triplets):
        raise InputError("--features goes with triplets, and these are not. Leave it out.")
    return checked_features(read_features(path, study.items, encoding=encoding), study.items)


def describe_groups(
    result: Clustering,
    folder: Path,
    reading: Reading | None,
    features: pd.DataFrame | None,
    page: PageOptions,
) -> dict[str, Any]:
    """Write ``GROUP_OUTPUTS``, those that apply, and return what they add to summary.json."""
    from cvxclust.base.observations import Triplets
    from cvxclust.studies.descriptions.beliefs import Beliefs

    summary, metrics, texts = {}, None, result.study.texts
    counts = Beliefs.of(result.study, result.labels).frame()
    write_csv(with_texts(counts, texts), folder / "counts.csv", index=True)
    if result.clusters > 1:
        write_csv(
            with_texts(result.separating_questions.round(4), texts),
            folder / "questions.csv",
            index=True,
        )
    if isinstance(result.study, Triplets):
        write_csv(result.embeddings.points.round(4), folder / "embeddings.csv", index=True)
    if features is not None:
        metrics = result.metrics(features)
        write_csv(metrics.frame(), folder / "metrics.csv", index=True, float_format="%.8g")
        summary["metrics"] = metrics.summary().reset_index().to_dict("records")
    return summary | write_report(folder, page, result, reading, metrics)


def with_texts(table: pd.DataFrame, texts: Mapping[str, str]) -> pd.DataFrame:
    """A table of ids, with a last column for their wording if the study has any."""
    if not texts or table.index.nlevels > 1:
        return table
    return table.assign(text=[texts.get(str(name), "") for name in table.index])


def write_report(folder: Path, page: PageOptions, *contents: Any) -> dict[str, Any]:
    """Write the page and its figures, and return what they add to summary.json.

    ``contents`` are the arguments of ``make_report``.
    """
    from cvxclust.studies.report import make_report

    report = make_report(*contents, name_people=page.name_people)
    report.save(folder / REPORT)
    report.save_figures(folder / FIGURES, page.figures)
    return {"safe_to_pass_on": [REPORT, FIGURES] if report.shareable else []}


def about_sharing(page: PageOptions) -> str:
    """Which of a run's files are safe to pass on."""
    others = "The other files may hold people's ids and answers: keep them private."
    if not page.name_people:
        return f"{REPORT} and {FIGURES}/ name nobody, and are safe to pass on. {others}"
    return f"No file is safe to pass on: {REPORT} names people, as asked. {others}"
