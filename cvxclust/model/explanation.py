"""The table of ``explain()``: what a model was lowered to, and which engine will run."""

from __future__ import annotations

import html
import textwrap

import numpy as np
import pandas as pd

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.certificates.table import WIDTH
from cvxclust.terms.form.program import Program
from cvxclust.terms.lowering.lowered import Lowered

_SAID_ONCE = ["engine", "reason"]


class Explanation(pd.DataFrame):
    """It shows the engine and the reason under the terms, where pandas cannot cut them short."""

    @property
    def _constructor(self) -> type[Explanation]:
        return Explanation

    def __repr__(self) -> str:
        terms, sentence = self._parts()
        if not sentence:
            return repr(terms)
        rows = terms.to_string(max_rows=pd.get_option("display.max_rows"), line_width=WIDTH)
        return f"{rows}\n{textwrap.fill(sentence, WIDTH)}"

    def _repr_html_(self) -> str:
        terms, sentence = self._parts()
        rows = terms.to_html(max_rows=pd.get_option("display.max_rows"))
        return f"{rows}<p>{html.escape(sentence)}</p>"

    def _parts(self) -> tuple[pd.DataFrame, str]:
        """Return the terms, and the sentence. A user's selection or join may have no one engine."""
        plain = pd.DataFrame(self)
        if not set(_SAID_ONCE) < set(plain.columns) or len(plain[_SAID_ONCE].value_counts()) != 1:
            return plain, ""
        engine, reason = plain[_SAID_ONCE].iloc[0]
        return plain.drop(columns=_SAID_ONCE), f"Engine: {engine}. {reason}"


def explanation(lowered: Lowered, engine: str, reason: str) -> pd.DataFrame:
    """Return a row for each term, and one for the linear cost."""
    program, rows = lowered.program, {}
    # One variable may be too large for an array with an entry for each of its own.
    only = program.blocks[0].name if len(program.blocks) == 1 else ""
    for term in program.terms:
        argument = term.argument
        variables = only or _variables_in(program, argument.column_squares(program.width))
        rows[term.name] = type(term.atom).__name__, argument.describe(), argument.shape, variables
    if only and program.costs:
        rows["linear cost"] = "Linear", "weights", (), only
    elif program.cost is not None:
        rows["linear cost"] = "Linear", "weights", (), _variables_in(program, program.cost)
    rows = rows or {"constant": ("Constant", "", (), "")}
    index, columns = pd.Index(list(rows), name="term"), ["atom", "map", "shape", "variables"]
    return Explanation(list(rows.values()), index, columns).assign(engine=engine, reason=reason)


def _variables_in(program: Program, weights: Array) -> str:
    """Return the names of the variables on which an array as long as x is not all zero."""
    used = program.by_block(weights != 0, np.logical_or)
    return ", ".join(block.name for block, on in zip(program.blocks, used, strict=True) if on)
