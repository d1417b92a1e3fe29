"""Experiments on planted studies: resumable grids, study plans, and theory beside practice."""

from cvxclust.sweeps.cells import cell_seed, grid
from cvxclust.sweeps.methods import recovery
from cvxclust.sweeps.planning import Plan, plan
from cvxclust.sweeps.regimes import regime_table
from cvxclust.sweeps.runner import sweep
from cvxclust.sweeps.store import read_results
from cvxclust.sweeps.trials import Trial

__all__ = [
    "Plan",
    "Trial",
    "cell_seed",
    "grid",
    "plan",
    "read_results",
    "recovery",
    "regime_table",
    "sweep",
]
