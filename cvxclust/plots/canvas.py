"""What every plot shares: the figure, the colours, and users' text as plain text.

There is no pyplot here, so plots need no display and keep no state.
"""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.image import AxesImage
from matplotlib.ticker import FixedLocator, MaxNLocator

from cvxclust.base.errors import InputError
from cvxclust.base.labels import short_labels
from cvxclust.base.linalg.factors import Array

SIZE = (5.0, 3.9)  # Inches. Text stays legible when this is shrunk to a phone's width.
LOW, MEDIUM, TALL = 2.7, 3.3, 4.6  # Heights for plots that need less, or more.
FORMATS = ("svg", "pdf", "png")
MAX_NAMES = 24  # Columns of a heat map that can each be labelled.
MAX_CELLS = 400  # A side of a heat map: about the pixels that it gets on a page.
MAX_VECTOR_POINTS = 600  # More are drawn as one picture, which keeps the file small.
INK, FAINT, OUTLIER = "#1f2933", "#9aa5b1", "#c62828"
# The first six are Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#6a3d9a", "#8c6d31", "#a6b727", "#17414f", "#b2182b", "#7f7f7f"),
)
TWO_SIDED = LinearSegmentedColormap.from_list(
    "sides", ["#8c510a", "#e9e6df", "#01665e"], N=21
).with_extremes(bad="white")
# Tried in turn for a character that Matplotlib's own font lacks, where they are installed.
_WIDER_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Bengali", "Noto Sans Tamil"),
    *("Noto Sans Thai", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI"),
)


@contextmanager
def _without_glyph_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def check_format(format: str) -> None:
    if format not in FORMATS:
        raise InputError(f"Figures are written as {', '.join(FORMATS)}, not {format!r}.")


class Plot(Figure):
    """A Matplotlib figure that notebooks show as SVG, where the browser has every script's font."""

    unnamed: Sequence[str] = ()  # On a map: the items that had no room for their name,
    unplaced = 0  # and the number that have no dot.
    _svg = ""

    def draw(self, renderer: Any) -> None:
        with _without_glyph_warnings():
            super().draw(renderer)

    def get_tightbbox(self, *arguments: Any, **options: Any) -> Any:
        with _without_glyph_warnings():
            return super().get_tightbbox(*arguments, **options)

    def svg(self) -> str:
        """The same bytes for the same plot, with its text as text."""
        with _without_glyph_warnings():  # Laying out here saves savefig a whole pass.
            self.tight_layout()
        self.set_layout_engine(None)
        buffer = io.StringIO()
        with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "cvxclust"}):
            metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
            self.savefig(buffer, format="svg", dpi=160, metadata=metadata)
        self.set_layout_engine("tight")
        drawing = buffer.getvalue()
        self._svg = re.sub(r">\n\s*<", "><", drawing[drawing.index("<svg") :])
        return self._svg

    def file(self, format: str) -> bytes:
        """The figure for a paper. An SVG is the one last shown, since drawing it again is slow."""
        if format == "svg":
            return (self._svg or self.svg()).encode()
        buffer, undated = io.BytesIO(), {"CreationDate": None} if format == "pdf" else None
        with mpl.rc_context({"pdf.fonttype": 42}):  # Journals refuse Matplotlib's default, Type 3.
            self.savefig(buffer, format=format, dpi=300, metadata=undated)
        return buffer.getvalue()

    def data_uri(self) -> str:
        page_font = "<style>text{font-family:system-ui,sans-serif!important}</style></svg>"
        drawing = self.svg().replace("</svg>", page_font)
        for sign in "%#&<>\"'\n":  # What a URL or an HTML attribute would misread; % first.
            drawing = drawing.replace(sign, f"%{ord(sign):02X}")
        return f"data:image/svg+xml,{drawing}"

    def _repr_html_(self) -> str:
        return f'<img src="{self.data_uri()}" alt="plot">'


def axes_for(ax: Axes | None, height: float = SIZE[1]) -> Axes:
    """The user's axes, or those of a new figure."""
    if ax is not None:
        return ax
    ax = Plot(figsize=(SIZE[0], height), layout="tight").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(FAINT)
    ax.tick_params(color=FAINT, labelcolor=INK, labelsize=9)
    return ax


def figure_of(ax: Axes) -> Any:
    return ax.figure


def legend_above(ax: Axes, **options: Any) -> None:
    """A key in rows over the plot, where it hides no data."""
    style = {"ncols": 4, "frameon": False, "fontsize": 9, "columnspacing": 1, "handletextpad": 0.3}
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0, **style | options)


