"""A variable's attributes, such as ``bounds=`` or ``nonneg=``, as constraints that have duals."""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine import wraps
from scipy import sparse


def spelled_out(
    variable: cp.Variable, plain: cp.Variable
) -> tuple[cp.Expression, dict[str, cp.Constraint]]:
    """``plain`` with the sign that CVXPY's rules know of ``variable``, and its constraints."""
    has = variable.attributes
    stand_in: cp.Expression = plain
    rules: dict[str, cp.Constraint] = {}
    if has["nonneg"] or has["pos"]:
        rules["sign"] = plain >= 0
    if has["nonpos"] or has["neg"]:
        rules["sign"] = plain <= 0
    if variable.bounds is not None:
        lower, upper = map(_dense, variable.bounds)
        if not np.all(lower == -np.inf):
            rules["lower bound"] = plain >= lower
        if not np.all(upper == np.inf):
            rules["upper bound"] = plain <= upper
    if has["diag"] or has["sparsity"]:
        zero = np.ones(variable.shape, dtype=bool)
        zero[np.diag_indices_from(zero) if has["diag"] else variable.sparse_idx] = False
        if zero.any():
            rules["zeros"] = plain[zero] == 0
    if has["symmetric"] or has["PSD"] or has["NSD"]:
        if variable.size > 1:
            rules["symmetry"] = cp.upper_tri(plain - plain.T) == 0
        stand_in = wraps.symmetric_wrap(plain)
    if has["PSD"] or has["NSD"]:
        rules["definiteness"] = stand_in >> 0 if has["PSD"] else stand_in << 0
    if variable.is_nonneg():
        stand_in = wraps.nonneg_wrap(stand_in)
    if variable.is_nonpos():
        stand_in = wraps.nonpos_wrap(stand_in)
    return stand_in, rules


def _dense(bound: Any) -> Any:
    value: Any = bound.value if isinstance(bound, cp.Expression) else bound
    return value.toarray() if sparse.issparse(value) else value
