"""Uses of every atom and every constraint class of CVXPY.

Each entry builds its expression from a ``Source`` of variables, whose values are a point inside the
domains. A test finds CVXPY's classes by enumeration, and fails if one of them is in no table here.
"""

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine import wraps
from cvxpy.constraints.power import PowCone3DApprox
from cvxpy.constraints.psd import SvecPSD
from cvxpy.transforms import indicator
from cvxpy.transforms.partial_optimize import partial_optimize
from scipy import sparse

RNG = np.random.default_rng(0)
A, STACK = RNG.uniform(0.2, 2, (3, 3)), RNG.uniform(0.2, 2, (2, 3, 3))
P, H = A @ A.T + np.eye(3), (A + 1j * A.T) @ (A.T - 1j * A) + np.eye(3)
POWERS = np.array([[0.2, 0.5], [0.3, 0.1], [0.1, 0.15], [0.4, 0.25]])


class Source:
    """Makes variables with positive, or positive definite, values. ``wrap`` is put around each."""

    def __init__(self, wrap=lambda variable: variable):
        self.rng = np.random.default_rng(1)
        self.wrap = wrap
        self.variables = []

    def __call__(self, *shape, **attributes):
        value = self.rng.uniform(0.5, 1.5, shape)
        if attributes.keys() & {"complex", "hermitian"}:
            value = value + 1j * self.rng.uniform(-1, 1, shape)
        if attributes.keys() & {"symmetric", "hermitian", "PSD"}:
            value = value @ value.conj().swapaxes(-1, -2) / 4 + np.eye(shape[-1])
        self.variables.append(cp.Variable(shape, value=value, **attributes))
        return self.wrap(self.variables[-1])

    def complex(self, *shape):
        return self(*shape, complex=True)

    def symmetric(self, side=3):
        return self(side, side, symmetric=True)

    def hermitian(self, side=2):
        return self(side, side, hermitian=True)

    def plain_symmetric(self, *shape):
        """A symmetric value, in a variable that is not declared so."""
        node, variable = self(*shape), self.variables[-1]
        variable.value = variable.value + variable.value.swapaxes(-1, -2) + 2 * np.eye(shape[-1])
        return node


def parameter(value, **attributes):
    return cp.Parameter(np.shape(value), value=value, **attributes)


def reductions(name, reduce, tuples=True):
    """The uses of an atom that takes an axis."""
    uses = {
        name: lambda x: reduce(x(2, 3)),
        f"{name}, axis": lambda x: reduce(x(2, 3), axis=0),
        f"{name}, keepdims": lambda x: reduce(x(2, 3), axis=1, keepdims=True),
        f"{name}, three axes": lambda x: reduce(x(2, 3, 2), axis=(2, 0) if tuples else -2),
    }
    return uses


def support_of(describe, *shape):
    def use(x):
        inner = cp.Variable(shape)
        return cp.suppfunc(inner, describe(inner))(x(*shape))

    return use


def partial_minimum(x):
    outer, inner = x(3), cp.Variable(3)
    problem = cp.Problem(cp.Minimize(cp.norm1(inner) + cp.sum_squares(outer - inner)), [inner <= 1])
    return partial_optimize(problem, [inner], solver="CLARABEL")


