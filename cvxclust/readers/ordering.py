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
    """Bytes that sort as people count: each number loses its leading zeros and gains its length.

    Worked on all the ids' bytes at once, since a regular expression an id is several times slower.
    """
    if len(ids) > 10_000 and len(pc.unique(pc.binary_length(ids))) == 1:
        return pc.utf8_lower(ids)  # hashes or padded numbers, which need no more
    ended = pc.binary_join_element_wise(pc.utf8_lower(ids), "", "\0")
    offsets = np.frombuffer(ended.buffers()[1], np.int32, len(ids) + 1)
    text = np.frombuffer(ended.buffers()[2] or b"", np.uint8, offsets[-1])
    is_digit = (text >= ord("0")) & (text <= ord("9"))
    starts, ends = np.flatnonzero(np.diff(is_digit, prepend=False)).reshape(-1, 2).T
    kept, first = np.ones(len(text), bool), starts.copy()
    padded = np.flatnonzero(text[first] == ord("0"))
    while len(padded):
        kept[first[padded]] = False
        first[padded] += 1
        padded = padded[text[first[padded]] == ord("0")]
    # Lengths go in below "A", so numbers sort before letters.
    text = np.insert(text, starts, np.minimum(ends - first + 1, 64))
    kept = np.insert(kept, starts, True)
    bounds = np.append(0, np.cumsum(kept, dtype=np.int32))[
        offsets + np.searchsorted(starts, offsets)
    ]
    buffers = [None, pa.py_buffer(bounds.astype(np.int32)), pa.py_buffer(text[kept])]
    return pa.Array.from_buffers(pa.binary(), len(ids), buffers)


def row_order(columns: Sequence[Codes]) -> Codes:
    """The order that sorts rows of non-negative codes by the first, then the second and so on."""
    rows = np.arange(len(columns[0]))
    sizes = [int(column.max(initial=0)) + 1 for column in (*columns, rows)]
    if math.prod(sizes) >= 2**63:
        return np.lexsort(columns[::-1])
    # One number a row sorts ten times faster than lexsort does the columns.
    return np.sort(np.ravel_multi_index([*columns, rows], sizes)) % sizes[-1]


def same_as_previous(columns: Sequence[Codes]) -> Mask:
    """Which sorted rows repeat the row above."""
    same = np.ones(len(columns[0]), bool)
    same[:1] = False
    for column in columns:
        same[1:] &= column[1:] == column[:-1]
    return same
