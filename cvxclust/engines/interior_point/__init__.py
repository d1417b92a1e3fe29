"""An interior-point method for semidefinite programs with few rows.

A general solver puts a cone of side n in its linear system as a dense block of side ``n^2 / 2``.
This one eliminates that block, so the system is only as large as the other rows. It takes over from
the first-order engines on problems that are too ill-conditioned for them.
"""
