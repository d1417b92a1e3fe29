"""``cvxclust rank``."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cvxclust.base.plurals import counted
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
    FIGURES,
    REPORT,
    Figures,
    Format,
    NamePeople,
    PageOptions,
    about_sharing,
    with_texts,
    write_report,
)

if TYPE_CHECKING:
    from cvxclust.studies.ranking.result import Ranking

LARGE_TABLES = ("top-items.csv", "user-factors.csv", "item-factors.csv")
TABLES = ("order.csv", "ratings.csv", *LARGE_TABLES, "users.csv", "kkt.csv", "predictions.csv")
OUTPUTS = (*TABLES, "summary.json", REPORT, FIGURES)
MAX_RATINGS = 25_000_000  # About 200 MB of text.
TOP_ITEMS = 10


@reads_study
def rank(
    files: Files,
    out: Out,
    predict: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Rows of user, left, right to predict.")
    ] = None,
    lam: Lam = "auto",
    eta: Annotated[float, typer.Option(help="The top of the ratings' scale.")] = 5.0,
    per_user: Annotated[
        int, typer.Option(min=1, help="The most comparisons to draw from one user's ratings.")
    ] = 400,
    backend: Backend = "auto",
    tol: Tol = 1e-4,
    seed: Seed = 0,
    figures: Figures = Format.SVG,
    name_people: NamePeople = False,
    *,
    how: HowToRead,
) -> None:
    """Rate every item for every user, from comparisons, rankings or ratings."""
    import numpy as np

    from cvxclust.base.arguments import positive
    from cvxclust.studies.ranking.study import rank_study

    weight, eta = number_or_auto(lam), positive("--eta", eta)
    page = PageOptions(figures, name_people)
    output = Output("rank", out, OUTPUTS, [*files, predict, how.labels])
    with output.draft() as folder, progress() as report:
        report("Reading")
        reading = how.read(files, kind="comparisons", per_user=per_user, seed=seed)
        queries = predict and how.queries(predict, reading.data)
        result = rank_study(
            reading.data, weight, backend=backend, tol=tol, seed=seed, progress=report
        )
        output.certified = result.solution.status.solved
        report("Writing")
        summary = {"version": 2, **result.summary(), "eta": eta, "seed": seed}
        summary["input"] = {"layout": reading.layout, "account": reading.account.to_dict("records")}
        if queries:
            assert queries.left is not None and queries.right is not None
            leads = result.lead(queries.person, queries.left, queries.right)
            write_csv(queries.filled(leads), folder / "predictions.csv")
            empty = int(np.isnan(leads).sum())
            summary["predictions"] = {"rows": len(leads), "empty": empty, "method": result.method}
            if empty:
                summary["warnings"].append(
                    f"{empty:,} of {len(leads):,} predictions are empty: no comparison connects "
                    "that user and those items."
                )
        summary["warnings"] += _write_ratings(result, eta, folder)
        write_csv(with_texts(result.order.round(4), result.texts), folder / "order.csv", index=True)
        write_csv(result.people.rename(columns={"person": "user"}).round(4), folder / "users.csv")
        write_csv(result.solution.kkt(), folder / "kkt.csv", index=True)
        summary |= write_report(folder, page, result, reading)
        write_json(summary, folder / "summary.json")

    print_account(reading)
    _show(result)
    for warning in summary["warnings"]:
        print(f"Warning: {warning}", file=sys.stderr)
    print(f"The results are in {output.place}.\n{about_sharing(page)}")
    output.finish()


def _write_ratings(result: Ranking, eta: float, folder: Path) -> list[str]:
    """ratings.csv, or the tables that stand in for it and a sentence that says so."""
    import pandas as pd

    users, items = result.comparisons.shape
    if users * items <= MAX_RATINGS:
        ratings = result.ratings(1.0).round(7) * eta  # Rounded against the scale, whatever its top.
        write_csv(ratings, folder / "ratings.csv", index=True, float_format="%.7g")
        return []
    left, right, offsets = result.factors
    names, links = [f"factor_{k + 1}" for k in range(result.factors.rank)], result.connections
    by_user = pd.DataFrame(left, result.users, names).drop(result.users[links.idle_users])
    by_item = pd.DataFrame(right, result.items, names).assign(offset=offsets)
    by_item = by_item.drop(result.items[links.idle_items])
    tables = result.top_items(TOP_ITEMS).set_index("user"), by_user, by_item
    for name, table in zip(LARGE_TABLES, tables, strict=True):
        write_csv(table, folder / name, index=True, float_format="%.7g")
    return [
        f"ratings.csv was not written: it would hold {users * items:,} numbers. top-items.csv has "
        f"each user's best {TOP_ITEMS} items. Any other score is the item's offset plus the sum of "
        "the products of the factors in user-factors.csv and item-factors.csv."
    ]


def _show(result: Ranking) -> None:
    from cvxclust.studies.ranking.result import NAMES
    from cvxclust.studies.report.wording import about_wording

    solution, table = result.solution, result.accuracy
    print(f"{result.headline} {result.about_tastes}".rstrip())
    print(
        f"{counted(len(result.users), 'user')} x {len(result.items):,} items. "
        "The convex program at lambda "
        f"{solution.model.lam:.4g} is {solution.status}, with a gap of {solution.gap:.1e}."
    )
    if count := table["comparisons"].max():
        print(f"Accuracy on {count:,} held-out comparisons{' of hidden items' * result.implied}:")
        for method, row in table.iterrows():
            name, error = NAMES[method], 100 * row["standard_error"]
            print(f"  {name:<21}{row['held_out']:7.1%} +- {error:.1f}")
    print(*result.reasons, sep="\n")
    if advice := about_wording(result):
        print(advice)
