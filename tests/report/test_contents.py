"""Does the page answer what a researcher came for?"""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pages import Page

import cvxclust as cc
from cvxclust.base.labels import short_labels
from cvxclust.base.observations import Votes
from cvxclust.simulate import Outliers
from cvxclust.studies.descriptions.beliefs import Beliefs
from cvxclust.studies.report import rosters
from validation.checks.rank_truth import EVERY_PAIR, tasks

TERMS = ("held.out", "outlier", "key", "axis", "lambda", "convex", "certif", "log loss", "refit")


def section(html, start, end):
    return Page(html[html.index(start) :].partition(end)[0]).text


def votes_of(answers):
    return Votes.from_matrix(np.array(answers, np.int8), *map(pd.RangeIndex, np.shape(answers)))


def test_the_first_screen_names_the_study_and_judges_it(poll, league):
    for result, name in ((poll, "Reform"), (league, "Schools")):
        header = section(cc.make_report(result).html, "<header>", "</header>")
        assert name in header and result.headline in header and "You can rely on" in header
        assert "ertified" not in header


def test_noise_is_certified_and_not_trusted():
    rng = np.random.default_rng(0)
    rows = np.c_[np.arange(900) % 30, rng.permuted(np.tile(np.arange(9), (900, 1)), axis=1)[:, :2]]
    for result in (cc.cluster(rng.choice([-1, 1], (60, 20))), cc.rank_study(rows)):
        html = cc.make_report(result).html
        assert 'class="trust low"' in html and "Certified:" in html
        assert "Most agree" not in html and "best are" not in html


def test_no_term_is_used_before_it_is_explained(poll, league):
    for result in (poll, league):
        body = re.sub("<(?!/?dfn)[^>]*>", "", cc.make_report(result).html.partition("<body>")[2])
        for term in TERMS:
            first = re.search(rf"(<dfn>)?\b{term}", body, re.IGNORECASE)
            assert not first or first[1], body[first.start() - 40 : first.end() + 40]


