"""A candidate as a whole primal point. The variables that it leaves out get their best values.

Those come from a solve of the program with the given variables held fixed. A matrix that is given
in factors stays so, if it is the one that the program can hold that way.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array, Factors, product_svd
from cvxclust.base.linalg.norms import largest
from cvxclust.base.linalg.structured import Guess, LowRank
from cvxclust.engines.outcome import Job, Outcome
from cvxclust.engines.own import Auto, Own
from cvxclust.model.candidates import SUBJECT, Given
from cvxclust.model.factors import formed
from cvxclust.pair import Pair
from cvxclust.terms.atoms import Box
from cvxclust.terms.certificates.certifier import Certifier
from cvxclust.terms.certificates.feasibility import Feasibility, form_checks
from cvxclust.terms.form.affine import Affine, concatenate
from cvxclust.terms.form.factored_pair import FactoredPair, FactoredPoint
from cvxclust.terms.form.low_rank import LowRankForm
from cvxclust.terms.form.program import Block, Definition, Point, Program, Term
from cvxclust.terms.lowering.lowered import Lowered
from cvxclust.terms.normal import NormalEquations

ACCURACY = 0.1  # Of the tolerance.
SLACKS = (0.03, 0.5)  # Of what a constraint is allowed, for a candidate that is barely feasible.
MOST_ITERATIONS = 5000
ROUNDING = 1e-12  # A matrix this near to a symmetric or semidefinite one is taken for that.


def whole_pair(job: Job, given: Given, duals: Mapping[str, Array] | None = None) -> Pair:
    """Return the candidate with a value for every variable, and with the given terms' duals."""
    duals = duals or {}
    if (point := _in_factors(job, given)) is None:
        return Pair(_dense_values(job, given), duals)
    point = replace(point, duals=point.form.own_duals(job.completed(duals)))
    return FactoredPair(FactoredPair.of(point).primal, duals, point)


# Dense points


def _dense_values(job: Job, given: Given) -> dict[str, Array]:
    """Return a value for every variable. Those that were given are not touched."""
    program, tol = job.lowered.program, job.settings.tol
    values = {name: formed(value) for name, value in given.values.items()}
    of_subject = values.pop(SUBJECT, None)
    blocks = [block for block in program.blocks if not block.auxiliary]
    for block in (block for block in blocks if isinstance(given.values.get(block.name), LowRank)):
        values[block.name] = _without_rounding(block, values[block.name], program.width)
    if len(values) == len(blocks):
        return {block.name: values[block.name] for block in blocks}

    # 1. State the problem of the other variables.
    x, free = _placed(program, values)
    if of_subject is None:
        difference, rest = None, _substituted(program, Point(x), free)
    else:
        difference = _subject_less(job.lowered, of_subject)
        x = _nearest(difference, x, tol)
        held = difference.with_offset(-difference.linear(x))
        rest = replace(program, terms=(*program.terms, Term("candidate", Box(0.0, 0.0), held)))

    # 2. Solve it. If no values will do, those of the optimum show what the candidate breaks.
    best = _solved(job, job.lowered.certifier, rest, x)
    if best is None and (reference := Auto().solve(job).pair) is not None:
        x = np.where(free, program.point(reference.primal), x)
        loosened = (_loosened(job, rest, x, slack) for slack in SLACKS)
        found = (_solved(job, job.lowered.certifier, one, x) for one in loosened)
        best = next((point for point in found if point is not None), None)
    x = x if best is None else np.where(free, best, x)

    # 3. The solve met the given matrix only to its tolerance, so meet it exactly.
    if difference is not None:
        x = _nearest(difference, x, tol)
    return {block.name: np.array(block.value(x)) for block in blocks} | values


def _without_rounding(block: Block, product: Array, width: int) -> Array:
    """Return a product that we formed, made exactly symmetric if only our rounding undid that."""
    x = np.zeros(width)
    x[block.span] = block.flatten(product)
    nearest = np.array(block.value(x))
    return nearest if largest(np.abs(nearest - product)) <= ROUNDING * largest(product) else product


def _placed(program: Program, values: Mapping[str, Array]) -> tuple[Array, Array]:
    """Return x with these values in it, and which of its entries they leave free."""
    x, free = np.zeros(program.width), np.ones(program.width, bool)
    for block in (block for block in program.blocks if block.name in values):
        x[block.span], free[block.span] = block.flatten(values[block.name]), False
    return x, free


def _solved(job: Job, whole: Certifier, rest: Program, start: Array) -> Array | None:
    """Return the optimum of what is left of the ``whole`` program, or None if it has none."""
    lowered, tol = Lowered(rest), ACCURACY * job.settings.tol
    # A constraint that the candidate breaks slightly would pass for the size of the rest.
    lowered.certifier.units.by_block = whole.units.by_block
    settings = replace(job.settings, tol=tol, max_iter=MOST_ITERATIONS)
    warm = Outcome.start(Pair(rest.values(start), {}))
    side = Job(lowered, settings, warm, began=job.began, heartbeat=job.heartbeat)
    pair = Own().settled_pair(side, tol / 1000, patience=3)
    return None if pair is None else rest.point(pair.primal)


def _loosened(job: Job, rest: Program, x: Array, share: float) -> Program:
    """Return the program with each box widened by a share of what the certificate allows at x."""
    stated = {term.name: term for term in job.lowered.program.terms if not term.internal}
    feasibility, terms = Feasibility(job.lowered.certifier.scales, Point(x)), []
    for term in rest.terms:
        if (box := term.atom.box) and (own := stated.get(term.name)):
            (check,) = feasibility.checks([own], {own.name: own.argument(x)})
            scale = check.each[1].reshape(own.argument.shape) if check.each else check.scale
            slack = share * job.settings.tol * scale
            term = replace(term, atom=Box(box.lower - slack, box.upper + slack))
        terms.append(term)
    return replace(rest, terms=tuple(terms))


