"""Exactly feasible points for a centred Gram matrix, which is never strictly inside its cone.

If a semidefinite Z must have ``Z 1 = 0``, then ``Z + c 1 1'`` can be strictly inside instead.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from cvxclust.base.linalg.norms import largest
from cvxclust.engines.outcome import Job, Outcome
from cvxclust.engines.own import Own
from cvxclust.engines.status import Status
from cvxclust.exact.checker.fields import Section
from cvxclust.exact.points import Points
from cvxclust.exact.polish import PATIENCE, SETTLED
from cvxclust.exact.statement import stated
from cvxclust.model.model import Model
from cvxclust.pair import Pair
from cvxclust.terms.atoms import Box, Semidefinite
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.program import Term
from cvxclust.terms.maps import Sparse

CENTRED = 1e-4  # The rows' sums, beside the largest entry. They go as the root of a solve's error.
SPARE_BITS = 8  # Then the corrections to the sums are floats, as the checker's test of them needs.


def centred_points(job: Job, model: Model[Any], pair: Pair) -> Iterator[Section]:
    lowered, terms, nulls = job.lowered, list[Term](), {}
    x = lowered.program.point(pair.primal)
    for term in lowered.program.terms:
        K = term.argument
        if isinstance(term.atom, Semidefinite):
            Z = K(x)
            side, top = len(Z), largest(Z)
            if largest(Z.sum(axis=1)) < CENTRED * top:
                nulls[term.name] = null = np.full(side, 2.0 ** round(np.log2(top / side) / 2))
                sums = Sparse.of(np.ones(Z.size), np.arange(Z.size), side * np.arange(side + 1))
                terms.append(Term(f"sums of {term.name}", Box(0.0, 0.0), K.then(sums, (side,))))
                term = replace(term, argument=K + Affine.constant(np.outer(null, null)))
        terms.append(term)
    if nulls:
        raised = replace(lowered, program=replace(lowered.program, terms=tuple(terms)))
        again = Job(raised, job.settings, Outcome(Status.INACCURATE, pair))
        x = raised.program.point((Own().settled_pair(again, SETTLED, PATIENCE) or pair).primal)
        for point in Points(raised.certifier, stated(raised, model), SPARE_BITS).near(x):
            for name, null in nulls.items():
                point["hints"][name]["null"] = null
            yield point
