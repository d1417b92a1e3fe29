import pandas as pd
import pytest

from cvxclust.base.errors import InputError, TooLargeError
from cvxclust.sweeps import grid, plan, recovery, sweep
from cvxclust.theory import TwoGroups

QUICK = {"flip": 0.05, "mismatch": 0.4, "trials": 3, "confidence": 1.0}


def window_is_open(people, questions, answers):
    small, differ = round(0.3 * people), round(0.4 * questions)
    sizes, rate = (small, people - small), answers / questions
    return not TwoGroups(sizes, questions - differ, differ, rate, 0.05).window.empty


@pytest.mark.parametrize(
    ("given", "unknown", "harder"),
    [
        ({"people": 60, "questions": 50}, "answers", -1),
        ({"questions": 50, "answers": 40}, "people", -1),
        ({"people": 60, "answers": 40}, "questions", +1),
    ],
)
def test_each_figure_is_at_the_edge_of_what_works(given, unknown, harder):
    found = plan(smallest=0.3, **given, **QUICK)
    row = found.table.iloc[0]
    assert found.unknown == unknown
    assert window_is_open(**given, **{unknown: row["theorem"]})
    assert not window_is_open(**given, **{unknown: row["theorem"] + harder})

    def fresh_share(value):
        sizes = {**given, unknown: round(value)}
        rate = sizes.pop("answers") / sizes["questions"]
        assumed = {"objects": None, "smallest": 0.3, "mismatch": 0.4, "flip": 0.05, "seed": 1}
        cells = grid(trial=range(6), rate=rate, **sizes, **assumed)
        return sweep(recovery, cells, workers=1)["recovered"].mean()

    assert fresh_share(row["simulated"] / 1.25**harder) > 0.5
    assert fresh_share(row["simulated"] * 2.5**harder) < 0.5
    assert harder * row["simulated_groups"] > harder * row["simulated"]


def test_a_whole_design_is_judged():
    table = plan(people=60, questions=50, answers=[5, 50], **QUICK).table
    assert table["enough"].tolist() == [False, True]


def test_a_hopeless_design_gets_no_figure():
    row = plan(people=20, questions=20, flip=0.4, trials=3).table.iloc[0]
    assert all(pd.isna(row[name]) for name in ("theorem", "simulated", "simulated_groups"))


def test_three_groups_are_simulated_without_the_theorem():
    row = plan(groups=3, people=60, questions=50, **QUICK).table.iloc[0]
    assert pd.isna(row["theorem"])
    assert 10 < row["simulated"] <= 50


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"flip": 0.5}, r"flip \(q"),
        ({"mismatch": 0}, "mismatch is 0"),
        ({"smallest": 0}, "no group may be empty"),
        ({"smallest": 0.6}, "smallest"),
        ({"smallest": 0.001, "people": 100}, "smallest group would be empty"),
        ({"people": 10.5}, "people must be a whole number"),
        ({"questions": 20, "answers": 30}, "only 20 questions"),
        ({"answers": 0}, "answers must be"),
        ({"confidence": 90}, "confidence"),
        ({"trials": 0}, "trials"),
    ],
)
def test_impossible_assumptions_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        plan(**settings)


def test_a_huge_design_is_refused():
    with pytest.raises(TooLargeError, match="100,000 x 1,000"):
        plan(people=100_000, questions=1000)
