"""Whether to trust a result, in plain words. The solver's certificate has no part in this."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

from cvxclust.studies.groups.result import Clustering
from cvxclust.studies.groups.stability import REPLICATES
from cvxclust.studies.ranking.result import Ranking
from cvxclust.studies.report.wording import CLEAR

ABOVE_A_COIN = 3.0  # Standard errors.


class Trust(NamedTuple):
    level: Literal["high", "some", "low"]
    verdict: str


def in_groups(result: Clustering) -> Trust:
    ours, part = result.accuracy.iloc[0], result.part
    if not ours["accuracy"] - 0.5 > ABOVE_A_COIN * math.sqrt(0.25 / max(result.held_out, 1)):
        return Trust("low", "Do not rely on this: the answers look like chance, or are too few.")
    if result.borderline:
        return Trust("some", "Treat this with care: the evidence could point either way.")
    if result.clusters == 1 and result.structure != "none":
        return Trust("some", "People do differ, so what they agree on is not the whole story.")
    if result.clusters == 1:
        return Trust("some", "Rely on what people agree on. No split of them is supported.")
    if result.structure == "none":
        return Trust("low", f"Do not rely on these {part}s: people do not clearly differ.")
    if math.isnan(result.stability):
        return Trust(
            "low", f"Do not rely on these {part}s: there are too few people to check them."
        )
    if result.stability < REPLICATES:
        return Trust(
            "low", f"People do differ, but do not rely on these {part}s: they do not repeat."
        )
    if result.cut:
        return Trust(
            "some", "Rely on the differences, but not on the borders: they are only a cut."
        )
    return Trust("high", "You can rely on these groups: they are distinct, and they repeat.")


def in_ranking(result: Ranking) -> Trust:
    if result.signal is None:
        return Trust("some", "Not tested: no comparisons could be spared to check the result.")
    if not result.signal:
        return Trust("low", "Do not rely on this: it predicts no better than a coin would.")
    if _shared_order_predicts(result):
        return Trust("high", "You can rely on the order, within the range shown for each rank.")
    if only_tastes_predict(result):
        return Trust("some", "Rely on the ratings for each user more than on the shared order.")
    return Trust("some", "The order is more than chance, but rough: mind the range of each rank.")


def only_tastes_predict(result: Ranking) -> bool:
    """Do tastes differ so much that the shared order is no better than a coin?"""
    return bool(result.tastes_differ) and not _shared_order_predicts(result)


def _shared_order_predicts(result: Ranking) -> bool:
    shared = result.accuracy.loc["shared"]
    return bool(shared["held_out"] - 0.5 > CLEAR * shared["standard_error"])
