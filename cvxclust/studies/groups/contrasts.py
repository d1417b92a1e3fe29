"""Are two neighbouring parts of a mixture distinct groups, or stretches of one spread?

Two groups need answer keys that differ by more than care or a favourite side, and a valley between
them. Both are judged with each person seen through profiles that were fitted to other people.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array
from cvxclust.base.scoring import advantage
from cvxclust.studies.groups.evidence import Evidence
from cvxclust.studies.groups.mixture import Mixture
from cvxclust.studies.groups.valleys import MOST_PEOPLE, Line, valley

FOLDS = 3
LONE_ODDS = 10.0  # By which two humps must beat one, where nothing else speaks for groups.
DOUBT = 0.7  # In log odds, for each person who may belong to a third part.
PLAINLY_DIFFERENT = 8.0  # Standard errors between two keys, under which that adds doubt too.
DIFFERENT = 3.0  # Standard errors by which a part's own key must beat the other's.
NEARLY_ALWAYS = 0.85  # So large a share of one answer is more than a lean.
SIDE_LEANS = (-99, -4, -3, -2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3, 4, 99)  # In logits.

Pair = tuple[int, int]


class Contrasts:
    """The evidence on each pair of neighbours in a mixture, worked out when it is first needed.

    Every valley must show at least ``odds``.
    """

    def __init__(self, mixture: Mixture, odds: float = 1.0) -> None:
        self.data, self.odds = mixture.fitter.responses, odds
        self.count, self.follows_keys = mixture.count, mixture.estimate.follows_keys
        belonging = mixture.posterior.forwards + mixture.posterior.backwards
        self.chances = belonging / belonging.sum(1, keepdims=True)
        # Those who answer backwards would seem to lie far out on the other side.
        self.labels = np.where(mixture.posterior.backwards.sum(1) < 0.5, mixture.labels, -1)
        self.fold = np.argsort(np.lexsort((self.data.counts, mixture.labels))) % FOLDS
        others = (mixture.weights * (self.fold != fold)[:, None] for fold in range(FOLDS))
        # Folds x questions x parts: the log odds of +1, by the people of the other folds.
        self.margins = np.array([mixture.fitter.margins(weights) for weights in others])
        self._keys: dict[Pair, Evidence] = {}
        self._valleys: dict[Pair, Evidence] = {}

    @cached_property
    def neighbours(self) -> list[Pair]:
        """The pairs of parts on a shortest spanning tree, the closest first."""
        leans = np.tanh(self.margins.mean(0) / 2)
        asked = np.bincount(self.data.question, minlength=len(leans))
        gram = (leans.T * asked) @ leans
        distances = gram.diagonal() + gram.diagonal()[:, None] - 2 * gram
        first, second = np.triu_indices(len(gram), 1)
        tree, pairs = np.arange(len(gram)), []
        for pair in np.argsort(distances[first, second]):
            one, other = int(first[pair]), int(second[pair])
            if tree[one] != tree[other]:
                tree[tree == tree[one]] = tree[other]
                pairs.append((one, other))
        return pairs

    def keys_differ(self, pair: Pair, benefit: int = 0) -> bool:
        """Does each part follow its own key better than the other's, leant to either side?"""
        if pair not in self._keys:
            lead = min(self._own_key_leads(*pair), self._own_key_leads(*pair[::-1]))
            self._keys[pair] = Evidence(lead, DIFFERENT, 1.0)
        return self._keys[pair].passes(benefit)

    def are_apart(self, pair: Pair, benefit: int = 0) -> bool:
        """Are the two parts groups of their own? ``benefit`` is as in ``Evidence.passes``."""
        if not self.keys_differ(pair, benefit):
            return False
        if pair not in self._valleys:
            value, error = valley(self._line(pair))
            self._valleys[pair] = Evidence(value, self._log_odds_needed(pair), error)
        return self._valleys[pair].passes(benefit)

    def _log_odds_needed(self, pair: Pair) -> float:
        """The log odds that the valley must show.

        With two parts, the one valley is all the evidence, and must show ``LONE_ODDS``. Less is
        asked where something else speaks for groups. With three parts or more, that is the other
        valleys, which must all pass too. With two, it is that each part copies a key with one rate
        of slips, which the halves of a continuum do not.
        """
        least, lone, doubt = np.log(self.odds), np.log(LONE_ODDS), self._doubt(pair)
        if self.count > 2:
            return float(least + doubt)
        return float(max(least, min(doubt, lone) if self.follows_keys else lone))

    def _doubt(self, pair: Pair) -> float:
        """The log odds of a valley that the parting itself may have made.

        People are picked for the line by their labels. Where a third part is near, that cuts the
        edges off a single spread, and can leave two humps. And a camp that EM has cut in two often
        shows a faint valley, but the keys of its two halves hardly differ.
        """
        outside = 1 - self.chances[np.isin(self.labels, pair)][:, pair].sum(1)
        faintness = max(PLAINLY_DIFFERENT - self._keys[pair].value, 0.0)
        return DOUBT * float(outside.mean()) * min(len(outside), MOST_PEOPLE) + faintness

    def _own_key_leads(self, own: int, rival: int) -> float:
        """The standard errors by which a part's key predicts its people better than the rival's."""
        rows = np.flatnonzero(self._sample(own)[self.data.person])
        cells = self.fold[self.data.person[rows]], self.data.question[rows]
        answer, side = self.data.answer[rows], self.data.side[rows]
        ours, theirs = (answer * self.margins[(*cells, part)] for part in (own, rival))
        is_camp = self.data.features.kind == "votes" and _keeps_one_answer(answer, theirs)
        leans = SIDE_LEANS if side.any() and not is_camp else [0]
        return min(advantage(ours, theirs + lean * side) for lean in leans)

    def _line(self, pair: Pair) -> Line:
        samples = [self._sample(part) for part in pair]
        sizes = [np.count_nonzero(self.labels == part) for part in pair]
        stands_for = np.where(samples[0], *np.divide(sizes, np.sum(samples, axis=1)))
        tallies, ends, people = [], [], []
        for fold, margins in enumerate(self.margins):
            people.append(np.flatnonzero((samples[0] | samples[1]) & (self.fold == fold)))
            tally = self.data.tally[people[-1]]
            given = np.flatnonzero(np.bincount(tally.indices))
            sign = np.where(given < len(margins), 1, -1).astype(np.float32)
            tallies.append(tally[:, given])
            ends.append(sign[:, None] * margins[given % len(margins)][:, pair])
        tally = sparse.block_diag(tallies, "csr")
        share = sizes[0] / sum(sizes)
        stands_for = stands_for[np.concatenate(people)]
        return Line(tally, np.concatenate(ends), stands_for, share, holds_everybody=self.count == 2)

    def _sample(self, part: int) -> Array:
        """A mask of a part's people, or of ``MOST_PEOPLE`` of them at even steps."""
        people, chosen = np.flatnonzero(self.labels == part), np.zeros(len(self.labels), bool)
        count = min(len(people), MOST_PEOPLE)
        chosen[people[np.arange(count) * len(people) // max(count, 1)]] = True
        return chosen


def _keeps_one_answer(answer: Array, rival_leads: Array) -> bool:
    """Does a part nearly always give its commoner answer, even where the rival gives the other?

    Voters who do, and were not set aside for it, are a camp. Those who merely lean to one answer
    still follow the rival's key in their exceptions.
    """
    is_usual = answer * answer.sum() > 0
    disputed = np.where(is_usual, rival_leads, -rival_leads) < 0
    return bool(is_usual[disputed].sum() >= NEARLY_ALWAYS * disputed.sum())
