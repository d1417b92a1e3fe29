"""``cvxclust verify``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from cvxclust.base.errors import InputError
from cvxclust.cli.folder import optional_folder
from cvxclust.cli.models import Program, ProgramOption, model_for
from cvxclust.cli.options import Backend, Lam, Tol, number_or_auto
from cvxclust.cli.output import progress, write_csv
from cvxclust.cli.reading import HowToRead, reads_study

if TYPE_CHECKING:
    from cvxclust.base.observations import Comparisons, Triplets, Votes
    from cvxclust.exact.proof import Proof

PROOF, PEOPLE = "proof.json", "proof-people.csv"
EXIT_CODES = {"proved": 0, "refuted": 3, "undecided": 4}


@reads_study
def verify(
    context: typer.Context,
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help="The study's files.")
    ] = None,
    proof: Annotated[
        Path | None, Option(metavar="FILE", help="Check this proof file again, with no solver.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help=f"Write {PROOF} and {PEOPLE}.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier proof.")] = False,
    formulation: ProgramOption = Program.AUTO,
    lam: Lam = "auto",
    backend: Backend = "admm",
    tol: Tol = 1e-4,
    clusters: Annotated[
        int | None, Option(metavar="K", help="Also find the best K groups by brute force.")
    ] = None,
    max_iter: Annotated[
        int | None, Option(min=1, help="Polishing iterations; by default from the size.")
    ] = None,
    *,
    how: HowToRead,
) -> None:
    """Solve a study and prove the answer beyond floating point, or check a proof file.

    The exit code is 0 for proved, 3 for refuted and 4 for undecided.
    """
    if proof is not None:
        _finish(_recheck(proof, context))
    if not files:
        raise InputError("Name the study's file, or a proof to check with --proof FILE.")
    _refuse_proofs(files)
    if out and (out / PROOF).exists() and not overwrite:
        raise InputError(f"{out / PROOF} exists. Choose another --out, or add --overwrite.")

    from cvxclust.exact import prover

    with optional_folder("verify", out, [PROOF, PEOPLE], files) as folder, progress() as report:
        report("Reading")
        weight = number_or_auto(lam)
        model = model_for(_within_limits(how.read(files).data), weight, formulation)
        prover.require_verifiable(model, clusters)
        report("Solving")
        solution = model.solve(backend, tol=tol)
        report("Proving")
        found = prover.verify(
            solution,
            clusters=clusters,
            max_iter=max_iter,
            callback=lambda record: report(f"Proving: polishing step {record.iteration:,}"),
        )
        if folder:
            found.save(folder / PROOF)
            write_csv(found.people().rename_axis("person"), folder / PEOPLE, index=True)
    _finish(found, f"Check it again with: cvxclust verify --proof {out / PROOF}" if out else "")


def _within_limits(study: Votes | Triplets | Comparisons) -> Votes | Comparisons:
    """Refuse a large study before the automatic lambda is paid for."""
    from cvxclust.base.observations import Comparisons
    from cvxclust.exact.limits import require_provable

    if isinstance(study, Comparisons):
        require_provable((len(study.users), len(study.items)), len(study))
        return study
    votes = study.votes()
    require_provable((len(votes.people), len(votes.questions)))
    return votes


def _recheck(path: Path, context: typer.Context) -> Proof:
    from cvxclust.exact.proof import check_proof

    for name, value in context.params.items():
        source = context.get_parameter_source(name)
        if name != "proof" and value and source and source.name == "COMMANDLINE":
            given = "FILE" if name == "files" else f"--{name.replace('_', '-')}"
            raise InputError(
                f"--proof checks a file that holds its own instance, so it takes no {given}. "
                "To write a proof, use: cvxclust verify FILE --out DIR"
            )
    return check_proof(path)


def _refuse_proofs(files: list[Path]) -> None:
    for path in files:
        if path.is_file():
            with path.open("rb") as file:
                if b'"cvxclust-proof"' in file.read(64):
                    raise InputError(f"{path} is a proof. Use: cvxclust verify --proof {path}")


def _finish(proof: Proof, note: str = "") -> None:
    print("\n".join(filter(None, [repr(proof), f"Outcome: {proof.outcome}", note])))
    raise typer.Exit(EXIT_CODES[proof.outcome])
