"""PrefLib rankings (.soc, .soi, .toc, .toi) as comparisons."""

from __future__ import annotations

import re
from collections import Counter

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.readers.limits import check_size
from cvxclust.readers.part import Account, Part, mark

_NAME = re.compile(r"#\s*ALTERNATIVE NAME\s+(\d{1,9})\s*:(.*)", re.IGNORECASE)
_LEVEL = r"(?:\d{1,9}|\{\d{1,9}(?:,\d{1,9})*\})"
_ORDER = re.compile(rf"(\d{{1,18}}):({_LEVEL}(?:,{_LEVEL})*)?")


def is_preflib(name: str, content: bytes) -> bool:
    by_name = re.search(r"\.(soc|soi|toc|toi)(\.\w+)?$", name, re.IGNORECASE)
    return bool(by_name or re.search(rb"(?im)^# DATA TYPE: *[st]o[ci]\b", content[:4096]))


def read_preflib(name: str, text: str, prefix: str) -> Part:
    """``2: 3,{1,2},4`` is two voters, who put 3 first and tie 1 with 2.

    Every two items of a ranking are one comparison; an item that is not listed is in none.
    Voters are numbered in the file's order, after ``prefix``.
    """
    lines = [line.strip() for line in text.splitlines()]
    names = {int(m[1]): m[2].strip() or m[1] for m in map(_NAME.match, lines) if m}
    orders = [
        _parse_order(f"{name}, line {number}", line, names)
        for number, line in enumerate(lines, 1)
        if line and not line.startswith("#")
    ]
    if not orders:
        raise InputError(f"{name} holds no rankings. Each is a line such as '2: 3,{{1,2}},4'.")
    pairs = sum(count * max(1, len(ranks) * (len(ranks) - 1) // 2) for count, ranks in orders)
    check_size(name, pairs, "responses")

    names = names or {item: str(item) for _, ranks in orders for item in ranks}
    uses = Counter(names.values())
    items = [label if uses[label] == 1 else f"{label} ({n})" for n, label in names.items()]
    code = {item: n for n, item in enumerate(names)}
    blocks, voters = [], 0
    for count, ranks in orders:
        item, rank = np.array([code[n] for n in ranks], int), np.array(list(ranks.values()), int)
        above, below = np.triu_indices(len(ranks), 1)
        voter = np.repeat(np.arange(count) + voters + len(items), len(above))
        one = [item[above], item[below], np.sign(rank[above] - rank[below])]
        blocks.append(np.vstack([voter, np.tile(one, count)], dtype=np.int32))
        voters += count

    voter, left, right, side = np.hstack(blocks)
    ids = np.array(items + [f"{prefix}{n + 1}" for n in range(voters)], object)
    things = mark(len(ids), np.arange(len(items)))
    account: Account = Counter({("merged", "rankings", "turned into comparisons"): voters})
    return Part("comparisons", "PrefLib", ids, ~things, things, voter, [left, right], side, account)


def _parse_order(place: str, line: str, names: dict[int, str]) -> tuple[int, dict[int, int]]:
    """The number of voters, and each listed item's rank."""
    order = _ORDER.fullmatch(re.sub(r"\s*([:,{}])\s*", r"\1", line))
    if not order:
        raise InputError(
            f"{place}: {line[:60]!r} is not a ranking. Write the number of voters, a colon and "
            "the items, best first, such as '2: 3,{1,2},4'."
        )
    ranks: dict[int, int] = {}
    for rank, level in enumerate(re.findall(_LEVEL, order[2] or "")):
        for item in map(int, level.strip("{}").split(",")):
            if item in ranks:
                raise InputError(f"{place}: item {item} is ranked twice. List it once.")
            if names and item not in names:
                raise InputError(f"{place}: item {item} has no '# ALTERNATIVE NAME' line. Add one.")
            ranks[item] = rank
    return int(order[1]), ranks
