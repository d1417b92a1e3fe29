"""Users' names, shortened to fit without making two of them look the same."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

_NUMBERED = re.compile(r"(?i)(q|v|x|i|s|o|item|question|statement|column)?[ _.-]?\d[\d_.-]*")
_BROKEN = ("Cc", "Cs", "Cn", "Zl", "Zp")  # These end a line, or are not allowed in XML.


def short_labels(names: Iterable[object], longest: int = 20) -> list[str]:
    """A different label for each name, on one line.

    Long names lose their middle. Those that would then look alike show where they differ, and
    failing that their place in ``names``.
    """
    texts = [_one_line(str(name)) for name in names]
    head, labels = longest // 2, list(texts)
    alike = defaultdict(list)
    for place, text in enumerate(texts):
        if len(text) > longest:
            labels[place] = f"{text[:head]}…{text[1 - head :]}"
            alike[labels[place]].append(place)
    for places in (places for places in alike.values() if len(places) > 1):
        letters = enumerate(zip(*(texts[place] for place in places), strict=False))
        same = next((n for n, column in letters if len(set(column)) > 1), None)
        if same is None:
            continue
        start = max(same - 2, head // 2)
        for place in places:
            text = texts[place]
            labels[place] = f"{text[: head // 2]}…{text[start : start + head + head // 2 - 2]}…"
    times = Counter(labels)
    return [f"{x} [{n}]" if times[x] > 1 else x for n, x in enumerate(labels, 1)]


def worded(ids: Iterable[object], texts: Mapping[str, str]) -> list[str]:
    """Each id's wording, or the id itself if it has none."""
    return [texts.get(name, name) for name in map(str, ids)]


def listing(things: Sequence[object]) -> str:
    """``a, b and c``."""
    *most, last = map(str, things)
    return f"{', '.join(most)} and {last}" if most else last


def are_bare_numbers(ids: Iterable[object], texts: Mapping[str, str]) -> bool:
    """Would a reader see only ids such as 17 or q17, with no wording?"""
    return not texts and all(_NUMBERED.fullmatch(str(one)) for one in ids)


def _one_line(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(" " if unicodedata.category(c) in _BROKEN else c for c in text)
