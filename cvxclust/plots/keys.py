"""A key over a plot, for labels that users chose and that may be of any length."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from cvxclust.plots import canvas

MOST_COLUMNS = 4


def key_above(ax: Axes, handles: Sequence[Artist], labels: Sequence[str]) -> None:
    """Add the key in as many columns as fit over the axes. The labels stay plain text."""
    for columns in range(min(MOST_COLUMNS, len(labels)), 0, -1):
        canvas.legend_above(ax, handles=handles, labels=labels, ncols=columns)
        legend = ax.get_legend()
        assert legend is not None
        for text in legend.get_texts():
            text.set(**canvas.as_text(labels))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            if legend.get_window_extent().width <= ax.get_window_extent().width:
                return