LINEAR = {
    "sum of shapes": lambda x: x(2, 3) + x(3) + x(2, 1) + x() + A[:2],
    "negation": lambda x: -x(3),
    "multiply": lambda x: cp.multiply(A * (A > 1), x(3)),
    "multiply, sparse": lambda x: cp.multiply(sparse.csr_array(A * (A > 1)), x(3, 3)) + A,
    "multiply, parameter": lambda x: cp.multiply(parameter(A, nonneg=True), x(3, 3)),
    "multiply, callback": lambda x: cp.CallbackParam(lambda: 2.5, nonneg=True) * x(3),
    "divide": lambda x: x(3, 3) / A[0],
    "product": lambda x: A[:2] @ x(3, 3) @ A[0],
    "product, sparse": lambda x: sparse.csr_array(A * (A > 1)) @ x(3, 2),
    "product, three axes": lambda x: STACK @ x(3, 2) + x(2, 3, 3) @ A[:, :2],
    "einsum": lambda x: cp.einsum("kij,jk->i", STACK, x(3, 2)),
    "kron": lambda x: cp.kron(A[:2, :2], x(2, 1)) + cp.kron(x(2, 2), A[:2, :1]),
    "convolve": lambda x: cp.convolve(A[0], x(4)),
    "conv": lambda x: cp.conv(A[0], x(2)),
    "index": lambda x: x(3, 3, 2)[::-2, 1, None],
    "index by arrays": lambda x: x(3, 3)[[0, 0, 2], [1, 1, 0]] + cp.sum(x(3, 3)[A > 1]),
    "reshape": lambda x: cp.reshape(x(2, 3), (3, 2), "F") + cp.reshape(x(1, 2, 3), (3, 2), "C"),
    "transpose": lambda x: cp.transpose(x(2, 3, 2), (1, 2, 0)) + x(2, 2, 3).T,
    "broadcast": lambda x: cp.broadcast_to(x(3, 1), (2, 3, 2)),
    "stacks": lambda x: cp.bmat([[x(2, 2), A[:2, :1]], [x(1, 3)]]),
    "concatenate": lambda x: cp.concatenate([x(2, 1, 2), x(2, 2, 2)], axis=1),
    "diag": lambda x: cp.diag(cp.diag(x(3, 3), 1), -1),
    "upper_tri": lambda x: cp.vec(cp.upper_tri(x(3, 3)), order="C"),
    "trace": lambda x: cp.trace(x(3, 3)) + cp.trace(A @ x(3, 3)),
    "trace, three axes": lambda x: cp.trace(x(2, 3, 3)),
    **reductions("sum", cp.sum),
    "cumsum": lambda x: cp.cumsum(x(2, 3, 2), axis=1),
    "cumsum, no axis": lambda x: cp.cumsum(x(2, 3), axis=None),
    "partial trace": lambda x: cp.partial_trace(cp.partial_transpose(x(4, 4), (2, 2)), (2, 2), 1),
    "complex, real part": lambda x: cp.real((1 + 2j) * x(3)),
    "complex, imaginary part": lambda x: cp.imag(x(3) + 2j * x(3)),
    "complex product": lambda x: cp.conj(H @ x.complex(3, 2)) / (1 + 2j),
    "complex, imaginary factors": lambda x: 1j * (2j * x(3)) + cp.trace(x.hermitian()),
    "wraps": lambda x: wraps.nonneg_wrap(x(2)) - wraps.nonpos_wrap(-x(2)),
    "matrix wraps": lambda x: sum(
        wrap(x(2, 2))
        for wrap in (
            wraps.psd_wrap,
            wraps.nsd_wrap,
            wraps.symmetric_wrap,
            wraps.hermitian_wrap,
            wraps.skew_symmetric_wrap,
        )
    ),
    "no entries": lambda x: cp.hstack([x(3)[:0], x(2)]) + cp.sum(x(2)[2:]),
}

