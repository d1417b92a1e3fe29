"""The part f of ``lam ||T||_* + f(T)`` that each formulation hands to the ADMM."""
