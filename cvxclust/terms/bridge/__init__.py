"""The bridge to CVXPY's compiler: users' additions as matrices, and their certificate."""
