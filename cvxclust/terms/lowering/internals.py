"""All that we use of CVXPY beyond its documented interface. Contract tests hold each piece."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression as Add
from cvxpy.atoms.affine.affine_atom import AffAtom as Linear
from cvxpy.atoms.affine.binary_operators import DivExpression as Divide
from cvxpy.atoms.affine.concatenate import Concatenate
from cvxpy.atoms.affine.diag import diag_mat, diag_vec
from cvxpy.atoms.affine.hstack import Hstack
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.unary_operators import NegExpression as Negate
from cvxpy.atoms.affine.vstack import Vstack
from cvxpy.atoms.affine.wraps import Wrap, symmetric_wrap
from cvxpy.atoms.atom import Atom
from cvxpy.atoms.elementwise.elementwise import Elementwise
from cvxpy.atoms.elementwise.huber import HuberPerspectiveAtom
from cvxpy.atoms.geo_mean import GeoMean, GeoMeanApprox
from cvxpy.atoms.matrix_frac import MatrixFrac
from cvxpy.atoms.perspective import PerspectiveAtom
from cvxpy.atoms.quad_form import decomp_quad
from cvxpy.atoms.suppfunc import SuppFuncAtom
from cvxpy.constraints import Equality, Inequality
from cvxpy.constraints.power import PowCone3DApprox
from cvxpy.lin_ops.lin_utils import ID_COUNTER, get_id
from cvxpy.reductions.complex2real.canonicalizers import CANON_METHODS as REAL_FORMS
from cvxpy.reductions.cone2cone.approx import ApproxCone2Cone
from cvxpy.reductions.dcp2cone.canonicalizers import CANON_METHODS as CONE_FORMS
from cvxpy.reductions.solution import Solution
from cvxpy.transforms.indicator import indicator as Indicator
from cvxpy.transforms.partial_optimize import PartialProblem
from cvxpy.transforms.suppfunc import SuppFunc
from cvxpy.utilities.solver_context import SolverInfo
from scipy.sparse import csr_array, issparse, sparray

from cvxclust.base.errors import UnsupportedError
from cvxclust.base.linalg.factors import Array

__all__ = [
    "Add",
    "Atom",
    "Divide",
    "Elementwise",
    "Equality",
    "HuberPerspectiveAtom",
    "Indicator",
    "Inequality",
    "Linear",
    "MatrixFrac",
    "Negate",
    "PartialProblem",
    "PerspectiveAtom",
    "PowCone3DApprox",
    "Promote",
    "SuppFuncAtom",
    "diag_mat",
    "diag_vec",
    "special_index",
    "symmetric_wrap",
]

# Nodes are always matched by their exact type. A subclass, as ``log1p`` is of ``log``, may be
# another function.
_PLAIN_CONES = SolverInfo(
    "cvxclust", frozenset({cp.Zero, cp.NonNeg, cp.SOC, cp.ExpCone, cp.PowCone3D, cp.PSD}), False
)

INDEXING = frozenset({index, special_index})
# Each entry of the result of these is an entry of an argument, or zero. For those that are
# ``MOVING``, a formula says which.
MOVING = frozenset({Promote, cp.reshape, cp.transpose, cp.broadcast_to, diag_mat, diag_vec})
REARRANGING = INDEXING | MOVING | {cp.upper_tri, Hstack, Vstack, Concatenate}
# These give the right value for a sparse argument, and keep it sparse.
ON_SPARSE = frozenset({Negate, cp.multiply, cp.MulExpression, cp.transpose, cp.Sum})
WRAPS = frozenset(kind for kind in Wrap.__subclasses__() if kind.__module__ == Wrap.__module__)
POWERS = frozenset({cp.Power, cp.PowerApprox})
P_NORMS = frozenset({cp.Pnorm, cp.PnormApprox})
# Each entry of the result of these is one function of the same entry of their arguments.
BY_ENTRY = POWERS | {Add, Negate, Divide, cp.multiply, cp.abs, cp.entr, cp.exp, cp.HuberAtom}
BY_ENTRY |= {cp.kl_div, cp.log, cp.log1p, cp.logistic, cp.maximum, cp.minimum, cp.rel_entr}
# These need a symmetric matrix.
OF_SYMMETRIC = frozenset({cp.lambda_max, cp.lambda_sum_largest, cp.log_det, cp.tr_inv, MatrixFrac})
OF_SYMMETRIC |= {cp.von_neumann_entr, cp.quantum_rel_entr}
# These have a value on the edge of their domains.
_CLOSED = P_NORMS | {cp.entr, cp.xexp, GeoMean, GeoMeanApprox}
# What sets apart two linear nodes of one class and one shape, other than an index's key.
_SETTINGS = {cp.reshape: "order", cp.transpose: "axes", cp.Sum: "axis", Concatenate: "axis"}
_SETTINGS |= {diag_mat: "k", diag_vec: "k"}


def numeric(atom: Atom, arguments: list[Array]) -> Any:
    """Return the atom's value at these arguments. It may be sparse, or a scalar."""
    if type(atom) is cp.transpose and issparse(arguments[0]) and atom.ndim == 2:
        is_turned = atom.axes is None or atom.axes[0] % 2 == 1  # CVXPY would make it dense.
        return arguments[0].T if is_turned else arguments[0]
    return atom.numeric(arguments)


