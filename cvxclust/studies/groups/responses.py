"""Votes and triplets in one form: signed answers to questions that are linear in some features.

A profile s, one number a feature, leans to +1 on a question by ``design @ s``. The features are
the questions themselves, or pairs of objects: (a; b, c) is then ``s(a, c) - s(a, b)``.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse

from cvxclust.base.linalg.factors import Array
from cvxclust.base.observations import Votes

Kind = Literal["votes", "triplets", "pairs"]


@dataclass(frozen=True, eq=False)
class Features:
    """What a profile has numbers for. ``names`` are the questions of votes, or else the items.

    ``codes``, ascending, are places in ``names``, in its cube for triplets, or square for pairs.
    """

    kind: Kind
    names: pd.Index
    codes: Array

    @classmethod
    def of(cls, votes: Votes, kind: Kind) -> Features:
        if kind == "votes":
            return cls(kind, votes.questions, np.arange(len(votes.questions)))
        items = votes.questions.levels[0]
        terms = _terms(kind, len(items), *votes.questions.codes)
        return cls(kind, items, np.unique(np.concatenate([codes for codes, _ in terms])))

    def __len__(self) -> int:
        return len(self.codes)

    def design(self, *asked: Array) -> sparse.csr_array:
        """Questions x features, for places in ``names``: one array, or anchor, left and right.

        The place -1 is an unknown name. Features that are not among ``codes`` are left out.
        """
        known = np.all([places >= 0 for places in asked], axis=0)
        design = sparse.csr_array((len(known), len(self)))
        for codes, signs in _terms(self.kind, len(self.names), *asked):
            columns = np.minimum(np.searchsorted(self.codes, codes), len(self) - 1)
            rows = np.flatnonzero(known & (self.codes[columns] == codes))
            design += sparse.csr_array((signs[rows], (rows, columns[rows])), shape=design.shape)
        return design

    def responses(self, votes: Votes) -> Responses:
        """A study's answers on these features, matched by id."""
        names, questions = self.names.astype(str), votes.questions
        if self.kind == "votes":
            own = questions is self.names
            asked = [self.codes if own else names.get_indexer(questions.astype(str))]
        else:
            places = names.get_indexer(questions.levels[0].astype(str))
            asked = [places[codes] for codes in questions.codes]
        answers = votes.person, votes.question, votes.answer
        return Responses(len(votes.people), *answers, self, tuple(asked), self.design(*asked))


def _terms(kind: Kind, size: int, *asked: Array) -> list[tuple[Array, Array]]:
    """The feature codes in each question, with their signs."""
    ones = np.ones(len(asked[0]))
    if kind == "votes":
        return [(asked[0], ones)]
    anchor, left, right = (np.asarray(places, np.int64) for places in asked)

    def unordered(a: Array, b: Array) -> Array:
        return np.minimum(a, b) * size + np.maximum(a, b)

    if kind == "triplets":
        return [(anchor * size**2 + unordered(left, right), np.where(left < right, 1.0, -1.0))]
    return [(unordered(anchor, right), ones), (unordered(anchor, left), -ones)]


@dataclass(frozen=True, eq=False)
class Responses:
    """Person ``person[t]`` gave ``answer[t]``, +1 or -1, to row ``question[t]`` of ``design``."""

    people: int
    person: Array
    question: Array
    answer: Array
    features: Features
    asked: tuple[Array, ...]  # Each question's places in ``features.names``.
    design: sparse.csr_array

    def __len__(self) -> int:
        return len(self.person)

    @cached_property
    def yes(self) -> sparse.csr_array:
        """People x questions: how often each answered +1."""
        return self._tally(self.answer > 0)

    @cached_property
    def no(self) -> sparse.csr_array:
        return self._tally(self.answer < 0)

    @cached_property
    def counts(self) -> Array:
        """The number of answers that each person gave."""
        return np.bincount(self.person, minlength=self.people)

    def total(self, on_yes: Array, on_no: Array) -> Array:
        """Each person's sum of ``on_yes`` over their yeses and ``on_no`` over their noes."""
        return self.yes @ on_yes + self.no @ on_no

    def select(self, keep: Array) -> Responses:
        """Some of the responses, with the same people and questions."""
        kept = {name: getattr(self, name)[keep] for name in ("person", "question", "answer")}
        return replace(self, **kept)

    def of_people(self, chosen: Array) -> Responses:
        """The responses of the people in a mask, who are numbered afresh."""
        some = self.select(chosen[self.person])
        return replace(some, people=int(chosen.sum()), person=(np.cumsum(chosen) - 1)[some.person])

    def _tally(self, which: Array) -> sparse.csr_array:
        cells = self.person[which], self.question[which]
        shape = self.people, self.design.shape[0]
        return sparse.csr_array((np.ones(len(cells[0])), cells), shape=shape)
