"""A formulation without its nuclear norm, as a program whose x opens with the norm's argument T.

Any formulation's CVXPY statement can be compiled to this. Two are written out instead, because
compiling their box and weights would take longer than the solve.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array
from cvxclust.formulations.base import Formulation, Statement
from cvxclust.formulations.metric import MetricClustering
from cvxclust.formulations.one_bit import OneBit
from cvxclust.terms.bridge.compiler import Compiled
from cvxclust.terms.bridge.program import Program
from cvxclust.terms.bridge.summands import split_objective


class Core(NamedTuple):
    """The formulation's variables, one after another, are ``scale * x[first:...] + shift``."""

    program: Program
    lower: Array  # T's box
    upper: Array
    duals: Callable[[Array, Array], Mapping[str, Any]]  # The statement's, from z and the box's.
    first: int = 0
    scale: Array | None = None
    shift: Array | None = None


def core_of(
    formulation: Formulation, variables: Mapping[str, cp.Variable], statement: Statement
) -> Core:
    if type(formulation) is MetricClustering:
        return _metric(formulation)
    if type(formulation) is OneBit:
        return _one_bit(formulation)
    return _compiled(variables, statement)


def _compiled(variables: Mapping[str, cp.Variable], statement: Statement) -> Core:
    _, argument, rest = split_objective(statement.objective)
    shared, constraints, first = dict(variables), dict(statement.constraints), 0
    if argument is not next(iter(variables.values())):
        matrix, first = cp.Variable(argument.shape), argument.size
        shared, constraints["argument"] = {"argument": matrix, **shared}, matrix == argument
    compiled, edge = Compiled(shared, constraints, [rest]), np.full(argument.size, np.inf)
    return Core(compiled.program, -edge, edge, lambda z, _: compiled.duals(z), first)


def _metric(form: MetricClustering) -> Core:
    ones = np.ones(form.answers.size)
    program = Program.without_rows(np.zeros(len(ones)), -ones * form.answers.ravel())
    return Core(program, -ones, ones, lambda _, box: _edges(box.reshape(form.shape)))


def _one_bit(form: OneBit) -> Core:
    """``Z = T / w``. The soft form's rows are ``g - B Z <= t``, at a cost of ``t^2 / 2``."""
    weights, count = form.scaling.weights().ravel(), len(form.comparisons)
    program = Program.without_rows(np.full(len(weights), form.mu), np.zeros(len(weights)))
    rows = form.comparisons.sparse()
    rows = sparse.csr_array(
        (-rows.data / weights[rows.indices], rows.indices, rows.indptr), rows.shape
    )
    program = program.with_rows(rows, -form.margins, least=0.0)
    if not form.hard:
        program = program.with_slacks(np.arange(count), np.ones(count))
    edge = weights * (math.inf if form.eta is None else form.eta / 2)

    def duals(z: Array, box: Array) -> dict[str, Array]:
        return {"comparisons": z[:count], **_edges((box * weights).reshape(form.shape))}

    centre = np.tile(form.scaling.centre, form.shape[0])
    return Core(program, -edge, edge, duals, 0, 1 / weights, centre)


def _edges(box: Array) -> dict[str, Array]:
    return {"upper": np.maximum(box, 0.0), "lower": np.maximum(-box, 0.0)}
