"""The boxes on single entries of x, gathered from whichever terms state them."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.terms.atoms import Box
from cvxclust.terms.form.program import Program, Term


def is_bound(term: Term) -> bool:
    """A box on single entries. One that a row of zeros breaks is left to be found infeasible."""
    if not isinstance(box := term.atom, Box) or (entries := term.argument.entries) is None:
        return False
    if np.all(entries.weights != 0):
        return True
    zeros = np.broadcast_to(entries.weights, entries.rows).reshape(term.argument.shape) == 0
    offset = term.argument.offset
    return not (zeros & ((offset < box.lower) | (offset > box.upper))).any()


class Bounds:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.terms = [term for term in program.terms if is_bound(term)]

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        """The tightest lower and upper bound of each entry of x."""
        lower, upper = np.full(self.program.width, -np.inf), np.full(self.program.width, np.inf)
        for term in self.terms:
            (low, high), columns = _ends(term), _entries(term).columns
            if _entries(term).distinct and np.all(_entries(term).weights != 0):
                lower[columns] = np.maximum(lower[columns], low)
                upper[columns] = np.minimum(upper[columns], high)
            else:
                np.maximum.at(lower, _entries(term).indices, low)
                np.minimum.at(upper, _entries(term).indices, high)
        return lower, upper

    @cached_property
    def boxed(self) -> Array:
        """For each variable: has every entry two finite bounds?"""
        if (only := self._only) is not None:
            span, starts = _entries(only).columns, self.program.starts
            inside = (starts >= span.start) & (starts + self.program.counts <= span.stop)
            return inside & only.atom.is_bounded  # type: ignore[attr-defined]
        if not self.terms:
            return np.zeros(len(self.program.blocks), dtype=bool)
        return self.program.by_block(np.isfinite(self.ends[1] - self.ends[0]), np.logical_and)

    def crossed(self, sizes: Array) -> dict[str, Array] | None:
        """Multipliers for the lower bound that is furthest above an upper one, if any is."""
        if not (self.terms and (self.ends[0] > self.ends[1]).any()):
            return None
        unit = np.zeros(len(sizes))
        unit[np.argmax((self.ends[0] - self.ends[1]) / sizes)] = 1.0
        below, above = self.multipliers(unit.copy()), self.multipliers(-unit)
        return {name: below[name] + above[name] for name in below}

    def multipliers(self, slope: Array, *, spend: bool = False) -> dict[str, Array]:
        """The duals that cancel as much of ``slope`` as they can, which is done to it in place.

        With ``spend``, a dual may take over its memory instead.
        """
        if (only := self._only) is not None:
            columns = _entries(only).columns
            y = np.negative(slope[columns], out=slope[columns] if spend else None)
            y = only.atom.admit(y.reshape(only.argument.shape))
            if not spend:
                slope[columns] += y.ravel()
            return {only.name: y}
        duals = {}
        for term, (least, most) in zip(self.terms, self._reaches, strict=True):
            entries = _entries(term)
            taken = np.clip(-slope[entries.columns], least, most)
            if not entries.distinct:
                sharers = np.bincount(entries.indices, taken != 0)
                taken /= np.maximum(sharers, 1)[entries.indices]
            if not entries.unweighted:
                np.divide(taken, entries.weights, out=taken, where=taken != 0)
            entries.add_adjoint(taken, slope)
            duals[term.name] = taken.reshape(term.argument.shape)
        return duals

    @cached_property
    def _only(self) -> Term | None:
        """The one term, if it is a plain box on whole variables: that needs no arrays."""
        if len(self.terms) != 1:
            return None
        entries = _entries(self.terms[0])
        return self.terms[0] if isinstance(entries.columns, slice) and entries.unweighted else None

    @cached_property
    def _reaches(self) -> list[tuple[Array, Array]]:
        """For each term's rows, the range of slope that they take: only the tightest take any."""
        reaches = []
        for term in self.terms:
            columns = _entries(term).columns
            low, high = (
                np.where(np.isfinite(own) & (own == tightest[columns]), far, 0.0)
                for own, tightest, far in zip(
                    _ends(term), self.ends, (-np.inf, np.inf), strict=True
                )
            )
            reaches.append((low, high))
        return reaches


def _entries(term: Term) -> Any:
    return term.argument.entries


def _ends(term: Term) -> tuple[Any, Any]:
    """Each row's bounds on its own entry of x."""
    box: Any = term.atom
    weights, shape = _entries(term).weights, term.argument.shape
    sides = (np.asarray(side - term.argument.offset) for side in (box.lower, box.upper))
    low, high = (np.broadcast_to(side, shape).ravel() if side.shape else side for side in sides)
    if isinstance(weights, float) and weights:
        return (low / weights, high / weights) if weights > 0 else (high / weights, low / weights)
    with np.errstate(divide="ignore", invalid="ignore"):
        low, high = low / weights, high / weights
    low, high = np.where(weights > 0, low, high), np.where(weights > 0, high, low)
    return np.where(weights == 0, -math.inf, low), np.where(weights == 0, math.inf, high)
