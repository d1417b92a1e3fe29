"""Nothing is cut off on a phone or on paper, with a wide font and long statements."""

import shutil
from collections import Counter

import browser
import pytest
from pages import Page

import cvxclust as cc

pytestmark = pytest.mark.skipif(not browser.CHROMIUM, reason="Chromium is not installed")
PHONE, PAPER, LAPTOP = 360, 680, 1280  # Pixels. A4 has about 700 between its margins.


@pytest.fixture(scope="module")
def pages(poll, league):
    reports = (cc.make_report(result, name_people=True) for result in (poll, league))
    return [browser.with_wide_font(report.html) for report in reports]


def test_everything_fits(pages, tmp_path):
    on_paper = [page.replace("@media print", "@media all") for page in pages]
    on_paper = [page.replace("@media screen", "@media not all") for page in on_paper]
    cases = [(page, width) for page in pages for width in (PHONE, LAPTOP)]
    cases += [(page, PAPER) for page in on_paper]
    broken = pages[0].replace("overflow-wrap: anywhere", "white-space: nowrap"), PHONE
    *found, control = browser.laid_out([*cases, broken], tmp_path)
    for (_, width), layout in zip(cases, found, strict=True):
        assert layout["cut"] == [] and layout["width"] <= width and layout["verdict"] < 740
    assert control["cut"]


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="Poppler is not installed")
def test_print_loses_no_word(pages, tmp_path):
    for page in pages:
        paper = "".join(browser.printed(page, tmp_path).split())
        body = page.partition("<main>")[2]
        words = Counter(word for word in Page(body).text.split() if word.isalnum())
        assert {word for word, count in words.items() if paper.count(word) < count} == set()
