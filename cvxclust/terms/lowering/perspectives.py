"""The perspective ``s f(x / s)``, from the cones of f itself.

A cone holds ``K (x / s) + b`` just when it holds ``K x + b s``, for s > 0. So f is lowered to cones
as any nested expression is, and then each constant is multiplied by s. Each auxiliary variable then
stands for s times its atom's value at ``x / s``.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import itemgetter

import cvxpy as cp
import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.atoms import Box
from cvxclust.terms.form.affine import Affine
from cvxclust.terms.form.program import Definition
from cvxclust.terms.lowering.builder import Builder
from cvxclust.terms.lowering.expressions import Expressions
from cvxclust.terms.lowering.true_value import FAR
from cvxclust.terms.lowering.variables import bounds_of

LEAST_WITH_A_VALUE = 1.001e-8  # Under this s, CVXPY has no value but from a recession function.
NEAR_ZERO = 1e-100  # In the place of s = 0, where the perspective is its limit.


def perspective(read: Expressions, node: cp.Expression) -> Affine:
    """Add the cones of a perspective, and return the array that they hold to its value."""
    builder, s = read.builder, read.real(node.args[0]).reshaped(())
    given = zip(node.f.variables(), node.args[1:], strict=True)
    values = []
    for variable, part in given:
        real, imag = read.parts(part)
        values.append((variable, (_unshifted(builder, real), imag and _unshifted(builder, imag))))
    if node.f_recession is None:
        builder.imply("domain", Box(lower=LEAST_WITH_A_VALUE), s, "open")

    first_term, first_implied = len(builder.terms), len(builder.implied)
    first_definition, inner = len(builder.definitions), read.apart(values)
    inner.is_homogeneous = True
    value = inner.real(node.f)
    for variable, (x, _) in values:  # CVXPY holds x / s to the variable's bounds too.
        lower, upper = bounds_of(variable)
        for side, sign in ((lower, -1.0), (upper, 1.0)):
            if np.isfinite(side).any():
                builder.add(Box(upper=0.0), (x - Affine(x.shape, (), side)).times(sign))

    for terms, first in ((builder.terms, first_term), (builder.implied, first_implied)):
        terms[first:] = [replace(t, argument=_homogeneous(t.argument, s)) for t in terms[first:]]
    builder.definitions[first_definition:] = [
        item._replace(
            function=partial(_scaled, item.function),
            arguments=(*(_homogeneous(argument, s) for argument in item.arguments), s),
        )
        for item in builder.definitions[first_definition:]
    ]
    return _homogeneous(value, s)


def _unshifted(builder: Builder, value: Affine) -> Affine:
    """Return an argument with no constant of its own, by a variable that equals it if need be.

    Only the constants of f are to be multiplied by s.
    """
    if not value.shifted:
        return value
    block = builder.auxiliary(value.shape)
    with builder.nested():
        builder.add(Box(0.0, 0.0), block.real - value)
    builder.definitions.append(Definition(block.span, itemgetter(0), (value,)))
    return block.real


def _homogeneous(value: Affine, s: Affine) -> Affine:
    """Return ``K x + b s`` for ``K x + b``."""
    if not value.shifted:
        return value
    return value.with_offset(0.0) + s.broadcast(value.shape).times(value.offset)


def _scaled(function: Callable[[list[Array]], Array], arguments: list[Array]) -> Array:
    """Return ``s function(arguments / s)``, where s is the last argument."""
    s = max(float(arguments[-1]), NEAR_ZERO)
    value = function([argument / s for argument in arguments[:-1]])
    return np.where(np.abs(value) < FAR, s * value, value)
