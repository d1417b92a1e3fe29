"""How people spell answers. Words are looked up after ``fold``."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", "."})
TIES = frozenset({"tie", "tied", "draw", "equal", "="})

# What a cell of votes can mean. ZERO is "no" in some files and "unanswered" in others.
NO, UNANSWERED, YES, ZERO, PASS, UNKNOWN = -1, 0, 1, 2, 3, 4
ANSWERS = {
    **dict.fromkeys(["1", "+1", "yes", "y", "agree", "true", "yea", "aye"], YES),
    **dict.fromkeys(["-1", "no", "n", "disagree", "false", "nay"], NO),
    **dict.fromkeys(["pass", "skip", "abstain"], PASS),
    **dict.fromkeys(MISSING, UNANSWERED),
    "0": ZERO,
    "-0": ZERO,
}

_WHOLE_NUMBER = re.compile(r"([-+]?\d+)(?:\.0+|,00?)?(?:e\+?0+)?")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


# Matches every cell that has a meaning: a quick first pass over a large number of ids.
MAYBE_ANSWER = f"(?i)^([-+\N{MINUS SIGN}]?[01]([.,e].*)?|{'|'.join(map(re.escape, ANSWERS))})$"


def fold(cell: str) -> str:
    """Lower case and trimmed, with 1.0 and 1.000e+00 as 1."""
    word = cell.strip().casefold().replace("\N{MINUS SIGN}", "-")
    whole = _WHOLE_NUMBER.fullmatch(word)
    return whole[1] if whole else word


@lru_cache(maxsize=2**16)
def fold_header(header: str) -> str:
    """``Participant.ID``, ``participant_id`` and ``Participant ID`` are one header."""
    return _NOT_ALPHANUMERIC.sub("", header.casefold())


def first_header(header: Sequence[str], names: Iterable[str]) -> int | None:
    """The place in ``header`` of the first of the folded ``names`` that it has."""
    folded = [fold_header(cell) for cell in header]
    return next((folded.index(name) for name in names if name in folded), None)


def meaning(cell: str) -> int:
    return ANSWERS.get(fold(cell), UNKNOWN)
