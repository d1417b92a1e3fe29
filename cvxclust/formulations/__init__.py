"""The three built-in convex programs, each with its factory and its default weights.

Each is stated three ways: in CVXPY (``state``), for the references and for users' additions; as
terms (``program``), for the certificate; and as a compiled kernel (``fused``), for speed.
"""
