"""People whose answers are copies of somebody else's.

A copy is named only where chance would not explain it: a few answers are often all alike, and so
are those of careful people who share a key. Nor is a bloc that votes as one a set of copies.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array
from cvxclust.formulations.outliers.screening import fit_ordinary
from cvxclust.studies.groups.mixture import FEWEST_PEOPLE
from cvxclust.studies.groups.responses import Responses

CHANCE_COPIES = 0.01  # The most copies of a person that chance may be expected to make.
FEWEST_ANSWERS = 10  # With fewer, nobody is called a copy.
BLOCK = 2**22  # Pairs of people compared at once.
SAMPLED = 200  # People who show how far an ordinary person is from their neighbours.
APART = 0.05  # Copies are a bloc if under this share of ordinary people are as far from others.


def originals(responses: Responses) -> Array:
    """For each duplicate, the first person with those very answers; -1 for everybody else."""
    people = np.flatnonzero(responses.counts)
    # Each outcome gets a random number, so that people with the same answers have the same sum.
    marks = np.random.default_rng(0).integers(2**63, size=2 * responses.questions, dtype=np.uint64)
    sums = np.zeros(responses.people, np.uint64)
    np.add.at(sums, responses.person, marks[responses.outcome])
    _, first, pattern, sizes = np.unique(
        sums[people], return_index=True, return_inverse=True, return_counts=True
    )
    found = np.full(responses.people, -1)
    # Where most people have many twins, the groups answer without a slip.
    if (sizes == 1).all() or np.median(sizes[pattern]) >= max(3, np.sqrt(len(people)) / 2):
        return found

    copied = _beyond_chance(responses.tally[people[first]].sign(), sizes)
    large = np.flatnonzero(copied & (sizes >= FEWEST_PEOPLE))
    if len(large):
        copied[large] = ~_stand_apart(responses.matrix[people[first]], large)
    original = people[first][pattern]
    found[people] = np.where(copied[pattern] & (original != people), original, -1)
    return found


def _beyond_chance(given: sparse.csr_array, sizes: Array) -> Array:
    """One bool a pattern of answers: is it repeated, though the other patterns are far from it?

    ``given`` is patterns x outcomes, and ``sizes`` says how many people gave each pattern.
    """
    copied = np.zeros(len(sizes), bool)
    for block in _blocks(np.flatnonzero(sizes > 1), len(sizes)):
        # Somebody who matches the share s of n answers would match them all with the chance s^n.
        counts, shared = given[block].sum(1), (given[block] @ given.T).toarray()
        shared[np.arange(len(block)), block] = 0
        expected = (shared / counts[:, None]) ** counts[:, None] @ sizes
        copied[block] = (expected < CHANCE_COPIES) & (counts >= FEWEST_ANSWERS)
    return copied


def _stand_apart(patterns: sparse.csr_array, chosen: Array) -> Array:
    """Are the ``chosen`` patterns further from their neighbours than ordinary people get?

    Then their people are a bloc with an opinion of its own. Copies of an ordinary person lie among
    the others, where they would raise a false hump.
    """
    total = patterns.shape[0]
    sampled = np.unique(np.linspace(0, total - 1, SAMPLED).astype(int))
    ordinary = fit_ordinary(*_differences_from_neighbour(patterns, sampled))
    return ordinary.tail(*_differences_from_neighbour(patterns, chosen)) < APART


def _differences_from_neighbour(patterns: sparse.csr_array, chosen: Array) -> Array:
    """2 x chosen: the questions on which each differs from a neighbour, and that both answered.

    The neighbour is the fifth nearest, since a bloc may have a few allies.
    """
    total, found = patterns.shape[0], []
    place = min(FEWEST_PEOPLE, total - 1) - 1
    for block in _blocks(chosen, total):
        lean = (patterns[block] @ patterns.T).toarray()
        lean[np.arange(len(block)), block] = -np.inf
        neighbours = np.argpartition(-lean, place, axis=1)[:, place]
        products = patterns[block] * patterns[neighbours]
        found.append([(products < 0).sum(1), (products != 0).sum(1)])
    return np.hstack(found)


def _blocks(rows: Array, columns: int) -> list[Array]:
    return np.array_split(rows, len(rows) * columns // BLOCK + 1)
