"""The solvers' speed mechanisms, each with the patch that switches it off.

Safeguards are not listed: they are there for the problems that no benchmark has.
"""

import inspect
import itertools
import math
import pkgutil
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

from cvxclust.base.linalg.factors import gram_svd
from cvxclust.engines import tuning

NEVER = math.inf


class Wrap(NamedTuple):
    """A replacement that is given the original function, before that function's arguments."""

    wrapper: object

    def around(self, original):
        return lambda *arguments, **options: self.wrapper(original, *arguments, **options)


class Mechanism(NamedTuple):
    """``part`` is a folder of the package. ``patches`` has the replacements, by name.

    A name is that of something in ``tuning``, or a module of the part and something in that.
    """

    part: str
    title: str
    patches: dict

    def targets(self):
        """Yield each patch's owner, the attribute's name, and its replacement."""
        for name, replacement in self.patches.items():
            path, _, attribute = name.rpartition(".")
            owner = f"cvxclust.{self.part.replace('/', '.')}.{path}"
            yield pkgutil.resolve_name(owner) if path else tuning, attribute, replacement

    @contextmanager
    def switched_off(self):
        with ExitStack() as stack:
            for owner, attribute, replacement in self.targets():
                if isinstance(replacement, Wrap):
                    replacement = replacement.around(getattr(owner, attribute))
                stack.enter_context(mock.patch.object(owner, attribute, replacement))
            yield

    def is_used_by(self, calls):
        """Does a solve that runs this code call a patched function, or read a patched name?"""
        own = [code for code in calls if self.part in Path(code.co_filename).as_posix()]
        for owner, attribute, _ in self.targets():
            original = getattr(owner, attribute)
            if inspect.isfunction(original) or inspect.ismethod(original):
                is_used = original.__code__ in calls
            else:
                is_used = any(attribute in code.co_names for code in own)
            if is_used:
                return True
        return False


def gives(value):
    return lambda *_, **__: value


def _keep_first_rho(update, steps, *arguments):
    update(steps, *arguments)
    steps.rho = steps.first


def _least_scale(scales, objective):
    found = scales(objective)
    return np.minimum(found, found.min(initial=np.inf, where=found > 0))


