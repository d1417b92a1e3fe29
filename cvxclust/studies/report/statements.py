"""The groups' beliefs in words: each topic's sentence, and every share with its counts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvxclust.base.labels import listing, short_labels, worded
from cvxclust.studies.descriptions.beliefs import Belief, Beliefs
from cvxclust.studies.groups.result import Clustering
from cvxclust.studies.report.wording import LONGEST_ID

SHOWN = 5  # The most topics in a list.
SIDE_BY_SIDE = 5  # Of more groups, a topic shows the group, one rival, and the others together.
LONGEST_STATEMENT = 1200


class Words(NamedTuple):
    noun: str
    yes: str
    no: str
    passed: str
    more: str  # Between a group and its rivals.
    less: str


WORDS = {
    "statement": Words(
        "statement", "agreed", "disagreed", "passed", "Agrees more than", "Disagrees more than"
    ),
    "triplet": Words("triplet", "said so", "said the reverse", "", "Says so more than", ""),
    "pair": Words(
        "pair", "alike", "not alike", "", "Finds them more alike than", "Finds them less alike than"
    ),
    "item": Words(
        "item", "preferred", "passed over", "tied", "Likes it more than", "Likes it less than"
    ),
}


class Share(NamedTuple):
    group: int  # -1 for several together.
    name: str
    yes: int
    no: int
    passed: int

    @property
    def seen(self) -> int:
        return self.yes + self.no + self.passed


class Statement(NamedTuple):
    names: list[str]  # A statement or an item; two items; or an anchor, the nearer and the other.
    id: str  # Empty if the wording is the id.
    claim: str
    ids: list[object]  # Those of ``names``.
    alone: bool  # Whether it sets its group apart from every other.
    side: int
    shares: list[Share]


class Statements:
    """The beliefs of the parts ``numbers`` of a clustering. No other part has any say in them.

    Where under ``fewest`` of a part's people answered on a topic, their answers are left out.
    """

    def __init__(self, result: Clustering, numbers: list[int], fewest: int) -> None:
        places = pd.Index(numbers).get_indexer(result.labels)
        self.beliefs = beliefs = Beliefs.of(result.study, places, fewest)
        self.texts = texts = result.study.texts
        self.part, self.numbers = result.part, numbers
        self.shown = " shown" * (len(numbers) < result.clusters)
        self.words, self.groups = WORDS[beliefs.kind], len(beliefs.yes)
        longest = LONGEST_STATEMENT if beliefs.kind == "statement" else LONGEST_ID
        self.labels = short_labels(worded(beliefs.names, texts), longest)
        if beliefs.kind == "statement":  # A number by itself would read as a count.
            self.labels = [f"Statement {one}" if one.isdecimal() else one for one in self.labels]

    def apart(self, number: int) -> list[Statement]:
        found, group = [], self.numbers.index(number)
        for belief in self.beliefs.apart(group, SHOWN):
            others = [k for k in range(self.groups) if k != group]
            columns = [[k] for k in (group, *others)]
            if self.groups > SIDE_BY_SIDE:
                rival = belief.rivals[-1:]
                columns = [[group], *[rival] * len(rival), [k for k in others if k not in rival]]
            found.append(self._statement(belief, self._contrast(belief), columns))
        return found

    def shared(self) -> list[Statement]:
        everybody = list(range(self.groups))
        columns = [everybody] if self.groups > SIDE_BY_SIDE else [[k] for k in everybody]
        beliefs = self.beliefs.shared(SHOWN)
        return [self._statement(belief, self._consensus(belief), columns) for belief in beliefs]

    def divided(self) -> list[Statement]:
        everybody = [list(range(self.groups))]
        return [self._statement(belief, "", everybody) for belief in self.beliefs.divided(SHOWN)]

    def _contrast(self, belief: Belief) -> str:
        more = belief.side > 0 or self.beliefs.kind == "triplet"
        if len(belief.rivals) == self.groups - 1 > 1:
            rivals = f"every other {self.part}{self.shown}"
        else:
            numbers = sorted(self.numbers[rival] for rival in belief.rivals)
            rivals = f"{self.part}{'s' * (len(numbers) > 1)} {listing(numbers)}"
        return f"{self.words.more if more else self.words.less} {rivals}"

    def _consensus(self, belief: Belief) -> str:
        where = f" in every {self.part}{self.shown}" * (self.groups > 1)
        yes = belief.side > 0
        return {
            "statement": f"Most{where} {'agree' if yes else 'disagree'}",
            "triplet": f"Most{where} say so",
            "pair": f"{'Mostly' if yes else 'Seldom'} found alike{where}",
            "item": f"{'Mostly' if yes else 'Seldom'} preferred{where}",
        }[self.beliefs.kind]

    def _statement(self, belief: Belief, claim: str, columns: Sequence[list[int]]) -> Statement:
        beliefs, side = self.beliefs, belief.side
        places = beliefs.topics[belief.topic]
        counts = np.array([x[:, belief.topic] for x in (beliefs.yes, beliefs.no, beliefs.passed)])
        if beliefs.kind == "triplet":  # It is worded the way that the group answers it.
            places, counts = (
                (places[[0, 2, 1]], counts) if side > 0 else (places, counts[[1, 0, 2]])
            )
            side = 1
        shares = [
            Share(*self._column(groups), *counts[:, groups].sum(1).tolist()) for groups in columns
        ]
        own = str(beliefs.names[places[0]])
        shown = short_labels([own])[0] if len(places) == 1 and own in self.texts else ""
        names, ids = [self.labels[place] for place in places], beliefs.names[places].tolist()
        alone = len(belief.rivals) == self.groups - 1
        return Statement(names, shown, claim, ids, alone, side, shares)

    def _column(self, groups: list[int]) -> tuple[int, str]:
        if len(groups) == self.groups and not self.shown:
            return -1, "Everybody"
        if len(groups) == 1:
            number = self.numbers[groups[0]]
            return number, f"{self.part.capitalize()} {number}"
        other = "other " * (len(groups) < self.groups)
        return -1, f"The {other}{len(groups)} {self.part}s{self.shown}"
