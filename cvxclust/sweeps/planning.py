"""How many people, questions and answers a study needs: by Theorem III.1, and by simulation."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from cvxclust.base.arguments import check_count
from cvxclust.base.errors import InputError, TooLargeError
from cvxclust.simulate import checks
from cvxclust.simulate.population import sizes_from_smallest
from cvxclust.sweeps.cells import Cell, grid
from cvxclust.sweeps.methods import recovery
from cvxclust.sweeps.runner import sweep
from cvxclust.sweeps.trials import Trial
from cvxclust.theory import TwoGroups

Counts = int | Iterable[int] | None

PEOPLE, QUESTIONS = (100, 200, 400), (50, 100, 200)  # The designs compared when none is given.
MAX_ENTRIES = 4_000_000  # The largest people x questions that a plan simulates.
MAX_THEOREM = 10**9
MAX_MISPLACED = 0.05
STEP = 1.05  # Simulated figures are resolved to this ratio.
_FIGURES = ("theorem", "simulated", "simulated_groups")


@dataclass(frozen=True)
class Assumptions:
    """What a plan takes as given, and how sure it wants to be."""

    flip: float
    mismatch: float
    smallest: float | None
    groups: int
    trials: int
    confidence: float
    seed: int

    def __post_init__(self) -> None:
        checks.check_flip(self.flip)
        check_count("groups", self.groups, least=2)
        checks.check_mismatch(self.mismatch, self.groups)
        check_count("trials", self.trials)
        if not 0 < self.confidence <= 1:
            raise InputError(f"confidence must be in (0, 1], not {self.confidence}.")
        if self.mismatch in (0, 1):
            raise InputError(
                f"mismatch is {self.mismatch}: the groups must differ on some questions, and agree "
                "on some."
            )
        checks.check_smallest(self.smallest, self.groups)

    @property
    def successes(self) -> int:
        """How many of the trials must succeed."""
        return ceil(self.confidence * self.trials - 1e-9)

    def __str__(self) -> str:
        sizes = "equal" if self.smallest is None else f"the smallest {self.smallest:.0%} of people"
        return f"{self.groups} groups ({sizes}), mismatch {self.mismatch}, flip {self.flip}"

    def trial(self, people: int, questions: int, answers: int, number: int = 0) -> Trial:
        shared = (self.groups, self.smallest, self.mismatch, answers / questions, self.flip)
        return Trial(people, questions, None, *shared, number, self.seed)

    def window_is_open(self, people: int, questions: int, answers: int) -> bool:
        first, second = sizes_from_smallest(people, 2, self.smallest)
        differ = round(self.mismatch * questions)
        rate = answers / questions
        design = TwoGroups((first, second), questions - differ, differ, rate, self.flip)
        return not design.window.empty


@dataclass(frozen=True, eq=False)
class Plan:
    """The size that each design needs, as `plan` returns it.

    Attributes
    ----------
    unknown : {"answers", "people", "questions"}
        What was sought: the fewest answers a person, the fewest people, or the most questions.
    table : DataFrame
        A row for each design, with its given sizes and three figures for the unknown. ``theorem``
        is where Theorem III.1's window for lambda opens. ``simulated`` is where `cluster` recovers
        99.9% of everybody's true answers, and ``simulated_groups`` where it puts 95% of the people
        in the right group, each in a share ``confidence`` of the trials. NA means that no value is
        enough. The simulation tries only the range ``searched``, so a number of questions at its
        top means at least that many.
    assumptions : Assumptions
        The other arguments of `plan`.

    Examples
    --------
    >>> from cvxclust.sweeps import plan
    >>> found = plan(flip=0.05, mismatch=0.4, people=30, questions=20, trials=2)
    >>> found.title, found.table["searched"][0]
    ('Fewest answers a person', '1-20')
    """

    unknown: str
    table: pd.DataFrame
    assumptions: Assumptions

    @property
    def title(self) -> str:
        """What the table's figures are, in words."""
        return {
            "answers": "Fewest answers a person",
            "people": "Fewest people",
            "questions": "Most questions",
        }[self.unknown]

    def __repr__(self) -> str:
        shown = self.table.astype(object).where(self.table.notna(), "-").to_string(index=False)
        return f"{self.title}, for {self.assumptions}\n{shown}"


