"""The table of ``explain()``: what a model was lowered to, and which engine will run."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cvxclust.terms.lowering.lowered import Lowered

if TYPE_CHECKING:
    import pandas as pd


def explanation(lowered: Lowered, engine: str, reason: str) -> pd.DataFrame:
    import pandas as pd

    program, rows = lowered.program, {}

    def names(weights: np.ndarray) -> str:
        used = program.by_block(weights != 0, np.logical_or)
        return ", ".join(block.name for block, on in zip(program.blocks, used, strict=True) if on)

    for term in program.terms:
        argument = term.argument
        if len(program.blocks) == 1:  # It may be too large to list its entries.
            variables = program.blocks[0].name
        else:
            variables = names(argument.column_squares(program.width))
        rows[term.name] = type(term.atom).__name__, argument.describe(), argument.shape, variables
    if program.cost is not None:
        rows["linear cost"] = "Linear", "weights", (), names(program.cost)
    table = pd.DataFrame(
        list(rows.values()),
        pd.Index(list(rows), name="term"),
        ["atom", "map", "shape", "variables"],
    )
    return table.assign(engine=engine, reason=reason)
