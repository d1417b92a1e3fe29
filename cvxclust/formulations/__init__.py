"""The convex programs: each module holds one's data, CVXPY statement and dual bound."""
