"""Linear algebra on dense, sparse and low-rank matrices. It knows nothing of problems or engines.

- Ways to hold a matrix: ``factors``, ``structured``, ``sparse_rows`` and ``cells``.
- Proxes that follow a solver's iterates: ``threshold`` and ``eigen``.
- Estimates, which prove nothing: ``spectrum``.
- Bounds, on which the certificate rests: ``norms``, ``ceiling`` and ``definite``.
- What compiled loops need: ``jit``, ``lanes`` and ``threads``.
"""
