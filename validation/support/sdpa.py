"""SDPA's sparse file format, in which the peers take a semidefinite program:

maximise <F_0, Y>    subject to  <F_i, Y> = c_i,  Y semidefinite and block diagonal
"""

import re
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse


class Sdpa(NamedTuple):
    """A negative side stands for a diagonal block.

    Each row of ``entries`` has i of F_i, then a block, a row and a column from 1, and a value.
    Only the upper triangles are listed.
    """

    sides: list[int]
    right_sides: np.ndarray
    entries: np.ndarray


def read_sdpa(path):
    lines = [line for line in path.read_text().splitlines() if not line.startswith(('"', "*"))]
    rows, blocks = (int(line.split()[0]) for line in lines[:2])
    numbers = np.array(re.sub(r"[,(){}]", " ", " ".join(lines[2:])).split(), dtype=float)
    sides, right_sides, entries = np.split(numbers, [blocks, blocks + rows])
    return Sdpa(sides.astype(int).tolist(), right_sides, entries.reshape(-1, 5))


def write_sdpa(path, data):
    head = [[len(data.right_sides)], [len(data.sides)], data.sides, data.right_sides.tolist()]
    header = "\n".join(" ".join(map(str, line)) for line in head)
    np.savetxt(path, data.entries, "%d %d %d %d %.17g", header=header, comments="")


def problem_of(data):
    """Return the program as a CVXPY problem, with a variable for each block."""
    objective, rows, count = 0, 0, len(data.right_sides)
    for number, side in enumerate(data.sides, 1):
        own = data.entries[data.entries[:, 1] == number]
        matrix, i, j = own[:, 0].astype(int), own[:, 2].astype(int) - 1, own[:, 3].astype(int) - 1
        if side < 0:
            flat, places, values = cp.Variable(-side, nonneg=True), i, own[:, 4]
        else:
            flat = cp.vec(cp.Variable((side, side), PSD=True), order="C")
            places, values = i * side + j, own[:, 4] * np.where(i == j, 1, 2)
        F = sparse.csr_array((values, (matrix, places)), (count + 1, flat.size))
        objective, rows = objective + cp.sum(F[:1] @ flat), rows + F[1:] @ flat
    return cp.Problem(cp.Maximize(objective), [rows == data.right_sides])
