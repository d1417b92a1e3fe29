"""Lambda and the number of groups, chosen on answers that were held out.

Lambda is judged by the log loss of the optimum's predictions. The number of groups is judged by
accuracy, which rises only if the groups' answer keys differ: a more careless half is no group.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.logistic import logistic, softplus
from cvxclust.base.plurals import counted
from cvxclust.base.scoring import accuracy, advantage
from cvxclust.model.solution import Solution
from cvxclust.studies.groups.members import true_groups, without
from cvxclust.studies.groups.prediction import fit_detail
from cvxclust.studies.groups.programs import PeopleMap, Program, convex_scores
from cvxclust.studies.groups.responses import Responses

FOLDS = 5
ENOUGH_HELD_OUT = 15_000  # Further folds are skipped once this many answers have been predicted,
ENOUGH_ENTRIES = 2_000_000  # or the folds' matrices have this many entries.
MAX_CLUSTERS = 12
EVIDENCE = 3.0  # Standard errors by which more groups must predict better.
GAIN = 0.002  # The share of the log loss that a smaller lambda must save.

ALL = slice(None)
Report = Callable[[str], None]


def hold_out(responses: Responses, seed: int) -> list[Array]:
    """A mask of held-out responses for each fold. Repeats of one answer stay together."""
    code = responses.person * responses.design.shape[0] + responses.question
    cells, cell = np.unique(code, return_inverse=True)
    fold = (np.random.default_rng(seed).permutation(len(cells)) % FOLDS)[cell]
    entries = responses.people * responses.design.shape[1]
    wanted = min(ENOUGH_HELD_OUT * FOLDS / len(responses), ENOUGH_ENTRIES / entries)
    return [fold == index for index in range(min(int(np.ceil(wanted)), FOLDS, len(cells)))]


def blend_weights(leads: Array) -> Array:
    """The logistic regression on several scores, each signed to be positive when it was right.

    Only the first, the consensus, may count negatively, since the others contain it. Any other
    such weight cancels noise of this one fit, and would not carry over to the whole study.
    """
    used = np.ones(leads.shape[1], bool)
    while True:
        weights = np.zeros(len(used))
        weights[used] = _logistic_regression(leads[:, used])
        if weights[1:].min(initial=0) >= 0:
            return weights
        used[1 + weights[1:].argmin()] = False


def _logistic_regression(leads: Array) -> Array:
    prior = np.full(leads.shape[1], 1 / leads.shape[1])
    weights = np.zeros_like(prior)
    for _ in range(20):
        miss = logistic(-leads @ weights)
        hessian = (leads.T * (miss * (1 - miss))) @ leads + np.eye(len(prior))
        step = np.linalg.solve(hessian, leads.T @ miss + prior - weights)
        weights += step
        if np.abs(step).max() < 1e-3:
            break
    return weights


class Choice(NamedTuple):
    multiple: float  # Lambda, over the program's unit.
    clusters: int
    weights: Array  # Of the consensus, the optimum, the groups and the detail, in a prediction.


@dataclass(frozen=True, eq=False)
class Search:
    """Leads on the held-out answers: scores signed to be positive where the prediction is right."""

    consensus: Array
    detail: Array
    by_multiple: dict[float, Array]
    by_clusters: dict[int, Array]
    given: int | None  # The number of groups, if the user set it.

    def choose(self, among: slice = ALL) -> Choice:
        multiple = self.supported_multiple(among)
        clusters = self.given or self.supported_clusters(among)
        return Choice(multiple, clusters, blend_weights(self._leads(multiple, clusters)[among]))

    def supported_multiple(self, among: slice = ALL) -> float:
        """The largest lambda that predicts about as well as the best."""
        losses = {multiple: self.lam_fit(multiple, among)[0] for multiple in self.by_multiple}
        return max(m for m, loss in losses.items() if loss <= (1 + GAIN) * min(losses.values()))

    def supported_clusters(self, among: slice = ALL) -> int:
        """The fewest groups that predict about as well as the best number."""
        leads = {count: lead[among] for count, lead in self.by_clusters.items()}
        best = max(leads.values(), key=accuracy)
        return min(count for count, lead in leads.items() if advantage(best, lead) < EVIDENCE)

    def lam_fit(self, multiple: float, among: slice = ALL) -> tuple[float, float]:
        """The log loss and the accuracy of the optimum, blended with the consensus."""
        leads = np.column_stack([self.consensus, self.by_multiple[multiple]])[among]
        blended = leads @ blend_weights(leads)
        return float(softplus(-blended).sum() / max(len(blended), 1)), accuracy(blended)

    def untuned_leads(self, scores: int = 4) -> Array:
        """The leads of a blend of the first ``scores``, each half by the other half's choices."""
        leads = np.empty(len(self.consensus))
        for half, other in permutations((slice(0, None, 2), slice(1, None, 2))):
            columns = self._leads(*self.choose(other)[:2])[:, :scores]
            leads[half] = columns[half] @ blend_weights(columns[other])
        return leads

    def lam_table(self, unit: float, chosen: float) -> pd.DataFrame:
        rows = [(m * unit, *self.lam_fit(m), m == chosen) for m in self.by_multiple]
        return pd.DataFrame(rows, columns=["lam", "log_loss", "accuracy", "chosen"])

    def clusters_table(self, chosen: int) -> pd.DataFrame:
        one = self.by_clusters[1]
        rows = [
            (count, accuracy(leads), advantage(leads, one), count == chosen)
            for count, leads in self.by_clusters.items()
        ]
        return pd.DataFrame(rows, columns=["clusters", "accuracy", "evidence", "chosen"])

    def _leads(self, multiple: float, clusters: int) -> Array:
        columns = self.consensus, self.by_multiple[multiple], self.by_clusters[clusters]
        return np.column_stack([*columns, self.detail])


