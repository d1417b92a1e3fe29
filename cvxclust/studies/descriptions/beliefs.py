"""What each group believes: its answers counted, the topics that set it apart, and shared ones.

A topic is a statement, a triplet that many were asked, a pair of items if triplets are seldom
repeated, or an item that was compared. A group's stance on it, from -1 to 1, is

    stance = (yes - no + PRIOR_ANSWERS everybody's stance) / (yes + no + passed + PRIOR_ANSWERS)

and topics are ranked by differences of stance less ``DOUBT`` standard errors, so that one which
three people split by luck does not lead. The groups came from these answers: this tests nothing.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from cvxclust.base.linalg.factors import Array
from cvxclust.base.observations import Comparisons, Triplets, Votes
from cvxclust.studies.descriptions.triplet_loss import anchor_pairs

Kind = Literal["statement", "triplet", "pair", "item"]
PRIOR_ANSWERS = 2.0
DOUBT = 2.0
CLEAR = 0.05  # The least gap between two stances, once the doubt is taken off.
DIVIDED = 0.2  # The least share of the smaller side, likewise.
REJECTED = 0.5  # What a group rejects counts less, or two groups would list the same topics.
REPEATED = 5  # Answers a group to the typical triplet, from which triplets are topics themselves.


class Belief(NamedTuple):
    topic: int
    side: int  # +1 for yes, or for more yeses than the rivals give; otherwise -1.
    rivals: list[int]  # The groups from which this clearly differs, the farthest first.


@dataclass(frozen=True, eq=False)
class Beliefs:
    """``yes``, ``no`` and ``passed`` are groups x topics.

    ``topics`` has a row a topic, of places in ``names``. Yes is to agree, to choose a triplet's
    last item, to find a pair alike, or to prefer an item. A tie counts as passed.
    """

    kind: Kind
    names: pd.Index
    topics: Array
    yes: Array
    no: Array
    passed: Array

    @classmethod
    def of(cls, study: Votes | Triplets | Comparisons, labels: Array, fewest: int = 0) -> Beliefs:
        """The label -1 leaves a person out.

        Where under ``fewest`` of a group's people answered on a topic, it is as if none had.
        """
        groups = int(labels.max()) + 1
        kind, names, topics, answers = _answers(study, groups)

        def count(person: Array, topic: Array) -> Array:
            cells = (labels[person] + 1) * len(topics) + topic
            return np.bincount(cells, minlength=(groups + 1) * len(topics)).reshape(-1, len(topics))

        counts = np.array([count(*some) for some in answers])
        if fewest:
            person, topic = map(np.concatenate, zip(*answers, strict=True))
            once = pd.unique(person * len(topics) + topic)  # A person may answer many times.
            counts *= count(*np.divmod(once, len(topics))) >= fewest
        return cls(kind, names, topics, *counts[:, 1:])

    @cached_property
    def seen(self) -> Array:
        return self.yes + self.no + self.passed

    def frame(self) -> pd.DataFrame:
        """A row a topic, with the columns yes_k, no_k and passed_k for each group k."""
        parts = {"yes": self.yes, "no": self.no, "passed": self.passed}
        columns = {f"{n}_{k}": x[k] for k in range(len(self.yes)) for n, x in parts.items()}
        roles = _ROLES[self.kind]
        ids = {role: self.names[places] for role, places in zip(roles, self.topics.T, strict=True)}
        return pd.DataFrame(ids | columns).set_index(list(roles))

    def apart(self, group: int, count: int) -> list[Belief]:
        """Up to ``count`` topics on which a group clearly differs from every other group.

        A group that lies between two others may have none. It then gets the fewest topics that
        together tell it from each of the others.
        """
        stance, variance = self._stances
        rivals = np.delete(np.arange(len(stance)), group)
        gaps = stance[group] - stance[rivals]
        sure = np.abs(gaps) - DOUBT * np.sqrt(variance[group] + variance[rivals])
        # However much keener the group is, a rival that mostly says the same shares its view.
        shared = 2 * np.where(gaps > 0, self.yes[rivals], self.no[rivals]) > self.seen[rivals]
        sure[shared | (self.seen[rivals] == 0) | (self.seen[group] == 0) | (sure < CLEAR)] = -np.inf
        alone = np.where(np.ptp(np.sign(gaps), axis=0) == 0, sure.min(0), -np.inf)
        alone[gaps[0] < 0] *= REJECTED
        sides = {topic: np.sign(gaps[0, topic]) for topic in _best(alone, count)}

        def margins(topic: int) -> Array:
            return np.where(gaps[:, topic] * sides[topic] > 0, sure[:, topic], -np.inf)

        for rival in np.argsort(sure.max(1), kind="stable"):  # The nearest first.
            if len(sides) < count and not any(margins(topic)[rival] > 0 for topic in sides):
                new = [topic for topic in _best(sure[rival], count + 1) if topic not in sides]
                sides |= {topic: np.sign(gaps[rival, topic]) for topic in new[:1]}
        found = []
        for topic, side in sides.items():
            farthest = np.argsort(-margins(topic), kind="stable")
            differ = rivals[farthest[margins(topic)[farthest] > 0]]
            found.append(Belief(topic, int(side), differ.tolist()))
        return found

    def shared(self, count: int) -> list[Belief]:
        """Up to ``count`` topics on which every group has a clear majority, on the same side."""
        stance, variance = self._stances
        net, decided = (self.yes - self.no).sum(0), (self.yes + self.no).sum(0)
        side = np.where(net >= 0, 1, -1)
        least = (side * stance - DOUBT * np.sqrt(variance)).min(0)
        majority = (2 * np.where(side > 0, self.yes, self.no) > self.seen).all(0)
        # The best of many topics looks one-sided by luck, by about this many standard errors.
        luck = math.sqrt(2 * math.log(len(net))) + 1
        clear = majority & (least > 0) & (np.abs(net) > luck * np.sqrt(decided))
        return [Belief(t, int(side[t]), []) for t in _best(np.where(clear, least, -np.inf), count)]

    def divided(self, count: int) -> list[Belief]:
        """Up to ``count`` topics on which both sides are large, with the groups taken together."""
        smaller = np.minimum(self.yes.sum(0), self.no.sum(0))
        share = (smaller - DOUBT * np.sqrt(smaller / 2)) / np.maximum(self.seen.sum(0), 1)
        return [Belief(t, 1, []) for t in _best(np.where(share > DIVIDED, share, -np.inf), count)]

    @cached_property
    def _stances(self) -> tuple[Array, Array]:
        net, weight = self.yes - self.no, self.seen + PRIOR_ANSWERS
        stance = (net + PRIOR_ANSWERS * net.sum(0) / (self.seen.sum(0) + 2)) / weight
        # As if a yes and a no were added, so that a few answers all alike are not certain.
        spread = (self.yes + self.no + 2) / (self.seen + 2) - (net / (self.seen + 2)) ** 2
        return stance, spread / weight


_ROLES = {
    "statement": ("question",),
    "triplet": ("anchor", "left", "right"),
    "pair": ("item", "other"),
    "item": ("item",),
}


def _answers(
    study: Votes | Triplets | Comparisons, groups: int
) -> tuple[Kind, pd.Index, Array, list[tuple[Array, Array]]]:
    """The kind, names and topics, and the (person, topic) of the yeses, the noes and the passes."""
    nothing = np.zeros(0, np.int64), np.zeros(0, np.int64)
    if isinstance(study, Comparisons):
        won, tied = ~study.tied, study.tied
        ties = np.tile(study.user[tied], 2), np.r_[study.winner[tied], study.loser[tied]]
        answers = [(study.user[won], study.winner[won]), (study.user[won], study.loser[won]), ties]
        return "item", study.items, np.arange(len(study.items))[:, None], answers
    votes = study.votes()
    answers = [(votes.person[r], votes.question[r]) for r in (votes.answer > 0, votes.answer < 0)]
    if isinstance(study, Votes):
        topics = np.arange(len(study.questions))[:, None]
        return "statement", study.questions, topics, [*answers, tuple(study.passes.T)]
    if np.median(np.bincount(votes.question)[votes.question]) >= REPEATED * groups:
        return "triplet", study.items, np.transpose(votes.questions.codes), [*answers, nothing]
    pairs, (near, far) = anchor_pairs(study.anchor, [study.near, study.far], len(study.items))
    topics = np.column_stack(np.divmod(pairs, len(study.items)))
    return "pair", study.items, topics, [(study.person, near), (study.person, far), nothing]


def _best(scores: Array, count: int) -> list[int]:
    """The places of the highest ``count``, in order, without those of minus infinity."""
    least = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
    places = np.flatnonzero((scores >= least) & (scores > -np.inf))
    return places[np.argsort(-scores[places].round(9), kind="stable")[:count]].tolist()
