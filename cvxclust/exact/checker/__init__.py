"""The proof checker. It alone decides what a proof shows, and it shares no code with the solver.

Its input is an *instance*, ``min <c, x> + constant + sum_k f_k(K_k x + b_k)``; a *claim* about
that instance; and a *witness*, which is a feasible point and a feasible dual. The witness is never
trusted: a poor one only gives wide bounds.

Every computed number is a ball, which Arb guarantees to contain the true value. ``x < y`` is true
only if it holds throughout both balls, so a conclusion always rests on a comparison that is true,
never on one that is false.

Start at ``decide.check``. docs/proofs.md derives the rules.
"""
