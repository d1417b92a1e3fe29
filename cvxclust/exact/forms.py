"""Each formulation in the checker's terms: its data, a point as it is, and a witness.

Only ``data`` is trusted, and the proof file shows what it wrote.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from cvxclust.base.errors import UnsupportedError
from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.norms import row_norms, spectral_norm
from cvxclust.base.linalg.threshold import Thresholder
from cvxclust.exact.limits import require_provable
from cvxclust.exact.witness import dual_hint, factor_hint, on_grid
from cvxclust.formulations.metric import MetricClustering
from cvxclust.formulations.one_bit.form import OneBit
from cvxclust.formulations.outlier import OutlierMerge
from cvxclust.pair import Pair

if TYPE_CHECKING:
    from cvxclust.model.model import Model

Entries = dict[str, Any]


class MetricForm:
    def __init__(self, formulation: Any) -> None:
        require_provable(formulation.shape)
        self.formulation = formulation

    def data(self) -> Entries:
        return {"A": self.formulation.rewards}

    def point(self, primal: Mapping[str, Array]) -> Entries:
        deviation = {"S": primal["S"]} if "S" in primal and primal["S"].any() else {}
        return {"L": primal["L"], **deviation, **factor_hint(primal["L"])}

    def witness(self, pair: Pair) -> Entries:
        """A point near the pair's that is feasible beyond rounding, and its dual."""
        L = np.clip(pair.primal["L"], -1, 1)
        return self.point({"L": L}) | dual_hint(pair.dual["Y"], split=np.abs(L).min() < 1)


class OutlierForm(MetricForm):
    def data(self) -> Entries:
        return super().data() | {"gamma": self.formulation.gamma}

    def witness(self, pair: Pair) -> Entries:
        L, Y, gamma = pair.primal["L"], pair.dual["Y"], self.formulation.gamma
        S = pair.primal.get("S", np.zeros_like(L))
        deviates = S.any(axis=1, keepdims=True) & np.isfinite(gamma)[:, None]
        L = np.where(deviates, L, np.clip(L, -1, 1))
        edge = 1 - 4 * math.ulp(max(1.0, float(np.abs(L).max())))  # Room for the subtraction.
        S = np.where(deviates, np.clip(L + S, -edge, edge) - L, 0.0)
        # Row by row here, since the checker would shrink all of Y for one long row.
        lengths = row_norms(Y)
        room = np.maximum(0.0, gamma - 1e-15 * Y.shape[1] * np.abs(Y).max())
        shrink = np.divide(room, lengths, out=np.ones(len(Y)), where=lengths > room)
        return self.point({"L": L, "S": S}) | dual_hint(shrink[:, None] * Y, split=True)


class OneBitForm:
    def __init__(self, formulation: Any) -> None:
        require_provable(formulation.shape, len(formulation.comparisons))
        self.formulation = formulation

    def data(self) -> Entries:
        form, rows = self.formulation, self.formulation.comparisons
        return {
            "mu": form.mu,
            "hard": form.hard,
            "b": math.inf if form.eta is None else form.eta / 2,
            "centre": form.scaling.centre,
            "row_weights": form.scaling.rows,
            "column_weights": form.scaling.columns,
            "user": rows.user,
            "winner": rows.winner,
            "loser": rows.loser,
            "margin": form.leads_wanted,
        }

    def point(self, primal: Mapping[str, Array]) -> Entries:
        (scores,) = primal.values()
        return {"L": scores, **factor_hint(self.formulation.scaling.weighted(scores))}

    def witness(self, pair: Pair) -> Entries:
        form, (scores,) = self.formulation, pair.primal.values()
        low, high = (-math.inf, math.inf) if form.eta is None else (0.0, form.eta)
        scores = np.clip(on_grid(scores), low, high)
        if form.hard:
            winners, losers = form.comparisons.cells
            scores = np.minimum(_raised(scores, winners, losers, form.leads_wanted), high)
            scores = -_raised(-scores, losers, winners, form.leads_wanted)
        y = np.maximum(pair.dual["y"], 0.0)
        pull = form.scaling.divide(form.comparisons.adjoint(y) - pair.dual.get("S", 0.0))
        if form.mu > 0:
            pull -= Thresholder()(pull, form.lam, exact=True).dense()
        elif (norm := spectral_norm(pull)) > form.lam:
            y, pull = y * (form.lam / norm), pull * (form.lam / norm)
        return self.point({"L": scores}) | dual_hint(pull) | {"y": y}


def _raised(scores: Array, winners: Array, losers: Array, margins: Array) -> Array:
    """The least scores, no lower than these, in which each winner leads by its margin exactly."""
    flat = scores.flatten()
    for _ in range(scores.shape[1]):  # No chain is longer.
        base = flat[losers]
        needed = base + margins
        part = needed - base
        rounded_down = (base - (needed - part)) + (margins - part) > 0  # Knuth's two-sum.
        needed = np.where(rounded_down, np.nextafter(needed, math.inf), needed)
        if not (short := flat[winners] < needed).any():
            break
        np.maximum.at(flat, winners[short], needed[short])
    return flat.reshape(scores.shape)


Form = MetricForm | OneBitForm
# By exact type, since a subclass may state another program under the same name.
_FORMS: dict[type, type[Form]] = {
    MetricClustering: MetricForm,
    OutlierMerge: OutlierForm,
    OneBit: OneBitForm,
}


def form_of(model: Model) -> Form:
    """How to restate this model, or an error that says why no proof covers it."""
    formulation = getattr(model, "formulation", model)
    if (kind := type(formulation)) not in _FORMS or getattr(formulation, "logistic", False):
        raise UnsupportedError(
            f"A proof covers metric_clustering, outlier_merge and one_bit, not {kind.__name__}. "
            "Rely on the float64 certificate of the solution."
        )
    if model.extended:
        raise UnsupportedError(
            "A proof does not cover added constraints or terms. Verify the model without them, "
            "or rely on the float64 certificate of the solution."
        )
    return _FORMS[kind](formulation)
