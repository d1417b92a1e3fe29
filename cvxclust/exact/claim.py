"""The claim of a proof, as its file states it: a point x, and the tolerance that it is to meet.

It may also record the scales that the solver's certificate used. Those cannot help to prove the
claim. They only keep the checker from calling a point refuted that the certificate would pass.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from cvxclust.base.answers import answer_matrix, labels_of
from cvxclust.base.errors import InputError, UnsupportedError
from cvxclust.base.linalg.factors import Array
from cvxclust.exact.answers import Answers
from cvxclust.exact.checker.claims import Claimed
from cvxclust.exact.checker.fields import Section, Values
from cvxclust.exact.checker.instance import Program
from cvxclust.exact.checker.rules import Box
from cvxclust.exact.checker.scales import Scales
from cvxclust.exact.elimination import Coefficients
from cvxclust.exact.hints import Hint, point_hints, root_hint
from cvxclust.exact.inward import affine_projection
from cvxclust.exact.polish import completions
from cvxclust.model.candidates import in_order_of
from cvxclust.model.model import Model
from cvxclust.model.solution import Solution
from cvxclust.terms.certificates.feasibility import Feasibility, form_checks
from cvxclust.terms.form.program import Point

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def claim_of_solution(solution: Solution, scales: Scales) -> Section:
    """Return the claim that the solution's point is optimal to within its ``tol``."""
    own, program, tol = solution.lowered.program, scales.program, solution.tol
    x = own.point(solution.pair.primal)
    for form in form_checks(own, solution.pair.primal, x):
        if not form.passes(tol):
            raise InputError(f"No proof is about a point that breaks the {form.name}.")
    if not np.abs(x).max() <= 1e100:
        raise InputError("No proof is about a point outside the domain of the objective.")
    floor = min(solution.lowered.certifier.scales.gap_floor_at(x), 1e100)
    internal = [term for term in program.constraints if term.internal]
    for point in _with_auxiliaries(solution, program, x):
        claim = {"tol": tol, "floor": floor, "x": point, "hints": _hints(scales, point)}
        if not internal or Claimed(scales, claim).meets_all(internal, tol):
            break
    return claim


def claim_of_matrix(
    claim: ArrayLike, model: Model, program: Program, answers: Answers | None
) -> Section:
    """Return the claim that a matrix of +1 and -1 is the one and only optimum."""
    if answers is None or answers.A.size != program.width:
        raise UnsupportedError(
            f"A claimed matrix is for metric_clustering with one variable, not this {model.name}."
        )
    try:
        matrix = answer_matrix(claim).astype(np.float64)
    except InputError as error:
        raise InputError(f"claim must be a matrix of +1 and -1. {error}") from None
    if matrix.shape != model.shape:
        raise InputError(f"claim has shape {matrix.shape}, and the model has {model.shape}.")
    x = in_order_of(model.labels, labels_of(claim), matrix, "claim").ravel()
    return {"tol": 0.0, "floor": 0.0, "x": x, "hints": _hints(Scales(program), x)}


def _with_auxiliaries(solution: Solution, program: Program, x: Array) -> Iterator[Array]:
    """Yield x with ever dearer guesses at the variables inside the cones of its nested atoms.

    In x, the variable that stands for an atom has that atom's true value. It never changes here,
    and nor does any other that the objective or a constraint of the user's reads.
    """
    yield x
    own = solution.lowered.program
    free = own.spread(np.array([block.auxiliary for block in own.blocks])) & (program.cost == 0)
    for definition in own.definitions:
        free[definition.span] = False
    for term in (term for term in (*program.terms, *program.implied) if not term.internal):
        free[term.argument.columns] = False
    if not free.any():
        return
    maps, sides = list[Coefficients](), list[Array]()
    for _, box, K, internal, _ in program.terms:
        if internal and isinstance(box, Box) and box.is_equality:
            maps.append(Coefficients.of(K, sum(map(len, sides))))
            sides.append(np.broadcast_to(box.lower - K.offset, K.shape).ravel())
    if maps:  # Often the equalities alone decide them.
        sizes = free * solution.lowered.certifier.units.sizes
        yield affine_projection(Coefficients.joined(maps), np.concatenate(sides), sizes)(x)
    yield from completions(solution, x, free)


def _hints(scales: Scales, x: Array) -> dict[str, Hint]:
    """A semidefinite constraint is decomposed in the units in which it is to be judged."""
    terms, hints = (*scales.program.terms, *scales.program.implied), {}
    for term in (t for t in terms if t.atom.startswith("Semidefinite") and not t.domain):
        side = term.rule.symmetric_side(term.argument.shape)
        units = scales.of_constraint(term, x, scales.entry_sizes(x))
        hints[term.name] = root_hint(term.argument.in_floats(x).reshape(-1, side, side), units)
    return hints | point_hints((term for term in terms if term.name not in hints), x)


def certificate_scales(solution: Solution) -> dict[str, Values]:
    """Return, for each constraint that the solution is outside, the certificate's scales."""
    certifier, found = solution.lowered.certifier, {}
    x = certifier.program.point(solution.pair.primal)
    feasibility = Feasibility(certifier.scales, Point(x))
    for term in certifier.stated:
        if (domain := term.atom.domain()) is None:
            continue
        check = feasibility.check(term, domain, term.argument(x))
        if check.value and check.each is not None:
            scale = np.nan_to_num(check.each[1])
            found[term.name] = float(scale[0]) if (scale == scale[0]).all() else scale
    return found