class _Fold:
    """A program on the kept answers, and its predictions of the others."""

    def __init__(self, program: Program, held: Responses) -> None:
        self.program, self.held, self.design = program, held, held.design[held.question]
        self.solution: Solution | None = None
        self.map: PeopleMap | None = None

    def consensus(self) -> Array:
        return self.held.answer * self.program.fitter.margins[self.held.question, 0]

    def detail(self, seed: int) -> Array:
        asked = (places[self.held.question] for places in self.held.asked)
        model = fit_detail(self.program.responses, seed)
        return self.held.answer * model.logits(self.held.person, *asked)

    def solve(self, multiple: float) -> Array:
        self.solution = self.program.rough(multiple * self.program.unit, self.solution)
        return self.held.answer * convex_scores(self.solution, self.held.person, self.design)

    def group(self, clusters: int, given: bool, seed: int) -> Array:
        assert self.solution is not None
        if clusters == 1:
            labels = np.zeros(self.held.people, int)
        else:
            self.map = self.map or self.program.map(self.solution, max(MAX_CLUSTERS, clusters))
            labels = self.map.groups(clusters, seed)
        if not given:
            labels = without(*true_groups(self.program.fitter, labels))
        fitted = self.program.fitter.fit(labels)
        return self.held.answer * fitted.logits(self.held.person, self.design @ fitted.scores)


def search(
    whole: Program,
    held_out: list[Array],
    lam: float | None,
    clusters: int | None,
    seed: int,
    report: Report,
) -> Search:
    """Walk lambda down, and the number of groups up, until the predictions stop improving."""
    data = whole.responses
    folds = [_Fold(type(whole)(data.select(~held)), data.select(held)) for held in held_out]
    report("Holding out answers")
    consensus = np.concatenate([fold.consensus() for fold in folds])
    detail = np.concatenate([fold.detail(seed) for fold in folds])
    found = Search(consensus, detail, {}, {}, clusters)
    for multiple in whole.multiples if lam is None else [lam / whole.unit]:
        report(f"Trying {whole.title} at lambda {multiple * whole.unit:.3g}")
        found.by_multiple[multiple] = np.concatenate([fold.solve(multiple) for fold in folds])
        if found.supported_multiple() > multiple:
            break

    # The maps come from the last lambda, just under the best, which keeps faint groups.
    most = min(MAX_CLUSTERS, max(1, int(np.count_nonzero(data.counts)) // 2))
    for count in range(1, most + 1) if clusters is None else sorted({1, clusters}):
        report(f"Trying {counted(count, 'group')}")
        leads = [fold.group(count, clusters is not None, seed) for fold in folds]
        found.by_clusters[count] = np.concatenate(leads)
        if count >= found.supported_clusters() + 2:
            break
    return found
