"""How people spell answers. Words are looked up after ``fold``."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", "."})
TIES = frozenset({"tie", "tied", "draw", "equal", "=", "tie (bothbad)", "both_bad", "both bad"})
TICKS = frozenset({"x", "\u2713", "\u2714", "selected", "checked", "ticked"})  # Beside empty cells.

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

# A point of a scale is a pole, perhaps with a strength, or a word for the middle.
_STRENGTH = (
    "strongly|somewhat|slightly|completely|totally|entirely|fully|mostly|moderately|mildly|partly|"
    "partially|very|highly|extremely|fairly|quite|rather|definitely|probably|tend to|a little"
)
_POLES = {
    YES: "agree|yes|true|likely|support|favou?r|in favou?r|approved?|satisfied",
    NO: "disagree|no|false|unlikely|oppose|against|disapproved?|not approved|dissatisfied",
    PASS: "neutral|neither(?: .+ n?or .+)?|unsure|not sure|undecided|uncertain|no opinion|"
    "(?:i )?(?:don['\u2019]?t|do not) know|prefer not to (?:say|answer)|not applicable",
}
_POINTS = {
    answer: re.compile(
        rf"(?:\(?\d+[\s.:=)\-\u2013]+)?(?:(?:{_STRENGTH}) )?(?:{pole})(?: (?:{_STRENGTH}))?"
        r"(?:\s*\(?\d+\)?)?"
    )
    for answer, pole in _POLES.items()
}

_WHOLE_NUMBER = re.compile(r"([-+]?\d+)(?:\.0+|,00?)?(?:e\+?0+)?")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


def fold(cell: str) -> str:
    """Lower case and trimmed, with 1.0 and 1.000e+00 as 1."""
    word = cell.strip().casefold().replace("\N{MINUS SIGN}", "-")
    whole = _WHOLE_NUMBER.fullmatch(word)
    return whole[1] if whole else word


def is_numeral(word: str) -> bool:
    return word.lstrip("+-").isdigit()


@lru_cache(maxsize=2**16)
def fold_header(header: str) -> str:
    """``Participant.ID``, ``participant_id`` and ``Participant ID`` are one header."""
    return _NOT_ALPHANUMERIC.sub("", header.casefold())


def first_header(header: Sequence[str], names: Iterable[str]) -> int | None:
    """The place in ``header`` of the first of the folded ``names`` that it has."""
    folded = [fold_header(cell) for cell in header]
    return next((folded.index(name) for name in names if name in folded), None)


def meaning(cell: str) -> int:
    word = fold(cell)
    if word in ANSWERS or len(word) > 60 or word.isdigit():
        return ANSWERS.get(word, UNKNOWN)
    word = " ".join(word.replace("_", " ").split())
    return next((answer for answer, point in _POINTS.items() if point.fullmatch(word)), UNKNOWN)


def listed(names: Iterable[str], most: int = 8) -> str:
    """Users' texts, for a message."""
    quoted = [repr(name[:40]) for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more
