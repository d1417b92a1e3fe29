"""From a solver's dual to candidates that may be exactly feasible. The checker has the last word.

A dual gives a bound only if its residual ``c + sum_k K_k' y_k`` is exactly zero, and each y_k is in
the domain of its conjugate. A candidate is made in two steps:

1. The dual is moved a little way inside those domains (``inward.py``).
2. Its residual is cancelled. Where some term has a row that reads one variable alone, that term
   *absorbs* the variable's residual, and the checker does that itself. The residual of the other
   variables is cancelled here, by rational corrections (``elimination.py``).
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from cvxclust.base.linalg.factors import Array
from cvxclust.exact import elimination, inward
from cvxclust.exact.checker import instance
from cvxclust.exact.checker.balls import balls
from cvxclust.exact.checker.fields import Section
from cvxclust.exact.elimination import Coefficients
from cvxclust.exact.faces import Face
from cvxclust.exact.hints import dual_hints, on_grid
from cvxclust.exact.limits import most_bits
from cvxclust.terms.atoms.base import ROUNDING, largest_by_part
from cvxclust.terms.form.program import Program, Term
from cvxclust.terms.form.units import Units

Dual = Mapping[str, Array]
CLOSE = 1 / 50  # Of the margin. An entry that is this near to an end of its interval is put on it.
NOISE = 1e-7  # Of the largest dual. What polishing leaves of one that should be zero is smaller.
OF_A_CURVED_DOMAIN = 1e-3  # How free such a dual is to move, beside one with no limits.


class Duals:
    """The candidates for one program of the solver's, with or without the cost.

    Attributes:
        stated: The checker's version of each of that program's terms, by name.
        absorbers: The terms that may absorb a residual, those with the least strict domains first.
    """

    def __init__(
        self,
        program: Program,
        units: Units,
        stated: Sequence[instance.Term],
        faces: Sequence[Face] = (),
    ) -> None:
        self.program = program
        self.units = units
        self.stated = {term.name: term for term in stated}
        names = {term.name for term in program.terms}  # A cone that is stated twice has one dual.
        self.faces = [face for face in faces if face.cone.name in names]
        self.most_bits = most_bits(program.width + sum(t.argument.size for t in stated))
        able = (term for term in program.terms if term.atom.dual_row_sums is None)
        self.absorbers = sorted(able, key=lambda t: (self._strictness(t), t.atom.box is None))

    def near(
        self, dual: Dual, anchor: Dual | None = None, split: bool = False
    ) -> Iterator[Section]:
        """Yield the dual almost as it is, and then duals that are ever further inside.

        An ``anchor`` is a dual with no residual that is strictly inside the norms' balls. The first
        candidate is moved towards it by just more than rounding. ``split`` goes to ``dual_hints``.
        """
        first = dual = self._with_zeros(dual)
        if anchor is not None:
            shares = [_rounding_share(t) for t in self.program.terms if self._is_curved(t)]
            share, anchor = max(shares, default=0.0), self._with_zeros(anchor)
            first = {name: y + share * (anchor[name] - y) for name, y in dual.items()}
        yield self.exact(first, 0.0, split)
        if self.program.terms:
            for closeness, inside in self._inside(dual):
                yield self.exact(inside, closeness, split)
            yield self.exact(self._without_noise(dual), 0.0, split)

    def exact(self, dual: Dual, closeness: float = 0.0, split: bool = False) -> Section:
        """Return the dual's section, with no residual on the variables that no term absorbs."""
        terms, dual, freedom = self.program.terms, dict(self._with_zeros(dual)), {}
        for term in terms:
            dual[term.name], freedom[term.name] = self._snapped(term, dual[term.name], closeness)
        absorbers, is_absorbed = self._absorbing(freedom)

        flat = np.concatenate([np.zeros(0), *(dual[term.name].ravel() for term in terms)])
        rest = elimination.Corrections()
        if terms and not is_absorbed.all():
            rest = elimination.absorbed(flat, self._corrections(flat, ~is_absorbed, freedom))
        if (denominator := elimination.common_denominator(rest)).bit_length() > self.most_bits:
            rest, denominator = {}, 1

        # If the first absorber has no limits, the checker finds its whole dual from the residual.
        derived = [t for t in absorbers[:1] if self._map(t).is_diagonal and not self._strictness(t)]
        sections = {}
        for term, span in zip(terms, self._spans(), strict=True):
            y, own = flat[span.start : span.stop], elimination.written(rest, denominator, span)
            dual[term.name] = y.reshape(term.argument.shape)
            if term not in derived and (own or y.any()):
                sections[term.name] = {"y": y, **own}
        return {
            "duals": sections,
            "sinks": [term.name for term in absorbers],
            "denominator": f"{denominator:x}",
            **self._hints(dual, split),
        }

    def _without_noise(self, dual: Dual) -> Dual:
        """Return the dual with its tiny parts at zero.

        Along a direction in which x is free, some duals can only be zero, and have no inside.
        """
        worths = {t.name: self._worths(t, dual[t.name]) for t in self.program.terms}
        least = NOISE * max(worth.max() for worth in worths.values())
        return {name: y * (worths[name] > least) for name, y in dual.items()}

    def _worths(self, term: Term, y: Array) -> Array:
        """Return what each part of a dual is worth, at the typical size of its rows."""
        return largest_by_part(term.atom.splits, np.abs(y) * inward.row_sizes(term, self.units))

    def _hints(self, dual: Dual, split: bool) -> Section:
        faces = {face.cone.name: face.dual_section(dual[face.cone.name]) for face in self.faces}
        others = (self.stated[name] for name in dual if name not in faces)
        hints = dual_hints(others, dual, split) | {name: own[1] for name, own in faces.items()}
        sections = {name: own[0] for name, own in faces.items()}
        return {"hints": hints, "faces": sections} if faces else {"hints": hints}

    def _absorbing(self, freedom: Mapping[str, Array]) -> tuple[list[Term], Array]:
        """Return the absorbers that are needed, and the variables whose residual they can take."""
        needed, is_absorbed = [], np.zeros(self.program.width, bool)
        for term in self.absorbers:
            K = self._map(term)
            if not is_absorbed[K.columns[K.lone]].all():
                is_absorbed[K.columns[K.lone[freedom[term.name][K.rows[K.lone]] > 0]]] = True
                needed.append(term)
        return needed, is_absorbed

    def _inside(self, dual: Dual) -> Iterator[tuple[float, Dual]]:
        """The equations are a zero residual, and the row sums that some atoms ask for."""
        terms, width = self.program.terms, self.program.width
        rows = [inward.row_sizes(term, self.units) for term in terms]
        # Each dual's typical size is this worth over the size of its row.
        worth = max(self._worths(term, dual[term.name]).max() for term in terms) or 1.0
        cost = np.zeros(width) if self.program.cost is None else self.program.cost
        pieces, equations, sides = [], [self._adjoint()], [-1.0 * cost]
        for term, row, span in zip(terms, rows, self._spans(), strict=True):
            K, sizes, interval = self._map(term), worth / row, self.stated[term.name].rule.interval
            if self._is_curved(term):
                project = inward.curved(term.atom, sizes, dual=True)
            else:
                project = inward.anywhere if interval is None else inward.interval(*interval, sizes)
            pieces.append(inward.Piece(dual[term.name], sizes, project))
            if (row_sums := term.atom.dual_row_sums) is not None:
                numbered = sum(map(len, sides)) + np.arange(K.size) // K.shape[1]
                equations.append(Coefficients(numbered, np.array(span), np.ones(K.size)))
                sides.append(np.broadcast_to(row_sums, (K.shape[0], 1)).ravel())
        joined = Coefficients.joined(equations)
        for margin, flat in inward.inward(joined, np.concatenate(sides), pieces):
            parts = zip(terms, self._spans(), strict=True)
            found = {t.name: flat[s.start : s.stop].reshape(t.argument.shape) for t, s in parts}
            yield CLOSE * margin * worth, found

    def _snapped(self, term: Term, y: Array, closeness: float) -> tuple[Array, Array]:
        """Return y inside its interval, and on any end that is this close; and its freedom.

        The freedom says, from 0 to 1, how far each entry can move without leaving its domain.
        """
        if (interval := self.stated[term.name].rule.interval) is None:
            freedom = OF_A_CURVED_DOMAIN if self._is_curved(term) else 1.0
            is_at_tip = self._is_curved(term) and term.atom.constrains and not y.any()
            return on_grid(y) if term.atom.spectral else y, np.full(
                y.size, freedom * (not is_at_tip)
            )
        if not self._strictness(term):
            return y, np.ones(y.size)
        lower, upper = interval
        close = closeness and closeness / inward.row_sizes(term, self.units)
        y = np.where(y < lower + close, lower, np.where(y > upper - close, upper, y))
        if (row_sums := term.atom.dual_row_sums) is not None:
            return _with_exact_sums(y, row_sums), np.zeros(y.size)
        distance = np.minimum(y - lower, upper - y).ravel()
        shares = np.clip(distance / (np.abs(y).max() or 1.0), 1e-5, 1.0)
        return y, np.where(distance > 0, shares, 0.0)

    def _corrections(
        self, flat: Array, chosen: Array, freedom: Mapping[str, Array]
    ) -> elimination.Corrections:
        """Return corrections to the joined duals that cancel the ``chosen`` variables' residual."""
        terms, cost, adjoint = self.program.terms, self.program.cost, self._adjoint()
        scaled = [freedom[t.name] / inward.row_sizes(t, self.units).ravel() for t in terms]
        constants = balls(np.zeros(len(chosen)) if cost is None else 1.0 * cost * chosen)
        equations = adjoint.kept(chosen[adjoint.rows])
        return elimination.corrections(equations, flat, constants, np.concatenate(scaled))

    def _is_curved(self, term: Term) -> bool:
        """Has its dual a domain that is neither everything nor an interval for each entry?"""
        rule = self.stated[term.name].rule
        is_free = term.atom.finite_conjugate or np.all(np.greater(rule.curvature, 0))
        return not is_free and rule.interval is None

    def _strictness(self, term: Term) -> int:
        """Return 0 if its dual is free, 1 if that lies in intervals, and 2 for a curved domain."""
        interval = self.stated[term.name].rule.interval
        is_limited = interval is not None and any(np.isfinite(end).any() for end in interval)
        return 2 * self._is_curved(term) + is_limited

    def _adjoint(self) -> Coefficients:
        """Return the matrix that takes the joined duals to ``sum_k K_k' y_k``."""
        each = zip(self.program.terms, self._spans(), strict=True)
        maps = (Coefficients.of(self._map(term), span.start) for term, span in each)
        return Coefficients.joined(maps).transposed()

    def _map(self, term: Term) -> instance.Affine:
        return self.stated[term.name].argument

    def _spans(self) -> list[range]:
        """Return each term's places among the duals of all, joined."""
        starts = np.cumsum([0, *(term.argument.size for term in self.program.terms)]).tolist()
        return list(map(range, starts, starts[1:]))

    def _with_zeros(self, dual: Dual) -> Dual:
        return {
            term.name: dual[term.name] if term.name in dual else np.zeros(term.argument.shape)
            for term in self.program.terms
        }


def _with_exact_sums(y: Array, row_sums: Array | float) -> Array:
    """On the grid of a sum's last bit, each row adds up with no rounding."""
    step = np.spacing(row_sums)
    y = np.floor(y / step) * step
    largest = np.arange(len(y)), y.argmax(axis=1)
    y[largest] = 0.0
    y[largest] = (row_sums - y.sum(axis=1, keepdims=True))[:, 0]
    return y


def _rounding_share(term: Term) -> float:
    """Return how far outside its domain, for its size, a certified dual or its hint may be."""
    return 3e-14 + 5e-16 * min(term.argument.shape) + (0 if term.atom.spectral else 2 * ROUNDING)
