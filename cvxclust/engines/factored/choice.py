"""Whether the factored engine suits a job, and if it does not, why."""

from __future__ import annotations

import numpy as np

from cvxclust.engines import tuning
from cvxclust.engines.outcome import Job
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.matrix_variable import MatrixVariable, matrix_variable
from cvxclust.terms.form.program import Program, Term

BYTES_PER_ROW = 70  # Of a term's argument.
BYTES_PER_PRODUCT = 4  # Of a map's ``work``, which counts the cells that it forms.


def why_not_factored(job: Job, dense_fits: bool) -> str:
    """Return a sentence for ``explain()``, or nothing if the factored engine should run."""
    program = job.lowered.reduced
    if (variable := matrix_variable(program)) is None:
        return _why_no_variable(program)
    others = [
        term for term in program.terms if not (term.atom.spectral or variable.is_symmetry(term))
    ]
    if any(_has_strict_domain(term) for term in others):
        return "A term has no value outside its domain, and descent on factors cannot keep to that."
    has_bare_cost = program.costs and not any(term.atom.constrains for term in program.terms)
    if min(variable.shape) < 2 or not (others or has_bare_cost):
        return "There is nothing for factors to save."
    if dense_fits and (reason := _why_dense_is_quicker(job, variable, others)):
        return reason
    if job.lowered.low_rank is None:
        return (
            "A term has a map that cannot be applied to factors; or it tells a matrix that is "
            "only held by X >> 0 from its transpose, which PSD=True would mend."
        )
    return ""


def factored_memory(job: Job) -> float:
    """Return the bytes that the terms take. Those of the factors are checked as the rank grows."""
    assert job.lowered.low_rank is not None
    program = job.lowered.low_rank.program
    products = sum(part.work for argument in program.arguments for part in argument.matrix_parts)
    return (
        BYTES_PER_ROW * sum(t.argument.size for t in program.terms) + BYTES_PER_PRODUCT * products
    )


def _why_no_variable(program: Program) -> str:
    spectral = [term for term in program.terms if term.atom.spectral]
    if len(spectral) != 1:
        return (
            "The factored engine needs just one nuclear norm or semidefinite cone, "
            f"and this has {len(spectral)} terms that need a decomposition."
        )
    if spectral[0].internal:
        return "The norm or the cone is nested in another atom, and must be a term of its own."
    if spectral[0].atom.on_factors is None:
        return "The factored engine takes a nuclear norm or a semidefinite cone, and no other kind."
    return (
        "The factored engine needs the norm or the cone to be on one variable, "
        "such as Variable((n, n), PSD=True), and not on an expression."
    )


def _why_dense_is_quicker(job: Job, variable: MatrixVariable, others: list[Term]) -> str:
    program, entries = job.lowered.reduced, variable.argument.size
    rough = [term for term in others if not term.atom.smooth]
    coefficients = sum(term.argument.nonzeros for term in others)
    if job.fused:
        if (
            rough
            or entries < tuning.FACTORED_FROM_FUSED
            or coefficients > tuning.FEW_READS * entries
        ):
            return "The formulation's own kernel is quicker."
        return ""
    if entries < (
        tuning.FACTORED_FROM_ROUGH[variable.symmetric] if rough else tuning.FACTORED_FROM
    ):
        # A small metric behind a large dense map would still make the general linear step dear.
        is_listed = all(part.is_explicit for term in others for part in term.argument.parts)
        if rough or not variable.symmetric or is_listed:
            return "The matrix is too small for factors to pay."
    few_others = tuning.FEW_OTHERS * sum(variable.shape) + tuning.FEW_SLACKS * entries
    if program.width - variable.block.size > few_others:
        return "The other variables have too many entries for factors to pay."
    norms = [term.argument for term in rough if term.atom.splits != "entries"]
    if sum(map(_rows_in_use, norms)) > tuning.FEW_READS * entries:
        return "A norm or a maximum reads most of the entries, which suits dense steps better."
    equalities = [term.argument for term in rough if term.atom.box and term.atom.box.is_point]
    if sum(map(_rows_in_use, equalities)) > tuning.FEW_READS * variable.block.size:
        return "Equalities tie most of the entries, and a dense step keeps to them exactly."
    bounds_all = any(term.argument.size >= entries for term in rough)
    if bounds_all and (program.costs or norms) and not variable.symmetric:
        return "A bound on every entry, with a linear cost or a maximum, suits dense steps better."
    if bounds_all and not variable.symmetric and entries < tuning.FACTORED_FROM_BOUNDED:
        return "With a bound on every entry, the matrix is too small for factors to pay."
    return ""


def _rows_in_use(argument: Affine) -> int:
    """A mask has a row for every entry, and most of those read nothing."""
    if argument.weighted is None and (entries := argument.entries) is not None:
        return int(np.count_nonzero(np.broadcast_to(entries.weights, argument.size)))
    return argument.size


def _has_strict_domain(term: Term) -> bool:
    return bool(term.of_domain) or (not term.atom.constrains and term.atom.domain() is not None)