GENERAL = {
    "Over-relaxation": {"RELAXATION": 1.0},
    "Anderson acceleration": {"ACCELERATION": ((NEVER, 8), (NEVER, 8))},
    "Earlier and longer acceleration of a short state": {"ACCELERATION": ((25, 8), (25, 8))},
    "Adapting the common step size": {"step_sizes.StepSizes.update": Wrap(_keep_first_rho)},
    "A step size for each term": {"step_sizes.StepSizes._update_multiples": gives(None)},
    "Tilting the step size by the certificate's errors": {
        "step_sizes.StepSizes.tilt_for": gives(None)
    },
    "Stiff equalities": {"EQUALITY": 1.0, "EQUALITY_IF_ITERATIVE": 1.0},
    "Softer equalities under conjugate gradients": {"EQUALITY_IF_ITERATIVE": tuning.EQUALITY},
    "Skipping small changes of step size": {"WORTHWHILE": (1.0, 1.0)},
    "An atom's metric follows the iterate": {
        "split.Split.set_rho": Wrap(lambda set_rho, split, rho, metric: set_rho(split, rho))
    },
    "A margin inside the dual's domain": {"MARGIN": 0.0},
    "Substituting an equality": {"substitution._own_part": gives(None)},
    "An entrywise prox inside the x step": {"layout.Layout._own_entries": gives(None)},
    "A prox of whole rows inside the x step": {"layout.Layout._is_weighed_evenly": gives(False)},
    "Disjoint rows solved with the bounds": {"boxed_rows.BoxedRows.fits": gives(False)},
    "Charging a clipped point for its norm": {"INFLATION": 0.0},
    "Forecasting when the certificate will pass": {"admm.Admm._schedule_trial": gives(None)},
    "An equality's dual from the x step": {"split.Split.best_dual": lambda split: split.y},
}
FUSED = {
    "Over-relaxation": {"RELAXATION": 1.0},
    "No over-relaxation at first": {"FUSED_PLAIN_STEPS": 0},
    "Balancing the step size": {
        "douglas_rachford.DouglasRachford._balanced_rho": lambda engine: engine.rho
    },
    "Holding back a rising step size": {"STALLED": NEVER},
    "Cycling the step size": {"CYCLE_IF_RISEN": NEVER, "CYCLE_FROM": NEVER},
    "Cycling sooner if the step size has risen": {"RISEN": NEVER},
    "More over-relaxation in a cycle": {"CYCLING_RELAXATION": tuning.RELAXATION},
    "Narrowing a cycle that gained nothing": {"NARROWER": 1.0},
    "A margin inside the dual's ball": {"FUSED_MARGIN": 0.0},
    "Into the box by reflecting": {"REFLECT_RANK": 0},
    "Into the box by clipping": {"CLIP_RANK": NEVER},
    "Into the box by taking signs": {"box.BoxKernel._sign_objective": gives(math.inf)},
    "Iterations in float32": {"douglas_rachford.FIRST_PRECISION": np.float64},
    "Estimating the gap only now and then": {"estimate_wait": gives(1)},
    "Several sweeps in the hinge's prox": {"hinge_sweeps": gives(1)},
    "A first step size that follows lambda": {
        "hinge_rho": Wrap(lambda hinge_rho, density, _: hinge_rho(density, 1.0))
    },
}
FACTORED = {
    "Approaching a small weight from above": {"FIRST_WEIGHT": 0.0},
    "The diagonal preconditioner": {"descent.FlatObjective.scales": Wrap(_least_scale)},
    "The memory of L-BFGS": {"DESCENT_MEMORY": 0},
    "Descent row by row": {"mixing.Mixing.of": gives(None)},
    "Over-relaxation of the rows": {"relaxation": gives(1.001)},
    "Rows in the order of a colouring": {"mixing._colours": lambda starts, _: starts[1:]},
    "Iterations in float32": {"engine.fits_float32": gives(False)},
    "More spare directions at a higher rank": {"SPARE": 0.0},
    "All directions of a narrow matrix": {"SEARCHED_WHOLE": 0},
    "No filter far above the weight": {"FAR_ABOVE": NEVER},
    "A steeper filter after a failed certificate": {"MOST_EFFORT": 1},
    "A steeper filter before a Cholesky factor": {"LOOK_SHARE": 0.0},
    "Raising a penalty": {"STIFFER": 1.0},
    "Lowering the penalties": {"SOFTER": 1.0},
    "Keeping a good dual while the penalties rise": {"GOOD_DUAL": 0.0},
    "Giving way to a dense engine": {"engine.Factored.gives_way": gives(False)},
}
LINEAR_ALGEBRA = {
    "Tracking singular vectors": {
        "threshold.Thresholder._track": lambda _, matrix, level: gram_svd(matrix, level)
    },
    "A full decomposition at once for a crowded spectrum": {"threshold._is_crowded": gives(False)},
    "Tracking eigenvectors": {"eigen.PositivePart._track": gives(None)},
    "Eigenvalues in float32": {"factors.SINGLE_FROM": NEVER},
    "A sketch for the nuclear norm": {"norms._sketch": gives(None)},
    "Lanczos's estimate before a Cholesky factor": {"norms._least_eigenvalue": gives(0.0)},
    "Sparse elimination before a dense factor": {"definite.ROUND_PRICE": NEVER},
    "Reading cells in place": {"cells._are_plain": gives(False)},
}
NORMAL_EQUATIONS = {
    "Eliminating private columns": {
        "equations._readers": Wrap(lambda readers, *arguments: 2 * readers(*arguments))
    },
    "Writing out a masked product": {"equations.WRITTEN_OUT": 0},
    "Writing out a mixed product": {"equations.WRITTEN_OUT_IF_MIXED": 0},
    "A dense factor of a short side": {"matrices.FEW": 0},
    "A sparse factor in place of conjugate gradients": {"matrices.MOST_FILL": 0},
}
CERTIFICATES = {
    "Further ways to repair a dual": {
        "dual_repair.DualRepair.points": Wrap(
            lambda points, *arguments: itertools.islice(points(*arguments), 1)
        )
    },
    "Stopping at a repair that comes near": {"certifier.NEAR": 1.0},
    "Repair along a fixed trace": {"dual_repair.trace_direction": gives(None)},
    "Repair by scaling the multipliers up": {"dual_repair.DualRepair._away_from": gives(None)},
    "Repair on a dual's factors": {"factor_repair.FactorRepair.cancelled": gives(None)},
    "Repair by Newton's method": {"dual_repair.DualRepair.by_newton": gives([])},
}

PARTS = {
    "engines/general": GENERAL,
    "engines/fused": FUSED,
    "engines/factored": FACTORED,
    "base/linalg": LINEAR_ALGEBRA,
    "terms/normal": NORMAL_EQUATIONS,
    "terms/certificates": CERTIFICATES,
}
MECHANISMS = [
    Mechanism(part, title, patches)
    for part, listed in PARTS.items()
    for title, patches in listed.items()
]