def indexed(nodes: Sequence[Atom], array: Array) -> list[Array]:
    """Return what each of these ``INDEXING`` nodes, of one class, takes of the array."""
    numeric, arguments = type(nodes[0]).numeric, [array]
    return [numeric(node, arguments) for node in nodes]


def has_numeric(atom: cp.Expression) -> bool:
    """Can the atom be evaluated from its arguments' values alone?

    The others are valued by solving a problem, or by setting the values of variables.
    """
    return type(atom) not in (SuppFuncAtom, PerspectiveAtom, PartialProblem, Indicator)


def has_expressions(node: cp.Expression) -> bool:
    """Are the node's arguments expressions, rather than constraints or a problem?"""
    return type(node) not in (PartialProblem, Indicator)


def hidden_parameters(atom: cp.Expression) -> list[cp.Parameter]:
    """Return the parameters in an atom's settings, such as the width of a Huber loss."""
    settings = (item for item in atom.get_data() or () if isinstance(item, cp.Expression))
    return [parameter for item in settings for parameter in item.parameters()]


def have_the_same_settings(nodes: Sequence[cp.Expression]) -> bool:
    """Do these linear nodes, of one class and with the same shapes, act alike but for a key?"""
    name = _SETTINGS.get(type(nodes[0]))
    return name is None or all(getattr(node, name) == getattr(nodes[0], name) for node in nodes)


def copied(node: cp.Expression, args: list[cp.Expression]) -> cp.Expression:
    """Return the node on other arguments. The user has been told once if it is deprecated."""
    with warnings.catch_warnings(action="ignore"):
        return node.copy(args)


def exponent(power: cp.Power) -> float:
    """Return the exponent as it was written, and not the fraction that CVXPY's cones use."""
    written = float(power.p.value)
    if power.p_used in (0, 1) and written != power.p_used:
        raise UnsupportedError(
            f"CVXPY takes the exponent {written!r} for {power.p_used}, so its rules do not show "
            "that the problem is convex. Use cp.power(x, p, approx=False)."
        )
    return written


def is_length(node: cp.Expression) -> bool:
    """Is it a Euclidean norm?"""
    return type(node) in P_NORMS and node.p == 2


def own_domain(atom: Atom) -> list[cp.Constraint]:
    """Return what the atom asks of its arguments, without what they ask of theirs."""
    if type(atom) in POWERS:  # Its own answer differs between 2 and 2.0.
        p = exponent(atom)
        even = p > 1 and (np.log2(p) % 1 if type(atom) is cp.PowerApprox else p % 2) == 0
        return [] if even or p in (0, 1) else [atom.args[0] >= 0]
    if type(atom) is HuberPerspectiveAtom:  # CVXPY leaves out these three.
        return [atom.args[1] >= 0]
    if type(atom) in (cp.tr_inv, MatrixFrac):
        return [*atom._domain(), atom.args[-1] == atom.args[-1].H]
    return list(atom._domain())


def has_closed_domain(atom: Atom) -> bool:
    return exponent(atom) > 0 if type(atom) in POWERS else type(atom) in _CLOSED


def without_approximation(atom: Atom) -> cp.Expression:
    """Return an atom of the same value whose cones in CVXPY are exact; or else the atom itself."""
    if type(atom) is cp.PowerApprox:
        return cp.Power(atom.args[0], exponent(atom))
    if type(atom) is cp.von_neumann_entr:
        return cp.von_neumann_entr(atom.args[0])
    return atom


def cone_form(atom: Atom) -> tuple[cp.Expression, list[cp.Constraint]] | None:
    """Return CVXPY's graph form of a curved atom, by exact cones; or None if it has none."""
    atom = without_approximation(atom)
    kind = cp.Pnorm if type(atom) in P_NORMS else type(atom)
    if kind not in CONE_FORMS:
        return None
    with warnings.catch_warnings(action="ignore"):
        context = _PLAIN_CONES if kind is SuppFuncAtom else None
        value, cones = CONE_FORMS[kind](atom, atom.args, context)
    if kind is cp.tr_inv and not (matrix := atom.args[0]).is_symmetric():
        cones.append(cp.upper_tri(matrix) == cp.upper_tri(matrix.T))  # It has no value otherwise.
    return value, cones


def quadrature_cones(rule: cp.Constraint, args: list[cp.Expression]) -> list[cp.Constraint]:
    """Return the cones that define a relative-entropy constraint, on these real arguments."""
    with warnings.catch_warnings(action="ignore"):
        plain = rule.copy(args)
        lead, others = ApproxCone2Cone.CANON_METHODS[type(rule)](plain, plain.args)
    return [lead, *others]


