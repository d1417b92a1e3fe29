"""Moving a point the least way into the domains of its expressions.

A solver meets a constraint to a tolerance, but ``sqrt(-1e-12)`` is NaN. The domains are convex. So
on the way to a point that is well inside them all, the point enters them almost at once.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cvxclust.engines.outcome import Job, Judged, Outcome
from cvxclust.pair import Pair
from cvxclust.terms.certificates.certifier import Certifier
from cvxclust.terms.certificates.feasibility import Feasibility
from cvxclust.terms.form.program import Point, Program

DEPTHS = (1e-2, 1e-5)  # How far inside the other point is, for the size of each argument.
ITERATIONS = 200  # To find it.
SHARES = 4.0 ** np.arange(-22, 1)  # Of the way there.


def inside_domains(job: Job, judged: Judged, solve: Callable[[Job], Outcome]) -> Pair | None:
    """Return the pair with its point inside every domain, or None if it needs no move or has none.

    A point that is far from meeting its constraints is left as it is.
    """
    checks = [check for check in judged.assessment.checks if check.primal]
    if not any(check.is_breach for check in checks) or job.lowered.factored_point(judged.pair):
        return None
    certifier = job.lowered.certifier
    program, x = certifier.program, certifier.program.point(judged.pair.primal)
    for depth in DEPTHS:
        side = job.side_job(_narrowed(certifier, x, depth), ITERATIONS, Pair(program.values(x), {}))
        side.lowered.certifier.units.by_block = certifier.units.by_block
        found = solve(replace(side, settings=replace(side.settings, tol=depth / 10))).pair
        if found is None or _is_outside(certifier, inside := program.point(found.primal)):
            continue
        for share in SHARES:
            moved = program.defined(x + share * (inside - x))
            if not _is_outside(certifier, moved):
                values = {name: np.array(value) for name, value in program.values(moved).items()}
                return Pair(values, judged.pair.dual)
    return None


def _narrowed(certifier: Certifier, x: np.ndarray, depth: float) -> Program:
    """Return the domains alone, each drawn in by that share of its argument's size."""
    program, terms = certifier.program, []
    for term in (*program.terms, *program.implied):
        if (domain := term.atom.domain()) is None:
            continue
        if term.of_domain or not term.atom.constrains:
            sizes = np.sqrt(certifier.units.row_squares(term))
            sizes = sizes if domain.splits == "entries" else sizes.max()
            offset = term.argument.offset - depth * sizes * domain.centre_line(term.argument.shape)
            offset = np.broadcast_to(offset, term.argument.shape).copy()
            argument = term.argument.with_offset(offset)
            terms.append(replace(term, atom=domain, argument=argument, of_domain=""))
        elif term.internal:  # A domain may be of a nested atom's value.
            terms.append(term)
    return Program(program.blocks, tuple(terms), definitions=program.definitions, floor=1.0)


def _is_outside(certifier: Certifier, x: np.ndarray) -> bool:
    terms = [term for term in certifier.stated if term.of_domain or not term.atom.constrains]
    arguments = {term.name: term.argument(x) for term in terms if term.atom.domain() is not None}
    return bool(Feasibility(certifier.scales, Point(x)).breaches(terms, arguments))
