"""What people answered: the three kinds of study, as index arrays beside the users' own ids.

Readers and simulators produce these, and studies consume them. Row ``t`` of the arrays is one
answer. Repeats are kept, so a person may answer one question several times.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd
    from scipy import sparse

Indices = NDArray[np.int64]


@dataclass(frozen=True, eq=False, kw_only=True)
class Study:
    """What every kind of study may carry beside its answers.

    Attributes:
        name: What to call the study: its file's name, or empty if it came from no file.
        texts: The id of a question or item -> its wording, for those that have one.
        trial: A number for each row, shared by the rows that one response implies, such as the
            two triplets of an odd-one-out trial. A hold-out must not part them. No two people
            share a number. None if every row is a response of its own.
        side: Where the option that was picked stood: -1 on the left, +1 on the right, 0 for a tie
            or if it is unknown. None if the files do not say, and for votes.
    """

    name: str = ""
    texts: Mapping[str, str] = field(default_factory=dict)
    trial: Indices | None = None
    side: NDArray[np.int8] | None = None


@dataclass(frozen=True, eq=False)
class Votes(Study):
    """``people[person[t]]`` gave ``answer[t]``, +1 or -1, to ``questions[question[t]]``.

    ``passes`` has a row (person, question) for each question that a person saw and passed.
    """

    people: pd.Index
    questions: pd.Index
    person: Indices
    question: Indices
    answer: NDArray[np.int8]
    passes: Indices = field(default_factory=lambda: np.zeros((0, 2), np.int64))

    @classmethod
    def from_matrix(cls, answers: NDArray[np.int8], people: pd.Index, questions: pd.Index) -> Votes:
        """The entries of a people x questions matrix that are not 0."""
        person, question = np.nonzero(answers)
        return cls(people, questions, person, question, answers[person, question])

    def __len__(self) -> int:
        return len(self.person)

    def votes(self) -> Votes:
        """Itself, so that callers need not tell votes from triplets."""
        return self

    def matrix(self) -> sparse.csr_array:
        """People x questions, in {-1, 0, 1}. Repeats count by majority; a tie is unanswered."""
        from scipy import sparse

        shape = (len(self.people), len(self.questions))
        cells = (self.person, self.question)
        totals = sparse.csr_array((self.answer.astype(np.int32), cells), shape=shape)
        totals.eliminate_zeros()
        return totals.sign().astype(np.int8)


@dataclass(frozen=True, eq=False)
class Triplets(Study):
    """``people[person[t]]`` found ``items[anchor[t]]`` nearer to ``near[t]`` than to ``far[t]``."""

    people: pd.Index
    items: pd.Index
    person: Indices
    anchor: Indices
    near: Indices
    far: Indices

    def __len__(self) -> int:
        return len(self.person)

    def votes(self) -> Votes:
        """The same responses as votes on questions (anchor, left, right), +1 for right.

        (a; b, c) and (a; c, b) are one question: left is the option that comes first in ``items``.
        """
        import pandas as pd

        left, right = np.minimum(self.near, self.far), np.maximum(self.near, self.far)
        cube = (len(self.items),) * 3
        codes = np.ravel_multi_index((self.anchor, left, right), cube)
        asked, question = np.unique(codes, return_inverse=True)
        questions = pd.MultiIndex(
            levels=[self.items] * 3,
            codes=np.unravel_index(asked, cube),
            names=["anchor", "left", "right"],
        )
        answer = np.where(self.near == right, 1, -1).astype(np.int8)
        return Votes(
            self.people,
            questions,
            self.person,
            question,
            answer,
            name=self.name,
            texts=self.texts,
            trial=self.trial,
        )


@dataclass(frozen=True, eq=False)
class Comparisons(Study):
    """``users[user[t]]`` preferred ``items[winner[t]]`` to ``items[loser[t]]``, unless ``tied``."""

    users: pd.Index
    items: pd.Index
    user: Indices
    winner: Indices
    loser: Indices
    tied: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.user)