def _substituted(program: Program, point: Point, free: Array) -> Program:
    """Return the program in the ``free`` entries of x, with the point in the place of the others.

    The point's free entries are zero. Terms that read none of them join the constant.
    """

    def rest(argument: Affine) -> Affine:
        return argument.restricted(free).with_offset(np.array(argument(*point)))

    terms = [replace(term, argument=rest(term.argument)) for term in program.terms]
    fixed = [t.atom.value(t.argument(point.x)) for t in terms if not t.argument.parts]
    constant = program.constant + sum(filter(np.isfinite, fixed))
    cost = None if program.cost is None else program.cost * free
    constant += 0.0 if program.cost is None else float(program.cost @ point.x)
    return replace(
        program.with_cost(cost, constant),
        terms=tuple(term for term in terms if term.argument.parts),
        implied=(),
        low_rank=None,
        definitions=tuple(
            Definition(span, function, tuple(map(rest, arguments)))
            for span, function, arguments in program.definitions
        ),
    )


def _subject_less(lowered: Lowered, matrix: Array) -> Affine:
    """Return the model's matrix less this one, with any imaginary part after the real one."""
    assert lowered.subject is not None
    _, real, imag, _ = lowered.subject
    sides = [(real, matrix.real)] + ([] if imag is None else [(imag, matrix.imag)])
    return concatenate([side + Affine.constant(-value) for side, value in sides])


def _nearest(difference: Affine, x: Array, tol: float) -> Array:
    """Return x after the least change that makes the difference zero.

    That is least squares with a tiny ridge, whose bias each further round takes out.
    """
    squares = difference.column_squares(len(x))
    equations = NormalEquations([difference], len(x))
    equations.reweigh(1e-10 * np.where(squares > 0, squares, 1.0), [1.0])
    for _ in range(3):
        gradient = np.zeros(len(x))
        difference.add_adjoint(difference(x), gradient)
        x = x - equations.solve(gradient, 1e-8)
    if (distance := largest(difference(x))) > tol * largest(difference.offset):
        raise InputError(
            f"No values of the variables give this matrix: the nearest is off by {distance:.3g}. "
            "It is read as the value of model.variable. Give {variable: value} otherwise."
        )
    return x


# Points in factors


def _in_factors(job: Job, given: Given) -> FactoredPoint | None:
    """Return the candidate as a point of the low-rank form, or None if it must be made dense.

    So it must if it breaks what that form builds in, such as symmetry: only a dense point can be
    told that it does.
    """
    lowered = job.lowered
    if not any(isinstance(value, LowRank) for value in given.values.values()):
        return None
    if (form := lowered.low_rank) is None or (held := _held_matrix(lowered, form, given)) is None:
        return None
    if (factors := _decomposed(held, form.atom.symmetric)) is None:
        return None
    program, own = form.program, (SUBJECT, form.variable.block.name)
    values = {name: formed(value) for name, value in given.values.items() if name not in own}
    x, free = _placed(program, values)
    blocks = tuple(block for block in program.blocks if block.name in values)
    if not all(c.passes(ROUNDING) for c in form_checks(replace(program, blocks=blocks), values, x)):
        return None
    point = FactoredPoint(form, factors, x, {}, Guess(factors.right, 0.0))
    free[form.variable.place] = False
    if not free.any():
        return point
    rest = _substituted(program, Point(x, point.matrix), free)
    best = _solved(job, lowered.low_rank_certifier, rest, x)
    return None if best is None else replace(point, x=np.where(free, best, x))


def _held_matrix(lowered: Lowered, form: LowRankForm, given: Given) -> LowRank | None:
    """Return the matrix that the form holds, if it follows from the given factors in factors."""
    variable, T = form.variable, form.variable.argument
    value = given.values.get(variable.block.name)
    if lowered.subject is not None and lowered.subject.real is T and value is None:
        value = given.of_subject
    elif not isinstance(value, LowRank):
        return None
    elif T.weighted is not None:  # T = rows * (X - centre) * columns.
        left = np.column_stack([value.left, np.ones(len(value.left))])
        right = np.column_stack([value.right, -T.weighted.centre])
        value = LowRank(T.weighted.rows[:, None] * left, T.weighted.columns[:, None] * right)
    elif T.whole is not None and not T.whole.flipped and not T.shifted:
        value = value if T.whole.scale == 1 else LowRank(T.whole.scale * value.left, value.right)
    else:
        return None
    if not isinstance(value, LowRank):
        return None
    return LowRank(value.right, value.left) if variable.wide else value


def _decomposed(matrix: LowRank, is_semidefinite: bool) -> Factors | None:
    """Return its singular value decomposition; or None, if it should be semidefinite and is not.

    It is semidefinite just when its left and right singular vectors are the same.
    """
    # A lopsided pair of factors could overflow, though their product does not.
    balance = math.sqrt(largest(matrix.right) or 1.0) / math.sqrt(largest(matrix.left) or 1.0)
    matrix = LowRank(matrix.left * balance, matrix.right / balance)
    left, values, right = factors = product_svd(*matrix)
    if not is_semidefinite:
        return factors
    if np.linalg.norm((left - right) * values) > ROUNDING * np.linalg.norm(values):
        return None
    return Factors(left, values, left)
