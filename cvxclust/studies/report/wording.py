"""Numbers and verdicts as a reader would say them."""

from __future__ import annotations

import math
from collections.abc import Iterator

import pandas as pd

from cvxclust.base.plurals import counted

MISSING = "\N{EN DASH}"
CLEAR = 2.0  # Standard errors by which two accuracies must differ to be called different.
LONGEST_ID = 200
LISTED = 10  # Rows of a table of questions or of people.


def whole(number: float) -> str:
    return f"{int(number):,}"


def percent(share: float, digits: int = 0) -> str:
    return f"{share:.{digits}%}" if math.isfinite(share) else MISSING


def figure(value: float) -> str:
    """Seven digits of an objective, two of a residual."""
    if math.isnan(value):
        return MISSING
    text = f"{value:.1e}" if 0 < abs(value) < 0.01 else f"{value + 0.0:,.7g}"
    return text.replace("e-0", "e-")


def brief(name: object) -> str:
    text = str(name)
    return text if len(text) <= LONGEST_ID else f"{text[:LONGEST_ID]}…"


def against_baselines(accuracy: pd.DataFrame, ours: str, baselines: list[str], noun: str) -> str:
    """``accuracy`` has a row a predictor, and the columns accuracy and standard_error."""
    rival = accuracy["accuracy"][baselines].idxmax()
    own, other = accuracy["accuracy"][[ours, rival]]
    if abs(own - other) <= CLEAR * accuracy["standard_error"][[ours, rival]].max():
        relation = "about the same as"
    else:
        relation = "more than" if own > other else "less than"
    return (
        f"The fit predicts {percent(own, 1)} of held-out {noun}, {relation} the best baseline "
        f"({rival}, {percent(other, 1)})."
    )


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
        same = (quality["retest_pairs"] * quality["retest_agreement"]).sum() / pairs
        yield (
            f"Asked a question again, people gave the same answer {percent(same)} of the time "
            f"({counted(pairs, 'pair')} of answers)."
        )
