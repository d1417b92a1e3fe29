"""What the site adds to the Markdown pages, which stay readable in the repository as they are.

It gains a page for each public name, a page for each problem of the gallery, and the changelog.
Links to those files are pointed at their pages.
"""

import logging
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

import cvxclust

ROOT = Path(__file__).resolve().parents[2]
PROBLEMS = sorted((ROOT / "problems").glob("*.py"))
NAMES = sorted(cvxclust.__all__, key=str.lower)
# Classes that public functions return, but that nobody needs to import.
RESULTS = (
    "cvxclust.studies.groups.fit.Fit",
    "cvxclust.studies.descriptions.embeddings.GroupEmbeddings",
    "cvxclust.studies.descriptions.metrics.GroupMetrics",
    "cvxclust.pair.Pair",
    "cvxclust.studies.ranking.result.Ranking",
    "cvxclust.readers.reading.Reading",
    "cvxclust.studies.report.page.Report",
)
LINK = re.compile(r"(?<!!)\[([^\]]+)\]\((?!https?:)([^)#\s]+)(#[^)]*)?\)")
CODE_BLOCK = re.compile(r"(^```.*?^```)", re.DOTALL | re.MULTILINE)


def reference_page(name: str) -> str:
    """Classes go in a folder of their own, since some file systems ignore letter case."""
    return f"reference/{'classes/' if name[0].isupper() else ''}{name}.md"


def generated_pages() -> Iterator[tuple[str, str]]:
    """Yield the path and the Markdown of each page that has no file in docs/."""
    yield "changelog.md", (ROOT / "CHANGELOG.md").read_text("utf-8")
    for problem in PROBLEMS:
        source = problem.read_text("utf-8")
        yield f"gallery/{problem.stem}.md", f"# {problem.name}\n\n```python\n{source}```\n"
    for name in NAMES:
        public, text = getattr(cvxclust, name), f"::: cvxclust.{name}\n"
        if isinstance(public, ModuleType):
            text += f"    options:\n      members: [{', '.join(public.__all__)}]\n"
        yield reference_page(name), text
    for path in RESULTS:
        yield reference_page(path.rpartition(".")[2]), f"::: {path}\n"


def on_config(config: MkDocsConfig) -> None:
    benchmarks = sorted(path.name for path in (ROOT / "docs" / "benchmarks").glob("*.md"))
    results = [path.rpartition(".")[2] for path in RESULTS]
    lists = {
        "Benchmarks": [f"benchmarks/{name}" for name in benchmarks],
        "Public names": [{name: reference_page(name)} for name in NAMES],
        "Other results": [{name: reference_page(name)} for name in results],
        "The gallery's code": [f"gallery/{problem.stem}.md" for problem in PROBLEMS],
    }
    for section in config.nav:
        (entries,) = section.values()
        for entry in (entry for entry in entries if isinstance(entry, dict)):
            entry.update({title: lists[title] for title in entry.keys() & lists})


def on_files(files: Files, config: MkDocsConfig) -> None:
    for path, text in generated_pages():
        files.append(File.generated(config, path, content=text))


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    here = page.file.src_uri
    if here == "api.md":
        markdown = re.sub(r"(?<!\[)`(\w+)[^`]*`", _linked_name, markdown)
    source_folder = "" if here == "changelog.md" else posixpath.dirname(f"docs/{here}")

    def on_the_site(link: re.Match[str]) -> str:
        text, target, anchor = link.groups("")
        path = _page_of(posixpath.normpath(posixpath.join(source_folder, target)))
        if path is None:  # Source code, which the site does not hold.
            return text
        return f"[{text}]({posixpath.relpath(path, posixpath.dirname(here) or '.')}{anchor})"

    parts = CODE_BLOCK.split(markdown)
    parts[::2] = [LINK.sub(on_the_site, prose) for prose in parts[::2]]
    return "".join(parts)


def on_page_content(html: str, page: Page, **_: object) -> None:
    """Markdown takes the ``>>>`` of an example for a quotation, if its heading was not read."""
    if page.file.src_uri.startswith("reference/") and "<blockquote>" in html:
        logging.getLogger("mkdocs").warning("A docstring of %s has a stray example.", page.title)


def _linked_name(code: re.Match[str]) -> str:
    return f"[{code[0]}]({reference_page(code[1])})" if code[1] in NAMES else code[0]


def _page_of(path: str) -> str | None:
    """Return the site's page for a path in the repository, if it has one."""
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    if path.startswith("problems/"):
        return f"gallery/{Path(path).stem}.md"
    return {"CHANGELOG.md": "changelog.md", "README.md": "index.md"}.get(path)
