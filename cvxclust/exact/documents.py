"""A proof's document, of either version: its verdict, and what it is about."""

from __future__ import annotations

import hashlib
from typing import NamedTuple

import numpy as np

from cvxclust.base.errors import InputError
from cvxclust.exact.answers import answers_of, lam_of
from cvxclust.exact.checker import decide, version1
from cvxclust.exact.checker.fields import Array, Section, integers, numbers
from cvxclust.exact.checker.instance import Program
from cvxclust.exact.checker.verdict import Verdict, against
from cvxclust.exact.limits import require_provable

VERSION = 2


class Subject(NamedTuple):
    name: str
    lam: float | None
    digest: str
    answers: Array | None  # If the rows of the matrix are people's answers.
    maximise: bool = False


def subject_of(program: Program) -> Subject:
    name, answers = program.instance.get("name"), answers_of(program)
    if not (isinstance(name, str) and name.isidentifier()):
        raise InputError("its 'name' is not one word")
    return Subject(name, lam_of(program), program.digest, answers and answers.A, program.maximise)


def checked(document: Section, tol: float) -> tuple[Verdict, Subject]:
    """A claim that is looser than ``tol`` is not accepted."""
    if document["version"] == 1:
        verdict, subject = _version_1(document)
    else:
        program = Program(document["instance"])
        verdict = decide.check(program, document["claim"], document["witness"])
        subject = subject_of(program)
    verdict = against(verdict, document["results"])
    if not verdict.objection and (claimed_tol(document) or 0.0) > tol:
        objection = f"the file's tolerance is looser than the {tol!r} that was asked for"
        verdict = verdict._replace(objection=objection)
    return verdict, subject


def claimed_tol(document: Section) -> float | None:
    """None for the claim that no point is feasible."""
    if document["version"] > 1 and document["claim"].get("infeasible") is True:
        return None
    return float(numbers(document["claim"], "tol", (), 0, 1))


def is_about(document: Section, subject: Subject, program: Program) -> bool:
    """For version 1, whether it has the program's data; for later ones, the whole program."""
    if document["version"] > 1:
        return subject.digest == program.digest
    instance, shape = document["instance"], program.matrix.shape
    if tuple(instance["shape"]) != shape:
        return False
    if subject.answers is not None:
        answers = answers_of(program)
        return answers is not None and np.array_equal(answers.A, subject.answers)
    user, winner, loser, margin = (np.array(instance[key], float) for key in _COMPARISONS)
    cells = np.concatenate([user * shape[1] + winner, user * shape[1] + loser])
    return any(
        np.array_equal(K.columns, cells) and ((K.offset > 0) == (margin > 0)).all()
        for K in (term.argument for term in program.terms)
    )


_COMPARISONS = ("user", "winner", "loser", "margin")
_OF_ONE_BIT = ("mu", "hard", "b", "centre", "row_weights", "column_weights", *_COMPARISONS)
_KEYS = {"metric_clustering": ("A",), "outlier_merge": ("A", "gamma"), "one_bit": _OF_ONE_BIT}


def _version_1(document: Section) -> tuple[Verdict, Subject]:
    instance = document["instance"]
    shape, comparisons = integers(instance, "shape", (2,), 1, 2**31).tolist(), instance.get("user")
    require_provable(shape, len(comparisons) if isinstance(comparisons, list) else 0)
    verdict, name = version1.check(document), instance["formulation"]
    digest = hashlib.sha256(name.encode())
    for key in ("shape", "lam", *_KEYS[name]):
        digest.update(np.array(instance[key], "<f8").tobytes())
    answers = None if name == "one_bit" else np.array(instance["A"], float)
    return verdict, Subject(name, float(instance["lam"]), digest.hexdigest(), answers)
