"""From a numerical answer to a proof: polish it, build a witness, and ask the checker."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
from flint import ctx

from cvxclust.base.answers import answer_matrix, labels_of
from cvxclust.base.errors import InputError, UnsupportedError
from cvxclust.base.linalg.factors import Array
from cvxclust.engines.outcome import Job
from cvxclust.engines.status import Record, Status
from cvxclust.exact import brute
from cvxclust.exact.answers import Answers, answers_of
from cvxclust.exact.centred import centred_points
from cvxclust.exact.checker.balls import BITS
from cvxclust.exact.checker.bounds import Point, lower_bound
from cvxclust.exact.checker.decide import check
from cvxclust.exact.checker.fields import Section
from cvxclust.exact.checker.instance import Program
from cvxclust.exact.checker.verdict import PROVED, Verdict
from cvxclust.exact.documents import VERSION, subject_of
from cvxclust.exact.duals import Duals
from cvxclust.exact.hints import point_hints
from cvxclust.exact.points import Points
from cvxclust.exact.polish import best_pair, completed_point, polishing_job
from cvxclust.exact.proof import Proof
from cvxclust.exact.statement import stated
from cvxclust.model.candidates import in_order_of
from cvxclust.model.model import Model
from cvxclust.model.solution import Solution
from cvxclust.pair import Pair
from cvxclust.terms.atoms import Nuclear
from cvxclust.terms.certificates.feasibility import form_checks


def verify(
    solution: Solution,
    claim: Any = None,
    *,
    clusters: int | None = None,
    max_iter: int | None = None,
    callback: Callable[[Record], None] | None = None,
) -> Proof:
    """Prove bounds on the optimum and its signs, and prove or refute a claim.

    The claim is that ``solution`` is optimal to within its ``tol``, or that no point is feasible
    if that is its status. For metric clustering, ``claim`` may instead be a +-1 matrix that is said
    to be the one and only optimum. ``clusters`` is the K of brute force. ``max_iter`` and
    ``callback`` go to the polishing solve.
    """
    if not isinstance(solution, Solution):
        raise InputError(
            f"verify takes what model.solve() or certify() returns, not {type(solution).__name__}."
        )
    model = solution.model
    program = stated(solution.lowered, model)
    answers = answers_of(program)
    if solution.status == Status.INFEASIBLE and claim is None:
        return _proof(solution, program, *_infeasibility(solution, program))
    clusters = _clusters(answers, clusters)
    if not all(np.abs(x).max(initial=0) <= 1e100 for x in solution.pair.primal.values()):
        raise InputError(f"The solution ({solution.status}) is not finite. Solve it again.")
    job = polishing_job(solution, max_iter, callback)
    claimed = _claim(solution, job, answers, claim)
    pair = best_pair(job, solution, answers)
    anchor = {} if answers and answers.is_alone else _anchor(job)  # A lone box takes all the cost.
    proof = _proof(
        solution, program, claimed, *_witness(model, job, pair, program, claimed, anchor)
    )
    if answers is None or clusters is None:
        return proof
    L = job.lowered.matrix(pair.primal)
    return replace(proof, brute_force=brute.brute_force(answers.A.astype(np.int8), L, clusters))


def require_verifiable(model: Model[Any], clusters: int | None = None) -> None:
    """Refuse, before any work, a model or a brute force that is not covered or is too large."""
    _clusters(answers_of(stated(model.lowered, model)), clusters)


def _proof(
    solution: Solution, program: Program, claim: Section, witness: Section, verdict: Verdict
) -> Proof:
    document = {
        "version": VERSION,
        "instance": program.instance,
        "claim": claim,
        "witness": witness,
    }
    return Proof(document, verdict, subject_of(program), solution.model.labels)


def _witness(
    model: Model[Any],
    job: Job,
    pair: Pair,
    program: Program,
    claim: Section,
    anchor: Mapping[str, Array] | None,
) -> tuple[Section, Verdict]:
    """The first candidates mostly do. Others are tried only for the bound that is missing."""
    certifier = job.lowered.certifier
    terms, x = certifier.program.terms, certifier.program.point(pair.primal)
    norm = next((t for t in terms if isinstance(t.atom, Nuclear) and not t.atom.ridge), None)
    split = anchor is not None and norm is not None and not np.array_equal(x, np.sign(x))
    points: Iterator[Section] = Points(certifier, program).near(x)
    duals = Duals(certifier.program, certifier.units, program).near(pair.dual, anchor, split)
    witness = {"point": next(points), "dual": next(duals)}
    if split and anchor is not None:
        others = replace(certifier.program, terms=tuple(t for t in terms if t is not norm))
        witness["anchor"] = Duals(others, certifier.units, program).settled(anchor)
    verdict, better = check(program, claim, witness), dict[str, Section]()
    with ctx.workprec(BITS):
        if verdict.upper == np.inf:
            points = chain(islice(centred_points(job, model, pair), 4), points)
            better |= _first("point", points, lambda point: not Point(program, point).outside())
        if verdict.lower == -np.inf:
            better |= _first("dual", duals, lambda y: lower_bound(program, y, program.terms))
    return witness | better, check(program, claim, witness | better) if better else verdict


def _first(
    key: str, candidates: Iterable[Section], passes: Callable[[Section], object]
) -> dict[str, Section]:
    return next(({key: section} for section in candidates if passes(section)), {})


def _anchor(job: Job) -> Mapping[str, Array] | None:
    """A feasible dual that is zero for the matrix norms, and so strictly inside their balls."""
    duals = job.lowered.certifier.repair
    norms = [t for t in duals.program.terms if t.atom.spectral and not t.atom.constrains]
    if all(isinstance(term.atom, Nuclear) and term.atom.ridge for term in norms):
        return None
    zeros = job.completed({term.name: np.zeros(term.argument.shape) for term in norms})
    with np.errstate(all="ignore"):
        points = chain(duals.zero_dual(), duals.points(duals.projected(zeros)[0]))
        return next((point.dual for point in points if point.bound > -np.inf), None)


def _infeasibility(solution: Solution, program: Program) -> tuple[Section, Section, Verdict]:
    certifier, ray, claim = solution.lowered.certifier, solution.outcome.ray, {"infeasible": True}
    assert ray is not None
    for section in Duals(certifier.program.feasibility(), certifier.units, program).near(ray.parts):
        if (verdict := check(program, claim, {"ray": section})).outcome == PROVED:
            break
    return claim, {"ray": section}, verdict


def _claim(solution: Solution, job: Job, answers: Answers | None, matrix: Any) -> Section:
    program, units = solution.lowered.program, solution.lowered.certifier.units
    if matrix is not None:
        x, tol = _claimed_matrix(matrix, answers, solution.model).ravel(), 0.0
    else:
        x, tol = completed_point(solution, job), solution.tol
        for form in form_checks(program, solution.pair.primal, x):
            if not form.passes(tol):
                raise InputError(f"No proof is about a point that breaks the {form.name}.")
    if not np.abs(x).max() <= 1e100:
        raise InputError("No proof is about a point outside the domain of the objective.")
    scales = {"sizes": units.by_block, "floor": solution.lowered.certifier.scales.gap_floor}
    return {"tol": tol, **scales, "x": x, "hints": point_hints(program, x)}


def _clusters(answers: Answers | None, clusters: int | None) -> int | None:
    """Two groups are enumerated unasked where that takes a moment."""
    if answers is None or not answers.is_alone or not np.array_equal(answers.A, np.sign(answers.A)):
        if clusters is not None:
            raise UnsupportedError(
                "Brute force is for metric_clustering, with no weights or additions."
            )
        return None
    people, questions = answers.A.shape
    if clusters is not None:
        brute.require_enumerable((people, questions), clusters)
        return clusters
    return 2 if 2 <= people <= 20 and 2**people * questions <= 2**30 else None


def _claimed_matrix(claim: Any, answers: Answers | None, model: Model[Any]) -> Array:
    if answers is None or answers.A.size != model.lowered.program.width:
        raise UnsupportedError(
            f"A claimed matrix is for metric_clustering with one variable, not this {model.name}."
        )
    try:
        matrix = answer_matrix(claim).astype(np.float64)
    except InputError as error:
        raise InputError(f"claim must be a matrix of +1 and -1. {error}") from None
    if matrix.shape != model.shape:
        raise InputError(f"claim has shape {matrix.shape}, and the model has {model.shape}.")
    return in_order_of(model.labels, labels_of(claim), matrix, "claim")
