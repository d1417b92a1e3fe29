"""How a model and its progress are shown."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from cvxclust.engines.status import Record
from cvxclust.terms.lowering.lowered import Lowered
from cvxclust.terms.normal.equations import column_squares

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
            variables = names(column_squares(argument, 1.0, program.width))
        rows[term.name] = type(term.atom).__name__, argument.describe(), argument.shape, variables
    if program.cost is not None:
        rows["linear cost"] = "Linear", "weights", (), names(program.cost)
    table = pd.DataFrame(
        list(rows.values()),
        pd.Index(list(rows), name="term"),
        ["atom", "map", "shape", "variables"],
    )
    return table.assign(engine=engine, reason=reason)


def printing(callback: Callable[[Record], None] | None) -> Callable[[Record], None]:
    """A callback that prints a row at each estimate, and ever more rarely between them."""
    due = [0]

    def show(record: Record) -> None:
        if not due[0]:
            print(f"{'iteration':>9} {'seconds':>8} {'residual':>9} {'rank':>5} {'objective':>14}")
        if record.iteration >= due[0] or np.isfinite(record.objective):
            due[0] = record.iteration + 5 + record.iteration // 4
            line = f"{record.iteration:9d} {record.seconds:8.3f} {record.primal_residual:9.1e} "
            print((line + f"{record.rank:5.0f} {record.objective:14.7g}").replace("nan", "   "))
        if callback:
            callback(record)

    return show
