"""Questions that say "tick all that apply", saved with a column for each option."""

from __future__ import annotations

import unicodedata
from collections import Counter, defaultdict

import numpy as np

from cvxclust.readers.codebook import MOST_CODES
from cvxclust.readers.part import Account
from cvxclust.readers.questions import Sheet
from cvxclust.readers.table import BLANK
from cvxclust.readers.words import NO, TICKS, UNANSWERED, UNKNOWN, YES, fold, fold_header


def read_ticks(sheet: Sheet, columns: list[int]) -> Account:
    """Give ``sheet.cells`` a yes or a no for each of ``columns`` that is an option to tick.

    Such a column is empty but for one word: its own name, or a mark such as x.
    """
    if not (sheet.cells[columns] == UNKNOWN).any():
        return Counter()
    words = {j: word for j in columns if (word := _only_word(sheet, j))}
    options = {
        j
        for j, word in words.items()
        if (sheet.cells[j] == UNKNOWN).any()
        and (word in TICKS or fold_header(sheet.table.header[j]).endswith(word))
    }
    numbered = _numbered_options(sheet, words)
    questions = [j for j in columns if j not in numbered and _holds_only_answers(sheet, j)]
    if len(numbered) > len(questions):  # Beside more questions, they describe the people.
        options |= numbered
    if len(options) < 2:
        return Counter()
    ticked = sorted(options)
    sheet.cells[ticked] = np.where(sheet.codes[ticked] == BLANK, NO, YES)
    reason = "options to tick, read as yes where ticked and no where empty"
    return Counter({("kept", "columns", reason): len(options)})


def _only_word(sheet: Sheet, column: int) -> str:
    """The one word, folded, of a column that has gaps and holds nothing else; otherwise empty."""
    first, *cells = sheet.text[np.unique(sheet.codes[column])]
    if first or len(cells) > MOST_CODES:  # An empty cell would come first.
        return ""
    words = {fold_header(unicodedata.normalize("NFKC", cell)) or fold(cell) for cell in cells}
    return words.pop() if len(words) == 1 else ""


def _holds_only_answers(sheet: Sheet, column: int) -> bool:
    cells = sheet.cells[column]
    return bool((cells != UNANSWERED).any() and (cells != UNKNOWN).all())


def _numbered_options(sheet: Sheet, words: dict[int, str]) -> set[int]:
    """The columns of each series such as Q5_1, Q5_2, Q5_3 in which each has a word of its own."""
    series = defaultdict(list)
    for j in words:
        header = fold_header(sheet.table.header[j])
        if header[-1:].isdigit():
            series[header.rstrip("0123456789")].append(j)
    options = set()
    for columns in series.values():
        has_own_words = len({words[j] for j in columns}) == len(columns) > 2
        # A word that only one person gave may be a remark, and "yes" beside "no" is a vote.
        ticks = (sheet.cells[columns] == UNKNOWN).sum(1)
        if has_own_words and np.median(ticks) > 1:
            options.update(columns)
    return options
