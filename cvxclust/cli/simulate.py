"""``cvxclust simulate``."""

from __future__ import annotations

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from cvxclust.base.errors import InputError
from cvxclust.cli.folder import Output
from cvxclust.cli.options import Flip, Out, Seed
from cvxclust.cli.output import write_csv, write_json

if TYPE_CHECKING:
    from cvxclust.simulate.tables import Tables


class Kind(StrEnum):
    TRIPLETS = "triplets"
    VOTES = "votes"
    COMPARISONS = "comparisons"


_TABLES = ("study", "features", "truth-people", "truth-keys", "truth-metrics", "truth-ratings")
_FILES = (*(f"{name}.csv" for name in _TABLES), "simulation.json")
_OUTLIERS = ("random_outliers", "private_outliers", "shared_outliers", "backwards_outliers")
_ALWAYS = ("kind", "people", "flip", "unevenness", "seed")
_POOL = ("questions", "rate")
_GROUPS = ("groups", "smallest", "mismatch", *_OUTLIERS)


def simulate(
    context: typer.Context,
    out: Out,
    kind: Annotated[Kind, Option(case_sensitive=False, help="What people answer.")] = Kind.TRIPLETS,
    people: Annotated[int, Option(help="People, the outliers included.")] = 200,
    objects: Annotated[int, Option(help="Objects to compare.")] = 50,
    questions: Annotated[int, Option(help="Questions in the pool that everybody shares.")] = 300,
    rate: Annotated[float, Option(help="r: the share of the pool that a person answers.")] = 0.5,
    per_person: Annotated[
        int | None, Option(help="Random questions for each person, in place of a pool.")
    ] = None,
    flip: Flip = 0.1,
    groups: Annotated[int, Option(help="Groups, each with its own metric or answer key.")] = 2,
    smallest: Annotated[
        float | None, Option(help="The smallest group's share; by default all are equal.")
    ] = None,
    mismatch: Annotated[float, Option(help="The share of questions that split two groups.")] = 0.3,
    dimensions: Annotated[int, Option(help="Features of each object, for triplets.")] = 6,
    rank: Annotated[int, Option(help="The rank of the ratings, for comparisons.")] = 5,
    zipf: Annotated[float, Option(help="How unequally often items are compared.")] = 0.0,
    unevenness: Annotated[float, Option(help="Sigma of the log of how much people answer.")] = 0.0,
    random_outliers: Annotated[int, Option(help="People who answer at random.")] = 0,
    private_outliers: Annotated[int, Option(help="People with a metric of their own.")] = 0,
    shared_outliers: Annotated[int, Option(help="People who share one odd metric.")] = 0,
    backwards_outliers: Annotated[int, Option(help="People who answer backwards.")] = 0,
    seed: Seed = 0,
) -> None:
    """Write a planted study and its truth."""
    settings = _settings_in_use(context, kind, per_person is None)
    with Output("simulate", out, _FILES).draft() as folder:
        tables, reached = _plant(settings)
        if tables["study"].empty:
            raise InputError(f"Nobody drew an answer at rate {rate}. Raise --rate or --questions.")
        for name, table in tables.items():
            write_csv(table, folder / f"{name}.csv")
        write_json({"settings": settings, **reached}, folder / "simulation.json")
    print(f"{len(tables['study']):,} answers by {people:,} people are in {out / 'study.csv'}.")
    print(f"Beside it: {', '.join(f'{name}.csv' for name in tables if name != 'study')}.")
    command = "rank" if kind is Kind.COMPARISONS else "cluster"
    print(f"Analyse it with: cvxclust {command} {out / 'study.csv'} --out DIR")


def _settings_in_use(context: typer.Context, kind: Kind, pooled: bool) -> dict[str, Any]:
    """The options that this kind of study reads. Any other that was typed is refused."""
    used = {
        Kind.TRIPLETS: ("objects", "dimensions", *_GROUPS, *(_POOL if pooled else ["per_person"])),
        Kind.VOTES: (*_GROUPS, *_POOL),
        Kind.COMPARISONS: ("objects", "per_person", "rank", "zipf"),
    }[kind]
    for name in sorted(context.params.keys() - {"out", *_ALWAYS, *used}):
        source = context.get_parameter_source(name)
        if source is not None and source.name != "DEFAULT":
            clash = "--per-person" if name in _POOL and not pooled else f"--kind {kind}"
            raise InputError(f"--{name.replace('_', '-')} has no use with {clash}. Leave it out.")
    return {name: context.params[name] for name in (*_ALWAYS, *used)} | {"kind": kind}


def _plant(settings: dict[str, Any]) -> tuple[Tables, dict[str, float]]:
    from cvxclust.base.arguments import check_count
    from cvxclust.simulate import Outliers, comparison_study, planted_matrix, tables, triplet_study
    from cvxclust.simulate.population import sizes_from_smallest

    options = dict(settings)
    kind, people = options.pop("kind"), options.pop("people")
    check_count("people", people)
    if kind is Kind.COMPARISONS:
        items, each = options.pop("objects"), options.pop("per_person")
        rated = comparison_study(people, items, per_user=100 if each is None else each, **options)
        return tables.comparison_tables(rated), {}

    counts = [options.pop(name) for name in _OUTLIERS]
    options["outliers"] = Outliers(*counts)
    members, smallest = people - sum(counts), options.pop("smallest")
    options["groups"] = sizes_from_smallest(members, options["groups"], smallest)
    if kind is Kind.VOTES:
        return tables.vote_tables(planted_matrix(people, **options)), {}
    study = triplet_study(people, **options)
    return tables.triplet_tables(study), {"mismatch_reached": study.mismatch}
