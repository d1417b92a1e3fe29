"""The solvers' constants, each with its reason. None of them can make an answer wrong."""

from __future__ import annotations

import math

# All engines

MAX_ITER = 30_000  # The slowest solves that still end take some thousands.
LONGEST_WAIT = 100  # Iterations between failed certificates, which otherwise double.
FLOAT32_FLOOR = 1e-5  # Errors under this need float64 iterations.
STEPS_TO_END = 3  # A last step and the certificate take about as long as this many steps.
GRACE = 1.0  # Seconds past a time limit, within which earlier iterates are still judged.
JUDGEMENT_WORK = 12  # Steps. A certificate costs about as much, with the estimates before it.

# The hand-over to an interior-point method

LEAST_WORK = 0.015  # Seconds. Under this, setting Clarabel up would cost more than it could save.
INTERIOR_LEAST_WORK = 0.1  # Seconds. A solve that ends sooner keeps its exactly low rank.
INTERIOR_SHARE = 0.3  # Of its forecast. A first-order solve that long mostly goes on for long.
LONGEST_HAND_OVER = 600.0  # Seconds. Neither can be interrupted within a factorisation.
NEAR_ENOUGH_TO_RESUME = 1e-2  # An answer with a smaller error is a good warm start.
# A share of the full Newton step. If our primal step is shorter, the duals are tried as a ray.
SHORT_STEP = 0.1
INTERIOR_PATIENCE = 12  # Iterations of ours without a gain, after which it gives up;
INTERIOR_ITERATIONS = 120  # as it does after so many in all. Most solves take 10 to 35.

# The general engine

RELAXATION = 1.6  # Over-relaxed steps save about a third of the iterations.
FIRST_RHO = 3.0  # Puts the first threshold at a third of the norm that the data suggest.
FIRST_TUNING = 5  # Step sizes are first set after this iteration,
TUNING_SHARE = 6  # then after a further 1 / this of the count: ever more rarely, so they settle.
LARGEST_CHANGE = 5.0  # Of a step size at one time, since a few iterations' travel is noisy.
# The common step size stays this near the ratio of the dual's size to the primal's. Where one of
# them stands still, their travel would drive it until the other had no digits left.
BELOW, ABOVE = 100.0, 300.0
OVERDUE = 1.2  # The certificate is tried anyway once the count has grown by this factor, plus 50.
# From this iteration on, each failed certificate tilts the step size by up to TILT, and in all by
# up to MOST_TILT, towards whichever of the point and the dual is further from the optimum.
FIRST_TILT, TILT, MOST_TILT = 50, 3.0, 10.0
SPREAD = 30.0  # How far a term's own step size strays from the common one, unless the solve stalls.
EQUALITY = 1e3  # An equality's step size over the common one: it has no prox to wait for.
EQUALITY_IF_ITERATIVE = 30.0  # More would slow conjugate gradients by more than it saves.
STIFFEST = 1e11  # Beyond this ratio of step sizes, the linear step loses all its digits.
RIDGE = 1e-7  # Keeps the linear step definite where no term holds a variable.
LINEAR_ACCURACY = 0.02  # An iterative linear step leaves this share of its residual,
ITERATIVE_WORK = 4  # which makes the whole step about this many times as dear.
MARGIN = 0.3  # The share of the tolerance spent on keeping duals strictly inside their domains.
# The least change of step size that is made: without acceleration, and with a history to lose.
WORTHWHILE = (1.4, 2.0)
# From which iteration Anderson acceleration runs, and how many steps it combines: on a long state,
# where it costs half an iteration; and on one of up to SHORT_STATE entries, where it is free.
ACCELERATION, SHORT_STATE = ((25, 8), (6, 25)), 5000
FIRST_TRUST = 20.0  # The longest accelerated step at first, in residuals.
FIRST_SPELL = 150  # Iterations, after which the watchdog first looks at the progress.
GUARD = 5.0  # An accelerated step is undone if the residual is this many times the least so far.
FIRST_RAY = 20  # Rays are first sought here, and then at 1.5 times the count.
FIRST_SIDE_SOLVE = 100  # A stalled solve asks for a ray alone from here, and then at 3 times it;
FAR = 30.0  # for a descent, only once x is this many times the size that the data suggest.
INFLATION = 0.5  # Clipping adds to a nuclear norm about this share of its rows' lengths.
FIRST_TRIAL = 4.0  # The certificate is first tried at a relative residual of this many tolerances.

