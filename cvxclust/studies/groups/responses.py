"""Every study in one form: signed answers to questions that are linear in some features.

A profile s, one number a feature, leans to +1 on a question by ``design @ s``. The features are
the questions themselves; or pairs of objects, so that (a; b, c) is ``s(a, c) - s(a, b)``; or the
items of comparisons, so that (b, c) is ``s(c) - s(b)``.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from cvxclust.base.holdout import units
from cvxclust.base.linalg.factors import Array
from cvxclust.base.observations import Votes

Kind = Literal["votes", "triplets", "pairs", "items"]

DENSE = 0.2  # From this share of answered cells, BLAS beats a sparse product.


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

    @property
    def are_questions(self) -> bool:
        return self.kind in ("votes", "triplets")

    @property
    def are_opinions(self) -> bool:
        """Can the opposite of a key be meant? Nobody means that the less alike are more alike."""
        return self.kind in ("votes", "items")

    def index(self) -> pd.Index:
        """What each feature is: a question, an item, a pair of items, or a triplet."""
        if self.kind in ("votes", "items"):
            return self.names[self.codes].rename("question" if self.kind == "votes" else "item")
        roles = ["first", "second"] if self.kind == "pairs" else ["anchor", "left", "right"]
        places = np.unravel_index(self.codes, [len(self.names)] * len(roles))
        return pd.MultiIndex([self.names] * len(roles), places, names=roles)

    def design(self, *asked: Array) -> sparse.csr_array:
        """Questions x features, for places in ``names``: of a question, or of its 2 or 3 items.

        The place -1 is an unknown name. Features that are not among ``codes`` are left out.
        """
        known = np.all([places >= 0 for places in asked], axis=0)
        design = sparse.csr_array((len(known), len(self)), dtype=np.float32)
        for codes, signs in _terms(self.kind, len(self.names), *asked):
            columns = np.minimum(np.searchsorted(self.codes, codes), len(self) - 1)
            rows = np.flatnonzero(known & (self.codes[columns] == codes))
            design += sparse.csr_array((signs[rows], (rows, columns[rows])), shape=design.shape)
        return design

    def responses(self, votes: Votes, side: Array | None = None) -> Responses:
        """A study's answers on these features, matched by id. A vote's side is its answer."""
        names, questions = self.names.astype(str), votes.questions
        if self.kind == "votes":
            own = questions is self.names
            asked = [self.codes if own else names.get_indexer(questions.astype(str))]
        else:
            places = names.get_indexer(questions.levels[0].astype(str))
            asked = [places[codes] for codes in questions.codes]
        if side is None:
            side = votes.answer if self.kind == "votes" else np.zeros_like(votes.answer)
        shown = [codes[votes.question] for codes in getattr(questions, "codes", [])]
        trial = units(
            votes.person, shown or [votes.question], votes.trial, np.random.default_rng(0)
        )
        # The m comparisons that order n items say about 3 / (n + 1) as much as m separate ones.
        weight = (6 / (3 + np.sqrt(1 + 8 * np.bincount(trial)))).astype(np.float32)[trial]
        rows = votes.person, votes.question, votes.answer, side, trial, weight
        return Responses(len(votes.people), *rows, self, tuple(asked), self.design(*asked))


def _terms(kind: Kind, size: int, *asked: Array) -> list[tuple[Array, Array]]:
    """The feature codes in each question, with their signs."""
    ones = np.ones(len(asked[0]), np.float32)
    if kind == "votes":
        return [(asked[0], ones)]
    if kind == "items":
        return [(asked[1], ones), (asked[0], -ones)]
    anchor, left, right = (np.asarray(places, np.int64) for places in asked)

    def unordered(a: Array, b: Array) -> Array:
        return np.minimum(a, b) * size + np.maximum(a, b)

    if kind == "triplets":
        return [(anchor * size**2 + unordered(left, right), np.where(left < right, ones, -ones))]
    return [(unordered(anchor, right), ones), (unordered(anchor, left), -ones)]


@dataclass(frozen=True, eq=False)
class Responses:
    """Person ``person[t]`` gave ``answer[t]``, +1 or -1, to row ``question[t]`` of ``design``."""

    people: int
    person: Array
    question: Array
    answer: Array
    side: Array  # Where the choice was on the screen: -1 left, +1 right, or 0 if unknown.
    trial: Array  # Equal for a person's repeats, and for the answers that one response implies.
    weight: Array  # Under 1 for those answers.
    features: Features
    asked: tuple[Array, ...]  # Each question's places in ``features.names``.
    design: sparse.csr_array

    def __len__(self) -> int:
        return len(self.person)

    @property
    def questions(self) -> int:
        return self.design.shape[0]

    @cached_property
    def outcome(self) -> Array:
        """Each answer's row in a table of outcomes: every question's yes, then every one's no."""
        return self.question + self.questions * (self.answer < 0)

    @cached_property
    def tally(self) -> sparse.csr_array:
        """People x outcomes: the weight of each person's answers."""
        cells = self.person.astype(np.int32), self.outcome.astype(np.int32)
        return sparse.csr_array((self.weight, cells), shape=(self.people, 2 * self.questions))

    @cached_property
    def _operators(self) -> tuple[Any, Any]:
        dense = len(self) > DENSE * self.people * self.questions
        tally = self.tally.toarray() if dense else self.tally
        return tally, tally.T

    @cached_property
    def counts(self) -> Array:
        """The number of answers that each person gave."""
        return np.bincount(self.person, minlength=self.people)

    @cached_property
    def worth(self) -> Array:
        """The number of separate answers that each person's are worth."""
        return np.bincount(self.person, self.weight, self.people)

    @property
    def one_trial_each(self) -> bool:
        """As with rankings. Nothing can then be held out of a person, and leave them a place."""
        trials = np.count_nonzero(np.bincount(self.trial))
        return bool(trials <= np.count_nonzero(self.counts) < len(self))

    def by_person(self, table: Array) -> Array:
        """People x columns: each person's sum of a table of outcomes, over their answers."""
        return self._operators[0] @ table.astype(np.float32, copy=False)

    def total(self, on_yes: Any, on_no: Any) -> Any:
        """The same, from a table for the yeses and one for the noes. They may be sparse."""
        if sparse.issparse(on_yes):
            return self.tally @ sparse.vstack([on_yes, on_no], "csr", np.float32)
        return self.by_person(np.concatenate([on_yes, on_no]))

    def by_outcome(self, weights: Array) -> Array:
        """Outcomes x columns: the sum of the people's ``weights``, over those who gave each."""
        return self._operators[1] @ weights.astype(np.float32, copy=False)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """People x questions: +1 or -1. Repeats count by majority."""
        cells, shape = (self.person, self.question), (self.people, self.questions)
        return sparse.csr_array((self.answer.astype(np.float32), cells), shape=shape).sign()

    def select(self, keep: Array) -> Responses:
        """Some of the responses, by a mask, with the same people and questions."""
        if keep.all():
            return self
        names = "person", "question", "answer", "side", "trial", "weight"
        rows = np.flatnonzero(keep)
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def of_people(self, chosen: Array) -> Responses:
        """The responses of the people in a mask, who are numbered afresh."""
        some = self.select(chosen[self.person])
        return replace(some, people=int(chosen.sum()), person=(np.cumsum(chosen) - 1)[some.person])