CURVED = {
    # Entry by entry
    "abs": lambda x: cp.abs(x(2, 2, 2) - 1),
    "abs, complex": lambda x: cp.abs(x.complex(2, 2)),
    "entr": lambda x: cp.entr(x(2, 2)),
    "exp": lambda x: cp.exp(x(2, 1, 2)),
    "huber": lambda x: cp.huber(x(2, 2), parameter(0.7, nonneg=True)),
    "huber, perspective": lambda x: cp.huber(x(2, 2), 0.7, x()),
    "kl_div": lambda x: cp.kl_div(x(2, 2), x(2)),
    "kl_div, constants": lambda x: cp.kl_div(A[0] * [1, 0, 1], x(3)) + cp.kl_div(x(), A[1]),
    "rel_entr": lambda x: cp.rel_entr(x(), x(3)),
    "rel_entr, constants": lambda x: cp.rel_entr(2, x(3)) + cp.rel_entr(x(3), parameter(A[1])),
    "log": lambda x: cp.log(x(2, 2)),
    "log1p": lambda x: cp.log1p(x(3) - 1),
    "logistic": lambda x: cp.logistic(x(2, 2)),
    "maximum": lambda x: cp.maximum(x(2, 2), x(2), 0.9),
    "minimum": lambda x: cp.minimum(x(3), parameter(A)),
    "xexp": lambda x: cp.xexp(x(3, nonneg=True)),
    "loggamma": lambda x: cp.loggamma(x(2)),
    "log_normcdf": lambda x: cp.log_normcdf(x(2)),
    **{f"power {p}": lambda x, p=p: cp.power(x(2, 2), p) for p in (-1.5, 0.37, 1, 2, 3, 4, 6)},
    **{f"exact power {p}": lambda x, p=p: cp.power(x(3), p, approx=False) for p in (0.5, 2, 2.7)},
    "power 0": lambda x: cp.power(x(3), 0) + cp.abs(x(3)),
    "power of a constant": lambda x: cp.power(2, x(3)),
    # Reductions
    **reductions("max", cp.max),
    **reductions("min", cp.min),
    **reductions("norm1", cp.norm1, tuples=False),
    **reductions("norm_inf", cp.norm_inf, tuples=False),
    **reductions("log_sum_exp", cp.log_sum_exp),
    **reductions("sum_squares", cp.sum_squares),
    **reductions("length", cp.pnorm, tuples=False),
    **reductions("geo_mean", cp.geo_mean),
    **reductions("sum_largest", lambda x, **axes: cp.sum_largest(x, 1.5, **axes)),
    "max, keepdims of all": lambda x: cp.max(x(2, 2), keepdims=True),
    "length, keepdims of all": lambda x: cp.pnorm(x(2, 2), keepdims=True, approx=False),
    "length of a scalar": lambda x: cp.norm(x()) + cp.norm1(x()) + cp.max(x()),
    "cummax": lambda x: cp.cummax(x(3, 2), axis=0),
    "cummax, three axes": lambda x: cp.cummax(x(2, 3, 2), axis=1),
    "dotsort": lambda x: cp.dotsort(x(2, 3), parameter(A[0] - 1)),
    "geo_mean, weights": lambda x: cp.geo_mean(x(4), [2, 0, 1, 0.5]),
    "geo_mean, one weight": lambda x: cp.geo_mean(x(2), [0, 1]),
    "exact geo_mean": lambda x: cp.geo_mean(x(2, 5), [2, 0, 1, 0.5, 1], approx=False, axis=1),
    **{f"pnorm {p}": lambda x, p=p: cp.pnorm(x(2, 2), p) for p in (-1, 0.5, 3)},
    "exact pnorm": lambda x: cp.pnorm(x(3), 1.7, approx=False),
    "quad_over_lin": lambda x: cp.quad_over_lin(x(2, 2), x()),
    "quad_over_lin, axis": lambda x: cp.quad_over_lin(x(2, 3), x(), axis=0, keepdims=True),
    "quad_over_lin, constant": lambda x: cp.quad_over_lin(A[0], x(1)),
    "quad_form": lambda x: cp.quad_form(x(3), parameter(P, PSD=True)),
    "quad_form, concave": lambda x: cp.quad_form(x(3, 1), -sparse.csr_array(P)),
    "quad_form, singular": lambda x: cp.quad_form(x(3), np.ones((3, 3))),
    "mixed_norm": lambda x: cp.mixed_norm(x(2, 3), 2, 3),
    "spreads": lambda x: cp.std(x(2, 3), axis=1) + cp.var(x(3)) + cp.ptp(x(3)) + cp.tv(x(2, 2)),
    "tails": lambda x: cp.cvar(x(4), 0.6) + cp.inv_prod(x(2)) - cp.harmonic_mean(x(2)),
    # Reductions of complex arguments
    "norm1, complex": lambda x: cp.norm1(x.complex(2, 3), axis=1),
    "norm_inf, complex": lambda x: cp.norm_inf(x.complex(2, 3), axis=0),
    "length, complex": lambda x: cp.pnorm(x.complex(2, 3), axis=0, keepdims=True),
    "pnorm, complex": lambda x: cp.pnorm(x.complex(3), 3),
    "sum_squares, complex": lambda x: cp.sum_squares(x.complex(2, 3)),
    "sum_squares, complex, axis": lambda x: cp.sum_squares(x.complex(2, 3), axis=0),
    "quad_over_lin, complex": lambda x: cp.quad_over_lin(x.complex(2, 2), x()),
    "quad_over_lin, complex scalar": lambda x: cp.quad_over_lin(x.complex(), x()),
    "quad_form, complex": lambda x: cp.quad_form(x.complex(3), H),
    "quad_form, complex matrix": lambda x: cp.quad_form(x(3), H),
    "quad_form, complex vector": lambda x: cp.quad_form(x.complex(3), P),
    # Functions of matrices
    "normNuc": lambda x: cp.normNuc(x(2, 3)),
    "normNuc, complex": lambda x: cp.normNuc(x.complex(2, 2)),
    "normNuc, semidefinite": lambda x: cp.normNuc(x(2, 2, PSD=True)),
    "sigma_max": lambda x: cp.sigma_max(x(3, 2)),
    "sigma_max, complex": lambda x: cp.sigma_max(x.complex(2, 2)),
    "induced norms": lambda x: cp.norm(x(2, 3), 1) + cp.norm(x(2, 3), "inf"),
    "lambda_max": lambda x: cp.lambda_max(x.symmetric()),
    "lambda_max, plain": lambda x: cp.lambda_max(x.plain_symmetric(3, 3)),
    "lambda_max, three axes": lambda x: cp.lambda_max(x.plain_symmetric(2, 2, 2)),
    "lambda_min, complex": lambda x: cp.lambda_min(x.hermitian()),
    "lambda_sum_largest": lambda x: cp.lambda_sum_largest(x.symmetric(), 1.5),
    "lambda_sum_largest, complex": lambda x: cp.lambda_sum_largest(x.hermitian(3), 2),
    "lambda_sum_largest, three axes": lambda x: cp.lambda_sum_largest(
        x.plain_symmetric(2, 3, 3), 2
    ),
    "log_det": lambda x: cp.log_det(x.symmetric()),
    "log_det, plain": lambda x: cp.log_det(x.plain_symmetric(2, 2)),
    "log_det, complex": lambda x: cp.log_det(x.hermitian()),
    "matrix_frac": lambda x: cp.matrix_frac(x(2, 2), x.symmetric(2)),
    "matrix_frac, plain": lambda x: cp.matrix_frac(x(2), x.plain_symmetric(2, 2)),
    "matrix_frac, parameter": lambda x: cp.matrix_frac(x(3), parameter(P)),
    "matrix_frac, complex": lambda x: cp.matrix_frac(x.complex(2), x.hermitian()),
    "tr_inv": lambda x: cp.tr_inv(x.symmetric(2)),
    "tr_inv, plain": lambda x: cp.tr_inv(x.plain_symmetric(2, 2)),
    "von_neumann_entr": lambda x: cp.von_neumann_entr(x.symmetric(2)),
    "von_neumann_entr, quadrature": lambda x: cp.von_neumann_entr(x.symmetric(2), (1, 1)),
    "von_neumann_entr, complex": lambda x: cp.von_neumann_entr(x.hermitian()),
    "quantum_rel_entr": lambda x: cp.quantum_rel_entr(x.symmetric(2), x.symmetric(2)),
    "quantum_rel_entr, constant": lambda x: cp.quantum_rel_entr(P[:2, :2] / 3, x.symmetric(2)),
    # Atoms that hold a function, a set or a problem
    "perspective": lambda x: cp.perspective(cp.sum_squares(x(2) - 2) + 1, x(nonneg=True)),
    "perspective, concave": lambda x: cp.perspective(cp.sum(cp.log(x(2))), x(nonneg=True)),
    "perspective, power": lambda x: cp.perspective(cp.power(x(), 2.0009), x(nonneg=True)),
    "perspective, matrix": lambda x: cp.perspective(cp.lambda_max(x.symmetric(2)), x(nonneg=True)),
    "perspective, parameter": lambda x: cp.perspective(cp.exp(x() - parameter(2)), x(nonneg=True)),
    "suppfunc": support_of(lambda y: [cp.norm1(y - 0.3) <= 1], 2, 2),
    "suppfunc, exponential": support_of(lambda y: [cp.sum(cp.exp(y)) <= 3, y >= -2], 2),
    "suppfunc, power": support_of(lambda y: [cp.pnorm(y, 3, approx=False) <= 2], 2),
    "suppfunc, semidefinite": support_of(lambda y: [y >> 0, cp.trace(y) <= 1, y == y.T], 2, 2),
    "indicator": lambda x: indicator([cp.norm(x(3)) <= 3, x(2) >= 0.4]),
    "partial_optimize": partial_minimum,
}

