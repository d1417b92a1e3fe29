"""A proof's document, of any version: its verdict, and what it is about.

A document has an ``instance``, a ``claim``, a ``witness`` and, once saved, the ``results`` that its
writer found. Versions 2 and 3 list any program's terms, and differ in the scales of the claim.
Version 1 holds the data of one of the three formulations, and has a checker of its own.
"""

from __future__ import annotations

import hashlib
from typing import NamedTuple

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.exact.answers import answers_of
from cvxclust.exact.checker import decide, version1
from cvxclust.exact.checker.fields import Array, Section, integers, numbers
from cvxclust.exact.checker.instance import Program
from cvxclust.exact.checker.verdict import Verdict, against
from cvxclust.exact.limits import require_provable

_COMPARISONS = ("user", "winner", "loser", "margin")
_OF_ONE_BIT = ("mu", "hard", "b", "centre", "row_weights", "column_weights", *_COMPARISONS)
_KEYS = {"metric_clustering": ("A",), "outlier_merge": ("A", "gamma"), "one_bit": _OF_ONE_BIT}


class Subject(NamedTuple):
    """What a proof is about, for its title and its tables.

    Attributes:
        lam: The weight of the first nuclear norm, if there is one.
        answers: A, if the rows of the matrix are people's answers.
    """

    name: str
    lam: float | None
    digest: str
    answers: Array | None
    maximise: bool = False


def subject_of(program: Program) -> Subject:
    name, answers = program.instance.get("name"), answers_of(program)
    if not (isinstance(name, str) and name.isidentifier()):
        raise InputError("its 'name' is not one word")
    lam = next((float(t.rule.weights) for t in program.terms if t.atom == "Nuclear"), None)
    return Subject(name, lam, program.digest, answers and answers.A, program.maximise)


def checked(document: Section, tol: float) -> tuple[Verdict, Subject]:
    """Run the checker on a file's document. A claim that is looser than ``tol`` is not accepted."""
    if (version := int(document["version"])) == 1:
        verdict, subject = _checked_version_1(document)
    else:
        program = Program(document["instance"])
        verdict = decide.check(program, document["claim"], document["witness"], version)
        subject = subject_of(program)
    verdict = against(verdict, document["results"])
    if not verdict.objection and (claimed_tol(document) or 0.0) > tol:
        objection = f"the file's tolerance is looser than the {tol!r} that was asked for"
        verdict = verdict._replace(objection=objection)
    return verdict, subject


def claimed_tol(document: Section) -> float | None:
    """Return the claim's tolerance, or None for the claim that no point is feasible."""
    if document["version"] > 1 and document["claim"].get("infeasible") is True:
        return None
    return float(numbers(document["claim"], "tol", (), 0, 1))


def program_of(document: Section) -> Program:
    """Return the instance of a document that has been checked, as terms."""
    instance = document["instance"]
    return Program(_as_terms(instance) if document["version"] == 1 else instance)


def _checked_version_1(document: Section) -> tuple[Verdict, Subject]:
    """Return the verdict on a version 1 document, and the formulation that it is about."""
    instance = document["instance"]
    shape, comparisons = integers(instance, "shape", (2,), 1, 2**31).tolist(), instance.get("user")
    require_provable(shape, len(comparisons) if isinstance(comparisons, list) else 0)
    verdict, name = version1.check(document), instance["formulation"]
    digest = hashlib.sha256(name.encode())
    for key in ("shape", "lam", *_KEYS[name]):
        digest.update(np.array(instance[key], "<f8").tobytes())
    answers = None if name == "one_bit" else np.array(instance["A"], float)
    return verdict, Subject(name, float(instance["lam"]), digest.hexdigest(), answers)


def _as_terms(instance: Section) -> Section:
    """Return a version 1 instance with the terms that its formulation lists today."""
    name, lam = instance["formulation"], float(instance["lam"])
    data = {key: np.array(instance[key], float) for key in _KEYS[name]}
    shape = tuple(map(int, instance["shape"]))
    cells = np.arange(shape[0] * shape[1]).reshape(shape)
    if name == "one_bit":
        return _one_bit_terms(data, lam, cells)
    L, size = _entries(cells), cells.size
    terms = {"Y": L | {"atom": "Nuclear", "weight": lam, "ridge": 0.0}} if lam else {}
    box = {"atom": "Box", "lower": -1.0, "upper": 1.0}
    gamma = data.get("gamma", np.full(shape[0], np.inf))
    separable, count = np.isfinite(gamma), 1 + np.isfinite(gamma).any()
    terms["box"] = _entries(*(cells + k * size for k in range(count))) | box
    if separable.any():
        norms = {"atom": "RowNorms", "weight": gamma[separable, None]}
        terms["rows"] = _entries(size + cells[separable]) | norms
    if separable.any() and not separable.all():
        terms["merged"] = _entries(size + cells[~separable]) | box | {"lower": 0.0, "upper": 0.0}
    cost = np.tile(-data["A"].ravel(), count)
    return {"variables": [size] * count, "cost": cost, "constant": 0.0, "matrix": L, "terms": terms}


def _one_bit_terms(data: dict[str, Array], lam: float, cells: Array) -> Section:
    """Return the data of a version 1 one-bit proof as an instance of today's format."""
    by_row, by_column, centre = data["row_weights"], data["column_weights"], data["centre"]
    weighted = _entries(cells) | {
        "weights": np.outer(by_row, by_column).ravel(),
        "offset": np.outer(-by_row, by_column * centre),
    }
    user, winner, loser = (data[key].astype(int) for key in ("user", "winner", "loser"))
    shortfall = _entries(cells[user, winner], cells[user, loser]) | {
        "weights": np.repeat([-1.0, 1.0], len(user)),
        "offset": data["margin"],
    }
    hard, soft = (
        {"atom": "Box", "lower": -np.inf, "upper": 0},
        {"atom": "SquaredHinge", "weight": 1},
    )
    terms = {
        "G": weighted | {"atom": "Nuclear", "weight": lam, "ridge": float(data["mu"])},
        "y": shortfall | (hard if data["hard"] else soft),
    }
    if np.isfinite(half := float(data["b"])):
        sides = np.broadcast_to(centre, cells.shape)
        terms["S"] = _entries(cells) | {"atom": "Box", "lower": sides - half, "upper": sides + half}
    return {"variables": [cells.size], "cost": 0, "constant": 0, "matrix": weighted, "terms": terms}


def _entries(*addends: Array) -> dict[str, object]:
    """Return the map to the sum of x's entries at these arrays of places."""
    rows = np.tile(np.arange(addends[0].size), len(addends))
    columns = np.concatenate(addends, axis=None)
    return {"shape": addends[0].shape, "offset": 0, "rows": rows, "columns": columns, "weights": 1}
