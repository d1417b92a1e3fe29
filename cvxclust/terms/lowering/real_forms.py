"""A curved atom of complex arguments, as an expression in their real and imaginary parts."""

from __future__ import annotations

import cvxpy as cp
import numpy as np

from cvxclust.base.errors import UnsupportedError
from cvxclust.terms.lowering import internals
from cvxclust.terms.lowering.expressions import Expressions, Restated
from cvxclust.terms.lowering.outlines import has_complex_argument, is_complex


def real_version(read: Expressions, node: cp.Expression) -> cp.Expression | None:
    """Return an expression with the node's value; or None if its arguments are real already."""
    kind = type(node)
    if not (internals.has_numeric(node) and has_complex_argument(node)):
        return None
    read.restated.append(Restated("complex", node))
    if kind is cp.quad_over_lin:  # CVXPY's own form mixes up the axes.
        real, imag = (node.copy([part(node.args[0]), node.args[1]]) for part in (cp.real, cp.imag))
        return real + imag
    if kind in (cp.von_neumann_entr, cp.quantum_rel_entr):  # CVXPY's own loses their symmetry.
        return node.copy([_real_matrix(part) for part in node.args]) / 2
    if (found := internals.real_form(node)) is None:
        origin = read.builder.origin()
        raise UnsupportedError(f"{kind.__name__} takes no complex argument, in {origin}.")
    return found


def _real_matrix(hermitian: cp.Expression) -> cp.Expression:
    """Return ``[[A, -B], [B, A]]`` for ``A + iB``, which has each of its eigenvalues twice."""
    real = cp.real(hermitian)
    imag = cp.imag(hermitian) if is_complex(hermitian) else np.zeros(hermitian.shape)
    return internals.symmetric_wrap(cp.bmat([[real, -imag], [imag, real]]))
