"""What the certificate would say of an iterate, from the dual's values on a few directions."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.spectrum import chebyshev, orthonormal, ritz
from cvxclust.engines import tuning
from cvxclust.engines.factored.iterate import Iterate


class Forecast(NamedTuple):
    """The dual is ``share`` times the gradient. See ``Point`` for ``directions`` and ``slack``."""

    objective: float
    gap: float
    share: float
    directions: Array
    slack: float
    astray: float  # The largest residual of ``G V = U (lam + mu s)``, over lam.


def forecast(at: Iterate, spare: Array, lam: float, tol: float, degree: int = 0) -> Forecast:
    """The directions are T's and the ``spare`` ones, sharpened by a filter of this degree."""
    form, G, (P, values, Q) = at.form, at.pull, at.factors
    atom, spare = form.atom, spare.astype(at.dtype)[:, : len(Q) - len(values)]
    block = np.hstack([Q, orthonormal(spare - Q @ (Q.T @ spare))])
    image = G.times(block)
    own = image[:, : len(values)]
    pairing = -float(np.einsum("ik,ik->k", P, own).astype(float) @ values)
    astray = np.linalg.norm(own + P * (lam + atom.ridge * values), axis=0).max(initial=0.0) / lam
    sigma, rotation = ritz(image)
    if degree and sigma[0]:
        edge = float(max(sigma[-1], 0.7 * sigma[0])) ** 2
        block = orthonormal(chebyshev(G.gram_times, block, edge, degree))
        sigma, rotation = ritz(G.times(block))
    loss = sum(term.atom.value(z) for term, z in zip(form.program.terms, at.z))
    penalty = atom.value_of_values(values.astype(float))
    objective = form.program.constant + loss + penalty
    # Shrinking the dual by a share t costs about ``t pairing + t^2 loss``.
    spend = tuning.SLACK * tol * abs(objective)
    slack = min(spend / (abs(pairing) or 1e-300), math.sqrt(spend / (loss or 1e-300)) / 2, 0.1)
    sigma = np.maximum(sigma * (1 + 1.1 * slack), atom.weight)
    most = 1.0 if len(sigma) == len(Q) else atom.weight / sigma[-1]  # The rest must be inside.
    shares = np.linspace(atom.weight / sigma[0], most, 17 if atom.ridge else 1)
    gaps = penalty - shares * pairing + loss * (1 - shares) ** 2
    gaps += [atom.conjugate_of_values(share * sigma) for share in shares]
    share = float(shares[np.argmin(gaps)])
    return Forecast(objective, float(gaps.min()), share, block @ rotation, slack, float(astray))
