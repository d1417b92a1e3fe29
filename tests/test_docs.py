"""Every Python example in the README and the manual runs, a page at a time."""

import re
from pathlib import Path

import cvxpy as cp
import pytest

import cvxclust

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cp.Problem, "REGISTERED_SOLVE_METHODS", {})
    namespace = {"__name__": "__main__"}
    for example in examples(page):
        exec(compile(example, name(page), "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_no_output_is_left_empty(page):
    assert '```text title="Output"\n```' not in page.read_text("utf-8")


def test_the_gallery_lists_every_problem():
    listed = re.findall(r"\.\./problems/(\w+\.py)", (ROOT / "docs/gallery.md").read_text("utf-8"))
    assert sorted(listed) == sorted(path.name for path in (ROOT / "problems").glob("*.py"))


@pytest.mark.parametrize("public", cvxclust.__all__)
def test_every_public_name_loads_and_is_in_the_api_and_the_help(public):
    assert getattr(cvxclust, public)
    assert re.search(rf"\b{public}\b", cvxclust.__doc__)
    assert re.search(rf"`{public}\b", (ROOT / "docs" / "api.md").read_text("utf-8"))
