"""From a result to its page. Every value is escaped; the page loads and runs nothing."""

from __future__ import annotations

import html
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

import jinja2
import matplotlib as mpl
import pandas as pd

from cvxclust import plots
from cvxclust.base.errors import InputError
from cvxclust.base.labels import listing
from cvxclust.base.plurals import counted
from cvxclust.base.saving import save_whole
from cvxclust.model.solution import Solution
from cvxclust.plots import privacy
from cvxclust.plots.canvas import Plot, check_format, colour
from cvxclust.readers import Reading
from cvxclust.readers.reading import account_lines
from cvxclust.studies.descriptions.metrics import GroupMetrics
from cvxclust.studies.groups.result import Clustering
from cvxclust.studies.ranking.result import Ranking
from cvxclust.studies.report import groups, ranking, wording
from cvxclust.terms.certificates.assessment import bound_rows, table

MAX_STRUCTURE_WORK = 5e8  # Rows x columns x the shorter side.


@dataclass(frozen=True, repr=False)
class Report:
    """A report, as `make_report` returns it. A notebook shows it in a frame of its own.

    Attributes
    ----------
    html : str
        The whole page. It has no scripts, and loads nothing.
    figures : dict of str to Figure
        The page's Matplotlib figures, by name.
    shareable : bool
        Whether the page and its figures name nobody, and give no answers of under five people.
    """

    html: str
    figures: Mapping[str, Plot]
    shareable: bool

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page.

        Parameters
        ----------
        path : path
            The file to write. One that exists is replaced whole, or not at all.
        """
        save_whole(path, self.html.encode("utf-8", "replace"))

    def save_figures(self, folder: str | os.PathLike[str], format: str = "svg") -> None:
        """Write each figure to a file of its own.

        Parameters
        ----------
        folder : path
            The folder to write into, which is made if need be.
        format : {"svg", "pdf", "png"}, default "svg"
            The files' format. A PNG has 300 dots an inch.

        Raises
        ------
        InputError
            If the format is another.
        """
        check_format(format)
        Path(folder).mkdir(parents=True, exist_ok=True)
        with _default_style():
            for name, plot in self.figures.items():
                save_whole(Path(folder, f"{name}.{format}"), plot.file(format))

    def __repr__(self) -> str:
        return f"<Report of {len(self.html) / 1000:,.0f} kB: save(path) writes it>"

    def _repr_html_(self) -> str:
        # Without a base of its own, a link to a section would load the notebook's address.
        page = self.html.replace("<head>", '<head><base href="about:srcdoc">', 1)
        style = "width:100%;height:48rem;border:0"
        return (
            f'<iframe sandbox title="Report" style="{style}" srcdoc="{html.escape(page)}"></iframe>'
        )


def make_report(
    result: Clustering | Ranking,
    reading: Reading | None = None,
    metrics: GroupMetrics | None = None,
    *,
    name_people: bool = False,
) -> Report:
    """Make the HTML page for a clustering or a ranking. The same result gives the same bytes.

    By default the page and its figures name nobody, and give no answers of a part that has under
    five people, so they can be passed on.

    Parameters
    ----------
    result : Clustering or Ranking
        What `cluster` or `rank_study` returned.
    reading : Reading, optional
        What `read_study` returned. It adds the account of what was kept and dropped.
    metrics : GroupMetrics, optional
        What ``result.metrics`` returned. It adds each group's metric.
    name_people : bool, default False
        Whether to list people by id, and to show the answers of parts however small.

    Returns
    -------
    Report
        The page and its figures. Nothing is written until ``save`` or ``save_figures`` is called.

    Raises
    ------
    InputError
        If ``result`` is neither a clustering nor a ranking.

    Examples
    --------
    >>> import cvxclust as cc
    >>> planted = cc.simulate.planted_matrix(60, 40, groups=[40, 20], mismatch=0.5, rate=0.9)
    >>> report = cc.make_report(cc.cluster(planted.votes()))
    >>> report.shareable
    True
    >>> report.save("report.html")
    """
    if isinstance(result, Clustering):
        template, contents = "groups.html", groups.contents(result, metrics, name_people)
    elif isinstance(result, Ranking):
        template, contents = "ranking.html", ranking.contents(result, name_people)
    else:
        raise InputError(
            f"A report needs the result of cluster or rank, not {type(result).__name__}."
        )
    figures: dict[str, Plot] = {}
    shared = {
        "draw": figures.setdefault,
        "result": result,
        "solution": result.solution,
        "certificate": _certificate(result.solution),
        "name_people": name_people,
        "fewest": privacy.FEWEST,
        "reading": reading,
        "account": reading and _account(reading, name_people, contents["hides_totals"]),
        "quality": list(wording.about_quality(reading.quality if reading else None)),
        "version": version("cvxclust"),
    }
    with _default_style():
        page = _environment().get_template(template).render(shared | contents)
    return Report(page.lstrip(), figures, not name_people)


def _account(reading: Reading, name_people: bool, hides_totals: bool) -> list[str]:
    """The account of the input, less what would name people or add up answers that are hidden."""
    account = reading.account if name_people else reading.account_without_ids()
    if hides_totals:  # All the yeses, less those that the page shows, would be a few people's.
        account = account[account["unit"] != "answers"]
    return account_lines(account)


@contextmanager
def _default_style() -> Iterator[None]:
    """The user's own style of plots would make the page differ."""
    with mpl.rc_context():
        mpl.rcdefaults()
        yield


def _certificate(solution: Solution) -> pd.DataFrame:
    """With the dual's structure only where that is quick: it takes a full decomposition."""
    shape = solution.model.shape
    if math.prod(shape) * min(shape) <= MAX_STRUCTURE_WORK:
        return solution.certificate()
    return table(bound_rows(solution.outcome.assessment, solution.tol))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cvxclust.studies.report"),
        autoescape=True,
        optimized=False,  # A page is rendered once, so folding constants only costs time.
        undefined=jinja2.StrictUndefined,
    )
    filters = wording.brief, wording.figure, wording.percent, wording.signed, wording.whole, counted
    environment.filters.update({one.__name__: one for one in (*filters, listing)})
    environment.tests["finite"] = math.isfinite
    environment.globals.update(plots=plots, colour=colour)
    return environment
