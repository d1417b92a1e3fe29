"""The cones that hold a variable above a convex atom's value, or under a concave one's.

Most are CVXPY's own. Those that it would only approximate are replaced here, since a bound is only
true if the cones allow every point of the atom's graph.
"""

from __future__ import annotations

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy import sparse, special

from cvxclust.base.errors import UnsupportedError
from cvxclust.base.linalg.factors import Array
from cvxclust.terms import atoms
from cvxclust.terms.form.affine import Affine, concatenate
from cvxclust.terms.lowering import internals
from cvxclust.terms.lowering.constraints import add_unnamed
from cvxclust.terms.lowering.expressions import Expressions
from cvxclust.terms.lowering.places import by_row
from cvxclust.terms.lowering.quadratic import quadratic_root


@dataclass(frozen=True, eq=False)
class _NoDirection(atoms.Box):
    """It holds nothing, but allows no direction of descent to move its argument.

    Cones that allow more than an atom's graph give a true bound, but could give a false ray.
    """

    def recession(self) -> atoms.Box:
        return atoms.Box(0.0, 0.0)


def graph_form(read: Expressions, atom: cp.Expression) -> Affine:
    """Add the cones of an atom of affine arguments, and return the array that they hold."""
    kind = type(atom)
    if kind is cp.quad_over_lin:
        return _quad_over_lin(read, atom)
    if kind is cp.QuadForm:
        scale, squares = _as_squares(read, atom)
        value = Affine((), ()) if squares is None else _quad_over_lin(read, squares).times(scale)
        return value.with_offset(value.offset)  # A copy: stored proofs have its link at any scale.
    if kind is cp.quantum_rel_entr:
        return _quantum_relative_entropy(read, atom)
    if kind is internals.SuppFuncAtom:
        described = [_exact_copy(read, rule) for rule in internals.described_set(atom)]
        atom = internals.with_described_set(atom, described)
    name, origin = kind.__name__, read.builder.origin
    try:
        found = internals.cone_form(atom)
    except (ValueError, NotImplementedError, cp.SolverError, cp.error.DCPError) as error:
        raise UnsupportedError(f"CVXPY has no cones for {name}, in {origin()}: {error}") from error
    if found is None:
        raise UnsupportedError(f"There is no atom or cone for {name}, in {origin()}.")
    value = read.real(found[0])
    add_unnamed(read, found[1])
    return value


def _quad_over_lin(read: Expressions, atom: cp.Expression) -> Affine:
    """Add the rotated cones ``||x||^2 <= t y``, and return t.

    CVXPY's form adds t to y, which loses digits when their units differ.
    """
    x, y = (read.real(part) for part in atom.args)
    t, lines = read.builder.auxiliary(atom.shape).real, by_row(x.places(), atom.axis)
    ends = np.column_stack([np.arange(t.size), np.full(t.size, t.size)])
    rows = concatenate([t, y, x]).take(np.hstack([ends, lines + t.size + 1]))
    read.builder.add(atoms.PowerCone(0.5), rows)
    return t


def _as_squares(read: Expressions, form: cp.Expression) -> tuple[float, cp.Expression | None]:
    """Return a factor and a sum of squares, whose product is a ``quad_form``; None if it is zero.

    CVXPY's own root drops small eigenvalues.
    """
    weights, factor = quadratic_root(read.builder, read.constants.matrix(form.args[1]))
    if not factor.shape[1]:
        return 0.0, None
    scale = float(np.ravel(weights)[np.argmax(np.abs(weights))])
    if not isinstance(weights, float):
        factor = factor @ sparse.diags_array(np.sqrt(weights / scale))
    return scale, cp.sum_squares(factor.T @ cp.vec(form.args[0], order="C"))


def _exact_copy(read: Expressions, item: cp.Expression) -> cp.Expression:
    """Return an expression or a constraint that CVXPY's compiler takes with no approximation."""
    if not (item.args and internals.has_numeric(item)):
        return item
    item = item.copy([_exact_copy(read, part) for part in item.args])
    if type(item) is cp.quantum_rel_entr:
        origin = read.builder.origin()
        raise UnsupportedError(f"No cones hold the set of the suppfunc in {origin} exactly.")
    if type(item) is cp.QuadForm and not any(part.is_complex() for part in item.args):
        scale, squares = _as_squares(read, item)
        return cp.Constant(0.0) if squares is None else squares * scale
    is_exact = type(item) in internals.POWERS and not item.approx_error
    return item if is_exact else internals.without_approximation(item)


def _quantum_relative_entropy(read: Expressions, atom: cp.Expression) -> Affine:
    """Return a lower bound on ``D(X || Y)`` that semidefinite cones can hold.

    With ``A = X (x) I``, ``B = I (x) Y`` and ``e = vec I``, D is ``-e'A log(B / A) e``. The
    logarithm is ``2^k`` times that of a root, which k matrix geometric means reach (Fawzi,
    Saunderson and Parrilo 2019). And ``log x`` is the integral over t in [0, 1] of
    ``(x - 1) / (1 + t (x - 1))``, whose odd derivatives in t are negative. So Radau's rule with a
    node at 0 never falls short of it, as CVXPY's Gauss rule can.
    """
    (X, Y), (nodes, roots) = atom.args, atom.quad_approx
    identity, side = np.eye(X.shape[0]), X.size
    A, mean, e = cp.kron(X, identity), cp.kron(identity, Y), identity.reshape(side, 1)
    cones = []
    for _ in range(roots):
        nearer = cp.Variable((side, side), symmetric=True)
        cones.append(cp.bmat([[mean, nearer], [nearer, A]]) >> 0)
        mean = nearer
    points, weights, first_weight = _radau_rule(nodes)
    logarithm = first_weight * (e.T @ (mean - A) @ e)
    for t, weight in zip(points, weights, strict=True):
        fraction = cp.Variable((1, 1))  # Of ``A e`` over ``A + t (mean - A)``.
        cones.append(cp.bmat([[(1 - t) * A + t * mean, A @ e], [e.T @ A, fraction]]) >> 0)
        logarithm = logarithm + weight / t * (cp.trace(X) - fraction)
    add_unnamed(read, cones)
    read.builder.add(_NoDirection(), concatenate([read.real(X), read.real(Y)]))
    read.builder.note_inexact(f"the quantum_rel_entr in {read.builder.origin()} has no exact cones")
    return read.real(-(2.0**roots) * logarithm).reshaped(())


def _radau_rule(count: int) -> tuple[Array, Array, float]:
    """Return that many nodes inside (0, 1), their weights, and the weight of the node at 0."""
    points, weights = special.roots_jacobi(count, 0, 1)
    return (1 + points) / 2, weights / (1 + points) / 2, 1 / (count + 1) ** 2