# The fused engine. It shares RELAXATION and FIRST_TUNING with the general one.

BOX_RHO = 0.4  # The first step size, over the root of the answer rate: near where it settles.
FUSED_PLAIN_STEPS = 4  # Without over-relaxation. A clear study ends within them.
RHO_STEP = 3.0  # The largest change of the step size at one time.
FUSED_BRAKE = 15  # From this iteration a rising step size is held back,
STALLED = 0.7  # if the error is still over this share of the last.
RISEN = 5.0  # A step size this far over its default shows a degenerate solve,
CYCLE_IF_RISEN, CYCLE_FROM = 60, 400  # which cycles it from the first of these; any other, later.
CYCLING_RELAXATION = 1.9  # Nearly Peaceman-Rachford, on which cycles work best.
CYCLE_FLOOR = 0.2  # A cycle goes down to this share of the default step size,
CYCLE_PACE = 15  # and up to the iteration over this, so that slower solves try wider swings.
CYCLE_GAIN = 0.8  # One that brought the error under this share of the last
WIDER, NARROWER, NARROWEST = 1.2, 0.6, 0.3  # widens the next, on a log scale. Another narrows it.
FUSED_MARGIN = 0.05  # The share of the tolerance spent on keeping Y inside its ball.
NEAR_ENOUGH = 0.9  # Of the tolerance. Under it no dearer way into the box is tried.
REFLECT_RANK, REFLECT_REACH = 40, 30  # Reflecting pays up to this rank, and gains up to this much.
CLIP_RANK, CLIP_REACH = 30, 8  # Clipping pays from this rank, and gains up to this factor.
SAFE_ESTIMATE = 0.97  # Of the tolerance, since the estimate is in float32.
FLOAT32_RESIDUAL = 3e-7  # A residual this small is float32's rounding,
FLOAT32_ITERATIONS = 300  # which also holds back a solve this long.


def estimate_wait(excess: float, count: int) -> int:
    """An estimate costs a few iterations, so it is rare while the error is ``excess`` too large."""
    decades = math.log10(min(max(excess, 1.0), 1e4)) if math.isfinite(excess) else 4.0
    return min(1 + int(decades * (1.5 + count / 15)), 25)


