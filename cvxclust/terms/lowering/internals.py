"""All that we use of CVXPY beyond its documented interface. Contract tests hold each piece."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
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
from cvxpy.atoms.affine.wraps import Wrap
from cvxpy.atoms.atom import Atom
from cvxpy.atoms.geo_mean import GeoMean, GeoMeanApprox
from cvxpy.atoms.matrix_frac import MatrixFrac
from cvxpy.atoms.perspective import PerspectiveAtom
from cvxpy.atoms.quad_form import decomp_quad
from cvxpy.atoms.suppfunc import SuppFuncAtom
from cvxpy.constraints import Equality, Inequality
from cvxpy.constraints.power import PowCone3DApprox
from cvxpy.lin_ops.lin_utils import ID_COUNTER, get_id
from cvxpy.reductions.complex2real.canonicalizers import CANON_METHODS as REAL_FORMS
from cvxpy.reductions.cone2cone.exact import PowNDConversion
from cvxpy.reductions.dcp2cone.canonicalizers import CANON_METHODS as CONE_FORMS
from cvxpy.reductions.solution import Solution
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones
from cvxpy.transforms.indicator import indicator as Indicator
from cvxpy.transforms.partial_optimize import PartialProblem
from cvxpy.utilities.solver_context import SolverInfo
from scipy.sparse import csr_array, sparray

from cvxclust.base.errors import UnsupportedError
from cvxclust.base.linalg.factors import Array

__all__ = [
    "Add",
    "Divide",
    "Equality",
    "Indicator",
    "Inequality",
    "Linear",
    "MatrixFrac",
    "Negate",
    "PartialProblem",
    "PowCone3DApprox",
    "Promote",
    "diag_mat",
    "diag_vec",
]

# Nodes are always matched by their exact type. A subclass, as ``log1p`` is of ``log``, may be
# another function.
_PLAIN_CONES = SolverInfo(
    "cvxclust", frozenset({cp.Zero, cp.NonNeg, cp.SOC, cp.ExpCone, cp.PowCone3D, cp.PSD}), False
)

INDEXING = frozenset({index, special_index})
# Each entry of their result is an entry of an argument, or zero.
REARRANGING = INDEXING | {Promote, cp.reshape, cp.transpose, cp.broadcast_to, cp.upper_tri}
REARRANGING |= {diag_mat, diag_vec, Hstack, Vstack, Concatenate}
WRAPS = frozenset(kind for kind in Wrap.__subclasses__() if kind.__module__ == Wrap.__module__)
POWERS = frozenset({cp.Power, cp.PowerApprox})
P_NORMS = frozenset({cp.Pnorm, cp.PnormApprox})
# These have a value on the edge of their domains.
_CLOSED = P_NORMS | {cp.entr, cp.xexp, GeoMean, GeoMeanApprox}


def numeric(atom: Atom, arguments: list[Array]) -> Array:
    """Return the atom's value at these arguments. It may be sparse, or a scalar."""
    return atom.numeric(arguments)


def has_numeric(atom: cp.Expression) -> bool:
    """These others are valued by solving a problem, or by setting the values of variables."""
    return type(atom) not in (SuppFuncAtom, PerspectiveAtom, PartialProblem, Indicator)


def hidden_parameters(atom: cp.Expression) -> list[cp.Parameter]:
    """Return the parameters that an atom holds outside its arguments."""
    if isinstance(atom, PerspectiveAtom):
        return [p for f in (atom.f, atom.f_recession) if f is not None for p in f.parameters()]
    if isinstance(atom, SuppFuncAtom):
        return [p for rule in atom._parent.constraints for p in rule.parameters()]
    return atom.parameters()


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
    return list(atom._domain())


def has_closed_domain(atom: Atom) -> bool:
    return exponent(atom) > 0 if type(atom) in POWERS else type(atom) in _CLOSED


def cone_form(atom: Atom) -> tuple[cp.Expression, list[cp.Constraint]] | None:
    """Return CVXPY's graph form of a nonlinear atom; for powers and p-norms, by exact cones."""
    if type(atom) in POWERS:
        atom = cp.Power(atom.args[0], exponent(atom))
    kind = cp.Pnorm if type(atom) in P_NORMS else type(atom)
    if kind not in CONE_FORMS:
        return None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* is being approximated")
        if kind is SuppFuncAtom:
            return CONE_FORMS[kind](atom, atom.args, _PLAIN_CONES)
        return CONE_FORMS[kind](atom, atom.args)


def as_small_cones(cone: cp.PowConeND) -> list[cp.Constraint]:
    """A ``PowConeND`` as cones of three entries."""
    main, others = PowNDConversion.canonicalize(cone, cone.args)
    return [main, *others]


