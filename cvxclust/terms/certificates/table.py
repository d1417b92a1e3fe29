"""A DataFrame of checks that fits a terminal, a notebook and a paper."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from cvxclust.base.linalg.norms import largest

WIDTH = 80
_WORDS = {"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "|": "textbar"}
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"\\{word}{{}}" for sign, word in _WORDS.items()}
    | {"<": "$<$", ">": "$>$"}
)


class Table(pd.DataFrame):
    """Its cells hold full values. What is shown is rounded, and an array is its largest entry."""

    @property
    def _constructor(self) -> type[Table]:
        return Table

    def __repr__(self) -> str:
        """Long names lose their end, and notes go below."""
        shown = self._shown(_number)
        notes = shown.pop("note") if "note" in shown and shown.shape[1] > 1 else pd.Series()
        if shown.empty or shown.index.nlevels > 1:
            return repr(pd.DataFrame(self))
        room = max(16, WIDTH - len(shown.set_axis([""] * len(shown)).to_string().split("\n")[0]))
        shown.index = shown.index.map(lambda name: _shortened(str(name), room))
        lines = [f"{name}: {note}" for name, note in notes.items() if note]
        return "\n".join([shown.to_string(max_rows=pd.get_option("display.max_rows")), *lines])

    def _repr_html_(self) -> str:
        return self.to_html(max_rows=pd.get_option("display.max_rows"))

    def to_html(self, *arguments: Any, **options: Any) -> Any:
        return self._shown(_format(options, _number)).to_html(*arguments, **options)

    def to_latex(self, *arguments: Any, **options: Any) -> Any:
        """Numbers keep their significant digits, and text is escaped unless ``escape=False``."""
        text = str if options.pop("escape", True) is False else _escaped
        shown = self._shown(_format(options, _latex_number), text)
        shown = shown.rename(index=text, columns=text)
        if not {"columns", "index"} & set(options):
            options.setdefault("column_format", "l" * shown.index.nlevels + "r" * shown.shape[1])
        if options.get("columns") is not None:
            options["columns"] = list(map(text, options["columns"]))
        return shown.to_latex(*arguments, escape=False, **options)

    def _shown(self, number: Callable[[float], str], text: Callable[[Any], str] = str) -> Any:
        def cell(value: Any) -> str:
            if isinstance(value, list | np.ndarray):
                parts = value if isinstance(value, list) else [value]
                if len(parts) > 1 or np.size(parts[0]) != 1 or np.iscomplexobj(parts[0]):
                    top = max((largest(np.abs(part)) for part in parts), default=0.0)
                    return f"max {number(float(f'{top:.3g}'))}"
                value = np.asarray(parts[0]).item()
            if pd.isna(value):
                return ""
            is_float = isinstance(value, Real) and not isinstance(value, Integral)
            return number(float(value)) if is_float else text(value)

        plain = pd.DataFrame(self).astype(object)
        for name in {"gap", "seconds"} & set(plain.columns):
            plain[name] = plain[name].map(
                lambda x: float(f"{x:.3g}") if isinstance(x, float) else x
            )
        return plain.map(cell)


def _format(options: dict[str, Any], usual: Callable[[float], str]) -> Callable[[float], str]:
    chosen = options.pop("float_format", None) or usual
    return chosen if callable(chosen) else lambda value: chosen % value


def _number(value: float) -> str:
    """Objectives and ratios keep the digits that a tolerance bears on; residuals need few."""
    return f"{value + 0.0:.7g}" if abs(value) >= 0.1 or value == 0 else f"{value:.2e}"


def _latex_number(value: float) -> str:
    mantissa, _, exponent = _number(value).replace("inf", r"\infty").partition("e")
    return f"${mantissa} \\times 10^{{{int(exponent)}}}$" if exponent else f"${mantissa}$"


def _escaped(text: Any) -> str:
    return str(text).translate(_LATEX).replace("$<$=", r"$\le$").replace("$>$=", r"$\ge$")


def _shortened(name: str, room: int) -> str:
    return name if len(name) <= room else name[: room - 3] + "..."
