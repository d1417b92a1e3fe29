"""The convex program that a study stands for, for the commands that examine a solve."""

from __future__ import annotations

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from cvxclust.base.errors import InputError

if TYPE_CHECKING:
    from cvxclust.base.observations import Comparisons, Triplets, Votes
    from cvxclust.model.model import Model


class Program(StrEnum):
    """The choices of ``--formulation``."""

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
    """Return the study's model, whose labels are the study's own ids."""
    from cvxclust.base.observations import Comparisons
    from cvxclust.formulations.metric import metric_clustering
    from cvxclust.formulations.one_bit.factory import one_bit
    from cvxclust.formulations.outliers.merge import outlier_merge

    if isinstance(study, Comparisons):
        if program not in (Program.AUTO, Program.ONE_BIT):
            raise InputError(f"--formulation {program} needs votes or triplets, not comparisons.")
        return one_bit(study, lam)
    if program is Program.ONE_BIT:
        raise InputError("--formulation one-bit needs comparisons, not votes or triplets.")
    factory = outlier_merge if program is Program.OUTLIER else metric_clustering
    return factory(study, lam)
