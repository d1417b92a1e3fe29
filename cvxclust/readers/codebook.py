"""What the codes in a file mean: the user's ``values`` and ``zero``, over the known words."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Mapping
from typing import Any

from cvxclust.base.errors import InputError
from cvxclust.readers.table import as_text
from cvxclust.readers.words import NO, PASS, UNANSWERED, UNKNOWN, YES, fold, is_numeral, meaning

VOTES = {"yes": YES, "no": NO, "pass": PASS, "unanswered": UNANSWERED}
ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
MOST_CODES = 12  # A column with more distinct cells holds something other than codes.
_SYNONYMS = {"agree": "yes", "disagree": "no", "skip": "pass", "neutral": "pass"}
_SYNONYMS |= {"missing": "unanswered"} | {f"item{n}": word for n, word in enumerate(ORDINALS, 1)}
_FAIL = re.compile("fail|no pass|not pass")
_MEANINGS = {*VOTES, "left", "middle", "right", "tie", *ORDINALS}


class Codebook:
    """``given`` maps each of the user's codes, folded, to its meaning: a word, or a rating."""

    def __init__(self, values: Mapping[Any, Any] | None = None, zero: str | None = None) -> None:
        if zero not in (None, "no", "unanswered"):
            raise InputError(f"--zero is {zero!r}. Use no or unanswered.")
        if not isinstance(values, Mapping | None):
            raise InputError('values must map codes to meanings, such as {"1": "yes", "2": "no"}.')
        self.zero = zero
        self.given: dict[str, str] = {}
        for code, typed in (values or {}).items():
            word = fold(as_text(typed))
            word = _SYNONYMS.get(word, word)
            if word not in _MEANINGS and not is_numeral(word.replace(".", "", 1)):
                raise InputError(
                    f"--values gives {code!r} the meaning {typed!r}. Use yes, no, pass or "
                    "unanswered for votes; left, right, tie or unanswered for choices; first, "
                    "second and so on among more options; or a number for ratings."
                )
            if self.given.setdefault(fold(as_text(code)), word) != word:
                raise InputError(f"--values gives {code!r} two meanings. Give one.")
        if "blank" in self.given:  # An empty cell cannot be typed as a code.
            self.given.setdefault("", self.given["blank"])

        # Once 5 is "yes", a 1 that was not listed may well be "no": the user must say.
        numbered = {word for code, word in self.given.items() if is_numeral(code)}
        self._doubtful = {"1", "+1"} if "yes" in numbered else set()
        self._doubtful |= {"-1"} if "no" in numbered else set()
        self._doubtful |= {"0", "-0"} if "no" in numbered and zero is None else set()
        # Beside "fail", a pass is no longer a way to skip.
        self._doubtful |= {"pass"} if any(map(_FAIL.match, self.given)) else set()

    def answer(self, cell: str) -> int:
        """The cell as a vote: one of the constants in ``words``."""
        if self.given and (word := fold(cell)) in self.given:
            return VOTES.get(self.given[word], UNKNOWN)
        return UNKNOWN if self._doubtful and fold(cell) in self._doubtful else meaning(cell)

    def vote_advice(self, cells: Iterable[str]) -> str:
        """For the distinct ``cells`` of columns of votes, some of which are unknown."""
        cells = list(cells)
        unknown = [cell for cell in cells if self.answer(cell) == UNKNOWN]
        if any(is_numeral(fold(cell)) for cell in unknown):  # Beside 2, even 1 may mean anything.
            unknown += [c for c in cells if is_numeral(fold(c)) and fold(c) not in self.given]
        if any(_FAIL.match(fold(cell)) for cell in cells):
            unknown += [c for c in cells if fold(c) == "pass" and "pass" not in self.given]
        return self.advice(unknown, "yes, no, pass or unanswered")

    def advice(self, codes: Iterable[str], meanings: str) -> str:
        """The ``--values`` line to complete."""
        spelled = {fold(code): fold(code) if is_numeral(fold(code)) else code for code in codes}
        if len(spelled) > 2 * MOST_CODES:
            return f"There are {len(spelled):,} such values, too many for codes. Check the column."
        order = sorted(spelled, key=lambda code: (len(code) * is_numeral(code), code))
        line = self.line({spelled[code]: "?" for code in order})
        return f"To say what each code means, add {line} with {meanings} for each ?."

    def line(self, meanings: Mapping[str, str]) -> str:
        """The option that adds ``meanings`` to those given, as it is typed in a shell."""
        new = set(map(fold, meanings))
        kept = {code: word for code, word in self.given.items() if code and code not in new}
        entries = [f"{code}={word}" for code, word in {**kept, **meanings}.items()]
        return f"--values {shlex.quote(','.join(entries))}"
