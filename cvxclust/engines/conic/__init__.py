"""The references: CVXPY's own solvers, on the problem as the user stated it."""