def plan(
    *,
    flip: float = 0.1,
    mismatch: float = 0.3,
    smallest: float | None = None,
    groups: int = 2,
    people: Counts = None,
    questions: Counts = None,
    answers: Counts = None,
    trials: int = 20,
    confidence: float = 0.9,
    seed: int = 0,
    workers: int | None = 1,
    progress: Callable[[int, int], None] | None = None,
) -> Plan:
    """Find how large a study of votes must be, by Theorem III.1 and by simulation.

    Give two of ``people``, ``questions`` and ``answers``, and the plan finds the third. If fewer
    are given, some usual sizes stand in. With all three, the plan finds the fewest answers, and the
    column ``enough`` says whether the given ones reach the simulated figure.

    Parameters
    ----------
    flip : float, default 0.1
        The chance that an answer is reversed, from 0 to under 0.5.
    mismatch : float, default 0.3
        The share of the questions on which two groups differ.
    smallest : float, optional
        The smallest group's share of the people. By default the groups are equal.
    groups : int, default 2
        The number of groups. The theorem covers only two.
    people, questions, answers : int or iterable of int, optional
        The number of people, the size of the pool of questions, and the mean number of them that a
        person answers. Every combination of the given values gets a row.
    trials : int, default 20
        The number of studies to simulate at each size.
    confidence : float, default 0.9
        The share of those trials that must succeed.
    seed : int, default 0
        Seeds the simulated studies.
    workers : int or None, default 1
        The number of processes, or None for one on each core.
    progress : callable, optional
        Called with the number of designs that are done, and their total.

    Returns
    -------
    Plan
        The table of sizes.

    Raises
    ------
    InputError
        If a setting is out of range, or there are more answers than questions.
    TooLargeError
        If a design has over 4,000,000 people x questions.

    Examples
    --------
    >>> from cvxclust.sweeps import plan
    >>> found = plan(flip=0.05, mismatch=0.4, people=30, questions=20, trials=2)
    >>> found.unknown, found.table.columns[2:5].tolist()
    ('answers', ['theorem', 'simulated', 'simulated_groups'])
    """
    assumed = Assumptions(flip, mismatch, smallest, groups, trials, confidence, seed)
    if answers is None:
        people = PEOPLE if people is None else people
        questions = QUESTIONS if questions is None else questions
    given = {"people": people, "questions": questions, "answers": answers}
    unknown = next((name for name, value in given.items() if value is None), "answers")
    if people is None and questions is None:
        most = max(cell["answers"] for cell in grid(answers=answers))
        check_count("answers", most)
        given["questions"] = [most, 2 * most, 4 * most]
    designs = grid(**{name: value for name, value in given.items() if value is not None})
    for design in designs:
        _check_design(design, assumed)
    cells = [{**design, "unknown": unknown, **asdict(assumed)} for design in designs]
    found = sweep(_needs, cells, workers=workers, progress=progress)
    table = found[[*designs[0], *_FIGURES, "searched"]].astype(dict.fromkeys(_FIGURES, "Int64"))
    if len(designs[0]) == len(given):
        table["enough"] = (table["answers"] >= table["simulated"]).fillna(False).astype(bool)
    return Plan(unknown, table, assumed)


def _check_design(design: Cell, assumed: Assumptions) -> None:
    for name, value in design.items():
        check_count(name, value)
    if design.get("answers", 0) > design.get("questions", MAX_THEOREM):
        raise InputError(
            f"answers is {design['answers']}, but there are only {design['questions']} questions."
        )
    people = design.get("people", _fewest_people(assumed))
    questions = design.get("questions", max(design.get("answers", 1), _fewest_questions(assumed)))
    if people * questions > MAX_ENTRIES:
        raise TooLargeError(
            f"A plan simulates up to {MAX_ENTRIES:,} people x questions, and {people:,} x "
            f"{questions:,} is more. Plan a smaller design; cvxclust.theory takes any size."
        )
    assumed.trial(people, questions, 1)


def _fewest_people(assumed: Assumptions) -> int:
    return ceil(1 / (assumed.smallest or 1 / assumed.groups)) + 1


def _fewest_questions(assumed: Assumptions) -> int:
    return ceil(assumed.groups / min(assumed.mismatch, 1 - assumed.mismatch))


def _needs(cell: Cell) -> dict[str, Any]:
    """One row of a plan. Success is taken to be monotone in the unknown, and found by bisection."""
    assumed = Assumptions(**{name: cell[name] for name in Assumptions.__dataclass_fields__})
    unknown = cell["unknown"]

    def design(value: int) -> tuple[int, int, int]:
        sizes = {**cell, unknown: value}
        return sizes["people"], sizes["questions"], sizes["answers"]

    @cache
    def outcome(value: int, number: int) -> dict[str, Any]:
        return recovery(asdict(assumed.trial(*design(value), number)))

    def simulated(succeeded: Callable[[dict[str, Any]], bool]) -> int | None:
        def reliable(value: int) -> bool:
            spare = assumed.trials - assumed.successes
            for number in range(assumed.trials):
                spare -= not succeeded(outcome(value, number))
                if spare < 0:
                    return False
            return True

        return _boundary(_ladder(low, high), reliable, unknown)

    if unknown == "answers":
        low, high, top = 1, cell["questions"], cell["questions"]
    elif unknown == "people":
        low, high, top = _fewest_people(assumed), MAX_ENTRIES // cell["questions"], MAX_THEOREM
    else:
        low = max(cell["answers"], _fewest_questions(assumed))
        high, top = MAX_ENTRIES // cell["people"], MAX_THEOREM

    def window_is_open(value: int) -> bool:
        return assumed.window_is_open(*design(value))

    everything = range(low, top + 1)
    return {
        "theorem": _boundary(everything, window_is_open, unknown) if assumed.groups == 2 else None,
        "simulated": simulated(lambda found: found["recovered"]),
        "simulated_groups": simulated(lambda found: found["misplaced"] <= MAX_MISPLACED),
        "searched": f"{low}-{high}",
    }


def _ladder(low: int, high: int) -> list[int]:
    steps = ceil(np.log(high / low) / np.log(STEP)) + 1
    return np.unique(np.rint(np.geomspace(low, high, steps)).astype(int)).tolist()


def _boundary(values: Sequence[int], works: Callable[[int], bool], unknown: str) -> int | None:
    """The first value that works; for questions, the last of those that work from the start."""
    if unknown == "questions":
        first_failure = _first(values, lambda value: not works(value))
        return values[first_failure - 1] if first_failure else None
    first = _first(values, works)
    return values[first] if first < len(values) else None


def _first(values: Sequence[int], holds: Callable[[int], bool]) -> int:
    """The index where ``holds`` turns true. It climbs by doubling, as large designs are slow."""
    low = probe = 0
    while probe < len(values) and not holds(values[probe]):
        low = probe + 1
        probe = bisect_left(values, 2 * values[probe], lo=low)
    return bisect_left(values, True, low, probe, key=holds)