def dots(ax: Axes, points: Array, crowd: int, **style: Any) -> None:
    """Some of a ``crowd`` of points, which get smaller as it grows."""
    size = float(np.clip(32 / crowd ** (1 / 3), 2, 7))
    usual: dict[str, Any] = {"marker": "o", "mew": 0, "ms": size, "alpha": 0.75}
    ax.plot(*points.T, ls="", rasterized=crowd > MAX_VECTOR_POINTS, **usual | style)


def crosses(ax: Axes, outliers: Array, crowd: int) -> None:
    if len(outliers):
        dots(ax, outliers, crowd, color=OUTLIER, marker="x", mew=1.1, label="Outliers")


def factor_axes(ax: Axes) -> None:
    ax.set(xticks=[], yticks=[], xlabel="first axis", ylabel="second axis")
    ax.set_aspect("equal", adjustable="datalim")


def heatmap(ax: Axes, values: Array, height: int) -> AxesImage:
    """Values from -1 to 1, with NaN blank, over x in [0, columns] and y in [0, height]."""
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set(visible=True, color=FAINT, linewidth=0.5)
    place: dict[str, Any] = {"extent": (0, values.shape[1], height, 0), "aspect": "auto"}
    return ax.imshow(values, TWO_SIDED, vmin=-1, vmax=1, interpolation="none", **place)


def name_columns(ax: Axes, names: Iterable[object]) -> None:
    labels = short_labels(names, 16)
    slant: dict[str, Any] = {"rotation": 50, "ha": "right", "rotation_mode": "anchor"}
    style = as_text(labels) | (slant if max(map(len, labels)) * len(labels) > 48 else {})
    ax.set_xticks(np.arange(len(labels)) + 0.5, labels, size=8, **style)
    ax.tick_params(axis="x", length=0)


def name_rows(ax: Axes, names: Iterable[object]) -> None:
    labels = short_labels(names, 24)
    style: dict[str, Any] = as_text(labels)
    style |= {"ha": "right", "va": "center", "size": 8, "color": INK}
    ax.set_yticks([])  # A tick for each name would take three times as long to draw.
    for row, label in enumerate(labels):
        ax.text(-0.015, row + 0.5, label, transform=ax.get_yaxis_transform(), **style)


def colour_key(ax: Axes, image: AxesImage, labels: tuple[str, str, str]) -> None:
    """What a heat map's -1, 0 and 1 mean."""
    bar = figure_of(ax).colorbar(image, ax=ax, fraction=0.04, pad=0.03)
    bar.set_ticks([-1, 0, 1], labels=labels, size=8)
    bar.outline.set_visible(False)


def choice_curve(
    ax: Axes, x: Any, y: Any, chosen: Any, span: float, verdict: str = "chosen"
) -> None:
    """A score for each setting that was tried, with a ring around the one in use.

    The axis covers ``span`` at least, so that noise does not look like a trend.
    """
    ax.plot(x, y, "o-", color=COLOURS[0], ms=5, lw=1.5, label="tried")
    ax.plot(x[chosen], y[chosen], "o", ms=13, mfc="none", mec=INK, mew=1.3, label=verdict)
    ax.margins(x=0.08)
    middle, reach = (y.max() + y.min()) / 2, max(1.3 * np.ptp(y), span) / 2
    ax.set_ylim(middle - reach, middle + reach)
    ax.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    ax.grid(axis="y", color="#e4e7eb", lw=0.8)
    legend_above(ax, markerscale=0.8)


def log_ticks(values: Array) -> FixedLocator:
    """Round numbers for a logarithmic axis: Matplotlib's own may leave a short one without any."""
    low, high = np.log10([values.min(), values.max()])
    steps = (1, 2, 5) if high - low < 2.5 else (1,)
    return FixedLocator(np.outer(10 ** np.arange(np.floor(low), high + 1), steps).ravel().tolist())


def colour(group: int) -> str:
    return COLOURS[group % len(COLOURS)] if group >= 0 else FAINT


def some_of(shown: int, total: int, noun: str) -> str:
    return f"{total:,} {noun}" if shown == total else f"{shown:,} of {total:,} {noun}"


def as_text(labels: Iterable[str]) -> dict[str, Any]:
    """Text properties under which users' labels are never read as mathematics or TeX."""
    style: dict[str, Any] = {"parse_math": False, "usetex": False}
    if not all(label.isascii() for label in labels):
        installed = set(get_font_names())
        style["family"] = [
            *mpl.rcParams["font.family"],
            *filter(installed.__contains__, _WIDER_FONTS),
        ]
    return style
