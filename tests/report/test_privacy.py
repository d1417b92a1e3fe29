"""By default a report names nobody, and shows no answers of under five people."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from commands import run
from pages import Page

import cvxclust as cc
from cvxclust.base.observations import Comparisons, Votes
from cvxclust.plots import privacy
from cvxclust.simulate import Outliers, comparison_study, planted_matrix, triplet_study


def addresses(count):
    return pd.Index([f"secret{number}@example.org" for number in range(count)])


def passed_on(out):
    files = [out / "report.html", *(out / "figures").iterdir()]
    return " ".join(path.read_text("utf-8") for path in files).lower()


@pytest.fixture
def votes(tmp_path):
    """With outliers, and two ids that the account mentions for being almost alike."""
    made = planted_matrix(44, 80, rate=1, flip=0.03, outliers=Outliers(random=4))
    ids = addresses(44).to_series().replace("secret1@example.org", "SECRET0@example.org")
    pd.DataFrame(made.answers, ids.rename("Email")).add_prefix("q").to_csv(tmp_path / "poll.csv")
    return "cluster", tmp_path / "poll.csv"


@pytest.fixture
def choices(tmp_path):
    """With an outlier, and a user who chose nothing and so is in a warning."""
    pairs = np.transpose(np.triu_indices(9, 1))
    rows = [(name, j, k, j) for name in addresses(12) for j, k in pairs]
    rows += [("secret-contrarian", j, k, k) for j, k in pairs] + [("secret-idle", 0, 1, "")]
    table = pd.DataFrame(rows, columns=["user", "left", "right", "winner"])
    table.to_csv(tmp_path / "choices.csv", index=False)
    return "rank", tmp_path / "choices.csv"


@pytest.mark.parametrize("study", ["votes", "choices"])
def test_only_the_option_puts_ids_in_the_report(study, request, tmp_path, capsys):
    command, out = request.getfixturevalue(study), tmp_path / "out"
    table = out / ("people.csv" if study == "votes" else "users.csv")
    assert run(*command, "--out", out) == 0
    assert "secret" not in passed_on(out) and "secret3@example.org" in table.read_text()
    assert "report.html and figures/ name nobody, and are safe" in capsys.readouterr().out
    summary = json.loads((out / "summary.json").read_text())
    assert summary["safe_to_pass_on"] == ["report.html", "figures"]

    assert run(*command, "--out", out, "--name-people") == 0
    assert "secret" in passed_on(out) and "No file is safe" in capsys.readouterr().out


def test_files_named_after_people_do_not_name_the_page(tmp_path):
    for name in ("secret-ann", "secret-bob"):
        rows = "".join(f"{name},{pair}\n" for pair in ("tea,cola", "cola,milk"))
        (tmp_path / f"{name}.csv").write_text(f"user,winner,loser\n{rows}")
    files = sorted(tmp_path.glob("*.csv"))
    for some in (files, files[:1]):
        reading = cc.read_study(some)
        assert "secret" not in cc.make_report(cc.rank_study(reading), reading).html


@pytest.fixture(scope="module")
def with_a_small_part():
    made = planted_matrix(44, 20, groups=(22, 18, 4), rate=1, flip=0.02, mismatch=0.5, seed=3)
    result = cc.cluster(made.answers, 3)
    assert result.sizes == [22, 18, 4]
    return result


def test_a_small_parts_answers_leave_no_trace(with_a_small_part):
    """If they can be changed without changing the page, no subtraction can bring them out."""
    result, votes = with_a_small_part, with_a_small_part.votes
    flipped = (result.labels[votes.person] == 2) & (votes.question % 2 == 0)
    other = replace(votes, answer=np.where(flipped, -votes.answer, votes.answer))
    changed = replace(result, study=other, votes=other, axes=-result.axes)
    assert cc.make_report(changed).html == cc.make_report(result).html
    named = [cc.make_report(one, name_people=True).html for one in (result, changed)]
    assert named[0] != named[1]


def test_the_page_says_whom_it_leaves_out(with_a_small_part):
    text = Page(cc.make_report(with_a_small_part).html).text
    assert re.search(r"Not shown: the answers of \w+ 2 \(4 people\)", text)
    assert "Everybody:" not in text and " of 4;" not in text and " of 22;" in text


@pytest.mark.parametrize("kind", ["triplets", "comparisons"])
def test_a_small_part_gets_no_map_and_no_order(kind):
    if kind == "triplets":
        study = triplet_study(23, 10, groups=(20, 3), per_person=200, mismatch=0.45).triplets
    else:
        pairs = np.transpose(np.triu_indices(8, 1))
        rows = [(user, *pair[:: 1 if user < 8 else -1]) for user in range(12) for pair in pairs]
        ids = pd.RangeIndex(12), pd.RangeIndex(8)
        study = Comparisons(*ids, *np.transpose(rows), np.zeros(len(rows), bool))
    result = cc.cluster(study, 2)
    private, named = cc.make_report(result), cc.make_report(result, name_people=True)
    for report in (private, named):
        shows = "items-1" in report.figures or "1, best first" in Page(report.html).text
        assert shows == (report is named)


def test_no_row_of_a_figure_is_one_persons():
    """Each person alone says yes to one question, so a cell gives the size of its band."""
    answers = (2 * np.eye(23) - 1).astype(np.int8)
    result = cc.cluster(Votes.from_matrix(answers, addresses(23), pd.RangeIndex(23)), 1)
    cells = cc.make_report(result).figures["answers"].axes[0].images[0].get_array()
    assert cells.max() == pytest.approx((1 - 4) / 5)


def picture(figure):
    return figure.axes[0].images[0].get_array().filled(np.nan)


def test_patches_pool_thin_cells_and_lose_nobody():
    people = np.array([[1, 1, 6], [4, 0, 0], [2, 3, 5], [3, 0, 0], [2, 0, 4]])
    sums = np.array([[1, 1, 6], [-4, 0, 0], [2, 3, -5], [3, 0, 0], [2, 0, 4]])
    means = privacy.patches(sums, people)
    assert means[:, 0].tolist() == [-3 / 5, -3 / 5, 1, 1, 1]
    assert np.isnan(means[:, 1]).all()
    assert means[:, 2].tolist() == [1, *[-1 / 9] * 4]


@pytest.mark.parametrize("people", [60, 900])
def test_no_cell_of_a_sparse_study_rests_on_under_five_people(people):
    """One person says no to each question, so the lowest mean gives the size of their patch."""
    rng = np.random.default_rng(0)
    answers = np.zeros((people, 30), np.int8)
    for question in range(30):  # It is answered by 1 to 30 people.
        asked = rng.choice(people, question + 1, replace=False)
        answers[asked, question] = [-1, *[1] * question]
    cells = picture(cc.make_report(cc.cluster(answers, 1)).figures["answers"])
    assert cells.shape[1] == 26 and np.isfinite(cells).all()
    assert cells.min() == pytest.approx((4 - 1) / 5) and (cells.min(0) < 1).all()


def test_an_item_that_few_compared_is_blank_among_the_ratings():
    made = comparison_study(42, 10, rank=2, per_user=30, flip=0.05).comparisons
    rows = np.c_[made.user, made.winner, made.loser]
    ranked = cc.rank_study(np.r_[rows, [(0, 10, item) for item in range(10)]])
    cells = picture(cc.plots.rating_matrix(ranked, pooled=True))
    assert np.isnan(cells).any(0).tolist() == [False] * 10 + [True]
    assert max(len(set(column)) for column in cells.T[:10]) == 42 // 5


def test_a_study_of_four_people_shows_no_answers():
    report = cc.make_report(cc.cluster([[1, -1, 1]] * 4))
    assert "agreed" not in Page(report.html).text and "answers" not in report.figures
    few = cc.make_report(cc.rank_study(comparison_study(4, 12, rank=2, per_user=60).comparisons))
    assert few.shareable and set(few.figures) <= {"lambda"}
    assert "won" not in Page(few.html).text and "Not shown: the order of 12 items" in few.html


def test_items_that_one_user_alone_compared_have_no_order_on_the_page():
    rows = [(f"u{n}", "tea", "cola") for n in range(6)] + [("solo", "gin", "rum")]
    result = cc.rank_study(pd.DataFrame(rows, columns=["user", "winner", "loser"]))
    default, named = (
        Page(cc.make_report(result, name_people=option).html).text for option in (False, True)
    )
    assert "won 6 of 6" in default and "won 1 of 1" not in default and "won 1 of 1" in named


def test_a_rare_item_leaves_no_trace_in_the_order():
    """Not in a gap in the ranks, nor in the others' wins and scores."""
    pairs = [("tea", "cola"), ("cola", "milk"), ("tea", "milk")]
    common = [(f"u{n}", *pair) for n in range(8) for pair in pairs]
    orders = []
    for side in (1, -1):
        own = [("u0", *("gin", other)[::side]) for other in ("tea", "cola", "milk")] * 3
        result = cc.rank_study(pd.DataFrame(common + own, columns=["user", "winner", "loser"]))
        page = cc.make_report(result).html
        assert "gin" not in Page(page).plot_text and "the order of 1 item" in page
        orders.append(page[page.index('id="order"') : page.index("</table>")])
        assert f"won {9 * (side > 0)} of 9" in cc.make_report(result, name_people=True).html
    assert orders[0] == orders[1] and "won 16 of 16" in orders[0]


