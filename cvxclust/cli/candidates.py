"""``--candidate``: a matrix that was made elsewhere, from NumPy, MATLAB or a table."""

from __future__ import annotations

import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cvxclust.base.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from cvxclust.model.model import Model

CandidateOption = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="Judge this matrix from your own solver: .npy, .mat or .csv."
    ),
]
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d*[.,]?\d*(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)


def read_candidate(path: Path, model: Model, encoding: str | None = None) -> Mapping[str, object]:
    """Return a file's values by variable, checked against the model and in its labels' order."""
    from cvxclust.model.candidates import given_point
    from cvxclust.readers.files import read_bytes

    content = read_bytes(path)
    if content.startswith(b"\x93NUMPY") or path.suffix.lower() == ".npy":
        found = _from_numpy(path, content)
    elif content.startswith(b"MATLAB") or path.suffix.lower() == ".mat":
        found = _from_matlab(path, content, model)
    else:
        found = _from_table(path, content, model, encoding)
    try:
        return given_point(model, model.lowered, found).values
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def expected_order(model: Model) -> str:
    """Return a reminder of what the file must hold: one in another order is judged wrongly."""
    from cvxclust.base.labels import short_labels

    rows, columns = (", ".join(short_labels(ids[:3])) for ids in model.labels or ([], []))
    return (
        f"The candidate must be for lam = {model.lam!r} (--lam). Unless it has labels, its rows "
        f"are taken in the order {rows}, ... and its columns as {columns}, ..."
    )


def _from_numpy(path: Path, content: bytes) -> object:
    import numpy as np

    try:
        return np.load(io.BytesIO(content), allow_pickle=False)
    except Exception as error:  # A damaged header raises errors of many kinds.
        raise InputError(f"{path} is not an array that numpy.save wrote ({error}).") from None


def _from_matlab(path: Path, content: bytes, model: Model) -> object:
    """Return the matrices that are named as the variables are; or else the only one that fits."""
    from scipy.io import loadmat, whosmat

    if content.startswith(b"MATLAB 7.3"):
        raise InputError(f"{path} is in MATLAB's format 7.3. Save it with save(..., '-v7').")
    variables = [block.name for block in model.lowered.program.blocks]
    try:
        shapes = {name: shape for name, shape, _ in whosmat(io.BytesIO(content))}
        fitting = [name for name, shape in shapes.items() if shape == model.shape]
        chosen = [name for name in variables if name in shapes] if variables[0] in shapes else []
        only = fitting or list(shapes)
        matrices = loadmat(io.BytesIO(content), variable_names=chosen or only[:1])
    except Exception as error:  # Likewise.
        raise InputError(f"{path} is not a MATLAB file, or is damaged ({error}).") from None
    if chosen:
        return {name: matrices[name] for name in chosen}
    if len(only) != 1:
        raise InputError(
            f"{path} holds {', '.join(shapes) or 'nothing'}. Name the candidate {variables[0]}, "
            f"of shape {model.shape}, or save it alone."
        )
    return matrices[only[0]]


def _from_table(path: Path, content: bytes, model: Model, encoding: str | None) -> pd.DataFrame:
    """Read numbers, under a row of the columns' ids and beside a column of the rows', or bare."""
    import numpy as np
    import pandas as pd
    import pyarrow as pa

    from cvxclust.readers.files import parse_table
    from cvxclust.readers.table import Table

    rows, columns = model.shape
    ids = {str(name) for name in model.labels[1]} if model.labels else set()

    def starts_matrix(row: Sequence[str]) -> bool:
        """Is the row long enough, and mostly numbers or ids? A title above the matrix is not."""
        cells = [cell.strip() for cell in row if cell.strip()]
        others = [cell for cell in cells if not (cell in ids or _NUMBER.fullmatch(cell))]
        is_split = not re.search("[;\t|]", "".join(others))  # Not at its decimal commas.
        return is_split and len(row) >= columns and 2 * (len(cells) - len(others)) >= columns

    # 1. Take the cells as text, without empty rows and columns.
    table = parse_table(str(path), content, starts_matrix, encoding)
    codes, text = table.encode(range(len(table.header)))
    cells, lines = text[codes].T, np.asarray(table.rows)
    if not table.headerless:
        cells = np.vstack([np.array(table.header, object), cells])
        lines = np.append(lines[0] - 1 if len(lines) else 1, lines)
    filled = cells != ""
    cells, lines = cells[np.ix_(filled.any(axis=1), filled.any(axis=0))], lines[filled.any(axis=1)]

    # 2. Find the matrix among them.
    people = {str(name) for name in model.labels[0]} if model.labels else set()
    keys = [j for j, column in enumerate(cells.T) if people and people <= set(column[1:])]
    if keys and ids <= set(cells[0]):  # Ids tell the matrix from whatever else the table holds.
        kept = [0, *(i for i in range(1, len(cells)) if cells[i, keys[0]] in people)]
        asked = [keys[0], *(j for j, name in enumerate(cells[0]) if name in ids and j != keys[0])]
        cells, lines = cells[np.ix_(kept, asked)], lines[kept]
    top, left = len(cells) - rows, cells.shape[1] - columns
    if not {top, left} <= {0, 1}:
        raise InputError(
            f"{path} has {len(cells):,} rows of {cells.shape[1]:,} cells. The candidate must be "
            f"{rows:,} x {columns:,}, with or without a first row and column of ids."
        )

    # 3. Read its numbers as a study's are read, so that a bad cell is named by its line.
    body = pa.chunked_array([cells[top:, left:].ravel()], pa.string())
    numbers = Table(str(path), ["the matrix"], [body], np.repeat(lines[top:], columns))
    values = numbers.numbers(0, np.arange(rows * columns)).reshape(rows, columns)
    return pd.DataFrame(values, cells[top:, 0] if left else None, cells[0, left:] if top else None)
