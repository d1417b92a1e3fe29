"""PrefLib rankings (.soc, .soi, .toc, .toi) as comparisons, and categories (.cat) as votes."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.readers.codebook import Codebook
from cvxclust.readers.limits import check_size
from cvxclust.readers.part import Account, Part, distinct_names, mark
from cvxclust.readers.words import NO, PASS, UNANSWERED, YES, listed

_FIELD = re.compile(r"#\s*([a-z ]+?)\s*(\d{0,9})\s*:(.*)", re.IGNORECASE)
_LEVEL = r"(?:\d{1,9}|\{(?:\d{1,9}(?:,\d{1,9})*)?\})"
_ORDER = re.compile(rf"(\d{{1,18}}):({_LEVEL}(?:,{_LEVEL})*)?")
_SUFFIX = re.compile(r"\.(soc|soi|toc|toi|cat)(\.\w+)?$", re.IGNORECASE)

Order = tuple[int, dict[int, int]]  # The number of voters, and each listed item's level from 0.


def is_preflib(name: str, content: bytes) -> bool:
    declared = re.search(rb"(?im)^\W*# DATA TYPE: *([st]o[ci]|cat)\b", content[:4096])
    return bool(declared or _SUFFIX.search(name))


def read_preflib(name: str, text: str, prefix: str, book: Codebook) -> Part:
    """``2: 3,{1,2},4`` is two voters, who put 3 first and tie 1 with 2.

    Every two items of a ranking are one comparison; an item that is not listed is in none.
    In a .cat file the levels are named categories, and each is an answer.
    Voters are numbered in the file's order, after ``prefix``.
    """
    lines = [line.strip() for line in text.splitlines()]
    fields: dict[str, dict[int, str]] = defaultdict(dict)
    for field in filter(None, map(_FIELD.match, lines)):
        fields[field[1].upper()][int(field[2] or 0)] = field[3].strip() or field[2]
    names = fields["ALTERNATIVE NAME"]
    orders = [
        _parse_order(f"{name}, line {number}", line, names)
        for number, line in enumerate(lines, 1)
        if line and not line.startswith("#")
    ]
    if not orders:
        raise InputError(f"{name} holds no rankings. Each is a line such as '2: 3,{{1,2}},4'.")
    voters, declared = sum(count for count, _ in orders), fields["NUMBER VOTERS"].get(0, "")
    if declared.isdecimal() and int(declared) != voters:
        raise InputError(
            f"{name} declares {int(declared):,} voters and lists {voters:,}, so it is incomplete "
            "or was edited. Download it again, or correct its line '# NUMBER VOTERS'."
        )

    names = names or {item: str(item) for _, levels in orders for item in levels}
    suffix = _SUFFIX.search(name)
    is_votes = fields["DATA TYPE"].get(0, suffix[1] if suffix else "").lower() == "cat"
    each = [len(levels) if is_votes else math.comb(len(levels), 2) for _, levels in orders]
    check_size(
        name, sum(n * max(1, size) for (n, _), size in zip(orders, each, strict=True)), "responses"
    )
    answers = _category_answers(name, fields["CATEGORY NAME"], orders, book) if is_votes else None
    code = {item: n for n, item in enumerate(names)}
    blocks, first = [], len(names)
    for count, levels in orders:
        item, level = np.array([code[n] for n in levels], int), np.array([*levels.values()], int)
        if answers is None:
            above, below = np.triu_indices(len(levels), 1)
            one = np.array([item[above], item[below], np.sign(level[above] - level[below])])
        else:
            answer = answers[level]
            one = np.array([item, answer * (answer != PASS)])[:, answer != UNANSWERED]
        voter = np.repeat(np.arange(count) + first, one.shape[1])
        blocks.append(np.vstack([voter, np.tile(one, count)], dtype=np.int32))
        first += count

    voter, *about, value = np.hstack(blocks)
    ids = np.array(distinct_names(names) + [f"{prefix}{n + 1}" for n in range(voters)], object)
    things = mark(len(ids), np.arange(len(names)))
    kind, title = "votes" if is_votes else "comparisons", fields["TITLE"].get(0, "")
    account: Account = Counter()
    account["merged", "rankings", "turned into comparisons"] = 0 if is_votes else voters
    return Part(kind, "PrefLib", ids, ~things, things, voter, about, value, account, title=title)


def _category_answers(
    name: str, categories: dict[int, str], orders: list[Order], book: Codebook
) -> np.ndarray:
    count = 1 + max(max(levels.values(), default=0) for _, levels in orders)
    words = [categories.get(n, f"category {n}") for n in range(1, count + 1)]
    answers = np.array([book.answer(word) for word in words])
    if not np.isin(answers, (YES, NO, PASS, UNANSWERED)).all():
        unknown = [
            w for w, a in zip(words, answers, strict=True) if a not in (YES, NO, PASS, UNANSWERED)
        ]
        advice = book.advice(unknown, "yes, no, pass or unanswered")
        raise InputError(f"{name} has the categories {listed(words)}. {advice}")
    return answers


def _parse_order(place: str, line: str, names: dict[int, str]) -> Order:
    order = _ORDER.fullmatch(re.sub(r"\s*([:,{}])\s*", r"\1", line))
    if not order:
        raise InputError(
            f"{place}: {line[:60]!r} is not a ranking. Write the number of voters, a colon and "
            "the items, best first, such as '2: 3,{1,2},4'."
        )
    ranks: dict[int, int] = {}
    for rank, level in enumerate(re.findall(_LEVEL, order[2] or "")):
        for item in map(int, re.findall(r"\d+", level)):
            if item in ranks:
                raise InputError(f"{place}: item {item} is ranked twice. List it once.")
            if names and item not in names:
                raise InputError(f"{place}: item {item} has no '# ALTERNATIVE NAME' line. Add one.")
            ranks[item] = rank
    return int(order[1]), ranks
