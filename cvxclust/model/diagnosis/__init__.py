"""Where and how a rejected candidate is wrong.

The candidate is first compared with our own optimum, which says *where* it is wrong. Then a few
general hypotheses are tested, each of which says *how*:

- it solves the problem without the constraints that it breaks (``constraints.py``);
- it solves the problem at another weight (``weights.py``);
- it is the optimum, transposed, scaled or reordered (``rearrangements.py``);
- it is the best that its rank allows (``rank.py``);
- only a few of its rows, columns or entries are wrong (``places.py``).

Each test is a solve of a changed problem, or a certificate of a changed point (``case.py``). A
hypothesis is named as the cause only if its test passes.
"""

from cvxclust.model.diagnosis.report import Diagnosis

__all__ = ["Diagnosis"]
