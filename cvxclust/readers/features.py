"""A table of item features: a row an item, a column a number."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from cvxclust.base.errors import InputError
from cvxclust.readers.files import Source, read_table
from cvxclust.readers.table import Codes, Table
from cvxclust.readers.words import first_header

_ID_HEADERS = ("item", "itemid", "object", "stimulus", "id", "name")
_NUMBER = r"\s*\W?\W?\d[\d.,eE+\-\s]*\W?$"  # loosely: $5 is refused, not passed over


def read_features(
    path: Source, items: Iterable[object], *, encoding: str | None = None
) -> pd.DataFrame:
    """Read a table of numbers that describe the items, for `group_metrics`.

    Rows of other items are passed over, and so are columns that hold no number at all, such as a
    description.

    Parameters
    ----------
    path : path or DataFrame
        A row for each item. The ids are under the header item, id or name, or else come first.
    items : iterable
        The ids to read, such as a study's ``items``.
    encoding : str, optional
        The file's encoding, if it is not UTF-8.

    Returns
    -------
    DataFrame of shape (items, features)
        The features as floats, in the order of ``items``.

    Raises
    ------
    InputError
        If an item has no row or has two, a number is missing, or no column holds numbers.

    Examples
    --------
    >>> import pandas as pd
    >>> import cvxclust as cc
    >>> table = pd.DataFrame({"item": ["owl", "cat"], "legs": [2, 4], "call": ["hoot", "miaow"]})
    >>> cc.read_features(table, ["cat", "owl"]).to_dict("list")
    {'legs': [4.0, 2.0]}
    """
    table = read_table(path, _is_header, encoding)
    wanted = pd.Index(list(items))
    id_column = first_header(table.header, _ID_HEADERS)
    if id_column is None:
        in_use = table.encode(range(len(table.header)), first=20)[0].any(axis=1)
        id_column = int(in_use.argmax())
    positions = _rows_of(table, id_column, wanted.astype(str))

    features = {}
    for j, name in enumerate(table.header):
        cells = table.columns[j].take(positions).to_pandas()
        if j == id_column or not name or not cells.str.match(_NUMBER).any():
            continue
        if name in features:
            raise InputError(f"{table.name} has two columns named {name!r}. Rename or remove one.")
        features[name] = values = table.numbers(j, positions)
        if np.isnan(values).any():
            problem = f"the feature {name!r} is missing. Fill it in, or remove the column."
            raise table.error(positions[np.isnan(values).argmax()], problem)
    if not features:
        raise InputError(f"{table.name} has no column of numbers. Write features as numbers.")
    return pd.DataFrame(features, index=wanted.rename("item"))


def _is_header(row: Sequence[str]) -> bool:
    names = [cell for cell in row if cell.strip() and not re.match(_NUMBER, cell)]
    return len(names) > 2 and first_header(row, _ID_HEADERS) is not None


def _rows_of(table: Table, id_column: int, items: pd.Index) -> Codes:
    (codes,), text = table.encode([id_column])
    ids = pd.Series(text[codes])
    ids = ids[ids.isin(items)]
    if len(twice := ids[ids.duplicated()]):
        raise table.error(twice.index[0], f"the item {twice.iloc[0]!r} has a second row. Keep one.")
    if len(absent := items[~items.isin(ids)]):
        raise InputError(
            f"{table.name} has no row for {len(absent):,} of the study's items, such as "
            f"{absent[0]!r}. Give each a row, with its id as in the study, under the header 'item'."
        )
    return ids.index.to_numpy()[pd.Index(ids).get_indexer(items)]
