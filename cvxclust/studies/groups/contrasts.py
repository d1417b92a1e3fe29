"""Are a mixture's parts distinct groups, or stretches of one spread?

Everybody in two neighbouring parts is placed on the line through their profiles, which other
people's answers fix. Two groups need a valley between them, and answer keys that differ by more
than care or a favourite side.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.logistic import softplus
from cvxclust.base.scoring import advantage
from cvxclust.studies.groups.mixture import MAX_BACKWARDS, Mixture, likeness
from cvxclust.studies.groups.valleys import Line, valley

FOLDS = 3
DIFFERENT = 2.5  # Standard errors by which a part's own key must beat the other's.
SIDE_LEANS = (-99, -4, -3, -2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3, 4, 99)  # In logits.
SEVERAL = 2.0  # The mean evidence that several valleys need. Faint ones come by luck.
MIRRORED = -0.8  # The cosine between a profile and its opposite, give or take noise.
NEAR = 1e-3  # The chance of being in two parts, under which a person says nothing of them.
CRISP = 0.03  # The share of their people that might be in a third, under which that is no matter.
MOST_ANSWERS = 100_000  # In one test. More would not change the verdict.


class Contrasts:
    """A mixture's parts, with each person seen through profiles fitted to other people."""

    def __init__(self, mixture: Mixture) -> None:
        self.data, self.labels = mixture.fitter.responses, mixture.labels
        self.sizes = mixture.sizes
        order = np.lexsort((self.data.counts, self.labels))
        self.fold = np.argsort(order) % FOLDS
        # Margins, as folds x questions x parts.
        self.margins = np.array([self._margins(mixture, fold) for fold in range(FOLDS)])
        self.posterior, self.estimate = mixture.posterior, mixture.estimate

    def _margins(self, mixture: Mixture, fold: int) -> Array:
        weights = mixture.weights * (self.fold != fold)[:, None]
        rates = self.data.features.are_questions
        yes, no = np.split(
            mixture.fitter.fit(weights, mixture.estimate if rates else None).stranger, 2
        )
        return np.log(yes / no)

    def neighbours(self) -> Iterator[tuple[int, int]]:
        """The pairs of parts on a shortest spanning tree, the closest first."""
        leans = np.tanh(self.margins.mean(0) / 2)
        asked = np.bincount(self.data.question, minlength=len(leans))
        gram = (leans.T * asked) @ leans
        distances = gram.diagonal() + gram.diagonal()[:, None] - 2 * gram
        first, second = np.triu_indices(len(gram), 1)
        tree = np.arange(len(gram))
        for pair in np.argsort(distances[first, second]):
            one, other = int(first[pair]), int(second[pair])
            if tree[one] != tree[other]:
                tree[tree == tree[one]] = tree[other]
                yield one, other

    def differences(self) -> Iterator[bool]:
        return (self.keys_differ(*pair) for pair in self.neighbours())

    def apartness(self) -> float:
        """The evidence for the faintest valley between neighbours; 0 if these are no groups."""
        if self._has_mirror():
            return 0.0
        found = []
        for pair in self.neighbours():
            found.append(self._valley(*pair) if self.keys_differ(*pair) else 0.0)
            if not found[-1]:
                return 0.0
        return min(found) if len(found) == 1 or np.mean(found) >= SEVERAL else 0.0

    def _valley(self, one: int, other: int) -> float:
        setting = len(self.sizes), self.estimate.follows_keys
        labelled = np.isin(self.labels, [one, other])
        evidence = valley(self._line(one, other, labelled, []), *setting)
        # To pick people by their labels narrows the humps, if a third part is near.
        belonging = self.posterior.forwards + self.posterior.backwards
        chance = belonging[:, [one, other]].sum(1) / belonging.sum(1)
        if (
            not evidence
            or np.abs(chance - labelled)[self.labels >= 0].sum() < CRISP * labelled.sum()
        ):
            return evidence
        others = [part for part in range(len(self.sizes)) if part not in (one, other)]
        return min(evidence, valley(self._line(one, other, chance > NEAR, others), *setting))

    def _has_mirror(self) -> bool:
        """Is some small part just another's key, answered backwards?"""
        small = (self.sizes < MAX_BACKWARDS * self.sizes.sum()) & (
            2 * self.sizes < self.sizes[:, None]
        )
        return bool((small & (likeness(self.estimate) < MIRRORED)).any())

    def keys_differ(self, one: int, other: int) -> bool:
        """Does each part follow its own key better than the other's, leant to either side?"""
        for own, rival in ((one, other), (other, one)):
            rows = np.flatnonzero(self._sample(self.labels == own)[self.data.person])
            cells = self.fold[self.data.person[rows]], self.data.question[rows]
            answer, side = self.data.answer[rows], self.data.side[rows]
            ours, theirs = (answer * self.margins[(*cells, part)] for part in (own, rival))
            leans = SIDE_LEANS if side.any() else [0]
            if min(advantage(ours, theirs + lean * side) for lean in leans) < DIFFERENT:
                return False
        return True

    def _line(self, one: int, other: int, people: Array, others: list[int]) -> Line:
        near = self._sample(people)
        tallies, ends, rest = [], [], []
        for fold, margins in enumerate(self.margins):
            tally = self.data.tally[np.flatnonzero(near & (self.fold == fold))]
            given = np.flatnonzero(np.bincount(tally.indices))
            sign = np.where(given < len(margins), 1, -1).astype(np.float32)
            leads = sign[:, None] * margins[given % len(margins)]
            tallies.append(tally[:, given])
            ends.append(leads[:, [one, other]])
            rest.append(tallies[-1] @ -softplus(-leads[:, others]))
        return Line(sparse.block_diag(tallies, "csr"), np.concatenate(ends), np.concatenate(rest))

    def _sample(self, people: Array) -> Array:
        """Of the people in a mask, enough of those who answer forwards."""
        people = people & (self.labels >= 0) & (self.posterior.backwards.sum(1) < 0.5)
        step = int(self.data.counts[people].sum()) // MOST_ANSWERS + 1
        people[people] = np.arange(people.sum()) % step == 0
        return people
