"""About how many seconds an engine's step takes, by counting its operations.

Choices between engines follow these counts and never the clock, so that a result repeats. The
prices are those of one core of a recent processor. Only their ratios matter.
"""

from __future__ import annotations

from cvxclust.terms.form.program import Program


def dense_step_work(program: Program) -> float:
    """Return that of the general engine: its calls, its passes and its decompositions."""
    arguments = [term.argument for term in program.terms]
    entries = sum(K.size + min(K.nonzeros, 100 * K.size) / 4 for K in arguments)
    shapes = [term.argument.shape for term in program.terms if term.atom.spectral]
    cubes = sum(min(shape) ** 2 * (max(shape) + 400) for shape in shapes)
    return 5e-5 * (1 + len(arguments)) + 1e-8 * entries + 1.5e-10 * cubes


def cholesky_work(side: float) -> float:
    return 6e-12 * side**3


def gradient_work(program: Program, rank: int) -> float:
    """Return that of one gradient by factors of this rank, for a program that holds them."""
    assert program.low_rank is not None
    arguments = [term.argument for term in program.terms] + [cost.argument for cost in program.costs]
    products = sum(part.work for K in arguments for part in K.matrix_parts)
    products += 30 * sum(program.low_rank.argument.shape)  # Descent's own passes over the factors.
    entries = sum(term.argument.size for term in program.terms)
    return 2e-5 * (2 + len(arguments)) + 2e-9 * entries + 5e-11 * products * (rank + 8)