def test_each_group_has_its_own_statements_with_true_counts(poll):
    html, study, backed = cc.make_report(poll).html, poll.study, set()
    assert poll.clusters == 5
    for group in range(5):
        card = section(html, f'id="group-{group}"', "</section>")
        shown = [int(name) for name in re.findall(r" #(\d+)", card)]
        assert len(shown) == card.count("Agrees more than every other group") == 5
        backed |= {name // 6 for name in shown}
        inside = poll.labels == group
        for name in shown:
            given = study.answer[(study.question == name) & inside[study.person]]
            yes, no, seen = (given > 0).sum(), (given < 0).sum(), inside.sum()
            passed = f", {seen - yes - no} passed" * bool(seen > yes + no)
            assert study.texts[str(name)] in card
            assert f"{yes / seen:.0%} agreed {yes} of {seen}; {no} disagreed{passed}" in card
    assert backed == set(range(5))
    shared = section(html, 'id="shared"', 'id="people"')
    assert shared.count("Most in every group agree") == 5
    assert min(map(int, re.findall(r" #(\d+)", shared))) >= 30


def test_a_group_between_two_others_is_told_from_both():
    keys = np.array([[1] * 20 + [1], [-1] * 20 + [1], [-1] * 20 + [-1]])
    beliefs = Beliefs.of(votes_of(np.repeat(keys, 30, axis=0)), np.repeat(np.arange(3), 30))
    found = beliefs.apart(1, 5)
    assert len(found) == 2 and {(b.side, *b.rivals) for b in found} == {(-1, 0), (1, 2)}
    assert beliefs.shared(5) == []


def test_lists_are_not_padded():
    """A true split, a split of four answers, a view that both groups share, and a coin's toss."""
    answers = np.zeros((400, 4))
    answers[:, 0] = np.repeat([1, -1, 1, -1], [160, 40, 50, 150])
    answers[[0, 1, 398, 399], 1] = 1, 1, -1, -1
    answers[:, 2] = np.repeat([1, -1], [340, 60])
    answers[:, 3] = np.resize([1, -1], 400)
    beliefs = Beliefs.of(votes_of(answers), np.repeat([0, 1], 200))
    assert [belief.topic for belief in beliefs.apart(0, 5)] == [0]
    assert [belief.topic for belief in beliefs.shared(5)] == [2]
    assert {belief.topic for belief in beliefs.divided(5)} == {0, 3}


def test_opposed_sides_have_no_common_ground_and_numbers_ask_for_labels(poll):
    text = Page(cc.make_report(cc.cluster(np.outer([1, -1] * 15, [1, -1] * 10))).html).text
    assert "No statement has a clear majority on the same side in every group" in text
    assert "--labels" in text and "--labels" not in cc.make_report(poll).html


def test_counts_include_the_outliers():
    made = cc.simulate.planted_matrix(60, 80, groups=1, rate=1, flip=0, outliers=Outliers(random=4))
    result = cc.cluster(made.answers)
    totals = re.findall(r"Everybody: \d+% \w+ \d+ of (\d+)", Page(cc.make_report(result).html).text)
    assert result.people["outlier"].sum() == 4 and set(totals) == {"60"}


def test_a_borderline_verdict_is_on_the_first_screen(poll):
    header = section(cc.make_report(replace(poll, borderline=True)).html, "<header>", "</header>")
    assert "borderline" in header and "You can rely on" not in header


def rankings(tastes, seed=0):
    return cc.rank_study(tasks(tastes, 1, EVERY_PAIR, np.random.default_rng(seed)))


def test_rankings_from_one_shared_order_show_no_tastes():
    result = rankings(np.tile(np.linspace(2, -2, 12), (150, 1)))
    report, scores = cc.make_report(result), result.accuracy["held_out"]
    assert result.tastes_differ is False and result.headline.startswith("One shared ranking")
    assert scores[result.method] < scores["shared"] + 0.02
    assert "Tastes do not clearly differ" in Page(report.html).text
    assert not {"users", "items", "ratings"} & report.figures.keys()


def test_tastes_that_differ_are_put_in_words():
    camps = np.outer(np.tile([1, -1], 100), [4, 4, 0, 0, 0, 0, -4, -4])
    result = rankings(camps + np.linspace(0.5, -0.5, 8))
    named = re.findall(r"favour (\d) and (\d)", Page(cc.make_report(result).html).text)
    assert result.tastes_differ and {frozenset(end) for end in named} == {
        frozenset("01"),
        frozenset("67"),
    }


def test_opposite_tastes_have_no_best_item():
    result = rankings(np.outer(np.tile([1, -1], 30), np.linspace(6, -6, 6)))
    header = section(cc.make_report(result).html, "<header>", "</header>")
    assert "Tastes differ" in header and "best are" not in header


def test_more_predictions_than_comparisons_are_explained():
    result = rankings(np.tile(np.linspace(2, -2, 6), (20, 1)))
    header = section(cc.make_report(result).html, "<header>", "</header>")
    assert result.accuracy["comparisons"].max() > len(result.comparisons)
    assert "several times over" in header and "best are" in header


def test_the_first_line_counts_only_items_that_were_compared():
    rows = [(f"u{n}", "tea", "cola", "tea") for n in range(6)] + [("u0", "gin", "rum", "")]
    result = cc.rank_study(pd.DataFrame(rows, columns=["user", "left", "right", "winner"]))
    assert "6 comparisons of 2 items" in Page(cc.make_report(result).html).text


def test_a_minority_beyond_the_outliers_is_explained(poll):
    people = poll.people.assign(fate=np.where(poll.people.index < 3, "small group", "member"))
    assert "went far against" not in cc.make_report(poll).html
    assert "3 people went far against" in cc.make_report(replace(poll, people=people)).html


def test_a_crowded_map_names_the_items_in_the_text():
    study = cc.simulate.comparison_study(60, 200, rank=2, per_user=300, flip=0.1).comparisons
    result = cc.rank_study(study)
    drawn = {text.get_text() for text in cc.plots.item_map(result).axes[0].texts}
    mentioned = {*result.items[np.concatenate(result.tastes.ends())], *result.order.index[:3]}
    assert len(drawn) < 100 and mentioned <= drawn


@pytest.mark.parametrize(("design", "kind"), [("questions", "triplet"), ("per_person", "pair")])
def test_triplets_are_worded_the_way_that_the_group_answered(design, kind):
    study = cc.simulate.triplet_study(60, 20, mismatch=0.45, **{design: 40})
    result, made = cc.cluster(study.triplets, 2), study.triplets
    assert Beliefs.of(made, result.inlier_labels).kind == kind
    card = section(cc.make_report(result).html, 'id="group-0"', "</section>")
    own = pd.DataFrame({n: made.items[getattr(made, n)] for n in ("anchor", "near", "far")})
    own = own[result.labels[made.person] == 0]
    if kind == "triplet":
        *names, count = re.search(
            r"(\w+) is more like (\w+) than (\w+) .*? (\d+) of", card
        ).groups()
        assert (own == names).all(axis=1).sum() == int(count) > 0
    else:
        *names, word, count = re.search(
            r"(\w+) and (\w+) Finds them (\w+).*? (\d+) of", card
        ).groups()
        option = "near" if word == "more" else "far"
        assert own[["anchor", option]].isin(names).all(axis=1).sum() == int(count) > 0


def test_groups_of_comparisons_show_their_orders():
    pairs = np.transpose(np.triu_indices(6, 1))
    rows = [(user, *pair[:: 1 if user < 24 else -1]) for user in range(40) for pair in pairs]
    result = cc.cluster(pd.DataFrame(rows, columns=["user", "winner", "loser"]))
    text = Page(cc.make_report(result).html).text
    assert "Group 0, best first 1. 0 2. 1 3. 2" in text and "Likes it more than group 1" in text


def test_every_person_is_listed_under_their_group(poll):
    roster = section(cc.make_report(poll, name_people=True).html, 'id="roster"', "</main>")
    rows = re.findall(r"Group (\d)(.*?)(?=Group \d|$)", roster)
    listed = {name: int(group) for group, row in rows for name in re.findall(r"person-\S+", row)}
    assert listed == dict(zip(poll.people["person"], poll.labels, strict=True))


def test_a_list_that_is_cut_says_so(poll, league, monkeypatch):
    monkeypatch.setattr(rosters.within_budget, "__defaults__", (1500,))
    monkeypatch.setattr("cvxclust.studies.report.ranking.TABULATED", 10)
    assert (
        "first 32 of 250 people: people.csv has"
        in Page(cc.make_report(poll, name_people=True).html).text
    )
    text = Page(cc.make_report(league).html).text
    assert f"20. {league.order.index[19]}" in text
    assert re.search(r"The list ends at 2\d of 36. order.csv has every item", text)


def test_every_items_rank_is_text(league):
    text = Page(cc.make_report(league).html).text
    for row in league.order.itertuples():
        assert f"{row.rank} ({row.rank_low}\N{EN DASH}{row.rank_high}) {row.Index}" in text


def test_a_map_has_a_key_and_says_which_names_it_leaves_out():
    made = cc.simulate.triplet_study(20, 70, per_person=150, groups=1).triplets
    study = replace(made, texts={name: f"Photograph {name}" for name in made.items})
    report = cc.make_report(cc.cluster(study, 1))
    page, plot = Page(report.html), report.figures["items-0"]
    named = set(study.texts.values()) & page.plot_text
    assert named | set(plot.unnamed) == set(study.texts.values()) and not named & set(plot.unnamed)
    assert f"Shown without a name: {plot.unnamed[0]}, {plot.unnamed[1]}" in page.text
    assert {f"{len(named)} of 70 items are named", "left", "top"} <= page.plot_text


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.text("ab\n", max_size=40).map("The same start {} and end".format), max_size=8))
def test_shortened_labels_stay_distinct(names):
    labels = short_labels(names)
    assert len(set(labels)) == len(names) and all(len(label) <= 24 for label in labels)


