"""The variables that a candidate leaves out, at their best for those that it gives."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.norms import largest
from cvxclust.engines.outcome import Job, Outcome
from cvxclust.engines.own import Own
from cvxclust.engines.status import Status
from cvxclust.model.candidates import Given
from cvxclust.pair import Pair
from cvxclust.terms.atoms import Box
from cvxclust.terms.certificates.feasibility import Feasibility
from cvxclust.terms.form.affine import Affine, concatenate
from cvxclust.terms.form.program import Definition, Point, Program, Term
from cvxclust.terms.lowering.lowered import Lowered
from cvxclust.terms.normal import NormalEquations

ACCURACY = 0.1  # Of the tolerance.
SLACKS = (0.03, 0.5)  # Of what a constraint is allowed, for a candidate that is barely feasible.
MOST_ITERATIONS = 5000


def completed(job: Job, given: Given) -> dict[str, Array]:
    """A value for every variable. Those that were given are not touched."""
    program = job.lowered.program
    blocks = [block for block in program.blocks if not block.auxiliary]
    if len(given.values) == len(blocks):
        return {block.name: given.values[block.name] for block in blocks}
    x, free = np.zeros(program.width), np.ones(program.width, bool)
    for block in (block for block in blocks if block.name in given.values):
        x[block.span], free[block.span] = block.flatten(given.values[block.name]), False
    if given.matrix is None:
        rest = _substituted(program, x, free)
    else:
        matrix = _difference(job.lowered, given.matrix)
        x = _nearest(matrix, x, job.settings.tol)
        held = matrix.with_offset(-matrix.linear(x))
        rest = replace(program, terms=(*program.terms, Term("candidate", Box(0.0, 0.0), held)))
    best = _solved(job, rest, x)
    if best is None and (reference := Own().solve(job).pair) is not None:
        # If no values will do, those of the optimum show what is broken.
        x = np.where(free, program.point(reference.primal), x)
        found = (_solved(job, _loosened(job, rest, x, slack), x) for slack in SLACKS)
        best = next((point for point in found if point is not None), None)
    x = x if best is None else np.where(free, best, x)
    if given.matrix is not None:
        x = _nearest(matrix, x, job.settings.tol)
    return {block.name: np.array(block.value(x)) for block in blocks} | given.values


def _solved(job: Job, program: Program, start: Array) -> Array | None:
    lowered, tol = Lowered(program), ACCURACY * job.settings.tol
    # A constraint that the candidate breaks by a hair would pass for the size of the rest.
    lowered.certifier.units.by_block = job.lowered.certifier.units.by_block
    settings = replace(job.settings, tol=tol, max_iter=MOST_ITERATIONS)
    warm = Outcome(Status.INACCURATE, Pair(program.values(start), {}))
    pair = Own().settled_pair(Job(lowered, settings, warm), tol / 1000, patience=3)
    return None if pair is None else program.point(pair.primal)


def _loosened(job: Job, rest: Program, x: Array, share: float) -> Program:
    """With each box widened by a share of what the certificate allows it at x."""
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


def _substituted(program: Program, x: Array, free: Array) -> Program:
    """With x in the place of the variables that are not free. Terms of those alone are constant."""

    def rest(argument: Affine) -> Affine:
        return argument.restricted(free).with_offset(np.array(argument(x)))

    terms = [replace(term, argument=rest(term.argument)) for term in program.terms]
    fixed = [t.atom.value(t.argument(x)) for t in terms if not t.argument.parts]
    constant = program.constant + sum(filter(np.isfinite, fixed))
    cost = None if program.cost is None else program.cost * free
    constant += 0.0 if program.cost is None else float(program.cost @ x)
    return replace(
        program.with_cost(cost, constant),
        terms=tuple(term for term in terms if term.argument.parts),
        implied=(),
        definitions=tuple(
            Definition(span, function, tuple(map(rest, arguments)))
            for span, function, arguments in program.definitions
        ),
    )


def _difference(lowered: Lowered, matrix: Array) -> Affine:
    """The model's matrix less the candidate, in real numbers."""
    assert lowered.subject is not None
    _, real, imag, _ = lowered.subject
    sides = [(real, matrix.real)] + ([] if imag is None else [(imag, matrix.imag)])
    return concatenate([side + Affine.constant(-value) for side, value in sides])


def _nearest(difference: Affine, x: Array, tol: float) -> Array:
    """The least change of x that gives the matrix."""
    squares = np.zeros(len(x))
    difference.magnitudes(2).add_adjoint(np.ones(difference.shape), squares)
    equations = NormalEquations([difference], len(x))
    equations.reweigh(1e-10 * np.where(squares > 0, squares, 1.0), [1.0])
    for _ in range(3):
        pull = np.zeros(len(x))
        difference.add_adjoint(difference(x), pull)
        x = x - equations.solve(pull, 1e-8)
    if (apart := largest(difference(x))) > tol * largest(difference.offset):
        raise InputError(
            f"No values of the variables give this matrix: the nearest is off by {apart:.3g}. "
            "It is read as the value of model.variable. Give {variable: value} otherwise."
        )
    return x
