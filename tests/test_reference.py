"""The reference is complete: every public name gives its parameters, its result and an example.

A docstring may be in Google's style or in NumPy's, as the site reads both.
"""

import doctest
import enum
import inspect
import re
from functools import cached_property

import cvxpy as cp
import pytest

import cvxclust as cc


def exported(module):
    """Yield each public function and class under the name that a user types."""
    for name in module.__all__:
        public = getattr(module, name)
        if inspect.ismodule(public):
            yield from ((f"{name}.{inner}", one) for inner, one in exported(public))
        else:
            yield name, public


def members(owner):
    """Yield the public methods and properties that a class has from this package."""
    for name, member in inspect.getmembers(owner) if inspect.isclass(owner) else ():
        source = getattr(member, "fget", None) or getattr(member, "func", member)
        is_code = inspect.isroutine(member) or isinstance(member, property | cached_property)
        if is_code and name[0] != "_" and str(inspect.getmodule(source)).count("cvxclust."):
            yield name, member


def parameters(public):
    if not inspect.isclass(public):
        return set(inspect.signature(public).parameters) - {"self"}
    if issubclass(public, BaseException | enum.Enum) or public is cc.Proof:  # Only we make those.
        return set()
    return set(inspect.signature(public).parameters)


def entries(text):
    """Return the names that head an entry, as ``    a, b: text`` or ``a, b : type`` would."""
    google = re.findall(r"^    ([\w*, ]+?)(?: \(.*\))?: \S", text, re.MULTILINE)
    numpy = re.findall(r"^([\w*, ]+?)(?: : .*)?\n    \S", text, re.MULTILINE)
    return {name.strip("* ") for head in google + numpy for name in head.split(",")}


def omissions(public):
    text = inspect.getdoc(public) or ""
    found = sorted(parameters(public) - entries(text))
    has_result = inspect.isroutine(public) and public.__annotations__.get("return") != "None"
    if has_result and not re.search(r"^(Returns|Yields)\b", text, re.MULTILINE):
        found.append("its result")
    return found


PUBLIC = dict(exported(cc))
each_public_name = pytest.mark.parametrize("public", PUBLIC.values(), ids=PUBLIC)


@each_public_name
def test_parameters_and_result_are_given(public):
    assert omissions(public) == []


@each_public_name
def test_members_are_described(public):
    for name, member in members(public):
        assert inspect.getdoc(member), name
        if inspect.isroutine(member) and not isinstance(member, cached_property):
            assert not parameters(member) or omissions(member) == [], name


@each_public_name
def test_it_has_an_example_that_runs(public, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cp.Problem, "REGISTERED_SOLVE_METHODS", {})
    assert ">>>" in public.__doc__
    examples = doctest.DocTestFinder().find(public, globs={})  # So each must do its own imports.
    assert sum(doctest.DocTestRunner().run(one).failed for one in examples) == 0


def test_the_example_in_the_packages_help_runs():
    (example,) = doctest.DocTestFinder(recurse=False).find(cc)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


def test_an_incomplete_docstring_is_noticed():
    def scaled(values, factor):
        """Multiply values by factor.

        Args:
            values: Numbers.
        """

    assert omissions(scaled) == ["factor", "its result"]
