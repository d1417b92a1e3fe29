"""``cvxclust demo``."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from cvxclust.cli.cluster import OUTPUTS, write_results
from cvxclust.cli.folder import Output
from cvxclust.cli.options import Out, Seed
from cvxclust.cli.output import progress, write_csv
from cvxclust.cli.report import PageOptions

SIZES = (140, 90, 58)
CLICKERS = 12
TABLES = ("study", "features", "truth-people")


def demo(out: Out = Path("cvxclust-demo"), seed: Seed = 0) -> None:
    """Simulate a triplet study, and find its groups."""
    from cvxclust.base.scoring import adjusted_rand
    from cvxclust.simulate import Outliers, triplet_study
    from cvxclust.simulate.tables import triplet_tables
    from cvxclust.studies.groups.clustering import cluster

    names = [*OUTPUTS, *(f"{name}.csv" for name in TABLES)]
    output = Output("demo", out, names)
    with output.draft() as folder, progress() as report:
        planted = triplet_study(
            sum(SIZES) + CLICKERS,
            objects=30,
            questions=400,
            groups=SIZES,
            outliers=Outliers(random=CLICKERS),
            seed=seed,
        )
        tables = triplet_tables(planted)
        for name in TABLES:
            write_csv(tables[name], folder / f"{name}.csv")
        study = replace(planted.triplets, name="A simulated triplet study")
        result = cluster(study, seed=seed, progress=report)
        output.certified = result.solution.status.solved
        report("Writing")
        write_results(result, folder, PageOptions(), features=tables["features"].set_index("item"))

    members = planted.labels >= 0
    match = adjusted_rand(planted.labels[members], result.labels[members])
    print(
        f"Simulated groups of {', '.join(map(str, SIZES))} people, each with its own metric on 30 "
        f"objects,\nand {CLICKERS} people who click at random. One answer in ten is a slip.\n\n"
        f"{result}\n\n"
        f"Against the truth: adjusted Rand index {match:.3f}; "
        f"{result.people['outlier'][~members].sum()} of the {CLICKERS} clickers flagged.\n"
        f"Results are in {output.place}. For your own study: cvxclust cluster FILE --out DIR"
    )
    output.finish()