def balancing_wait(count: int) -> int:
    """Iterations between step sizes: ever more, so that they settle."""
    return max(3, count // 8)


def cycling_wait(count: int) -> int:
    """Long enough at each step size to damp the errors that it suits."""
    return max(8, count // 35)


def hinge_rho(density: float, shrink: float) -> float:
    """The loss's curvature: comparisons an entry, fewer of them active at a low lambda."""
    return 3.5 * density * max(shrink, 0.01) ** 0.75


def hinge_sweeps(comparisons: int, density: float, hard: bool) -> int:
    """Sweeps stop once they gain little, and are cheap where comparisons are few or sparse."""
    return max(10 if hard else 3, min(1000, 200_000 // comparisons), min(20, int(0.5 / density)))


# When the factored engine runs

FACTORED_FROM = 4_000  # Entries. Under this its calls cost more than the general engine's passes,
FACTORED_FROM_ROUGH = (40_000, 10_000)  # or with multipliers to find: for a norm, and for a cone.
FACTORED_FROM_BOUNDED = 60_000  # For a norm with a bound on every entry, whose gradient is dense.
FACTORED_FROM_FUSED = 200_000  # Under this they cost more than a fused kernel's,
FEW_READS = 0.5  # as they do if the losses read more than this share of the entries.
FEW_OTHERS = 3  # Entries of other variables, for each row and column: enough for their effects.
FEW_SLACKS = 0.1  # Of the matrix's entries: further ones, such as a slack for each comparison.
GIVE_WAY_RANK = 0.4  # Of the side. With multipliers to find, dense steps do better from here.
# It also gives way after so many iterations, and the work of so many dense steps, if the later half
# has not cut the error to this share: where every term is smooth, and where some are not.
PATIENCE = ((12, 25, 0.1), (60, 150, 0.5))
STUCK_FROM = 300  # Iterations. Most solves take 2 to 40.

# Its descent

FIRST_WEIGHT = 0.03  # Of the gradient's norm. Descent is slow to shed what a lower weight lets in,
NEXT_WEIGHT = 0.3  # so that is reached in steps of this share,
SETTLED = 0.7  # each once the factors' residual is under this share of the weight.
ENOUGH = 0.04  # Descent stops when its gradient has fallen to this share.
LEAST_CURVATURE = 0.02  # Of slope over argument. Without it a straight loss gives endless steps.
DESCENT_MEMORY = 4  # Pairs of L-BFGS. The preconditioner leaves little for more to learn.
OVERSHOOT = 0.8  # A step is shortened if it ends climbing at this share of its first slope,
BACKTRACKS = 6  # up to this many times.
NOISE = 0.01  # Of a row's length, in a column that joins the row-by-row descent.
CENTRING = 4.0  # The penalty on N'R there, in norms of the cost. More would tie the rows together.
WEAKEST_KEPT = 1e-4  # Of the largest singular value, in a warm start from a dense matrix.
FACTOR_COPIES = 24  # Of the factors, at the peak of a descent.


def descent_steps(count: int, has_envelopes: bool) -> int:
    """Few while the rank is still changing; many in a long solve, which is ill conditioned."""
    if has_envelopes:
        return min(3 + 3 * count, max(40, count), 200)
    return min(3 + 2 * count, max(10, count), 40)


def sweeps(count: int) -> int:
    """Each run of sweeps is about half as long as all before it."""
    return min(int(60 * 1.5 ** min(count - 1, 20)), 1000)


def relaxation(sweeps: int) -> float:
    """The errors that so many sweeps leave are the smooth ones, for which this factor is best."""
    return 2 - 0.9 / math.sqrt(sweeps)


def first_rank(side: int) -> int:
    """With fixed lengths the factor cannot start at zero. Optimal ranks grow about as this does."""
    return min(side, 16 if side < 2000 else 24)


# Its search of the dual's spectrum

# A side. Up to here all the directions cost no more than a filter of a few, which saves a third of
# the time to learn a metric from many triplets.
SEARCHED_WHOLE = 64
SPARE = 0.17  # Of the rank: further directions to follow, since values crowd at the noise's edge.
FAR_BELOW, FAR_ABOVE = 0.9, 1.1  # Of the weight. Only between these do directions need a filter.
SINGULAR_DEGREE, EIGEN_DEGREE = 4, 8  # Of that Chebyshev filter, on G'G and on a symmetric G.
MOST_EFFORT = 5  # Each failed certificate adds to the degree, up to this multiple.
LOOK_SHARE, MOST_DEGREE = 0.1, 100  # Of a Cholesky factor's work: the filter just before it.
PRODUCTS_A_ROUND = 25  # All that an iteration does beside descent costs about so many gradients.
SLACK = 0.3  # The share of the tolerance spent on room for the Cholesky factor to exist,
FACTORED_MARGIN = 0.5  # or on a margin, where the dual has to end inside its domain.
SAFE_FORECAST = 0.95  # Of the tolerance, since the forecast is mostly in float32.
OVERDRAWN = 3.0  # A dual that is outside all the same is charged this many times over.

# Its penalties

FALL, STIFFER = 0.3, 2.0  # A leading error that has not fallen to this share raises its penalty.
GROSS, STANDING = 0.3, 0.9  # So does a violation over the first, unless it fell to the second.
LAG = 10.0  # A dual's error that leads by this factor lowers them all,
SOFTER, SOFTEST = 1.3, 3.0  # by a factor between these.
GOOD_DUAL = 0.85  # Of the tolerance. A dual with this gap is kept,
FINAL_STIFFER = 3.0  # and from then on the penalties rise by this factor.
KEPT_WAIT = 5  # The rank then grows only after so many iterations without a gain.


# Finding a dual for someone else's point

DUAL_SEARCH = (1.0, 0.2, 0.03)  # Of the tolerance: tighter solves settle points that are near it.