def described_set(atom: SuppFuncAtom) -> list[cp.Constraint]:
    """Return the constraints of the set whose support function this is."""
    return atom._parent.constraints


def with_described_set(atom: SuppFuncAtom, rules: list[cp.Constraint]) -> SuppFuncAtom:
    return SuppFunc(atom._parent.x, rules)(atom.args[0])


def real_form(atom: Atom) -> cp.Expression | None:
    """Return CVXPY's form of a complex atom in real and imaginary parts, or None if it has none."""
    kind = type(atom)
    if kind not in REAL_FORMS:
        return None
    reals = [cp.real(part) if part.is_complex() else part for part in atom.args]
    imaginaries = [cp.imag(part) if part.is_complex() else None for part in atom.args]
    return REAL_FORMS[kind](atom, reals, imaginaries, {})[0]


def quadratic_root(matrix: Array | sparray) -> tuple[float, Array | sparray]:
    """Return s and F with ``matrix = s F F'``, for a semidefinite matrix of either sign."""
    scale, positive, negative = decomp_quad(matrix)
    return (float(scale), positive) if positive.size else (-float(scale), negative)


def linear_matrix(atom: Atom, place: int) -> sparray:
    """Return a linear atom's sparse matrix on one argument, in C order.

    Its other arguments are taken as zero, unless they are constant.
    """
    plain = cp.Variable(atom.args[place].shape)
    others = (x if x.is_constant() else cp.Constant(np.zeros(x.shape)) for x in atom.args)
    result = copied(atom, [plain if k == place else part for k, part in enumerate(others)])
    rule = cp.Zero(cp.vec(result, order="C"))
    data = cp.Problem(cp.Minimize(0), [rule]).get_problem_data("SCS", canon_backend="SCIPY")[0]
    columns = np.arange(plain.size).reshape(plain.shape, order="F").ravel()
    return csr_array(data["A"].tocsc()[: atom.size, columns])


def declared_entries(variable: cp.Variable) -> tuple[Array, ...] | None:
    """Return the indices of the entries that ``sparsity=`` leaves free."""
    return variable.sparse_idx


def set_value(variable: cp.Variable, value: object) -> None:
    """Set a value as a solver does, with no check that it has the variable's attributes."""
    variable.save_value(value)


def value_of(variable: cp.Expression) -> Any:
    """Return the value: an array, a sparse array, a number, or None if it has none."""
    if getattr(variable, "sparse_idx", None) is None:
        return variable.value
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Reading from a sparse")
        return variable.value


def substituted(
    item: cp.Expression, swaps: Iterable[tuple[cp.Expression, cp.Expression]]
) -> cp.Expression:
    """Return a copy of the expression, with some of its nodes replaced."""
    return item.tree_copy({id(old): new for old, new in swaps})


def renumber(items: Iterable[cp.Expression | cp.Constraint]) -> None:
    """Give unpickled objects ids of this process, in place: CVXPY knows leaves by id alone."""
    waiting, seen = list(items), set()
    while waiting:
        if id(node := waiting.pop()) in seen:
            continue
        seen.add(id(node))
        node.__dict__.pop("_lazy_canonical_form", None)  # It holds the old ids.
        waiting += [*node.args, *node.parameters()]
        if isinstance(node, cp.Constraint):
            node.constr_id, waiting = get_id(), waiting + node.dual_variables
        elif isinstance(node, cp.Variable | cp.Parameter):
            node.id = get_id()


def reserve_ids(through: int) -> None:
    """Give no new object an id up to this one, which objects from another process may have."""
    ID_COUNTER.count = max(ID_COUNTER.count, through + 1)


def report(problem: cp.Problem, status: str, value: float, stats: Mapping[str, Any]) -> None:
    """Set what CVXPY's own solve sets, but for the variables and the duals.

    ``unpack`` would evaluate the objective again, at the cost of a decomposition.
    """
    names = {"seconds": cp.settings.SOLVE_TIME, "iterations": cp.settings.NUM_ITERS}
    attributes = {names.get(key, cp.settings.EXTRA_STATS): x for key, x in stats.items()}
    primal = {variable.id: variable._value for variable in _variables(problem)}
    dual = {rule.id: rule.dual_value for rule in problem.constraints}
    if status not in cp.settings.SOLUTION_PRESENT:
        primal, dual = {}, {}
    problem.__dict__.update(
        _status=status,
        _value=value,
        _solution=Solution(status, value, primal, dual, attributes),
        _solver_stats=cp.problems.problem.SolverStats.from_dict(attributes, "CVXCLUST"),
    )


def _variables(problem: cp.Problem) -> list[cp.Variable]:
    """Return the problem's variables, with repeats.

    CVXPY's own list is merged anew at each node, which is slow.
    """
    found: list[cp.Variable] = []
    waiting, seen = [problem.objective, *problem.constraints], set()
    while waiting:
        node = waiting.pop()
        if not node.args or type(node) is PartialProblem:
            found += node.variables() if type(node) is not cp.Constant else ()
        elif id(node) not in seen:
            seen.add(id(node))
            waiting += node.args
    return found
