"""What ``read_study`` takes and what it gives."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypedDict

if TYPE_CHECKING:
    import pandas as pd

    from cvxclust.base.observations import Comparisons, Triplets, Votes
    from cvxclust.readers.files import Source

EXAMPLES = ", such as "  # In a line of the account about ids, what comes before any of them.


class ReadOptions(TypedDict, total=False):
    """The keywords of ``read_study`` that other functions pass on to it."""

    columns: Mapping[str, str] | None
    values: Mapping[Any, str] | None
    zero: str | None
    where: Mapping[str, Any] | None
    encoding: str | None
    labels: Source | Mapping[Any, str] | None
    per_user: int


@dataclass(frozen=True, eq=False)
class Reading:
    """A study as it was read.

    ``account`` has the columns action (kept, read, merged or dropped), count, unit and reason.
    ``quality`` has a row a person: responses, catch_trials, catch_failed, retest_pairs and
    retest_agreement. It is None if the study has neither catch trials nor repeated questions.
    """

    data: Votes | Triplets | Comparisons
    layout: str
    account: pd.DataFrame
    quality: pd.DataFrame | None

    def account_without_ids(self) -> pd.DataFrame:
        """``account``, less the ids that it gives as examples, which may be people's."""
        reasons = self.account["reason"]
        plain = reasons.map(lambda reason: reason.partition(EXAMPLES)[0])
        return self.account.assign(reason=plain.where(self.account["unit"] == "ids", reasons))