CONSTRAINTS = {
    "Equality": lambda x: x(2, 3) == x(3) + 0.2,
    "Equality, complex": lambda x: x.complex(2, 2) == H[:2, :2],
    "Equality, three axes": lambda x: x(2, 3, 3) == parameter(STACK),
    "Inequality": lambda x: x(2, 3, 2) + 0.5 <= x(3, 1),
    "Inequality, open": lambda x: x(3) <= np.array([0.1, np.inf, 0.2]),
    "Zero": lambda x: cp.Zero(x(2, 2) - 1),
    "Zero, complex": lambda x: cp.Zero(x.complex(2) - 1j),
    "NonNeg": lambda x: cp.NonNeg(cp.sqrt(x(2, 2)) - 1.2),
    "NonPos": lambda x: cp.NonPos(x(3) - 0.5),
    "PSD": lambda x: x(3, 3) >> P / 4,
    "PSD, complex": lambda x: x.hermitian(3) >> H / 4,
    "PSD, three axes": lambda x: x(2, 3, 3) >> STACK,
    "SOC": lambda x: cp.SOC(x(), x(3)),
    "SOC, columns": lambda x: cp.SOC(x(2), x(3, 2)),
    "SOC, rows": lambda x: cp.SOC(x(2), x(2, 3), axis=1),
    "SOC, scalars": lambda x: cp.SOC(x() - 2, x()),
    "SOC, complex": lambda x: cp.SOC(x(2), x.complex(3, 2)),
    "RSOC": lambda x: cp.RSOC(x(), x(), 2 * x(3)),
    "RSOC, columns": lambda x: cp.RSOC(x(2), x(2), 2 * x(3, 2)),
    "RSOC, rows": lambda x: cp.RSOC(x(2), x(2), 2 * x(2, 3), axis=1),
    "ExpCone": lambda x: cp.ExpCone(x(), x(), x()),
    "ExpCone, matrices": lambda x: cp.ExpCone(x(2, 3), x(2, 3), x(2, 3)),
    "PowCone3D": lambda x: cp.PowCone3D(x(), x(), 3 * x(), parameter(0.3)),
    "PowCone3D, matrices": lambda x: cp.PowCone3D(x(4, 2), x(4, 2), 3 * x(4, 2), POWERS),
    "PowCone3DApprox": lambda x: PowCone3DApprox(x(2), x(2), 3 * x(2), 0.25),
    "PowConeND": lambda x: cp.PowConeND(x(4), 3 * x(), POWERS[:, 0]),
    "PowConeND, columns": lambda x: cp.PowConeND(x(4, 2), 3 * x(2), POWERS),
    "PowConeND, rows": lambda x: cp.PowConeND(x(2, 4), 3 * x(2), POWERS.T, axis=1),
    "PowConeND, two sides": lambda x: cp.PowConeND(x(2), 3 * x(), np.array([0.3, 0.7])),
    "PowConeND, odd": lambda x: cp.PowConeND(x(5), -3 * x(), np.arange(1, 6) / 15),
    "RelEntrConeQuad": lambda x: cp.RelEntrConeQuad(x(2), x(2), x(2) - 2, 2, 2),
    "OpRelEntrConeQuad": lambda x: cp.OpRelEntrConeQuad(*(x.symmetric(2) for _ in range(3)), 2, 1),
    "OpRelEntrConeQuad, complex": lambda x: cp.OpRelEntrConeQuad(
        *(x.hermitian() for _ in range(3)), 1, 1
    ),
}

