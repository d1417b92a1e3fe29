"""One order for ids and for responses, so that the order of a file's rows changes nothing."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cvxclust.readers.table import Codes, Mask, Text


def natural_ids(texts: Sequence[Text], used: Sequence[Mask]) -> tuple[pd.Index, list[Codes]]:
    """The used ids of several files, p2 before p10, and each file's map from code to place."""
    names = np.concatenate([text[mask] for text, mask in zip(texts, used, strict=True)])
    encoded = pa.array(names, pa.string()).dictionary_encode()
    distinct = encoded.dictionary
    sortable = pa.table({"key": _natural_keys(distinct), "id": distinct})
    order = pc.sort_indices(sortable, [("key", "ascending"), ("id", "ascending")]).to_numpy()
    rank = np.empty(len(order), np.int64)
    rank[order] = np.arange(len(order))
    places = rank[encoded.indices.to_numpy()]

    maps: list[Codes] = []
    ends = np.cumsum([mask.sum() for mask in used])
    for mask, some in zip(used, np.split(places, ends[:-1]), strict=True):
        maps.append(np.full(len(mask), -1, np.int32))
        maps[-1][mask] = some
    return pd.Index(distinct.take(order).to_pandas()), maps


def _natural_keys(ids: pa.Array) -> pa.Array:
    """Text that sorts as people count: each number is padded to twenty digits."""
    padded = pc.replace_substring_regex(pc.utf8_lower(ids), r"\d+", "0" * 19 + r"\0")
    return pc.replace_substring_regex(padded, r"0*(\d{20,})", r"\1")


def row_order(columns: Sequence[Codes]) -> Codes:
    """The order that sorts rows of non-negative codes by the first, then the second and so on."""
    sizes = [int(column.max(initial=0)) + 1 for column in columns]
    if math.prod(sizes) >= 2**63:
        return np.lexsort(columns[::-1])
    return np.argsort(np.ravel_multi_index(columns, sizes))


def same_as_previous(columns: Sequence[Codes]) -> Mask:
    """Which sorted rows repeat the row above."""
    same = np.ones(len(columns[0]), bool)
    same[:1] = False
    for column in columns:
        same[1:] &= column[1:] == column[:-1]
    return same
