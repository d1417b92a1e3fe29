"""The planted matrix of one cell. Every method meets the same matrix in the same trial."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import lru_cache

import numpy as np

from cvxclust.base.arguments import check_count
from cvxclust.base.errors import InputError
from cvxclust.simulate import Planted, checks
from cvxclust.simulate.geometry import check_triplets, random_geometry, random_triplets
from cvxclust.simulate.matrices import Signs, observe, random_keys
from cvxclust.simulate.population import NO_OUTLIERS, population, sizes_from_smallest
from cvxclust.sweeps.cells import cell_seed

DIMENSIONS = 6
_POOL_DRAWS = 100

_geometry = lru_cache(maxsize=16)(random_geometry)


@dataclass(frozen=True)
class Trial:
    """The settings of one planted study in a sweep. The defaults are those of the paper's Figure 1.

    Parameters
    ----------
    people : int, default 500
        The number of people.
    questions : int, default 500
        The size of the pool of questions.
    objects : int or None, default 50
        The number of objects, from all of whose triplets each trial draws its questions. The
        mismatch of a trial then varies by sampling. With None, the keys are random signs that have
        exactly that mismatch.
    groups : int, default 2
        The number of groups, at least 2.
    smallest : float, optional
        The smallest group's share of the people. By default the groups are equal.
    mismatch : float, default 0.3
        The share of the questions on which two groups differ.
    rate : float, default 0.5
        The chance that a person answers a question.
    flip : float, default 0.1
        The chance that an answer is reversed.
    trial : int, default 0
        The number of the repeat. Each has its own questions, gaps and flips.
    seed : int, default 0
        With ``mismatch``, this fixes the objects and the groups' metrics for all the repeats.

    Raises
    ------
    InputError
        If a setting is out of range, or the groups would differ on none or all of the questions.

    Examples
    --------
    >>> from cvxclust.sweeps import Trial
    >>> trial = Trial(people=40, questions=50, smallest=0.25)
    >>> trial.sizes(), trial.planted().answers.shape
    ([10, 30], (40, 50))
    """

    people: int = 500
    questions: int = 500
    objects: int | None = 50
    groups: int = 2
    smallest: float | None = None
    mismatch: float = 0.3
    rate: float = 0.5
    flip: float = 0.1
    trial: int = 0
    seed: int = 0

    def __post_init__(self) -> None:
        check_count("people", self.people)
        check_count("questions", self.questions)
        checks.check_size("people x questions", self.people * self.questions)
        check_count("groups", self.groups, least=2)
        checks.check_rate(self.rate)
        checks.check_flip(self.flip)
        checks.check_mismatch(self.mismatch, self.groups)
        if self.objects is not None:
            check_triplets("questions", self.questions, self.objects)
            checks.check_share("mismatch", self.mismatch, most=0.5)
        if not 1 <= round(self.mismatch * self.questions) < self.questions:
            raise InputError(
                f"At mismatch {self.mismatch}, the groups differ on none or on all of the "
                f"{self.questions} question(s). Change the mismatch, or add questions."
            )
        self.sizes()

    def sizes(self) -> list[int]:
        """Return the number of people in each group."""
        return sizes_from_smallest(self.people, self.groups, self.smallest)

    def planted(self) -> Planted:
        """Simulate the study. The same settings always give the same one."""
        rng = np.random.default_rng(cell_seed(asdict(self)))
        labels, kinds = population(self.people, self.sizes(), NO_OUTLIERS)
        keys = self._keys(rng)
        truth = keys[labels]
        answers = observe(truth, self.rate, self.flip, rng)
        return Planted(answers, truth, labels, kinds, keys, self.rate, self.flip)

    def _keys(self, rng: np.random.Generator) -> Signs:
        if self.objects is None:
            return random_keys(self.groups, self.questions, self.mismatch, rng)
        seed = cell_seed({"seed": self.seed, "mismatch": self.mismatch})
        dimensions = max(DIMENSIONS, self.groups)
        space = _geometry(self.objects, dimensions, self.groups, self.mismatch, seed)
        # The paper assumes questions that tell the metrics apart. Only a tiny pool may fail to.
        for _ in range(_POOL_DRAWS):
            keys = space.keys(random_triplets(self.objects, [self.questions], rng))
            if len({(key * key[0]).tobytes() for key in keys}) == self.groups:
                return keys
        raise InputError(
            f"{self.questions} triplets of {self.objects} objects do not tell {self.groups} groups "
            "apart. Add questions or objects."
        )
