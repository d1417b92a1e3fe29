"""Constraints that are far from a point, such as a bound of 1e9 that stands for no bound.

They do not move the optimum, but they spoil the way to it. A multiplier of 1e-9 on such a row takes
1 from the lower bound, and an interior-point solver starts midway to it. Leaving one out only
relaxes the problem, so a wrong guess here costs time and never the truth.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.atoms import Constraint
from cvxclust.terms.form.program import Program, Term

FAR = 1e3  # A row is loose if its slack is this many times the sum of its own terms.


def loose_parts(term: Term, x: Array, sizes: Array) -> Array:
    """Return whether each part of a term is a constraint that is loose at the point x.

    Each entry of x counts as its entry of ``sizes``. The result broadcasts to the term's shape.
    """
    atom, argument = term.atom, term.argument
    if not isinstance(atom, Constraint) or atom.is_cone or atom.spectral or term.internal:
        return np.zeros((), dtype=bool)
    z, step = argument(x), FAR * argument.magnitudes(1).linear(sizes) + 1e-300
    return atom.contains(z + step, np.zeros(())) & atom.contains(z - step, np.zeros(()))


def without_loose_constraints(program: Program, x: Array) -> Program | None:
    """Return the program less what is loose at a rough point x, or None if nothing is.

    An entry of a rough point may be small by chance, so each counts as its variable's largest.
    """
    sizes, terms = program.spread(program.by_block(np.abs(x), np.maximum)), []
    for term in program.terms:
        loose = loose_parts(term, x, sizes)
        if not loose.all() and (box := term.atom.box) is not None and loose.any():
            lower, upper = np.where(loose, -np.inf, box.lower), np.where(loose, np.inf, box.upper)
            terms.append(replace(term, atom=replace(box, lower=lower, upper=upper)))
        elif not loose.all():
            terms.append(term)
    return None if tuple(terms) == program.terms else replace(program, terms=tuple(terms))
