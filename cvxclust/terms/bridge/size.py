"""How large the compiled additions will be, known before the compiler runs out of memory."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.binary_operators import MulExpression
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.atom import Atom
from scipy import sparse

from cvxclust.base.limits import require_memory

BYTES_PER_COEFFICIENT = 120
BYTES_PER_ENTRY = 600  # Of the matrix, for the formulation's own rows and the iteration.


def require_room(shape: tuple[int, ...], items: Mapping[str, Any]) -> None:
    """Raise ``TooLargeError`` unless the matrix and these constraints and terms fit."""
    counts = {name: sum(_coefficients(item)) for name, item in items.items()}
    largest = max(counts, key=counts.__getitem__)
    require_memory(
        BYTES_PER_ENTRY * shape[0] * shape[1] + BYTES_PER_COEFFICIENT * sum(counts.values()),
        f"A {shape[0]:,} x {shape[1]:,} problem with additions",
        f"The largest is {largest}, with about {counts[largest]:,.0f} coefficients. "
        "Use sparser matrices in it, or a smaller problem.",
    )


def _coefficients(node: Any) -> tuple[float, float]:
    """The nonzeros in the node's own affine form, and in the rows of the atoms under it."""
    if isinstance(node, cp.Variable):
        return node.size, 0
    if not isinstance(node, cp.Constraint) and (not isinstance(node, Atom) or node.is_constant()):
        return 0, 0
    parts = [(part, *_coefficients(part)) for part in node.args]
    below = sum(rows for _, _, rows in parts)
    if not isinstance(node, AffAtom):
        return node.size, below + sum(own for _, own, _ in parts)
    if type(node) is MulExpression:
        left, right = node.args
        inner = left.shape[-1] if left.shape else 1
        spread = _nonzeros(left if left.is_constant() else right) / max(1, inner)
        return spread * sum(own for _, own, _ in parts), below
    selects = isinstance(node, index | special_index)
    stacks = len(parts) > 1 and node.size == sum(part.size for part in node.args)
    growth = [1.0 if stacks else node.size / max(1, part.size) for part in node.args]
    own = sum(p[1] * (g if selects else max(1.0, g)) for p, g in zip(parts, growth, strict=True))
    return own, below


def _nonzeros(constant: Any) -> int:
    value = constant.value
    return value.nnz if sparse.issparse(value) else int(np.count_nonzero(value))
