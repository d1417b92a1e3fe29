"""The solvers' constants, each with its reason. None of them can make an answer wrong."""

from __future__ import annotations

# All engines

MAX_ITER = 30_000  # The slowest solves that still end take some thousands.
LONGEST_WAIT = 100  # Iterations between failed certificates, which otherwise double.


def patience(count: int) -> int:
    """The iteration until which a pair that passes without a bound goes on, to gain one."""
    return 3 * count + 300


# The general engine

RELAXATION = 1.6  # Over-relaxed steps save about a third of the iterations,
PLAIN_STEPS = 3  # but the first are long, and would overshoot.
FIRST_RHO = 3.0  # Puts the first threshold at a third of the norm that the data suggest.
FIRST_TUNING = 5  # Step sizes are first set after this iteration,
TUNING_SHARE = (
    6  # and then after a further 1 / this of the count: ever more rarely, so they settle.
)
LARGEST_CHANGE = 5.0  # Of a step size at one time, since a few iterations' travel is noisy.
SPREAD = 30.0  # How far a term's own step size strays from the common one, unless the solve stalls.
EQUALITY = 1e3  # An equality's step size over the common one: it has no prox to wait for.
EQUALITY_IF_ITERATIVE = 30.0  # More would slow conjugate gradients by more than it saves.
STIFFEST = 1e11  # Beyond this ratio of step sizes, the linear step loses all its digits.
RIDGE = 1e-7  # Keeps the linear step definite where no term holds a variable.
LINEAR_ACCURACY = 0.02  # An iterative linear step leaves this share of its residual.
MARGIN = 0.3  # The share of the tolerance spent on keeping duals strictly inside their domains.
MEMORY = 8  # Steps that Anderson acceleration combines. More cost more than they save.
FIRST_ACCELERATED = 25  # Most solves end about here, before acceleration would pay for itself.
FIRST_RAY = 20  # Rays are first sought here, and then at 1.5 times the count.
FEW_ENTRIES = 4  # So few are put exactly within their bounds, which leaves the rank low.
FIRST_TRIAL = 2.0  # The certificate is first tried at a relative residual of this many tolerances.

FLOAT32_FLOOR = 1e-5

# The factored engine

FACTORED_FROM = 4_000
FACTORED_FROM_FUSED = 200_000
FEW_READS = 0.5
DESCENT_MEMORY = 4
BACKTRACKS = 6
OVERSHOOT = 0.8
PROBE_DEGREE = 4
SEARCH_DEGREE = 2
WEAKEST_NEW = 0.2
WEAKEST_KEPT = 1e-4
UNREST = 0.3
FIRST_STEPS = 3
MOST_STEPS = 20
ENOUGH = 1e-3
SLACK = 0.3
FACTOR_COPIES = 24

# Finding a dual for someone else's point

DUAL_SEARCH = (1.0, 0.2, 0.03)  # Of the tolerance: tighter solves settle points that are near it.
