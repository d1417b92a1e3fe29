"""The ADMM for a formulation with a user's additions.

``splitting`` is what the driver runs. It shrinks the compiled program (``presolve``), takes its
prox (``prox``, ``ties``), and watches for a problem without an optimum (``rays``).
"""
