"""One order for ids and for responses, so that the order of a file's rows changes nothing."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cvxclust.observations import Indices
from cvxclust.readers.table import Codes, Mask, Text


def natural_ids(texts: Sequence[Text], used: Sequence[Mask]) -> tuple[pd.Index, list[Indices]]:
    """The used ids of several files, p2 before p10, and each file's map from code to place."""
    names = np.concatenate([text[mask] for text, mask in zip(texts, used, strict=True)])
    encoded = pa.array(names, pa.string()).dictionary_encode()
    distinct = encoded.dictionary
    # Numbers sort as text once they are all 20 digits long.
    padded = pc.replace_substring_regex(pc.utf8_lower(distinct), r"\d+", "0" * 20 + r"\0")
    key = pc.replace_substring_regex(padded, r"0*(\d{20,})", r"\1")
    sortable = pa.table({"key": key, "id": distinct})
    order = pc.sort_indices(sortable, [("key", "ascending"), ("id", "ascending")]).to_numpy()
    places = np.argsort(order)[encoded.indices.to_numpy()]

    maps, ends = [], np.cumsum([mask.sum() for mask in used])
    for mask, some in zip(used, np.split(places, ends[:-1]), strict=True):
        maps.append(np.full(len(mask), -1))
        maps[-1][mask] = some
    return pd.Index(distinct.take(order).to_pandas()), maps


def sort_rows(columns: Sequence[Codes]) -> list[Indices]:
    """Non-negative columns, sorted by the first, then the second and so on."""
    widths = [int(column.max(initial=0)).bit_length() for column in columns]
    if sum(widths) > 63:
        order = np.lexsort(columns[::-1])
        return [column[order].astype(np.int64) for column in columns]
    # Sorting one packed integer a row is many times faster than lexsort.
    packed = np.zeros(len(columns[0]), np.int64)
    for column, width in zip(columns, widths, strict=True):
        packed <<= width
        packed |= column
    packed.sort()
    unpacked = []
    for width in widths[:0:-1]:
        unpacked.append(packed & ((1 << width) - 1))
        packed >>= width
    return [packed, *unpacked[::-1]]


def same_as_previous(columns: Sequence[Codes]) -> Mask:
    """Which sorted rows repeat the row above."""
    same = np.arange(len(columns[0])) > 0
    for column in columns:
        same[1:] &= column[1:] == column[:-1]
    return same