def real_form(atom: Atom) -> cp.Expression | None:
    """A nonlinear atom of complex arguments, as one of their real and imaginary parts."""
    kind = type(atom)
    if kind not in REAL_FORMS:
        return None
    reals = [cp.real(part) if part.is_complex() else part for part in atom.args]
    imaginaries = [cp.imag(part) if part.is_complex() else None for part in atom.args]
    return REAL_FORMS[kind](atom, reals, imaginaries, {})[0]


def quadratic_root(matrix: Array | sparray) -> tuple[float, Array | sparray]:
    """s and F with ``matrix = s F F'``, for a semidefinite matrix of either sign."""
    scale, positive, negative = decomp_quad(matrix)
    return (float(scale), positive) if positive.size else (-float(scale), negative)


def linear_matrix(atom: Atom, place: int) -> sparray:
    """A linear atom's sparse matrix on one argument, in C order. Others that vary are zero."""
    plain = cp.Variable(atom.args[place].shape)
    others = (x if x.is_constant() else cp.Constant(np.zeros(x.shape)) for x in atom.args)
    result = atom.copy([plain if k == place else part for k, part in enumerate(others)])
    rule = cp.Zero(cp.vec(result, order="C"))
    data = cp.Problem(cp.Minimize(0), [rule]).get_problem_data("SCS", canon_backend="SCIPY")[0]
    columns = np.arange(plain.size).reshape(plain.shape, order="F").ravel()
    return csr_array(data["A"].tocsc()[: atom.size, columns])


def declared_entries(variable: cp.Variable) -> tuple[Array, ...] | None:
    """The places that ``sparsity=`` leaves free."""
    return variable.sparse_idx


def set_value(variable: cp.Variable, value: object) -> None:
    """As a solver does: without the setter's check that the value has the variable's attributes."""
    variable.save_value(value)


def value_of(variable: cp.Variable) -> Array | sparray | None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Reading from a sparse")
        return variable.value


def substituted(
    item: cp.Expression, swaps: Iterable[tuple[cp.Expression, cp.Expression]]
) -> cp.Expression:
    """A copy with some of its nodes replaced."""
    return item.tree_copy({id(old): new for old, new in swaps})


def renumber(items: Iterable[cp.Expression | cp.Constraint]) -> None:
    """Give unpickled objects ids of this process, in place: CVXPY knows leaves by id alone."""
    waiting, seen = list(items), set()
    while waiting:
        if id(node := waiting.pop()) in seen:
            continue
        seen.add(id(node))
        vars(node).pop("_lazy_canonical_form", None)  # It holds the old ids.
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
    problem._status, problem._value = status, value
    primal = {variable.id: variable._value for variable in problem.variables()}
    dual = {rule.id: rule.dual_value for rule in problem.constraints}
    if status not in cp.settings.SOLUTION_PRESENT:
        primal, dual = {}, {}
    problem._solution = Solution(status, value, primal, dual, attributes)
    problem._solver_stats = cp.problems.problem.SolverStats.from_dict(attributes, "CVXCLUST")


class Compiled:
    """CVXPY's own conic data for a problem, and the way to run a solver on them."""

    def __init__(self, problem: cp.Problem, solver: str) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* is being approximated")
            # The default compiler crashes on some ordinary models of a few hundred a side.
            self.data, self._chain, self._inverse = problem.get_problem_data(
                solver, solver_opts={}, canon_backend="SCIPY", ignore_dpp=True
            )
        self.problem = problem

    def run(self, data: Mapping[str, Any], options: dict[str, Any], start: dict[str, Any]) -> Any:
        return self._chain.solver.solve_via_data(dict(data), bool(start), False, options, {**start})

    def clarabel_inputs(self, options: dict[str, Any]) -> tuple[Any, Any]:
        """The cones and the settings."""
        settings = self._chain.solver.parse_solver_opts(False, options)
        return dims_to_solver_cones(self.data["dims"]), settings

    def cone_sizes(self) -> list[int]:
        """Of the blocks of rows that must be scaled alike, in order."""
        dims = self.data["dims"]
        triangles = [side * (side + 1) // 2 for side in dims.psd]
        small = [3] * (dims.exp + len(dims.p3d))
        many_sided = [len(powers) + 1 for powers in dims.pnd]
        return [*[1] * (dims.zero + dims.nonneg), *dims.soc, *triangles, *small, *many_sided]

    def unpack(self, raw: Any) -> None:
        """Leave the solver's result in the problem, its variables and its constraints."""
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.filterwarnings("ignore", "Solution may be inaccurate|Reading from a sparse")
            warnings.filterwarnings("ignore", "(?s).*infeasible or unbounded")
            self.problem.unpack_results(raw, self._chain, self._inverse)
