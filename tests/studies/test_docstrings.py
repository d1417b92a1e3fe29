"""Each public name for studies documents its parameters, and has an example that runs."""

import doctest
import inspect
import re

import pytest

import cvxclust as cc
from cvxclust import plots, readers, simulate, sweeps
from cvxclust.studies.ranking.result import Ranking
from cvxclust.sweeps.plots import phase_diagram, plan_figure

PACKAGES = tuple(
    f"cvxclust.{name}." for name in ("plots", "readers", "simulate", "studies", "sweeps")
)
EXPORTED = {
    getattr(module, name)
    for module in (cc, plots, readers, simulate, sweeps)
    for name in module.__all__
}
PUBLIC = sorted(
    {one for one in EXPORTED if getattr(one, "__module__", "").startswith(PACKAGES)}
    | {phase_diagram, plan_figure, Ranking},
    key=lambda one: one.__name__,
)
each_public_name = pytest.mark.parametrize("public", PUBLIC, ids=lambda one: one.__name__)


def documented(text):
    """The names under the headings Parameters and Attributes."""
    heads = re.findall(r"^([\w*, ]+?)(?: : .*)?\n    \S", text, re.MULTILINE)
    return {name.strip("* ") for head in heads for name in head.split(",")}


@each_public_name
def test_every_parameter_is_documented(public):
    is_dict = isinstance(public, type) and issubclass(public, dict)
    names = public.__annotations__ if is_dict else inspect.signature(public).parameters
    text = inspect.getdoc(public)
    assert set(names) <= documented(text)
    assert inspect.isclass(public) or "\nReturns\n-------\n" in text


@each_public_name
def test_examples_run(public, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "\nExamples\n--------\n" in inspect.getdoc(public)
    results = [doctest.DocTestRunner().run(one) for one in doctest.DocTestFinder().find(public)]
    assert sum(one.failed for one in results) == 0 < sum(one.attempted for one in results)
