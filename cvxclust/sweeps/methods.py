"""The experiment of the paper's Figure 1: does a method recover everybody's true answers?"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from cvxclust.base.errors import InputError
from cvxclust.base.linalg.factors import Array
from cvxclust.formulations.metric import metric_clustering
from cvxclust.formulations.outliers.keys import majority_keys
from cvxclust.simulate import Planted
from cvxclust.studies.groups.grouping import group_answers
from cvxclust.studies.groups.kmeans import membership
from cvxclust.sweeps.cells import Cell
from cvxclust.sweeps.trials import Trial
from cvxclust.theory import TwoGroups

MAX_WRONG = 0.001  # The paper's success: at most this share of the signs differ from L*.

# Under the noise edge the rank is high and a solve is slow, but its signs settle long before it
# ends. One that is still this wrong at the rough gap is not taken on to the fine one.
ROUGH_GAP, FINE_GAP, HOPELESS = 3e-2, 1e-4, 0.05


def recovery(cell: Cell) -> dict[str, Any]:
    """Plant one study, and measure whether a method recovers everybody's true answers.

    This is the experiment of the paper's Figure 1, in the form that `sweep` takes.

    Parameters
    ----------
    cell : dict
        Any settings of `Trial`, and a ``method``: "default" (the grouping of `cluster`, which is
        the default), "paper", "svd", "ceiling" or "oracle".

    Returns
    -------
    dict
        ``wrong`` is the share of the signs of L* that the method misses, and ``recovered`` says
        that it is at most 0.1%. Methods that form groups add ``misplaced``, the share of the people
        in the wrong one, and ``wrong_keys``, which is what ``wrong`` would be with nobody
        misplaced. "paper" adds the certified ``gap`` at which its signs were read.

    Raises
    ------
    InputError
        If a setting is unknown or out of range, or the method is "paper" without two groups.

    Examples
    --------
    >>> from cvxclust.sweeps import recovery
    >>> recovery({"people": 40, "questions": 50, "rate": 1, "flip": 0})
    {'recovered': True, 'wrong': 0.0, 'misplaced': 0.0, 'wrong_keys': 0.0}
    """
    trial, method = read_cell(cell)
    outcome = METHODS[method](trial.planted())
    return {"recovered": outcome["wrong"] <= MAX_WRONG, **outcome}


def read_cell(cell: Cell) -> tuple[Trial, str]:
    """The trial and the method, or an error that names what is impossible."""
    settings = dict(cell)
    method = settings.pop("method", "default")
    if method not in METHODS:
        raise InputError(f"Unknown method {method!r}. Choose from {', '.join(METHODS)}.")
    if unknown := settings.keys() - Trial.__dataclass_fields__.keys():
        raise InputError(
            f"Unknown setting {min(unknown)!r}. Choose from method, "
            f"{', '.join(Trial.__dataclass_fields__)}."
        )
    trial = Trial(**settings)
    if method == "paper" and trial.groups != 2:
        raise InputError(f"The method 'paper' needs two groups for its Delta, not {trial.groups}.")
    return trial, method


def wrong_share(estimate: Array, truth: Array) -> float:
    """The share of entries whose sign is not the true one. A zero counts as wrong."""
    return int(np.count_nonzero(estimate * truth <= 0)) / truth.size


def _paper(planted: Planted) -> dict[str, Any]:
    """sign(L) at ``lam = 0.9 Delta``, Delta being computed from the true groups."""
    model = metric_clustering(planted.answers, 0.9 * TwoGroups.of(planted).delta)
    solution = model.solve(tol=ROUGH_GAP)
    if wrong_share(solution.matrix, planted.truth) < HOPELESS:
        solution = model.solve(tol=FINE_GAP, warm_start=solution)
    return {"wrong": wrong_share(solution.matrix, planted.truth), "gap": solution.gap}


def _default(planted: Planted) -> dict[str, Any]:
    """The pipeline of ``cvxclust cluster``, told the number of groups and nothing else."""
    found = group_answers(planted.answers, len(planted.keys))
    return _score(planted, found.members.labels, found.keys)


def _svd(planted: Planted) -> dict[str, Any]:
    """The same without the convex program: EM starts from the answers' own factors alone."""
    found = group_answers(planted.answers, len(planted.keys), convex=False)
    return _score(planted, found.members.labels, found.keys)


def _ceiling(planted: Planted) -> dict[str, Any]:
    """Each true group's majority vote."""
    return _score(
        planted, planted.labels, majority_keys(planted.answers, planted.labels, len(planted.keys))
    )


def _oracle(planted: Planted) -> dict[str, Any]:
    """Each person's likeliest group under the true keys: the ceiling's other half.

    The ceiling is told the groups, so it never misplaces anybody. This is told the keys.
    """
    margins = planted.answers.astype(np.float32) @ planted.keys.T.astype(np.float32)
    per_answer = np.log(1 / max(planted.flip, 1e-9) - 1) / 2
    labels = np.argmax(per_answer * margins + np.log(np.bincount(planted.labels)), axis=1)
    return _score(planted, labels, planted.keys)


def _score(planted: Planted, labels: Array, keys: Array) -> dict[str, Any]:
    """Everybody takes their group's key. A person in no group is wrong throughout."""
    groups = len(planted.keys)
    keys = np.pad(keys, ((0, groups - len(keys)), (0, 0)))
    overlap = membership(planted.labels, groups).T @ membership(labels, groups)
    true, found = linear_sum_assignment(overlap, maximize=True)
    placed = int(overlap[true, found].sum())
    return {
        "wrong": wrong_share(keys[labels] * (labels >= 0)[:, None], planted.truth),
        "misplaced": (len(labels) - placed) / len(labels),
        "wrong_keys": wrong_share(keys[found][planted.labels], planted.truth),
    }


METHOD_TITLES = {
    "paper": "The paper: sign(L) at 0.9 Delta",
    "default": "cvxclust's default pipeline",
    "svd": "The same, from an SVD alone",
    "ceiling": "Majority vote, true groups given",
    "oracle": "Likeliest group, true keys given",
}
METHODS: dict[str, Callable[[Planted], dict[str, Any]]] = {
    "paper": _paper,
    "default": _default,
    "svd": _svd,
    "ceiling": _ceiling,
    "oracle": _oracle,
}