ATTRIBUTES = {
    "nonneg": {"nonneg": True},
    "nonpos": {"nonpos": True},
    "pos": {"pos": True},
    "neg": {"neg": True},
    "complex": {"complex": True},
    "imag": {"imag": True},
    "symmetric": {"symmetric": True},
    "diag": {"diag": True},
    "PSD": {"PSD": True},
    "NSD": {"NSD": True},
    "hermitian": {"hermitian": True},
    "sparsity": {"sparsity": np.nonzero(A > 1)},
    "bounds": {"bounds": [-A, np.where(A > 1, np.inf, 0.1)]},
    "bounds, one side": {"bounds": [None, 0.1]},
    "bounds, parameters": {"bounds": [parameter(-0.2), 2 * parameter(A / 9)]},
    "bounds, symmetric": {"bounds": [-A / 4, A / 4], "symmetric": True},
    "bounds, sparsity": {"bounds": [-0.1, 0.1], "sparsity": np.nonzero(A > 1)},
    "complex, PSD": {"complex": True, "PSD": True},
    "nonneg, symmetric": {"nonneg": True, "symmetric": True},
    "nonneg, diag": {"nonneg": True, "diag": True},
}
INTEGER_ATTRIBUTES = ("boolean", "integer")


def switch():
    return cp.Variable(boolean=True)


