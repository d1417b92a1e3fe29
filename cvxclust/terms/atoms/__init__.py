"""The convex functions that every problem is a sum of. ``base`` says what each provides."""

from cvxclust.terms.atoms.base import Atom
from cvxclust.terms.atoms.box import Box
from cvxclust.terms.atoms.constraint import Constraint
from cvxclust.terms.atoms.exponential import Exp, NegativeEntropy, NegativeLog
from cvxclust.terms.atoms.exponential_cone import ExponentialCone
from cvxclust.terms.atoms.huber import Huber
from cvxclust.terms.atoms.kink import Kink
from cvxclust.terms.atoms.largest_row_sum import LargestRowSum
from cvxclust.terms.atoms.log_det import NegativeLogDet
from cvxclust.terms.atoms.log_sum_exp import LogSumExp
from cvxclust.terms.atoms.logistic import Logistic
from cvxclust.terms.atoms.nuclear import Nuclear, NuclearBall
from cvxclust.terms.atoms.power_cone import PowerCone
from cvxclust.terms.atoms.row_max import RowMax
from cvxclust.terms.atoms.row_norms import NormBudget, RowBalls, RowNorms
from cvxclust.terms.atoms.second_order_cone import SecondOrderCone
from cvxclust.terms.atoms.semidefinite import Semidefinite
from cvxclust.terms.atoms.semidefinite_stack import SemidefiniteStack
from cvxclust.terms.atoms.spectral import Spectral, SpectralBall
from cvxclust.terms.atoms.squared_hinge import SquaredHinge
from cvxclust.terms.atoms.squares import Squares

__all__ = [
    "Atom",
    "Box",
    "Constraint",
    "Exp",
    "ExponentialCone",
    "Huber",
    "Kink",
    "LargestRowSum",
    "LogSumExp",
    "Logistic",
    "NegativeEntropy",
    "NegativeLog",
    "NegativeLogDet",
    "NormBudget",
    "Nuclear",
    "NuclearBall",
    "PowerCone",
    "RowBalls",
    "RowMax",
    "RowNorms",
    "SecondOrderCone",
    "Semidefinite",
    "SemidefiniteStack",
    "Spectral",
    "SpectralBall",
    "SquaredHinge",
    "Squares",
]