def test_no_share_is_of_under_five_people():
    """Four of a large group answer a question, and that is the sharpest split of all."""
    answers = np.repeat([[1, 1, 1], [-1, -1, 1]], [60, 20], axis=0).repeat([4, 1, 15], axis=1)
    answers[64:, 4] = 0
    result = cc.cluster(answers, 2)
    default, named = (Page(cc.make_report(result, name_people=x).html).text for x in (False, True))
    assert "4 of 4;" in named and "Statement 4" in named
    assert " of 4;" not in default and "Statement 4" not in default


def test_one_persons_many_choices_are_no_crowd():
    pairs = np.transpose(np.triu_indices(6, 1))
    rows = [(user, *pair[:: 1 if user < 24 else -1]) for user in range(40) for pair in pairs]
    rows += [(0, "gin", item) for item in range(6)] * 5
    result = cc.cluster(pd.DataFrame(rows, columns=["user", "winner", "loser"]).astype(str), 2)
    default, named = (Page(cc.make_report(result, name_people=x).html) for x in (False, True))
    assert re.search(r"\bgin\b", named.text)
    assert not re.search(r"\bgin\b", default.text)
    assert "These are 6 of the 7 items" in default.text


def test_an_item_that_few_saw_is_not_on_the_map():
    made = triplet_study(12, 9, groups=1, per_person=80).triplets
    table = pd.DataFrame(
        {role: getattr(made, role) for role in ("person", "anchor", "near", "far")}
    )
    table = table[(table["person"] == 0) | (table.drop(columns="person") != 8).all(axis=1)]
    result = cc.cluster(table.map("x{}".format), 1)
    default, named = (Page(cc.make_report(result, name_people=x).html) for x in (False, True))
    assert "x8" in named.plot_text and "x8" not in default.plot_text and "x7" in default.plot_text
    assert "It leaves out 1 item that under 5 people here saw" in default.text


