"""From a solver's point to candidates that may be exactly feasible. The checker has the last word.

A candidate is made in two steps. The point is moved a little way inside its curved constraints
(``inward.py``). Then each equality, and each row of a box that it breaks or nearly breaks, is
*pinned*: made to hold exactly, by rational corrections (``elimination.py``).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from flint import ctx

from cvxclust.base.linalg.factors import Array
from cvxclust.base.linalg.norms import largest
from cvxclust.exact import elimination, inward
from cvxclust.exact.checker import instance
from cvxclust.exact.checker.balls import EXACT_BITS, balls
from cvxclust.exact.checker.fields import Section
from cvxclust.exact.checker.rules import Box
from cvxclust.exact.elimination import Coefficients
from cvxclust.exact.faces import Face
from cvxclust.exact.hints import on_grid, point_hints
from cvxclust.exact.limits import most_bits
from cvxclust.terms.certificates.certifier import Certifier

ROUNDS = 6  # Of pinning the rows that the last corrections have broken.
CLOSE = 1 / 50  # Of the margin. A row that is this near to its bound is pinned.


class Points:
    """The candidates for one program.

    Attributes:
        domains: The solver's own constraints and domains, which can project, by name.
        boxes: The stated boxes, and the equations of the faces.
    """

    def __init__(
        self, certifier: Certifier, stated: instance.Program, faces: Sequence[Face]
    ) -> None:
        self.stated = stated
        self.faces = faces
        self.units = certifier.units
        self.bounds = certifier.repair.bounds
        self.domains = {term.name: term for term in certifier.program.feasibility().terms}
        self.boxes = [term for term in stated.domains if isinstance(term.rule, Box)]
        self.boxes += [face.equations(stated.width) for face in faces]

    def near(self, x: Array) -> Iterator[Section]:
        """Yield x with only its broken rows pinned, and then points ever further inside."""
        yield self._pinned(self._clipped(on_grid(x, 1)), 0.0)
        for margin, point in self._inside(x):
            yield self._pinned(self._clipped(point[: len(x)]), CLOSE * margin)

    def _clipped(self, x: Array) -> Array:
        return np.clip(x, *self.bounds.ends) if self.bounds.terms else x

    def _inside(self, x: Array) -> Iterator[tuple[float, Array]]:
        """The unknowns are x and the constraints' arguments z, tied by ``K x - z = -b``."""
        curved = (t for t in self.stated.domains if not isinstance(t.rule, Box))
        if not (terms := [*self.boxes, *(t for t in curved if t.name in self.domains)]):
            return
        # x may move far more freely than the arguments, whose margins are what matters.
        pieces = [inward.Piece(x, 30 * self.units.sizes, inward.anywhere)]
        maps, sides, count = [], [], 0
        for term in terms:
            K = term.argument
            if isinstance(box := term.rule, Box):
                sizes = self._row_sizes(term)
                project = inward.interval(box.lower, box.upper, sizes)
                sizes = np.where(sizes > 0, sizes, sizes.max() or 1.0)
                sizes = np.where(box.lower == box.upper, 1e-2 * sizes, sizes)
            else:
                sizes = inward.row_sizes(self.domains[term.name], self.units)
                project = inward.curved(self.domains[term.name].atom, sizes)
            pieces.append(inward.Piece(K.in_floats(x), sizes, project))
            maps.append(Coefficients.of(K, count))
            sides.append(-np.broadcast_to(K.offset, K.shape).ravel())
            count += K.size
        maps.append(Coefficients(np.arange(count), len(x) + np.arange(count), -np.ones(count)))
        yield from inward.inward(Coefficients.joined(maps), np.concatenate(sides), pieces)

    def _pinned(self, x: Array, closeness: float) -> Section:
        """Return x with each equality met, and each row that is outside or this close pinned."""
        targets: dict[str, Array] = {}
        point, rest = x, elimination.Corrections()
        for turn in range(ROUNDS):
            if not self._pin_more(targets, point, closeness, is_clipped=not turn):
                break
            point = x.copy()
            rest = elimination.absorbed(point, self._corrections(x, targets))
            if turn > 1:  # Rows are giving way one after another: pin all that are within reach.
                closeness = max(closeness, 3 * largest((point - x) / self.units.sizes))
        on_faces = {
            face.cone.name: face.point_hint(face.cone.argument.in_floats(point))
            for face in self.faces
        }
        others = (t for t in self.stated.terms if t.name not in on_faces)
        section = {"x": point, "hints": point_hints(others, point) | on_faces}
        denominator = elimination.common_denominator(rest)
        if rest and denominator.bit_length() <= most_bits(self.stated.entries):
            section["denominator"] = f"{denominator:x}"
            section |= elimination.written(rest, denominator, range(len(x)))
        return section

    def _pin_more(
        self, targets: dict[str, Array], x: Array, closeness: float, is_clipped: bool
    ) -> bool:
        """Give each row that needs one its target, which is NaN until then. Were there any?"""
        more = False
        for term in self.boxes:
            K, box = term.argument, term.rule
            assert isinstance(box, Box)
            is_exact = K.is_unweighted and not K.offset.any() and term.name in self.bounds.names
            if is_clipped and is_exact:
                continue
            z, close = K.in_floats(x), closeness and closeness * self._row_sizes(term)
            target = targets.setdefault(term.name, np.full(z.shape, np.nan))
            high, low = z > box.upper - close, (z < box.lower + close) | (box.lower == box.upper)
            new = np.isnan(target) & (high | low)
            np.copyto(target, np.where(high, box.upper, box.lower), where=new)
            more |= bool(new.any())
        return more

    def _corrections(self, x: Array, targets: dict[str, Array]) -> elimination.Corrections:
        """Return the corrections that put each pinned row exactly on its target."""
        parts, constants, count = [], [], 0
        for term in (term for term in self.boxes if term.name in targets):
            K, target = term.argument, targets[term.name].ravel()
            pinned = ~np.isnan(target)
            numbered = count + np.cumsum(pinned) - 1
            whole = Coefficients(numbered[K.rows], K.columns, K.weights)
            parts.append(whole.kept(pinned[K.rows]))
            with ctx.workprec(EXACT_BITS):
                offsets = np.broadcast_to(K.offset, K.shape).ravel()[pinned]
                constants.append(balls(offsets) - balls(target[pinned]))
            count += len(offsets)
        equations = Coefficients.joined(parts)
        return elimination.corrections(equations, x, np.concatenate(constants), self._freedom(x))

    def _freedom(self, x: Array) -> Array:
        """A variable on its bound moves last."""
        sizes = self.units.sizes
        if not self.bounds.terms:
            return sizes
        lower, upper = self.bounds.ends
        return np.clip(np.minimum(x - lower, upper - x), 1e-4 * sizes, sizes)

    def _row_sizes(self, term: instance.Term) -> Array:
        """Return the typical size of each entry of ``K x``."""
        K = term.argument
        return np.sqrt(K.sums(np.square(K.weights * self.units.sizes[K.columns])))