# What is not convex, or not continuous. Each is an expression or a constraint.
REFUSED = {
    **{
        atom.__name__: lambda x, atom=atom: atom(x(2))
        for atom in (cp.ceil, cp.floor, cp.sign, cp.length, cp.prod, cp.cumprod, cp.one_minus_pos)
    },
    **{
        name: lambda x, name=name: getattr(cp.nlp, name)(x(2))
        for name in ("sin", "cos", "tan", "atan", "sinh", "tanh", "asinh", "atanh", "normcdf")
    },
    "atan2": lambda x: cp.nlp.atan2(x(2), x(2)),
    "condition_number": lambda x: cp.condition_number(x.symmetric()),
    "dist_ratio": lambda x: cp.dist_ratio(x(3), A[0], A[1]),
    "eye_minus_inv": lambda x: cp.eye_minus_inv(x(2, 2)),
    "gen_lambda_max": lambda x: cp.gen_lambda_max(x.symmetric(), x.symmetric()),
    "gmatmul": lambda x: cp.gmatmul(A, x(3, pos=True)),
    "pf_eigenvalue": lambda x: cp.pf_eigenvalue(x(2, 2)),
    "logic": lambda x: cp.logic.Xor(~switch(), switch() & switch(), switch() | switch()),
    "FiniteSet": lambda x: cp.FiniteSet(x(2), [1, 2]),
    # Its layout is that of whichever solver CVXPY made it for.
    "SvecPSD": lambda x: SvecPSD(x(3), 2),
}
