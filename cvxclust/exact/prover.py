"""From a numerical answer to a proof: state the claim, polish the answer, and build a witness.

Nothing here is trusted. Each candidate goes to the checker, and the best that it accepts is kept.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from flint import ctx

from cvxclust.base.errors import InputError, UnsupportedError
from cvxclust.base.linalg.factors import Array
from cvxclust.engines.outcome import Job
from cvxclust.engines.status import Record, Status
from cvxclust.exact import brute
from cvxclust.exact.answers import Answers, answers_of
from cvxclust.exact.checker import decide
from cvxclust.exact.checker.balls import BITS
from cvxclust.exact.checker.bounds import Dual, lower_bound
from cvxclust.exact.checker.fields import Section
from cvxclust.exact.checker.instance import Program
from cvxclust.exact.checker.scales import Scales
from cvxclust.exact.checker.verdict import PROVED, Verdict
from cvxclust.exact.claim import certificate_scales, claim_of_matrix, claim_of_solution
from cvxclust.exact.documents import subject_of
from cvxclust.exact.duals import Duals
from cvxclust.exact.faces import Face, faces_of
from cvxclust.exact.points import Points
from cvxclust.exact.polish import polished_pairs, polishing_job, with_every_dual
from cvxclust.exact.proof import Proof
from cvxclust.exact.statement import stated
from cvxclust.model.model import Model
from cvxclust.model.solution import Solution
from cvxclust.pair import Pair

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

T = TypeVar("T")
NARROW = 1e-7  # Bounds that are this close, as a share of the optimum, end the search.


def verify(
    solution: Solution,
    claim: ArrayLike | None = None,
    *,
    clusters: int | None = None,
    max_iter: int | None = None,
    callback: Callable[[Record], None] | None = None,
) -> Proof:
    """Prove bounds on the optimum and its signs, and prove or refute a claim about it.

    The proof is checked in ball arithmetic, in which every rounding error is enclosed.

    Parameters
    ----------
    solution : Solution
        What ``model.solve()``, ``cc.solve`` or ``cc.certify`` returned, on any backend. The claim
        is that its point is optimal to within its own ``tol``. If its status is "infeasible", the
        claim is that no point is feasible.
    claim : array or DataFrame of +1 and -1, of the model's shape, optional
        For metric clustering only. The claim is then that this matrix is the one and only optimum.
        A DataFrame is matched to the model by its labels.
    clusters : int, optional
        For plain metric clustering of a few people: also find the best partition into this many
        groups, by enumeration. By default two groups are enumerated, for up to 20 people.
    max_iter : int, optional
        The most iterations that polishing may take. Fewer only widen the bounds. The default is
        5e8 over the entries of the largest variable, but from 300 to 20,000.
    callback : callable, optional
        Receives each row of the polishing solve's history, as in ``Model.solve``.

    Returns
    -------
    Proof
        Its ``outcome`` is "proved", "refuted" or "undecided", and ``reason`` says why. It also has
        the bounds ``lower`` and ``upper``, the proved ``signs``, and ``save``.

    Raises
    ------
    UnsupportedError
        If the problem needs an exponential cone, has no variable or was found unbounded; or if
        ``claim`` or ``clusters`` is given for a model of another kind.
    TooLargeError
        Before any work, if the problem or the enumeration is past a limit of docs/proofs.md.
    InputError
        If ``solution`` has no finite point inside the objective's domain, or an argument is
        malformed.

    Examples
    --------
    >>> import cvxclust as cc
    >>> answers = [[1, 1, 1, 1], [1, 1, 1, 1], [1, 1, -1, -1], [1, 1, -1, -1]]
    >>> proof = cc.verify(cc.metric_clustering(answers, lam=1.0).solve())
    >>> proof.outcome, proof.unique
    ('proved', True)
    >>> round(float(proof.lower), 9), round(float(proof.upper), 9)
    (-10.343145751, -10.343145751)
    """
    if not isinstance(solution, Solution):
        raise InputError(
            f"verify takes what model.solve() or certify() returns, not {type(solution).__name__}."
        )
    program = stated(solution.lowered, solution.model)[0]
    answers = answers_of(program)
    if solution.status == Status.INFEASIBLE and claim is None:
        return _proof(solution, program, *_infeasibility(solution, program))
    clusters = _clusters(answers, clusters)
    _require_point(solution)

    # A candidate that overflows is only rejected, as is a scale that does.
    with np.errstate(all="ignore"), ctx.workprec(BITS):
        scales, x = Scales(program), solution.lowered.program.point(solution.pair.primal)
        if claim is None:
            claimed = claim_of_solution(solution, scales)
        else:
            claimed = claim_of_matrix(claim, solution.model, program, answers)
        faces = faces_of(solution.lowered, program, x)
        job = polishing_job(solution, faces, max_iter, callback)
        search = _Search(scales, job, faces, answers)
        if not program.approximations:  # Otherwise no witness could show anything.
            search.run(solution)
        anchor = search.witness.get("anchor", {})
        verdict = decide.concluded(scales, claimed, search.best, search.dual, anchor)
        if verdict.claim.broken and claim is None:
            claimed = {**claimed, "scales": certificate_scales(solution)}
            verdict = decide.concluded(scales, claimed, search.best, search.dual, anchor)

    proof = _proof(solution, program, claimed, search.witness, verdict)
    if answers is None or clusters is None:
        return proof
    relaxed = program.matrix.in_floats(x if search.best is None else search.best.point.floats)
    return replace(
        proof, brute_force=brute.brute_force(answers.A.astype(np.int8), relaxed, clusters)
    )


def require_verifiable(model: Model, clusters: int | None = None) -> None:
    """Refuse, before any work, a model or a brute force that is not covered or is too large."""
    _clusters(answers_of(stated(model.lowered, model)[0]), clusters)


class _Search:
    """The best witness so far.

    Attributes:
        witness: Its sections, as the file will hold them.
        best, dual: What the checker made of its point and of its dual, once it has accepted one.
    """

    def __init__(
        self, scales: Scales, job: Job, faces: list[Face], answers: Answers | None
    ) -> None:
        self.witness: dict[str, Section] = {}
        self.best: decide.Feasible | None = None
        self.dual: Dual | None = None
        self._scales = scales
        self._job = job
        self._answers = answers
        self._certifier = certifier = job.lowered.certifier
        self._points = Points(certifier, scales.program, faces)
        self._duals = Duals(certifier.program, certifier.units, scales.program.terms, faces)
        # A box that is alone beside the norm takes the whole cost, with no dual written out.
        self._anchor = {} if answers and answers.is_alone else _anchor(job)
        norms = (term for term in scales.program.terms if term.atom == "Nuclear")
        self._norm = next((term.name for term in norms if not term.rule.curvature), None)

    def run(self, solution: Solution) -> None:
        """Try polished pairs until the bounds are narrow; and if polishing fails, the solution."""
        for pair in polished_pairs(self._job, solution.pair, self._answers):
            self._improve(pair)
            if self._is_within(NARROW):
                return
        if not self._is_within(solution.tol / 10):
            self._improve(with_every_dual(self._job, solution.pair))

    def _improve(self, pair: Pair) -> None:
        """Take the first candidates near this pair that pass, where they give better bounds."""
        program, x = self._scales.program, self._certifier.program.point(pair.primal)
        point = _first(self._points.near(x), lambda own: decide.feasible(self._scales, own))
        if point and (self.best is None or point[1].objective < self.best.objective):
            self.witness["point"], self.best = point

        # Only entries inside a box need the norm's dual split, and a matrix of signs has none.
        can_split = self._anchor is not None and self._norm is not None
        split = can_split and not np.array_equal(x, np.sign(x))
        duals = self._duals.near(pair.dual, self._anchor, split)
        dual = _first(duals, lambda own: lower_bound(program, own, program.terms))
        if dual and (self.dual is None or dual[1].bound > self.dual.bound):
            self.witness["dual"], self.dual = dual
        if split and self._anchor is not None and "anchor" not in self.witness:
            own = self._certifier.program
            others = replace(own, terms=tuple(t for t in own.terms if t.name != self._norm))
            duals_of_others = Duals(others, self._certifier.units, program.terms)
            self.witness["anchor"] = duals_of_others.exact(self._anchor)

    def _is_within(self, share: float) -> bool:
        """Are the bounds this close, beside the optimum or the floor of its scale?"""
        if self.best is None or self.dual is None:
            return False
        lower, upper = float(self.dual.bound), float(self.best.objective)
        if upper - lower <= share * max(abs(lower), abs(upper)):
            return True
        return upper - lower <= share * self._scales.gap_floor


def _first(
    candidates: Iterable[Section], accepted: Callable[[Section], T | None]
) -> tuple[Section, T] | None:
    """Return the first candidate that the checker accepts, with what it made of it.

    The search ends at one whose numbers have run out of range, since the next are further out.
    """
    try:
        for section in candidates:
            if (found := accepted(section)) is not None:
                return section, found
    except (InputError, np.linalg.LinAlgError):
        pass
    return None


def _anchor(job: Job) -> Mapping[str, Array] | None:
    """Return a feasible dual that is zero for the matrix norms, and so well inside their balls."""
    repair = job.lowered.certifier.repair
    norms = [t for t in repair.program.terms if t.atom.spectral and not t.atom.constrains]
    if all(term.atom.on_factors and term.atom.on_factors.ridge for term in norms):
        return None  # With a ridge, every dual is allowed.
    zeros = job.completed({term.name: np.zeros(term.argument.shape) for term in norms})
    points = chain(repair.zero_dual(), repair.points(repair.projected(zeros)[0]))
    return next((point.dual for point in points if point.bound > -np.inf), None)


def _infeasibility(solution: Solution, program: Program) -> tuple[Section, Section, Verdict]:
    """Return the claim that no point is feasible, a witness made of the ray, and the verdict."""
    certifier, ray, claim = solution.lowered.certifier, solution.outcome.ray, {"infeasible": True}
    assert ray is not None

    def proved(section: Section) -> Verdict | None:
        verdict = decide.check(program, claim, {"ray": section})
        return verdict if verdict.outcome == PROVED else None

    faces = faces_of(solution.lowered, program, np.zeros(0))
    duals = Duals(certifier.program.feasibility(), certifier.units, program.domains, faces)
    with np.errstate(all="ignore"):
        found = _first(duals.near(ray.parts), proved)
    if found is None:
        return claim, {"ray": {}}, decide.check(program, claim, {"ray": {}})
    return claim, {"ray": found[0]}, found[1]


def _proof(
    solution: Solution, program: Program, claim: Section, witness: Section, verdict: Verdict
) -> Proof:
    sections = {"instance": program.instance, "claim": claim, "witness": witness}
    document = {"version": decide.VERSION, **sections}
    return Proof(document, verdict, subject_of(program), solution.model.labels)


def _require_point(solution: Solution) -> None:
    if solution.status == Status.UNBOUNDED:
        raise UnsupportedError(
            "There is no proof that a problem is unbounded. Rely on solution.certificate(), "
            "which checks its direction in float64."
        )
    if not all(np.abs(x).max(initial=0) <= 1e100 for x in solution.pair.primal.values()):
        raise InputError(f"The solution ({solution.status}) is not finite. Solve it again.")


def _clusters(answers: Answers | None, clusters: int | None) -> int | None:
    """Return the groups to enumerate. Two are enumerated unasked, where that takes a moment."""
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
