"""From a CVXPY problem to a ``Program``, and the way back for values and duals."""
