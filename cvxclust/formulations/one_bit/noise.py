"""The default lambda for one-bit comparisons: the spectral norm of the residuals' noise."""

from __future__ import annotations

import math

import numpy as np

from cvxclust.base.linalg.norms import nuclear_norm
from cvxclust.formulations.one_bit.form import OneBit
from cvxclust.formulations.one_bit.validation import leads_of, pull_norm, soft_model

RIDGE = 0.02  # mu, over the comparisons per entry.
ABOVE_NOISE = 1.08  # The estimate of the noise's norm is a little low.
CEILING = 0.7  # Of lam_max. Nearer to it the scores say little of any user's own comparisons.
FEW = 2000  # Comparisons,
ROOM = 20_000_000  # and entries, for the rule that keeps the order, which forms the whole matrix.


def default_weights(form: OneBit, *, keep_mu: bool) -> tuple[float, float]:
    """lam and mu. ``form.lam`` is not read."""
    lam, pooled = noise_level(form)
    alone = np.count_nonzero(form.comparisons.counts[0]) == 1
    unpooled = alone or (not pooled and len(form.comparisons) <= FEW)
    if unpooled and not form.logistic and math.prod(form.shape) <= ROOM:
        return _order_keeping(form, keep_mu) or (lam, form.mu)
    return lam, form.mu


def noise_level(form: OneBit) -> tuple[float, bool]:
    """The fixed point of ``lam = ||B'(e o y) / w||_2``, and whether the data stand above it.

    y are the soft form's residuals at lam, and e random signs, which keep their size and lose
    their pattern. A solve to a gap of 1% gives y well enough.
    """
    y = form.loss.gradient(form.margins)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], len(y))
    signal, noise = pull_norm(form, y), pull_norm(form, signs * y)
    if signal <= 1e-6 * form.margin:  # The comparisons cancel, and Z = 0 at any lambda.
        return form.margin, False
    ceiling, floor = CEILING * signal, 0.02 * signal
    lam = min(ceiling, max(floor, noise))
    model, solution = soft_model(form), None
    for _ in range(6):
        solution = model.with_lam(lam).solve(tol=1e-2, warm_start=solution)
        y = form.loss.gradient(form.leads_wanted - leads_of(solution, form.comparisons))
        found = min(ceiling, max(floor, ABOVE_NOISE * pull_norm(form, signs * y)))
        settled, lam = abs(found - lam) <= 0.03 * lam, found
        if settled:
            break
    return lam, signal > 1.25 * noise


def _order_keeping(form: OneBit, keep_mu: bool) -> tuple[float, float] | None:
    """Weights under which every winner provably leads, if the comparisons have no cycle.

    Ratings that step by the margin along the chains have no loss. With these weights their
    objective is at most ``g^2 / 8``, so no comparison of the optimum falls short by over ``g / 2``.
    """
    from cvxclust.base.pairwise.orders import Orders

    orders = Orders(form.comparisons)
    if orders.cycle() or form.comparisons.tied.all():
        return None
    T = form.scaling.weighted(form.margin * orders.levels() + form.scaling.centre.mean())
    budget = form.margin**2 / 16
    if not T.any():
        return None
    mu = form.mu if keep_mu else min(form.mu, 2 * budget / float(np.vdot(T, T)))
    return budget / nuclear_norm(T), mu
