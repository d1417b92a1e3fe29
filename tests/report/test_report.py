import io
import json
import os
import subprocess
import sys
import xml.etree.ElementTree as ET
from dataclasses import replace

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from commands import run
from matplotlib.figure import Figure
from pages import Page

import cvxclust as cc
from cvxclust.plots.placement import place_labels
from cvxclust.simulate import Outliers, comparison_study, planted_matrix, triplet_study
from cvxclust.studies.report.wording import against_baselines

MARKUP = "<b>x</b>&amp;\"'"
ODD = [MARKUP, "$\\nope{$", "$5 or $6", "猫と犬", "قطة", "बिल्ली", "🐈", "a\x00\nb", "{{ 1 }}", "_x"]


@pytest.fixture(scope="module")
def planted():
    study = triplet_study(
        62, 10, per_person=80, mismatch=0.45, dimensions=4, outliers=Outliers(backwards=2), seed=1
    )
    people = pd.Index([f"{MARKUP}{number}" for number in range(62)])
    return replace(study, triplets=replace(study.triplets, items=pd.Index(ODD), people=people))


@pytest.fixture(scope="module")
def groups(planted):
    return cc.cluster(planted.triplets, method="pairs")


@pytest.fixture(scope="module")
def metrics(groups, planted):
    return groups.metrics(pd.DataFrame(planted.features, ODD, ODD[:4]))


@pytest.fixture(scope="module")
def report(groups, metrics):
    return cc.make_report(groups, metrics=metrics, name_people=True)


@pytest.fixture(scope="module")
def ranking():
    made = comparison_study(40, 10, rank=2, per_user=30, flip=0.05, seed=2).comparisons
    return cc.rank_study(replace(made, items=pd.Index(ODD)))


def test_the_page_states_the_result(groups, report):
    page = Page(report.html)
    assert groups.clusters == 2
    assert groups.headline in page.text
    assert groups.reason in page.text
    assert all(f"{score:.1%}" in page.text for score in groups.accuracy["accuracy"])
    assert all(condition in page.text for condition in groups.solution.kkt().index)
    assert page.text.count("answers backwards") == 2
    best = groups.accuracy["accuracy"][["majority", "latent class", "one shared model"]].max()
    assert f"the best simpler method, at {best:.1%}" in page.text
    assert "Not certified" not in page.text
    assert len(page.plots) == 9


def test_users_text_stays_text_and_nothing_is_loaded(report, ranking):
    for page in (Page(report.html), Page(cc.make_report(ranking).html)):
        assert all(address.startswith(("data:", "#")) for address in page.addresses)
        assert set(ODD) - page.plot_text == {"a\x00\nb"}
        assert "a  b" in page.plot_text
    assert f"{MARKUP}61" in Page(report.html).text
    assert "<b>x" not in report.html
    assert Page(report._repr_html_()).tags == {"iframe"}


def test_notebooks_show_users_text_as_text(groups, metrics, ranking):
    for shown in (groups, groups.embeddings, metrics, ranking):
        page = Page(shown._repr_html_())
        assert MARKUP in page.text
        assert "b" not in page.tags


def test_the_bytes_depend_on_the_result_alone(planted, metrics, report):
    again = cc.cluster(planted.triplets, method="pairs")
    with mpl.rc_context({"font.size": 30, "text.usetex": True, "svg.image_inline": False}):
        assert cc.make_report(again, metrics=metrics, name_people=True).html == report.html
        assert mpl.rcParams["font.size"] == 30


def test_an_uncertified_solve_is_not_shown_as_certified(ranking):
    with pytest.warns(cc.ConvergenceWarning):
        solution = ranking.solution.model.solve(max_iter=1)
    text = Page(cc.make_report(replace(ranking, solution=solution)).html).text
    assert "Not certified" in text and "Do not rely on this yet" in text
    assert "failed" in text
    assert "no answer is better" not in text


@pytest.mark.parametrize(
    ("ours", "words"), [(0.8, "better than"), (0.71, "about as good as"), (0.6, "worse than")]
)
def test_the_summary_admits_a_better_baseline(ours, words):
    table = pd.DataFrame({"accuracy": [ours, 0.5, 0.7], "standard_error": 0.01}, list("abc"))
    assert against_baselines(table, "a", ["b", "c"]) == (words, 0.7)


def test_the_matrix_shows_each_persons_answers_by_group():
    study = planted_matrix(30, 20, rate=0.9, flip=0, seed=3)
    answers = np.random.default_rng(0).permutation(np.r_[study.answers, np.zeros((1, 20))])
    result = cc.cluster(answers, 2)
    ax = cc.plots.answer_matrix(result).axes[0]
    columns = [int(label.get_text()) for label in ax.get_xticklabels()]
    blocks = np.split(ax.images[0].get_array().filled(0), result.sizes[:1])
    for group, block in enumerate(blocks):
        assert sorted(block.tolist()) == sorted(
            answers[result.labels == group][:, columns].tolist()
        )


