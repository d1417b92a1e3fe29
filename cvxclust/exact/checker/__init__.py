"""The proof checker. It alone decides what a proof shows, and shares no code with the solver.

Every computed number is a ball, which Arb guarantees to contain the true value. ``x < y`` is true
only if it holds throughout both balls, so a conclusion always rests on a comparison that is true,
never on one that is false. No witness is trusted: a poor one only gives wide bounds.

Start at ``decide.check``. docs/proofs.md derives the rules.
"""