@pytest.mark.parametrize(
    ("people", "name", "is_shown"),
    [(8, "export_secret3@example.org_final", False), (2, "Ann Secret", False), (8, "secret", True)],
)
def test_a_title_that_may_name_somebody_is_not_used(people, name, is_shown):
    answers = np.tile(np.int8([1, -1, 1]), (people, 1))
    study = replace(Votes.from_matrix(answers, addresses(people), pd.RangeIndex(3)), name=name)
    assert (name in cc.make_report(cc.cluster(study)).html) == is_shown


def test_the_account_does_not_add_up_answers_that_are_withheld():
    def page(people):
        table = pd.DataFrame({"id": addresses(people), "a": "Strongly agree", "b": "Disagree"})
        reading = cc.read_study(table)
        return cc.make_report(cc.cluster(reading), reading).html

    assert "read as yes" in page(5) and "read as yes" not in page(4)


@pytest.mark.parametrize(("few", "has_totals"), [(0, True), (2, False), (4, True)])
def test_the_account_does_not_add_up_the_hidden_votes_of_a_few(few, has_totals):
    """Two rare questions are each answered by ``few`` people, who are not the same."""
    table = pd.DataFrame({"id": addresses(12), "a": "Strongly agree", "b": "Disagree"})
    table["rare"] = np.where(table.index < few, "Agree", "")
    table["scarce"] = np.where(table.index >= 12 - few, "Agree", "")
    reading = cc.read_study(table)
    assert ("read as yes" in cc.make_report(cc.cluster(reading, 1), reading).html) == has_totals


@pytest.mark.parametrize("name", ["from secret3@example.org.csv", "secret3's export.csv.gz"])
def test_a_file_named_after_part_of_an_address_does_not_name_the_page(name, tmp_path):
    pd.DataFrame({"id": addresses(8), "a": "yes", "b": "no"}).to_csv(tmp_path / name, index=False)
    assert "secret" not in cc.make_report(cc.cluster(tmp_path / name)).html


def test_a_file_named_after_an_id_with_a_dot_does_not_name_the_page(tmp_path):
    ids = ["secret.lee", *"abcdefg"]
    pd.DataFrame({"id": ids, "a": "yes", "b": "no"}).to_csv(
        tmp_path / "secret.lee.csv", index=False
    )
    assert "secret" not in cc.make_report(cc.cluster(tmp_path / "secret.lee.csv")).html
