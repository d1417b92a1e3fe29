"""``cvxclust plan``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from cvxclust.cli.folder import optional_folder
from cvxclust.cli.options import Flip, Seed
from cvxclust.cli.output import progress, write_csv

if TYPE_CHECKING:
    from cvxclust.sweeps.planning import Plan


def plan(
    flip: Flip = 0.1,
    mismatch: Annotated[float, Option(help="The share of questions that split two groups.")] = 0.3,
    smallest: Annotated[
        float | None, Option(help="The smallest group's share; by default all are equal.")
    ] = None,
    groups: Annotated[int, Option(help="Groups. The theorem covers two.")] = 2,
    people: Annotated[str | None, Option(metavar="N,...", help="People in the study.")] = None,
    questions: Annotated[str | None, Option(metavar="N,...", help="Questions in the pool.")] = None,
    answers: Annotated[str | None, Option(metavar="N,...", help="Answers a person.")] = None,
    trials: Annotated[int, Option(help="Simulated studies at each size.")] = 20,
    confidence: Annotated[float, Option(help="The share of them that must succeed.")] = 0.9,
    seed: Seed = 0,
    workers: Annotated[int | None, Option(help="Processes; by default one a core.")] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="A folder for the table and its plot.")
    ] = None,
) -> None:
    """Find how many people, questions and answers a study needs.

    Give two of --people, --questions and --answers, and the plan finds the third. With fewer, it
    compares some usual sizes.
    """
    from cvxclust.sweeps import planning
    from cvxclust.sweeps.cells import parse_axis

    def counts(name: str, text: str | None) -> list | None:
        return None if text is None else parse_axis(f"--{name}", text)

    with optional_folder("plan", out, ("plan.csv", "plan.png")) as folder, progress() as report:
        found = planning.plan(
            flip=flip,
            mismatch=mismatch,
            smallest=smallest,
            groups=groups,
            people=counts("people", people),
            questions=counts("questions", questions),
            answers=counts("answers", answers),
            trials=trials,
            confidence=confidence,
            seed=seed,
            workers=workers,
            progress=lambda done, total: report(f"Planned {done} of {total} designs"),
        )
        if folder:
            from cvxclust.sweeps.plots import plan_figure

            write_csv(found.table, folder / "plan.csv")
            plan_figure(found).savefig(folder / "plan.png", dpi=130)
    print(found, "", *_notes(found), sep="\n")
    print(f"In {out}: plan.csv, plan.png." if out else "Add --out DIR to save this, with a plot.")


def _notes(found: Plan) -> list[str]:
    table, assumed = found.table, found.assumptions
    trials = f"in {assumed.successes} of {assumed.trials} trials"
    notes = [
        "theorem:          where Theorem III.1 has a window for lambda; it is asymptotic",
        f"simulated:        99.9% of everybody's true answers are recovered, {trials}",
        f"simulated_groups: 95% of people are put in the right group, {trials}",
    ]
    if assumed.groups != 2:
        notes.append("The theorem covers two groups, so it gives no figure here.")
    elif table["theorem"].isna().any():
        notes.append(f"theorem -: the window for lambda is empty at any number of {found.unknown}.")
    if table[["simulated", "simulated_groups"]].isna().any(axis=None):
        notes.append(f"simulated -: no number of {found.unknown} in the searched range is enough.")
        if found.unknown == "people":
            notes.append("More people do not make up for too few answers from each of them.")
    top = table["searched"].str.split("-").str[1].astype(int)
    if found.unknown == "questions" and table["simulated_groups"].eq(top).any():
        notes.append("A figure at the top of the searched range means at least that many.")
    sign = -1 if found.unknown == "questions" else 1
    harder = (sign * table["simulated"] > sign * table["theorem"]) | table["simulated"].isna()
    if (harder & table["theorem"].notna()).any():
        notes.append("Where the simulation asks for more than the theorem, trust the simulation.")
    return notes
