"""Random DCP problems, grown as expression trees from most of CVXPY's atoms.

``problem_of(seed)`` gives the same problem for the same seed. About a sixth have no optimum.
"""

import cvxpy as cp
import numpy as np

CONVEX, CONCAVE = 1, -1


class Grower:
    """Grows expressions of a wanted shape and curvature on a few variables.

    ``rng`` chooses the atoms and ``data`` the numbers. They are one generator, except in a loop.
    """

    def __init__(self, seed):
        self.rng = self.data = np.random.default_rng(seed)
        self.side = int(self.rng.integers(2, 5))
        self.variables = [self.variable() for _ in range(self.rng.integers(1, 4))]

    def choose(self, *options):
        return options[self.rng.integers(len(options))]

    def numbers(self, *shape):
        return np.round(self.data.standard_normal(shape), 2)

    def weights(self, shape):
        """Nonnegative, and now and then zero."""
        return np.round(self.data.uniform(0.2, 2, shape), 2) * (self.data.random(shape) > 0.1)

    def loop(self, grow, count):
        """What one line of a loop would write: the same atoms each time, of other numbers."""
        seed, found = self.data.integers(2**32), []
        for _ in range(count):
            self.rng = np.random.default_rng(seed)
            found.append(grow())
        self.rng = self.data
        return found

    def variable(self):
        n = self.side
        shape = self.choose((), (n,), (n,), (n, n), (n, n), (n, n + 1))
        attributes = [{}, {}, {}, {"nonneg": True}, {"nonpos": True}, {"bounds": [-2, 3]}]
        attributes.append({"complex": True})
        if shape == (n, n):
            names = ("symmetric", "PSD", "PSD", "NSD", "diag", "hermitian")
            attributes += [{name: True} for name in names]
        return cp.Variable(shape, **self.choose(*attributes))

    def leaf(self):
        variable = self.choose(*self.variables)
        if variable.is_complex():
            return self.choose(cp.real, cp.imag)((1 + 0.5j) * variable)
        return variable

    def affine(self, shape, depth=1):
        """Some variable, reshaped by one of the many ways that there are."""
        node, n = self.leaf(), self.side
        if node.ndim == 2 and self.rng.random() < 0.7:
            node = self.choose(
                lambda: node.T,
                lambda: self.numbers(n, n) @ node,
                lambda: node @ self.numbers(node.shape[1]),
                lambda: cp.sum(node, axis=self.choose(0, 1)),
                lambda: cp.cumsum(node, axis=self.choose(0, 1)),
                lambda: cp.diag(node[:, :n]),
                lambda: cp.trace(self.numbers(n, n) @ node[:, :n]),
                lambda: cp.diff(node, axis=1),
                lambda: cp.kron(self.numbers(1, 2), node),
                lambda: cp.upper_tri(node[:, :n]),
            )()
        elif node.ndim == 1 and self.rng.random() < 0.4:
            node = self.choose(
                lambda: cp.convolve(self.numbers(2), node),
                lambda: cp.hstack([node[::-1], 1]),
                lambda: cp.outer(node, self.numbers(n)),
                lambda: cp.diag(node),
            )()
        if node.shape != shape:
            flat, size = cp.vec(node, order=self.choose("C", "F")), int(np.prod(shape))
            if self.rng.random() < 0.5:
                flat = self.numbers(size, flat.size) @ flat
            else:
                flat = flat[self.data.integers(flat.size, size=size)]
            node = cp.reshape(flat, shape, order=self.choose("C", "F"))
        if self.rng.random() < 0.3:
            node = cp.multiply(self.numbers(*shape), node)
        if depth and self.rng.random() < 0.25:
            node = node + self.affine(shape, depth - 1)
        return node + self.numbers(*shape) if self.rng.random() < 0.7 else node

    def symmetric(self):
        matrix = self.affine((self.side, self.side))
        return (matrix + matrix.T) / 2 + self.choose(0, 1, 3) * np.eye(self.side)

    def curved(self, sign, shape, depth):
        """An expression that is convex, or with a negative sign concave."""
        if not depth or self.rng.random() < 0.15:
            return self.affine(shape)
        kind = self.rng.random()
        if kind < 0.15:
            return self.curved(sign, shape, depth - 1) - self.curved(-sign, shape, depth - 1)
        if kind < 0.25:
            return cp.multiply(self.weights(shape), self.curved(sign, shape, depth))
        is_convex = self.rng.random() < 0.7
        make = self.entrywise if (shape and kind < 0.75) or kind < 0.4 else self.reduction
        node = make(is_convex, shape, depth - 1)
        return node if is_convex == (sign == CONVEX) else -node

    def entrywise(self, is_convex, shape, depth):
        def inner(sign):
            return self.curved(sign, shape, depth)

        def plain():
            return self.affine(shape)

        def positive():
            return inner(CONCAVE) + self.choose(0.5, 2, 4)

        if not is_convex:
            return self.choose(
                lambda: cp.log(positive()),
                lambda: cp.log1p(positive()),
                lambda: cp.sqrt(positive()),
                lambda: cp.power(positive(), self.choose(0.3, 0.75)),
                lambda: cp.entr(plain() + 2),
                lambda: cp.minimum(inner(CONCAVE), self.choose(self.numbers(*shape), plain())),
            )()
        return self.choose(
            lambda: cp.abs(plain()),
            lambda: cp.abs(plain() + 1j * plain()),
            lambda: cp.square(plain()),
            lambda: cp.square(cp.pos(inner(CONVEX))),
            lambda: cp.pos(inner(CONVEX)),
            lambda: cp.maximum(inner(CONVEX), self.choose(self.numbers(*shape), plain())),
            lambda: cp.exp(inner(CONVEX) / 2),
            lambda: cp.logistic(inner(CONVEX)),
            lambda: cp.huber(plain(), self.choose(0.5, 2)),
            lambda: cp.inv_pos(positive()),
            lambda: cp.power(plain() + 1, self.choose(1.5, 3, 4, -0.5)),
            lambda: cp.kl_div(self.choose(self.weights(shape), plain() + 2), plain() + 2),
            lambda: cp.rel_entr(plain() + 2, self.choose(1 + self.weights(shape), positive())),
            lambda: cp.scalene(plain(), 1, 2),
        )()

    def reduction(self, is_convex, shape, depth):
        """A reduction along an axis; for a scalar, also a function of a whole matrix."""
        n = self.side
        if len(shape) == 2:
            return self.entrywise(is_convex, shape, depth)
        axis = self.choose(0, 1) if shape else None
        whole = self.choose((n,), (n, n)) if not shape else (n, *shape)[:: 1 - 2 * axis]

        def inner(sign):
            return self.curved(sign, whole, depth)

        def plain():
            return self.affine(whole)

        def matrix():
            return self.affine((n, self.choose(n, n + 1)))

        if not is_convex:
            options = [lambda: cp.min(inner(CONCAVE), axis), lambda: cp.sum(inner(CONCAVE), axis)]
            options += [
                lambda: cp.geo_mean(self.curved(CONCAVE, (n,), depth) + 2),
                lambda: cp.harmonic_mean(self.affine((n,)) + 3),
                lambda: cp.sum_smallest(inner(CONCAVE), 2),
                lambda: cp.log_det(self.symmetric()),
                lambda: cp.lambda_min(self.symmetric()),
                lambda: cp.pnorm(plain() + 2, 0.5),
            ] * (not shape)
            return self.choose(*options)()
        root = self.numbers(n, self.choose(n, n - 1))
        options = [
            lambda: cp.sum(inner(CONVEX), axis),
            lambda: cp.max(inner(CONVEX), axis),
            lambda: cp.log_sum_exp(inner(CONVEX), axis),
            lambda: cp.pnorm(plain(), self.choose(1, 2, 2, np.inf), axis),
            lambda: cp.sum_squares(plain(), axis=axis),
        ]
        options += [
            lambda: cp.pnorm(plain(), self.choose(1.5, 3)),
            lambda: cp.norm(cp.pos(inner(CONVEX)), "fro" if len(whole) == 2 else 2),
            lambda: cp.sum_largest(inner(CONVEX), 2),
            lambda: cp.quad_over_lin(plain(), self.curved(CONCAVE, (), depth) + 3),
            lambda: cp.quad_form(self.affine((n,)), cp.psd_wrap(root @ root.T)),
            lambda: cp.normNuc(matrix()),
            lambda: cp.normNuc(matrix()),
            lambda: cp.sigma_max(matrix()),
            lambda: cp.norm(matrix(), self.choose(1, "inf")),
            lambda: cp.lambda_max(self.symmetric()),
            lambda: cp.lambda_sum_largest(self.symmetric(), 2),
            lambda: cp.matrix_frac(self.affine((n,)), self.symmetric()),
            lambda: cp.tr_inv(self.symmetric()),
            lambda: cp.tv(self.affine((n,))),
        ] * (not shape)
        return self.choose(*options)()

    def constraint(self):
        n, shape = self.side, self.choose((), (), (self.side,), (2, self.side))
        return self.choose(
            lambda: self.curved(CONVEX, shape, 2) <= self.choose(1, 3, 8) + self.numbers(*shape),
            lambda: self.curved(CONVEX, shape, 1) <= self.choose(1, 3, 8),
            lambda: self.curved(CONCAVE, shape, 1) + 3 >= self.curved(CONVEX, shape, 1),
            lambda: self.affine(shape) <= 1,
            lambda: self.affine(self.choose((), (2,))) == 0,
            lambda: self.symmetric() >> 0,
            lambda: cp.SOC(self.affine(()) + 2, self.affine((n,))),
            lambda: cp.ExpCone(self.affine((2,)), self.affine((2,)) + 2, self.affine((2,)) + 5),
            lambda: cp.PowCone3D(self.affine(()) + 2, self.affine(()) + 2, self.affine(()), 0.3),
        )()


