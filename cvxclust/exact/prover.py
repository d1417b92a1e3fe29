"""From a numerical answer to a proof: polish it, build a witness, and ask the checker."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from cvxclust.base.answers import answer_matrix, labels_of
from cvxclust.base.errors import ConvergenceWarning, InputError, UnsupportedError
from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.norms import row_norms, spectral_norm
from cvxclust.exact import brute, checker
from cvxclust.exact.forms import Form, form_of
from cvxclust.exact.proof import Proof
from cvxclust.exact.recovery import strict_dual
from cvxclust.exact.witness import factors_of
from cvxclust.model.solution import Solution
from cvxclust.pair import Pair

if TYPE_CHECKING:
    from collections.abc import Callable

    from cvxclust.engines.status import Record
    from cvxclust.model.model import Model

POLISH_TOL = 2e-10


def verify(
    solution: Solution,
    claim: Any = None,
    *,
    clusters: int | None = None,
    max_iter: int | None = None,
    callback: Callable[[Record], None] | None = None,
) -> Proof:
    """Prove bounds on the optimum and its signs, and prove or refute a claim.

    The claim is that ``solution`` is optimal to within its ``tol``. For metric clustering,
    ``claim`` may instead be a +-1 matrix that is said to be the one and only optimum.
    ``clusters`` is the K of brute force. ``max_iter`` and ``callback`` go to the polishing ADMM.
    """
    if not isinstance(solution, Solution):
        raise InputError(f"verify takes what model.solve() returns, not {type(solution).__name__}.")
    model = solution.model
    form = require_verifiable(model, clusters)
    points = (*solution.pair.primal.values(), *solution.pair.dual.values())
    if not all(np.abs(point).max(initial=0) <= 1e100 for point in points):
        raise InputError(f"The solution ({solution.status}) is not finite. Solve it again.")
    clusters = _default_clusters(model) if clusters is None else clusters
    if claim is None:
        claimed = form.point(solution.pair.primal) | {"tol": solution.tol}
    else:
        claimed = form.point({"L": _claimed_matrix(claim, model)}) | {"tol": 0.0}

    pair = _best_pair(solution, max_iter, callback)
    header = {"formulation": model.name, "shape": model.shape, "lam": model.lam}
    instance: dict[str, Any] = header | form.data()
    document = {"instance": instance, "claim": claimed, "witness": form.witness(pair)}
    search = brute.brute_force(instance["A"], pair.primal["L"], clusters) if clusters else None
    return Proof(document, checker.check(document), model.labels, search)


def require_verifiable(model: Model, clusters: int | None = None) -> Form:
    """Refuse, before any work, a model or a brute force that is not covered or is too large."""
    form = form_of(model)
    if clusters is not None:
        _require_metric(model, "Brute force")
        brute.require_enumerable((model.shape[0], model.shape[1]), clusters)
    return form


def _require_metric(model: Model, what: str) -> None:
    if (name := model.name) != "metric_clustering":
        raise UnsupportedError(f"{what} is for metric_clustering, and this model is {name}.")


def _default_clusters(model: Model) -> int | None:
    """Two groups are enumerated unasked where that takes a moment."""
    people, questions = model.shape
    is_small = 2 <= people <= 20 and 2**people * questions <= 2**30
    return 2 if is_small and model.name == "metric_clustering" else None


def _claimed_matrix(claim: Any, model: Model) -> Array:
    _require_metric(model, "A claimed matrix")
    try:
        matrix = answer_matrix(claim).astype(np.float64)
    except InputError as error:
        raise InputError(f"claim must be a matrix of +1 and -1. {error}") from None
    if matrix.shape != model.shape:
        raise InputError(f"claim has shape {matrix.shape}, and the model has {model.shape}.")
    for axis, (given, ours) in enumerate(
        zip(labels_of(claim) or (), model.labels or (), strict=False)
    ):
        if not given.equals(ours):
            if not (given.is_unique and ours.is_unique and ours.isin(given).all()):
                raise InputError("claim has other labels than the answers. Pass claim.to_numpy().")
            matrix = matrix.take(given.get_indexer(ours), axis)
    return matrix


def _best_pair(solution: Solution, max_iter: int | None, callback: Any) -> Pair:
    """An exact +-1 optimum if there is one to find; else the ADMM's best within its budget."""
    if pair := _exact_recovery(solution, 0.05) or _zero_optimum(solution):
        return pair
    rows, columns = solution.model.shape
    budget = int(np.clip(5e8 / (rows * columns), 300, 20_000)) if max_iter is None else max_iter
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The proof reports its own width.
        polished = solution.model.solve(
            tol=min(POLISH_TOL, solution.tol),
            max_iter=budget,
            warm_start=solution,
            callback=callback,
        )
    is_better = abs(polished.gap) <= abs(solution.gap) or solution.status != "optimal"
    best = polished if is_better and polished.outcome.pair is not None else solution
    return _exact_recovery(best, 1e-3) or best.pair


def _zero_optimum(solution: Solution) -> Pair | None:
    """From ``lam = ||A||_2`` on, L = 0 and Y = A close the gap of metric clustering exactly."""
    model: Any = solution.model
    formulation = model.formulation
    if formulation.name != "metric_clustering" or np.abs(solution.matrix).max() > 0.05:
        return None
    answers = formulation.answers.astype(np.float64)
    if spectral_norm(answers) > formulation.lam:
        return None
    return Pair({"L": np.zeros_like(answers)}, {"Y": answers})


def _exact_recovery(solution: Solution, distance: float) -> Pair | None:
    """The signs of L with a strict dual, if L is within ``distance`` of them."""
    model: Any = solution.model
    formulation = model.formulation
    if formulation.name == "one_bit" or np.abs(solution.matrix).min() < 1 - distance:
        return None
    signs = np.sign(solution.matrix)
    factors, start = factors_of(signs), solution.dual["Y"]
    dual = strict_dual(formulation.answers, signs, factors, formulation.lam, start)
    if dual is None or (row_norms(dual) >= getattr(formulation, "gamma", np.inf)).any():
        return None
    return Pair({"L": signs}, {"Y": dual})
