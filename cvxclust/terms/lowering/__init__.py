"""From a CVXPY problem to the one form, ``minimise <c, x> + sum_k f_k(K_k x + b_k)``.

``lower.py`` is the entry. ``objective.py`` and ``readers.py`` read the cost, and
``constraints.py``, ``levels.py`` and ``cones.py`` read the constraints. They all get their affine
maps from ``expressions.py``, which asks ``nesting.py`` for a variable in place of any curved atom
on the way. The terms collect in a ``Builder``. Then ``audit.py`` and ``miniatures.py`` check them
against CVXPY's own evaluation.

A *node* is one of CVXPY's expressions. A *place* is an entry's index in a flattened array, in C
order. A *stand-in* is a new CVXPY variable that is read as some given affine map.
"""
