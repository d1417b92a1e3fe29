"""The bridge to CVXPY's compiler: users' constraints and terms as matrices, and their certificate."""
