"""What a diagnosis finds, and the table that shows it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import pandas as pd


class Finding(NamedTuple):
    """One row of ``Solution.diagnose``, which documents the fields."""

    check: str
    of: str = ""
    place: object = None
    candidate: float = math.nan
    expected: float = math.nan
    share: float = math.nan
    cause: bool | None = None
    note: str = ""


def findings_table(findings: Sequence[Finding]) -> pd.DataFrame:
    """Return the findings by their ``check``. Each place stays the label that it is."""
    import pandas as pd

    from cvxclust.terms.certificates.table import Table

    table = Table(list(findings), columns=list(Finding._fields))
    table["place"] = pd.Series([finding.place for finding in findings], dtype=object)
    figures = dict.fromkeys(("candidate", "expected", "share"), float)
    return table.astype(figures | {"cause": "boolean"}).set_index("check")