def squares(variable):
    """CVXPY cannot compile the square of a complex scalar."""
    return cp.sum_squares(variable if variable.shape else cp.vec(variable, order="C"))


def problem_of(seed):
    grower = Grower(seed)
    rng, cost = grower.rng, 0
    for _ in range(rng.integers(1, 4)):
        shape = grower.choose((), (), (grower.side,), (2, grower.side))
        cost = cost + cp.sum(grower.curved(CONVEX, shape, int(rng.integers(1, 4))))
    constraints = [grower.constraint() for _ in range(rng.integers(0, 3))]
    for variable in grower.variables:  # Most variables are held, so that most optima are attained.
        held = rng.random()
        if held < 0.45:
            cost = cost + grower.choose(0.1, 1) * squares(variable)
        elif held < 0.9:
            constraints.append(cp.abs(variable) <= grower.choose(2, 5))
    objective = cp.Minimize(cost) if rng.random() < 0.7 else cp.Maximize(-cost)
    return cp.Problem(objective, constraints)


def looped_problem_of(seed):
    """A problem with a loop in its cost, and one in its constraints."""
    grower = Grower(seed)
    shape, depth = grower.choose((), (), (grower.side,)), grower.choose(1, 1, 2)
    addends = grower.loop(lambda: cp.sum(grower.curved(CONVEX, shape, depth)), 14)
    cost = grower.choose(
        lambda: sum(addends), lambda: cp.sum(cp.hstack(addends)), lambda: cp.max(cp.vstack(addends))
    )()
    cost = cost / 14 + sum(squares(variable) for variable in grower.variables)
    return cp.Problem(cp.Minimize(cost), grower.loop(grower.constraint, 13))
