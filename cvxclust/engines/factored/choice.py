"""Whether the factored engine suits a job, and if it does not, why."""

from __future__ import annotations

from cvxclust.engines import tuning
from cvxclust.engines.outcome import Job
from cvxclust.terms.form.low_rank import matrix_variable

BYTES_PER_READ = 70  # Of an entry of the matrix by a term.


def why_not_factored(job: Job, dense_fits: bool) -> str:
    """Return a sentence for ``explain()``, or nothing if the factored engine should run."""
    program = job.lowered.reduced
    if (variable := matrix_variable(program)) is None:
        return (
            "The factored engine needs just one nuclear norm or semidefinite cone, on a variable."
        )
    entries = variable.argument.size
    others = [term for term in program.terms if not term.atom.spectral]
    if entries < (tuning.FACTORED_FROM_FUSED if job.fused else tuning.FACTORED_FROM) and dense_fits:
        return "The matrix is too small for factors to pay."
    if variable.symmetric or program.costs or not others or not all(t.atom.smooth for t in others):
        return "Not yet."
    if (
        job.fused
        and dense_fits
        and sum(t.argument.nonzeros for t in others) > tuning.FEW_READS * entries
    ):
        return "The terms read most of the matrix."
    if any(t.argument.nonzeros > 8 * t.argument.size for t in others) or min(variable.shape) < 2:
        return "Dense."
    if job.lowered.low_rank is None:
        return "A term has a map that cannot be applied to factors."
    return ""


def factored_memory(job: Job) -> float:
    terms = job.lowered.reduced.terms
    return BYTES_PER_READ * sum(term.argument.size for term in terms if not term.atom.spectral)
