"""Proofs that do not trust floating point. A prover finds a witness; ``checker`` judges it."""