def test_shortened_labels_show_where_the_names_differ(league):
    labels = short_labels(league.items)
    assert all(f"_{number}_" in label for number, label in enumerate(labels))


def test_figures_are_saved_alike_each_time(tmp_path):
    result = cc.rank_study([[0, 0, 1], [0, 1, 2]])
    for folder in "ab":
        report = cc.make_report(result)
        report.save_figures(tmp_path / folder, "pdf")
    first, second = ({p.name: p.read_bytes() for p in (tmp_path / f).iterdir()} for f in "ab")
    assert first == second and first.keys() == {f"{name}.pdf" for name in report.figures}
    with pytest.raises(cc.InputError, match="svg, pdf, png"):
        report.save_figures(tmp_path, "gif")


def test_the_first_line_counts_those_who_answered_and_their_passes():
    answers = np.r_[np.outer([1, -1] * 15, [1, -1] * 10), np.zeros((2, 20))]
    result = cc.cluster(replace(votes_of(answers), passes=np.array([[30, 0], [30, 1], [31, 0]])))
    header = section(cc.make_report(result).html, "<header>", "</header>")
    assert "30 people gave 600 answers to 20 statements, besides 3 passes" in header
    assert "Another 2 people gave no usable answer" in header
    assert "Each answer in turn was held out" in header and "of 600)" in header


def test_a_minority_of_users_is_explained():
    shared = np.linspace(6, -6, 12)
    result = rankings(np.repeat([shared, -shared], [60, 6], axis=0))
    minority = result.people["minority"].sum()
    assert minority >= 3 and f"{minority} users went far against" in cc.make_report(result).html
