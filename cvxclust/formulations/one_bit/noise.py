"""The default lambda for one-bit comparisons: the spectral norm of the residuals' noise."""

from __future__ import annotations

import math

import numpy as np

from cvxclust.base.linalg.norms import nuclear_norm
from cvxclust.formulations.one_bit.form import OneBit
from cvxclust.formulations.one_bit.model import soft_model
from cvxclust.formulations.one_bit.validation import dual_norm, leads_of, noise_norm

RIDGE = 0.02  # The default mu is this times the comparisons for each entry.
ABOVE_NOISE = 1.08  # The estimate of the noise's norm is a little low, so it is raised by this.
# Lambda is at most this share of lam_max. Nearer to that, the scores say little of any user.
CEILING = 0.7
TRUSTED_CHANGE = 0.2  # A secant step that changes lambda by at most this share ends the search.
STEEPEST = 0.8  # The largest slope that the secant may have.
# The rule that keeps the order is for at most so many comparisons. It forms the whole matrix, which
# may have so many entries.
FEW = 2000
MOST_ENTRIES = 20_000_000


def default_weights(form: OneBit, *, keep_mu: bool) -> tuple[float, float]:
    """Return lam and mu. ``form.lam`` is not read.

    Lambda is the noise's level, which pools what users have in common. If there is one user, or a
    small study in which nothing stands above the noise, each user's own order is kept instead.
    """
    lam, pooled = noise_level(form)
    alone = np.count_nonzero(form.comparisons.counts[0]) == 1
    unpooled = alone or (not pooled and len(form.comparisons) <= FEW)
    if unpooled and not form.logistic and math.prod(form.shape) <= MOST_ENTRIES:
        return _order_keeping(form, keep_mu) or (lam, form.mu)
    return lam, form.mu


def noise_level(form: OneBit) -> tuple[float, bool]:
    """Return the fixed point of ``lam = ||B'(e o y) / w||_2``, and if the data stand above it.

    y are the soft form's residuals at lam, and e random signs, which keep their size and lose
    their pattern. A solve to a gap of 1% gives y well enough. Each direction in the fit keeps a
    residual of lam, so the noise's square is about linear in ``lam^2``, and one secant step from
    ``lam_max`` usually ends the search.
    """
    y = form.loss.gradient(form.margins)
    signal, noise = dual_norm(form, y), noise_norm(form, y)
    if signal <= 1e-6 * form.margin:  # The comparisons cancel, and Z = 0 at any lambda.
        return form.margin, False
    ceiling, floor = CEILING * signal, 0.02 * signal
    lam, pooled = min(ceiling, max(floor, noise)), signal > 1.25 * noise
    if noise > 1.1 * ceiling and len(y) > FEW:  # A lower lambda would only fit more of the noise.
        return lam, pooled
    model, solution, last = soft_model(form), None, (signal**2, (ABOVE_NOISE * noise) ** 2)
    for _ in range(6):
        solution = model.with_lam(lam).solve(tol=1e-2, warm_start=solution)
        y = form.loss.gradient(form.leads_wanted - leads_of(solution, form.comparisons))
        tried, wanted = lam**2, (ABOVE_NOISE * noise_norm(form, y)) ** 2
        slope = min(max((last[1] - wanted) / (last[0] - tried), 0.0), STEEPEST)
        found = math.sqrt(max((wanted - slope * tried) / (1 - slope), wanted / 4))
        last, before, lam = (tried, wanted), lam, min(ceiling, max(floor, found))
        if abs(lam - before) <= TRUSTED_CHANGE * before:
            break
    return lam, pooled


def _order_keeping(form: OneBit, keep_mu: bool) -> tuple[float, float] | None:
    """Return weights under which every winner provably leads, if the comparisons have no cycle.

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
