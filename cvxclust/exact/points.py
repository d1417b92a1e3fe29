"""From a solver's point to ones that may be exactly feasible. The checker has the last word."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from flint import ctx

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.norms import largest
from cvxclust.exact import elimination, inward
from cvxclust.exact.checker import instance
from cvxclust.exact.checker.balls import EXACT_BITS, balls
from cvxclust.exact.checker.fields import Section
from cvxclust.exact.hints import on_grid, point_hints
from cvxclust.exact.limits import most_bits
from cvxclust.terms.atoms import Box
from cvxclust.terms.certificates.certifier import Certifier

ROUNDS = 6  # Of holding further rows to their bounds.


class Points:
    def __init__(self, certifier: Certifier, stated: instance.Program, spare_bits: int = 0) -> None:
        """With ``spare_bits``, every point is rounded to that much coarser a grid."""
        self.spare_bits = spare_bits
        self.program, self.units, self.stated = certifier.program, certifier.units, stated
        self.bounds = certifier.repair.bounds
        self.maps = {term.name: term.argument for term in stated.terms}
        self.boxes = [(t, t.atom) for t in self.program.terms if isinstance(t.atom, Box)]

    def near(self, x: Array) -> Iterator[Section]:
        """First with the rows that x breaks held to their bounds, then ever further inside."""
        yield self._pinned(self._clipped(on_grid(x, self.spare_bits or 1)), 0.0)
        for margin, point in self._inside(x):
            near = on_grid(point[: len(x)], self.spare_bits) if self.spare_bits else point[: len(x)]
            yield self._pinned(self._clipped(near), margin / 50)

    def _clipped(self, x: Array) -> Array:
        return np.clip(x, *self.bounds.ends) if self.bounds.terms else x

    def _inside(self, x: Array) -> Iterator[tuple[float, Array]]:
        """The unknowns are x and the constraints' arguments."""
        from scipy import sparse

        terms = [term for term in self.program.terms if term.atom.constrains]
        pieces, blocks, sides = [inward.Piece(x, 30 * self.units.sizes, inward.anywhere)], [], []
        for term in terms:
            atom, K, sizes = term.atom, self.maps[term.name], inward.row_sizes(term, self.units)
            if isinstance(atom, Box):
                reads = (K.sums(np.abs(K.weights)) > 0).reshape(sizes.shape)
                project = inward.interval(atom.lower, atom.upper, sizes * reads)
                sizes = np.where(atom.lower == atom.upper, 1e-2 * sizes, sizes)
            else:
                project = inward.curved(atom, sizes)
            pieces.append(inward.Piece(term.argument(x), sizes, project))
            blocks.append(sparse.coo_array((K.weights, (K.rows, K.columns)), (K.size, len(x))))
            sides.append(-np.broadcast_to(K.offset, K.shape).ravel())
        if terms:
            maps = sparse.vstack(blocks)
            equations = sparse.hstack([maps, -sparse.eye_array(maps.shape[0])], format="csr")
            yield from inward.inward(equations, np.concatenate(sides), pieces)

    def _pinned(self, x: Array, closeness: float) -> Section:
        """With each equality, and each row that is outside its box or this close, on its side."""
        targets: dict[str, Array] = {}
        point, rest = x, elimination.Corrections()
        for turn in range(ROUNDS):
            if not self._pin_more(targets, point, closeness, first=not turn):
                break
            point = x.copy()
            rest = elimination.absorbed(point, self._corrections(x, targets))
            if turn > 1:  # Rows are giving way one after another: hold all that are within reach.
                closeness = max(closeness, 3 * largest((point - x) / self.units.sizes))
        denominator = elimination.common_denominator(rest)
        section = {"x": point, "hints": point_hints(self.program, point)}
        if rest and denominator.bit_length() <= most_bits(self.stated.entries):
            section |= {"denominator": f"{denominator:x}"} | elimination.written(rest, denominator)
        return section

    def _pin_more(self, targets: dict[str, Array], x: Array, closeness: float, first: bool) -> bool:
        """Each row's target is NaN until it is pinned. Bounds hold until a correction is made."""
        more = False
        for term, box in self.boxes:
            is_plain = self.maps[term.name].is_unweighted and not term.argument.shifted
            if first and is_plain and term in self.bounds.terms:
                continue
            z = term.argument(x)
            close = closeness and closeness * inward.row_sizes(term, self.units)
            target = targets.setdefault(term.name, np.full(z.shape, np.nan))
            high, low = z > box.upper - close, (z < box.lower + close) | (box.lower == box.upper)
            new = np.isnan(target) & (high | low)
            np.copyto(target, np.where(high, box.upper, box.lower), where=new)
            more |= bool(new.any())
        return more

    def _corrections(self, x: Array, targets: dict[str, Array]) -> elimination.Corrections:
        parts: list[tuple[Any, ...]] = []
        count = 0
        for name, target in targets.items():
            K, pinned = self.maps[name], ~np.isnan(target.ravel())
            used, rows = pinned[K.rows], np.cumsum(pinned) - 1
            rows, columns, weights = rows[K.rows[used]], K.columns[used], K.weights[used]
            with ctx.workprec(EXACT_BITS):
                offsets = np.broadcast_to(K.offset, K.shape).ravel()[pinned]
                residual = balls(offsets) - balls(target.ravel()[pinned])
                np.add.at(residual, rows, balls(weights) * balls(x[columns]))
            parts.append((count + rows, columns, weights, residual))
            count += len(residual)
        rows, columns, weights, residual = map(np.concatenate, zip(*parts, strict=True))
        return elimination.corrections(rows, columns, weights, residual, self._freedom(x))

    def _freedom(self, x: Array) -> Array:
        """A variable on its bound moves last."""
        sizes = self.units.sizes
        if not self.bounds.terms:
            return sizes
        lower, upper = self.bounds.ends
        return np.clip(np.minimum(x - lower, upper - x), 1e-4 * sizes, sizes)
