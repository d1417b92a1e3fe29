"""Values for the variables that CVXPY makes for itself, and does not hand back.

A support function, or a relative-entropy cone, is a small problem in variables of its own. Our
program has them too, but no formula defines them. So they are solved for, with the user's fixed.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cvxclust.engines.outcome import Job
from cvxclust.engines.own import Own
from cvxclust.pair import Pair
from cvxclust.terms.atoms import Box
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.program import Term

ITERATIONS = 5000


def with_hidden_values(job: Job, pair: Pair) -> Pair:
    """Return the pair with the best values of those variables, if the program has any."""
    program = job.lowered.program
    defined = {definition.span.start for definition in program.definitions}
    free = np.array([b.auxiliary and b.span.start not in defined for b in program.blocks], bool)
    if not free.any():
        return pair
    auxiliary = program.spread(np.array([block.auxiliary for block in program.blocks]))
    is_free, whole = (
        program.spread(free),
        Affine.identity(slice(0, program.width), (program.width,)),
    )

    def reads(term: Term, columns: np.ndarray) -> bool:
        return bool(term.argument.restricted(columns).parts)

    if not any(reads(term, is_free) for term in program.terms if not term.internal):
        return pair  # They are all inside the cones of atoms that have a definition.
    given = program.point(pair.primal)[~auxiliary]
    fixed = Term("given", Box(given, given), whole.take(np.flatnonzero(~auxiliary)))
    terms = (*(term for term in program.terms if reads(term, auxiliary)), fixed)
    side = job.side_job(replace(program, terms=terms, implied=()), ITERATIONS)
    found = Own().solve(replace(side, settings=replace(side.settings, tol=job.settings.tol / 3)))
    if found.pair is None:
        return pair
    return Pair({**found.pair.primal, **pair.primal}, pair.dual)