def test_many_people_make_a_small_page():
    result = cc.cluster(planted_matrix(4000, 30, rate=0.7, seed=4).answers, 2, lam=30)
    assert len(cc.make_report(result).html) < 400_000


@pytest.mark.parametrize(
    "analyse",
    [
        lambda: cc.cluster([[1, -1], [1, -1]]),
        lambda: cc.cluster([[1], [-1], [0]], 2, lam=0),
        lambda: cc.cluster(triplet_study(2, 3, per_person=1, groups=1).triplets),
        lambda: cc.rank_study([[0, 0, 1]]),
        lambda: cc.rank_study([[0, 0, 1], [2, 2, 3]], shape=(4, 5), tied=[True, True]),
    ],
)
def test_the_smallest_studies_have_a_page(analyse):
    result = analyse()
    for name_people in (False, True):
        page = Page(cc.make_report(result, name_people=name_people).html)
        assert "nan" not in page.text.replace("%", " ").split()
    assert page.plots


def test_a_backwards_user_is_listed():
    rows = np.array([(u, j, k) for u in range(12) for j in range(9) for k in range(j + 1, 9)])
    rows[rows[:, 0] == 7] = rows[rows[:, 0] == 7][:, [0, 2, 1]]
    result = cc.rank_study(rows)
    assert "Against 7 100% (36 of 36)" in Page(cc.make_report(result, name_people=True).html).text
    best = cc.plots.top_items(result, 3).axes[0].texts
    assert [label.get_text() for label in best] == ["0", "1", "2"]


@pytest.mark.parametrize("suffix", ["png", "pdf"])
def test_plots_of_any_script_save_without_a_warning(groups, suffix):
    saved = io.BytesIO()
    cc.plots.embedding(groups.embeddings, 1).savefig(saved, format=suffix, bbox_inches="tight")
    assert suffix.upper().encode() in saved.getvalue()[:5]


def test_plots_draw_into_the_users_axes(groups):
    ax = Figure().add_subplot()
    assert cc.plots.people_map(groups, ax) is ax.figure
    assert sum(len(line.get_xdata()) for line in ax.lines) == 62


def test_names_on_one_spot_get_different_places():
    places = place_labels(["name"] * 12, np.full((12, 2), 100.0), np.array([200, 200]), 50)
    assert len({tuple(place.anchor) for place in places}) == 12


def test_the_commands_write_the_page_and_the_tables(tmp_path, capsys):
    study = triplet_study(40, 10, per_person=60, mismatch=0.45, dimensions=3, seed=5)
    made = study.triplets
    rows = {"person": made.person, "anchor": made.anchor, "near": made.near, "far": made.far}
    pd.DataFrame(rows).assign(email="private@example.org").to_csv(tmp_path / "t.csv", index=False)
    pd.DataFrame(study.features, columns=list("abc")).to_csv(tmp_path / "f.csv", index_label="item")
    out, features = tmp_path / "out", ("--features", tmp_path / "f.csv")

    assert not run("cluster", tmp_path / "t.csv", "--out", out, *features, "--figures", "pdf")
    figures = {path.name: path.read_bytes() for path in (out / "figures").iterdir()}
    assert {"people.pdf", "items-1.pdf", "metric-0.pdf"} <= figures.keys()
    assert all(data.startswith(b"%PDF") and b"/Type3" not in data for data in figures.values())
    assert pd.read_csv(out / "counts.csv").filter(like="yes_").sum(axis=None) > 2200
    page = Page((out / "report.html").read_text(encoding="utf-8"))
    assert "2,400" in page.text
    assert "private@" not in page.text
    found = pd.read_csv(out / "metrics.csv", index_col=["cluster", "feature"])
    group = pd.read_csv(out / "people.csv")["cluster"][0]
    assert np.corrcoef(found.loc[group].to_numpy().ravel(), study.metrics[0].ravel())[0, 1] > 0.9
    assert json.loads((out / "summary.json").read_text())["metrics"][0]["status"] == "optimal"
    assert pd.read_csv(out / "embeddings.csv").shape == (20, 4)
    assert pd.read_csv(out / "questions.csv")["information"].is_monotonic_decreasing

    (tmp_path / "v.csv").write_text("person,question,answer\na,q,yes\nb,q,no\n")
    assert run("cluster", tmp_path / "v.csv", "--out", out, *features) == 1
    assert "--features goes with triplets" in capsys.readouterr().err
    assert (out / "metrics.csv").exists()


def test_rank_writes_its_page_when_started_from_a_notebook(tmp_path):
    (tmp_path / "c.csv").write_text("winner,loser\ntea,coffee\ncoffee,milk\n")
    command = [sys.executable, "-m", "cvxclust", "rank", tmp_path / "c.csv"]
    notebook = os.environ | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
    subprocess.run([*command, "--out", tmp_path / "ranked"], env=notebook, check=True)
    assert "tea" in ET.parse(tmp_path / "ranked/figures/order.svg").getroot().itertext()
    assert "tea" in Page((tmp_path / "ranked/report.html").read_text(encoding="utf-8")).plot_text
