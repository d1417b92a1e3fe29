"""The solvers. Each returns a primal-dual pair, and the certificate decides its status."""
