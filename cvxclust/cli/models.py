"""The convex program that a study stands for, for the commands that examine a solve."""

from __future__ import annotations

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cvxclust.base.errors import InputError

if TYPE_CHECKING:
    from cvxclust.base.observations import Comparisons, Triplets, Votes
    from cvxclust.exact.proof import Proof
    from cvxclust.model.model import Model


class Program(StrEnum):
    AUTO = "auto"
    METRIC = "metric"
    OUTLIER = "outlier"
    ONE_BIT = "one-bit"


ProgramOption = Annotated[
    Program,
    typer.Option(
        "--formulation",
        case_sensitive=False,
        help="auto is metric for votes and triplets, and one-bit for comparisons.",
    ),
]


def model_for(
    study: Votes | Triplets | Comparisons, lam: float | str, program: Program = Program.AUTO
) -> Model:
    """A model whose labels are the study's own ids."""
    from cvxclust.base.observations import Comparisons
    from cvxclust.formulations.metric import metric_clustering
    from cvxclust.formulations.one_bit.factory import one_bit
    from cvxclust.formulations.outlier import outlier_merge

    if isinstance(study, Comparisons):
        if program not in (Program.AUTO, Program.ONE_BIT):
            raise InputError(f"--formulation {program} needs votes or triplets, not comparisons.")
        return one_bit(study, lam)
    if program is Program.ONE_BIT:
        raise InputError("--formulation one-bit needs comparisons, not votes or triplets.")
    factory = outlier_merge if program is Program.OUTLIER else metric_clustering
    return factory(study, lam)


def model_of_proof(study: Votes | Comparisons, proof: Proof) -> Model | None:
    """The study's model at the proof's own lambda and gamma, unless they cannot be its."""
    from cvxclust.base.observations import Comparisons
    from cvxclust.formulations.outlier import outlier_merge

    name, lam = proof.subject.name, proof.subject.lam or 0.0
    try:
        if name == "outlier_merge" and not isinstance(study, Comparisons):
            return outlier_merge(study, lam, _gamma(proof))
        return model_for(study, lam)
    except InputError:
        return None


def _gamma(proof: Proof) -> Any:
    """The weights of the rows' norms. A person who has none may not deviate."""
    import numpy as np

    from cvxclust.exact.checker.instance import Program
    from cvxclust.exact.checker.row_rules import RowNorms

    if proof.document["version"] == 1:
        return np.array(proof.document["instance"]["gamma"], float)
    program = Program(proof.document["instance"])
    gamma = np.full(program.matrix.shape[0], np.inf)
    for _, rule, K, *_ in program.terms:
        if isinstance(rule, RowNorms):
            people = K.columns // K.shape[1] % len(gamma)
            gamma[people] = np.broadcast_to(rule.weights, K.shape).ravel()[K.rows]
    return gamma
