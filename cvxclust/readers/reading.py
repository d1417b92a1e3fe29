"""What ``read_study`` takes and what it gives."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypedDict

from cvxclust.base.plurals import counted

if TYPE_CHECKING:
    import pandas as pd

    from cvxclust.base.observations import Comparisons, Triplets, Votes
    from cvxclust.readers.files import Source

EXAMPLES = ", such as "  # In a line of the account about ids, what comes before any of them.


class ReadOptions(TypedDict, total=False):
    """The keywords of `read_study` that `cluster`, `assign` and `rank_study` pass on to it.

    Each key may be left out, and means what it does in `read_study`.

    Attributes
    ----------
    columns : dict
        The header of each role that is not recognised.
    values : dict
        The meaning of each code that is not recognised.
    zero : {"no", "unanswered"}
        What a vote of 0 means.
    where : dict
        The rows to read, by the values under some headers.
    encoding : str
        The encoding of every text file.
    labels : path, DataFrame or dict
        The wording of the questions or items.
    per_user : int
        The most comparisons to derive from one user's ratings.

    Examples
    --------
    >>> import pandas as pd
    >>> from cvxclust.readers import ReadOptions, read_study
    >>> how = ReadOptions(zero="no")
    >>> len(read_study(pd.DataFrame({"person": ["ann", "bo"], "q1": [1, 0]}), **how).data)
    2
    """

    columns: Mapping[str, str] | None
    values: Mapping[Any, str] | None
    zero: str | None
    where: Mapping[str, Any] | None
    encoding: str | None
    labels: Source | Mapping[Any, str] | None
    per_user: int


@dataclass(frozen=True, eq=False)
class Reading:
    """A study as it was read, which is what `read_study` returns.

    Attributes
    ----------
    data : Votes, Triplets or Comparisons
        The responses, as arrays of positions beside the ids that they point to.
    layout : str
        The name of the layout that was recognised.
    account : DataFrame
        What became of the input. The columns are ``action`` (kept, read, merged or dropped),
        ``count``, ``unit`` and ``reason``.
    quality : DataFrame or None
        A row for each person, with ``responses``, ``catch_trials``, ``catch_failed``,
        ``retest_pairs`` and ``retest_agreement``. It is None if the study has neither catch trials
        nor repeated questions.

    Examples
    --------
    >>> import pandas as pd
    >>> from cvxclust.readers import read_study
    >>> reading = read_study(pd.DataFrame({"user": ["ann"], "winner": ["tea"], "loser": ["milk"]}))
    >>> reading.data.items.tolist(), reading.account["action"][0]
    (['milk', 'tea'], 'kept')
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


def account_lines(account: pd.DataFrame) -> list[str]:
    """Each row of an account in words, such as "dropped 1 column: 'age': ignored, as asked"."""
    lines = []
    for action, count, unit, reason in account.itertuples(index=False):
        one = "person" if unit == "people" else unit.removesuffix("s")
        lines.append(f"{action} {counted(count, one, unit)}{': ' * bool(reason)}{reason}")
    return lines
