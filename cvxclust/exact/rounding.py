"""How far the numbers of a lowered program may be from the problem that the user wrote.

Lowering adds and multiplies the user's constants in float64. Mostly each result is then right to a
few roundings, which a proof allows for (``checker/allowance.py``). Three things can do more harm:

- constants that cancel, as in ``x + 1e20 + 5 - 1e20`` (``cancellation.py``);
- the approximations that lowering lists, such as the root of a ``quad_form``;
- exponents that CVXPY has replaced by nearby fractions.

Each is turned into a share by which a number may be off. Where that is over ``LARGEST``, the proof
is undecided, and says why. A built-in formulation lists its own terms, so nothing is rounded.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from cvxclust.model.model import Model
    from cvxclust.terms.lowering.lowered import Lowered

LARGEST = 1e-6  # Beyond this share, an allowance to first order could not be trusted.


class Rounding(NamedTuple):
    """
    Attributes:
        share: By how much any number of the instance may be off, beside the size of its row.
        unbounded: In words, each difference that is too large for a share, or has no bound.
        is_mixed: Some coefficient is a sum of numbers of both signs, so its own last bits are those
            of the larger numbers in its row.
        is_misread: Some difference is in reading an expression, and not only in a decomposition.
    """

    share: float = 0.0
    unbounded: tuple[str, ...] = ()
    is_mixed: bool = False
    is_misread: bool = False


def rounding_of(lowered: Lowered, model: Model) -> Rounding:
    """Return the rounding of a model's terms, at the parameter values that they were lowered at."""
    if not lowered.variables:
        return Rounding()
    from cvxclust.exact.cancellation import Expressions  # It loads CVXPY.

    expressions = Expressions(lowered)
    read = [*expressions.errors(lowered.costs or model.penalties, lowered.rules)]
    decomposed = [(item.relative_error(), item.description) for item in lowered.approximations]
    share = sum(max((e for e, _ in found if e <= LARGEST), default=0) for found in (read, decomposed))
    unbounded = dict.fromkeys(str(why) for error, why in (*read, *decomposed) if error > LARGEST)
    is_misread = any(error > LARGEST for error, _ in read)
    return Rounding(share, tuple(unbounded), expressions.is_mixed or bool(decomposed), is_misread)
