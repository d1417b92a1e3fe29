"""Numbers and verdicts as a reader would say them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from cvxclust.base.labels import are_bare_numbers, short_labels
from cvxclust.base.observations import Comparisons, Triplets, Votes
from cvxclust.base.plurals import counted
from cvxclust.plots.privacy import FEWEST
from cvxclust.studies.ranking.result import Ranking

MISSING = "\N{EN DASH}"
CLEAR = 2.0  # Standard errors by which two accuracies must differ to be called different.
LONGEST_ID = 200
LISTED = 10  # Rows of a table of outliers.


def whole(number: float) -> str:
    return f"{round(number):,}"


def percent(share: float, digits: int = 0) -> str:
    return f"{share:.{digits}%}" if math.isfinite(share) else MISSING


def figure(value: float) -> str:
    """Seven digits of an objective, two of a residual."""
    if math.isnan(value):
        return MISSING
    text = f"{value:.1e}" if 0 < abs(value) < 0.01 else f"{value + 0.0:,.7g}"
    return text.replace("e-0", "e-")


def signed(score: float) -> str:
    return f"{round(score, 2) + 0.0:.2f}".replace("-", "\N{MINUS SIGN}")


def brief(name: object) -> str:
    return short_labels([name], LONGEST_ID)[0]


def title(name: str, people: pd.Index, name_people: bool) -> str:
    """The study's name, unless its file may be named after one of its people."""
    if name_people:
        return name
    if len(people) < FEWEST:  # Such a file is often one person's, whether or not it has their id.
        return ""
    words = _words(name)
    spellings = {part for one in people.astype(str) for part in (one, one.partition("@")[0])}
    # A number, or a letter or two, is more likely a year or a wave than somebody's id.
    ids = (one for one in spellings if len(one) > 2 and not one.isdecimal())
    return "" if name in people or any(_words(one) in words for one in ids) else name


def _words(text: str) -> str:
    """In lower case, with a space around each word, so that only whole words are found in it."""
    return " ".join(["", *re.findall(r"[^\W_]+", text.casefold()), ""])


def about_wording(study: Votes | Triplets | Comparisons | Ranking) -> str:
    """How to get words on a page that would show only numbers; empty if it has words."""
    ids, noun = (
        (study.questions, "statements") if isinstance(study, Votes) else (study.items, "items")
    )
    if not are_bare_numbers(ids, study.texts):
        return ""
    polis = " A Polis export has one: comments.csv." * (noun == "statements")
    return (
        f"The {noun} are shown by number. To see their wording, add --labels FILE, where FILE has "
        f"the columns id and text.{polis}"
    )


def farthest(people: pd.DataFrame) -> pd.DataFrame:
    """The outliers who disagree most, each with a label and the count of answers against."""
    outliers = people[people["outlier"]].sort_values("disagreement", ascending=False, kind="stable")
    some = outliers.head(LISTED)
    against = (some["disagreement"] * some["answers"]).round()
    return some.assign(label=short_labels(some["person"], LONGEST_ID), against=against)


class Baseline(NamedTuple):
    relation: str  # Of our accuracy to this one.
    accuracy: float


def against_baselines(accuracy: pd.DataFrame, ours: str, baselines: list[str]) -> Baseline:
    """``accuracy`` has a row a predictor, and the columns accuracy and standard_error."""
    rival = accuracy["accuracy"][baselines].idxmax()
    own, other = accuracy["accuracy"][[ours, rival]]
    if abs(own - other) <= CLEAR * accuracy["standard_error"][[ours, rival]].max():
        relation = "about as good as"
    else:
        relation = "better than" if own > other else "worse than"
    return Baseline(relation, other)


def about_quality(quality: pd.DataFrame | None) -> Iterator[str]:
    """What a ``Reading``'s catch trials and repeated questions say."""
    if quality is None:
        return
    if trials := int(quality["catch_trials"].sum()):
        failed = quality["catch_failed"]
        yield (
            f"Catch trials: {whole(failed.sum())} of {whole(trials)} were failed, by "
            f"{counted(int((failed > 0).sum()), 'person', 'people')}."
        )
    if pairs := int(quality["retest_pairs"].sum()):
        same = (quality["retest_pairs"] * quality["retest_agreement"]).sum()
        yield (
            f"Asked a question again, people gave the same answer {percent(same / pairs)} of the "
            f"time ({whole(same)} of {counted(pairs, 'pair')} of answers)."
        )
