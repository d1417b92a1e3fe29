"""``cvxclust verify``: solve a study and prove the answer, or check a proof file again."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from cvxclust.base.errors import InputError
from cvxclust.cli.candidates import CandidateOption, expected_order, read_candidate
from cvxclust.cli.folder import optional_folder
from cvxclust.cli.models import Program, ProgramOption, model_for
from cvxclust.cli.options import Backend, Lam, Tol, number_or_auto
from cvxclust.cli.output import progress, write_csv
from cvxclust.cli.reading import HowToRead, reads_study

if TYPE_CHECKING:
    from cvxclust.base.linalg.factors import Array
    from cvxclust.base.observations import Comparisons, Triplets, Votes
    from cvxclust.exact.checker import instance
    from cvxclust.exact.proof import Proof
    from cvxclust.model.model import Model

PROOF, PEOPLE = "proof.json", "proof-people.csv"
EXIT_CODES = {"proved": 0, "refuted": 3, "undecided": 4}


@reads_study
def verify(
    context: typer.Context,
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help="The study's files.")
    ] = None,
    proof: Annotated[
        Path | None, Option(metavar="FILE", help="Check this proof, and that it is about any FILE.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help=f"Write {PROOF} and {PEOPLE}.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier proof.")] = False,
    formulation: ProgramOption = Program.AUTO,
    lam: Lam = "auto",
    backend: Backend = "auto",
    tol: Tol = 1e-4,
    clusters: Annotated[
        int | None, Option(metavar="K", help="Also find the best K groups by brute force.")
    ] = None,
    max_iter: Annotated[
        int | None, Option(min=1, help="Polishing iterations; by default from the size.")
    ] = None,
    candidate: CandidateOption = None,
    *,
    how: HowToRead,
) -> None:
    """Solve a study and prove the answer beyond floating point, or check a proof file.

    The exit code is 0 for proved, 3 for refuted and 4 for undecided.
    """
    if proof is not None:
        _finish(*_recheck(proof, files, tol, how, context))
    if not files:
        raise InputError("Name the study's file, or a proof to check with --proof FILE.")
    _refuse_proofs(files)
    if candidate is not None and "backend" in _typed(context):
        raise InputError("--candidate takes the place of a solve, so it takes no --backend.")
    if out and (out / PROOF).exists() and not overwrite:
        raise InputError(f"{out / PROOF} exists. Choose another --out, or add --overwrite.")

    from cvxclust.exact import prover
    from cvxclust.model.certify import certify

    inputs = [*files, how.labels, candidate]
    with optional_folder("verify", out, [PROOF, PEOPLE], inputs) as folder, progress() as report:
        report("Reading")
        weight = number_or_auto(lam)
        model = model_for(_within_limits(how.read(files).data), weight, formulation)
        prover.require_verifiable(model, clusters)
        report("Solving")
        if candidate is None:
            solution = model.solve(backend, tol=tol)
        else:
            solution = certify(model, read_candidate(candidate, model, how.encoding), tol=tol)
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
    notes = [expected_order(model)] if candidate and found.outcome == "refuted" else []
    if out:
        looser = f" --tol {tol!r}" if tol > 1e-4 else ""
        notes.append(f"Check it again with: cvxclust verify --proof {out / PROOF}{looser}")
    _finish(found, *notes)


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


def _typed(context: typer.Context) -> list[str]:
    """Return the options that the user gave."""
    sources = ((name, context.get_parameter_source(name)) for name in context.params)
    return [name for name, source in sources if source and source.name == "COMMANDLINE"]


def _recheck(
    path: Path, files: list[Path] | None, tol: float, how: HowToRead, context: typer.Context
) -> tuple[Proof, str]:
    """Check a proof file, and that it is about any study that is named. Return it and a note."""
    from cvxclust.exact.proof import check_proof

    taken = {"proof", "files", "tol", *(vars(how) if files else ())}
    for name in (name for name in _typed(context) if name not in taken):
        raise InputError(
            f"--proof checks a file that holds its own instance, so it takes no "
            f"--{name.replace('_', '-')}. To write a proof, use: cvxclust verify FILE --out DIR"
        )
    proof = check_proof(path, tol=tol)
    if not files:
        return proof, ""
    _refuse_proofs(files)
    model = _model_of_proof(_within_limits(how.read(files).data), proof)
    names = ", ".join(map(str, files))
    if model is None or not proof.is_about(model):
        raise InputError(
            f"{path} is not about {names}: its data differ, or it is of a model that this command "
            "does not make. For such a model, use check_proof(path).is_about(model) in Python."
        )
    return proof, f"It is about {names}."


def _model_of_proof(study: Votes | Comparisons, proof: Proof) -> Model | None:
    """Return the study's model at the proof's own weights, unless they cannot be that study's.

    The automatic weights depend on the release, so they are read from the proof.
    """
    from cvxclust.base.observations import Comparisons
    from cvxclust.exact.documents import program_of
    from cvxclust.formulations.one_bit.factory import one_bit
    from cvxclust.formulations.outliers.merge import outlier_merge

    lam, program = proof.subject.lam or 0.0, program_of(proof.document)
    try:
        if isinstance(study, Comparisons):
            ridges = (term.rule.curvature for term in program.terms if term.atom == "Nuclear")
            return one_bit(study, lam, mu=float(next(ridges, 0.0)))
        if proof.subject.name == "outlier_merge":
            return outlier_merge(study, lam, _gamma(program))
        return model_for(study, lam)
    except InputError:
        return None


def _gamma(program: instance.Program) -> Array:
    """Return the weights of the rows' norms. A person who has none may not deviate."""
    import numpy as np

    gamma = np.full(program.matrix.shape[0], np.inf)
    for _, rule, K, *_ in (term for term in program.terms if term.atom == "RowNorms"):
        people = K.columns // K.shape[1] % len(gamma)
        gamma[people] = np.broadcast_to(rule.weights, K.shape).ravel()[K.rows]
    return gamma


def _refuse_proofs(files: list[Path]) -> None:
    for path in files:
        if path.is_file():
            with path.open("rb") as file:
                if b'"cvxclust-proof"' in file.read(64):
                    raise InputError(f"{path} is a proof. Use: cvxclust verify --proof {path}")


def _finish(proof: Proof, *notes: str) -> None:
    print("\n".join(filter(None, [repr(proof), f"Outcome: {proof.outcome}", *notes])))
    raise typer.Exit(EXIT_CODES[proof.outcome])
