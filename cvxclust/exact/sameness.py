"""Whether two instances state the same problem, though they may not be written alike.

Each is brought to its canonical form (``canonical.py``), and those are compared number by number.
Two numbers agree if they differ by no more than their own last bits, so no large number can hide a
change in a small one.

Lowering may also number the variables in another order. So if the forms differ, each entry of x is
given a *colour* that depends only on its part in the problem, entries of equal colour are matched,
and the forms are compared again. A poor match can only give the answer "not the same".
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from cvxclust.exact.canonical import Canonical, Kind, Pieces, Tolerance
from cvxclust.exact.checker.fields import Array
from cvxclust.exact.checker.instance import Program

ROUNDS = 6  # Of passing colours from entries to pieces and back.
NOISE = 1e-10  # A number under this share of its row may be zero in the other instance.


def is_same(
    stored: Program,
    model: Program,
    variables: Sequence[slice],
    tolerance: Tolerance,
    meets_domains: Callable[[Array], bool] | None = None,
) -> bool:
    """Is a proof's ``stored`` instance the same problem as the instance of a ``model``?

    ``variables`` are the spans of the user's own variables in the model's x. Each must be one whole
    variable of the stored instance too.

    ``meets_domains`` is given for a file of version 1 or 2, which left out the domain of a term
    with no weight. Such a proof is still true of the model if its point lies in that domain. The
    function tells that, from the place in the model's x of each entry of the stored one.
    """
    if (stored.maximise, stored.width) != (model.maximise, model.width):
        return False
    if stored.matrix.shape != model.matrix.shape:
        return False
    places, is_earlier = np.arange(model.width), meets_domains is not None
    theirs = Canonical(model, places, tolerance, is_earlier)

    def agrees(ours: Canonical, places: Array) -> bool:
        lacks_domain = _lacks_domain(ours, theirs, tolerance, is_earlier)
        if lacks_domain is None or not _keeps_variables(stored, places, variables):
            return False
        return not lacks_domain or (meets_domains is not None and meets_domains(places))

    if agrees(ours := Canonical(stored, places, tolerance, is_earlier), places):
        return True
    if len(model.counts) == 1:
        return False
    own_colours, colours = _colours(ours), _colours(theirs)
    if not np.array_equal(np.sort(own_colours), np.sort(colours)):
        return False
    matched = np.empty_like(places)
    matched[np.argsort(own_colours, kind="stable")] = np.argsort(colours, kind="stable")
    return agrees(Canonical(stored, matched, tolerance, is_earlier), matched)


def _keeps_variables(stored: Program, places: Array, variables: Sequence[slice]) -> bool:
    """Is each of the model's variables one of the stored instance's, with its entries in order?"""
    sources, starts = np.argsort(places), np.cumsum(stored.counts) - stored.counts
    sizes = dict(zip(starts.tolist(), stored.counts.tolist(), strict=True))
    each = (sources[span] for span in variables)
    return all(sizes.get(own[0]) == len(own) and (np.diff(own) == 1).all() for own in each)


def _lacks_domain(
    ours: Canonical, theirs: Canonical, tolerance: Tolerance, may_lack: bool
) -> bool | None:
    """Return None if the forms differ; and otherwise, whether ours lacks one of their domains."""
    if not (
        ours.matrix.agree(theirs.matrix, tolerance).all() and _same_cost(ours, theirs, tolerance)
    ):
        return None
    is_any_lacking = False
    for kind in ours.kinds.keys() | theirs.kinds.keys():
        first, second = ours.kinds.get(kind), theirs.kinds.get(kind)
        if may_lack and second is not None and second.is_domain.any():
            is_lacking = second.is_domain & ~_is_among(second, first, tolerance)
            second = None if is_lacking.all() else second.taken(~is_lacking)
            is_any_lacking |= bool(is_lacking.any())
        if not _same_pieces(kind, first, second, tolerance):
            return None
    return is_any_lacking


def _same_cost(ours: Canonical, theirs: Canonical, tolerance: Tolerance) -> bool:
    """Do the linear costs and the constants agree, to the rounding of their addends?"""
    sizes, low = np.maximum(ours.cost_sizes, theirs.cost_sizes), tolerance.low
    allowed = tolerance.own * sizes + tolerance.of_row * (sizes @ low) / low
    constants = [*ours.constants, *(-x for x in theirs.constants)]
    bulk = math.fsum(map(abs, constants))
    of_constant = tolerance.own * bulk + tolerance.of_row * (bulk + sizes @ low)
    is_near = abs(math.fsum(constants)) <= min(of_constant, tolerance.of_constant)
    return is_near and bool((np.abs(ours.cost - theirs.cost) <= allowed).all())


def _is_among(pieces: Pieces, others: Pieces | None, tolerance: Tolerance) -> Array:
    """Return for each piece whether it agrees with one of the others, which are sorted."""
    found = np.zeros(pieces.number, bool)
    if others is not None:
        following = np.searchsorted(others.keys(), pieces.keys())
        for places in (following - 1, following):
            found |= others.taken(np.clip(places, 0, others.number - 1)).agree(pieces, tolerance)
    return found


def _same_pieces(
    kind: Kind, first: Pieces | None, second: Pieces | None, tolerance: Tolerance
) -> bool:
    """Do two terms agree piece by piece or, if they are squares, as quadratic forms?"""
    if first is None or second is None or first.number != second.number:
        return first is second
    if first.agree(second, tolerance).all():
        return True
    return kind.atom == "Squares" and tolerance.any_root and _same_form(first, second, tolerance)


def _same_form(first: Pieces, second: Pieces, tolerance: Tolerance) -> bool:
    """Do two sums of squares have one matrix, as forms in (x, 1)? The diagonal sets the units."""
    each = (
        sparse.hstack([x.K, sparse.csr_array(x.offsets)], format="csr") for x in (first, second)
    )
    one, other = (rows.T @ rows for rows in each)
    roots, differences = np.sqrt(other.diagonal()), sparse.coo_array(abs(one - other))
    allowed = 8 * tolerance.own * roots[differences.row] * roots[differences.col]
    return bool((differences.data <= allowed).all())


def _colours(form: Canonical) -> Array:
    """Return an integer for each entry of x, which does not depend on how x is numbered.

    A piece's colour is a hash of its numbers and of its entries' colours. An entry's next colour is
    a hash of the pieces that read it. Sums of hashes do not depend on the order of their addends.
    """
    colours = _hashed(np.where(np.abs(form.cost) > NOISE * form.cost_sizes, form.cost, 0.0))
    links = []
    for kind, pieces in [(None, form.matrix), *form.kinds.items()]:
        K = sparse.coo_array(pieces.K)
        sizes = (abs(pieces.K) @ np.ones(len(colours))).reshape(pieces.offsets.shape)
        kept = np.abs(K.data) > NOISE * sizes.ravel()[K.row]
        numbers, positions = np.divmod(K.row[kept], pieces.length)
        offsets = np.where(np.abs(pieces.offsets) > NOISE * sizes, pieces.offsets, 0.0)
        own = _hashed(np.hstack([offsets, pieces.parameters])).sum(axis=1) + (hash(kind) % 2**63)
        labels = _mixed(_hashed(K.data[kept]) + positions.astype(np.uint64))
        links.append((own, numbers, K.col[kept], labels))
    for _ in range(ROUNDS):
        following = _mixed(colours)
        for own, numbers, columns, labels in links:
            of_pieces = own.copy()
            np.add.at(of_pieces, numbers, _mixed(colours[columns] + labels))
            np.add.at(following, columns, _mixed(of_pieces[numbers] + labels))
        colours = following
    return colours


def _hashed(numbers: Array) -> Array:
    """Hash each magnitude's first six digits. The shift keeps 1 away from the edge of its cell."""
    logarithms = np.log(np.clip(np.abs(numbers), 1e-300, 1e300))
    return _mixed(np.floor(1e6 * logarithms + 0.4321).astype(np.int64).view(np.uint64))


def _mixed(bits: Array) -> Array:
    """Scramble 64-bit integers, by two multiplications and shifts."""
    bits = (bits ^ bits >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> 27) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> 31
