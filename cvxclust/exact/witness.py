"""Models and solutions, restated as the sections of a proof. Nothing here is trusted but
``instance_of``, and the file shows what that wrote."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from cvxclust.errors import UnsupportedError
from cvxclust.exact.limits import require_provable
from cvxclust.linalg.factors import Array, Factors
from cvxclust.linalg.norms import factorise, spectral_norm
from cvxclust.pair import Pair

if TYPE_CHECKING:
    from cvxclust.model import Model


class AnswersForm:
    """Metric clustering."""

    def __init__(self, formulation: Any) -> None:
        require_provable(*formulation.shape)
        self.formulation = formulation

    def data(self) -> dict[str, Any]:
        return {"A": self.formulation.answers}

    def point(self, primal: Mapping[str, Array]) -> dict[str, Any]:
        """A primal point as it is."""
        return factored(primal["L"])

    def witness(self, pair: Pair) -> dict[str, Any]:
        """A feasible point near the pair's, and its dual."""
        return factored(np.clip(pair.primal["L"], -1, 1)) | with_cofactor(pair.dual["Y"])


_FORMS = {"metric_clustering": AnswersForm}


def form_of(model: Model) -> AnswersForm:
    """How to restate this model, or an error that says why no proof covers it."""
    if model.constraints or model.penalties:
        raise UnsupportedError(
            f"A proof does not cover added constraints or terms, and this model has "
            f"{len(model.constraints)} and {len(model.penalties)}. Verify the model without them, "
            "or rely on the float64 certificate of the solution."
        )
    if (name := model.formulation.name) not in _FORMS:
        raise UnsupportedError(f"A proof covers {', '.join(_FORMS)}, and not {name}.")
    return _FORMS[name](model.formulation)


def factors_of(matrix: Array) -> Factors:
    """The SVD without what rounding alone put there, and with one term at least."""
    factors = factorise(matrix)[0]
    return factors.leading(max(1, factors.above(1e-13 * factors.values[0]).rank))


def factored(matrix: Array, weights: Array | float = 1.0) -> dict[str, Any]:
    left, values, right = factors_of(weights * matrix)
    return {"L": matrix, "U": left, "s": values, "V": right}


def with_cofactor(dual: Array) -> dict[str, Any]:
    """Y, and a triangular C for which ``Y'Y + C'C`` is nearly ``||Y||_2^2 I``."""
    tall = dual if dual.shape[0] >= dual.shape[1] else dual.T
    gram, top = tall.T @ tall, spectral_norm(tall) ** 2
    for padding in (1e-14, 1e-13, 1e-11):
        try:
            factor = np.linalg.cholesky((1 + padding) * top * np.eye(len(gram)) - gram)
        except np.linalg.LinAlgError:
            continue
        return {"Y": dual, "C": factor.T}
    return {"Y": dual, "C": np.zeros_like(gram)}
