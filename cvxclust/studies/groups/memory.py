"""Refuse a study whose grouping cannot fit in memory.

Most of the need is known at once. But the search keeps a mixture for each number of parts, and how
far it goes depends on the answers, so it asks again for each number past the usual ones.
"""

from __future__ import annotations

from cvxclust.base.limits import require_memory
from cvxclust.studies.groups.responses import Responses
from cvxclust.studies.groups.stability import ENOUGH_ANSWERS, MOST_SPLITS

# Measured by validation/benchmarks/cluster.py, with a margin.
BYTES_PER_ENTRY = 125
BYTES_PER_ANSWER = 400
BYTES_PER_COMPARISON = 400  # More, in the one-bit program: its rows, duals and sparse patterns.
BYTES_PER_HALVED_ANSWER = 100  # The splits of the people into halves are kept.
BYTES_PER_QUESTION_AND_PART = 320
USUAL_PARTS = 5


def peak_bytes(responses: Responses, clusters: int | None = None) -> int:
    if responses.features.are_questions:
        program = BYTES_PER_ENTRY * responses.people * len(responses.features)
    else:  # The one-bit program is solved in factors.
        program = BYTES_PER_COMPARISON * len(responses)
    tables = responses.questions * max(clusters or 0, USUAL_PARTS)
    return (
        program
        + BYTES_PER_HALVED_ANSWER * min(MOST_SPLITS * len(responses), ENOUGH_ANSWERS)
        + BYTES_PER_ANSWER * len(responses)
        + BYTES_PER_QUESTION_AND_PART * tables
    )


def require_room(responses: Responses, clusters: int | None) -> None:
    _require(peak_bytes(responses, clusters), "Grouping", responses)


def require_room_to_try(responses: Responses, parts: int) -> None:
    """For one more mixture, beside those that the search has kept."""
    if parts > USUAL_PARTS:
        tables = BYTES_PER_QUESTION_AND_PART * responses.questions * parts
        _require(tables, f"Trying {parts} groups of", responses)


def _require(size: int, doing: str, responses: Responses) -> None:
    features = responses.features
    columns = {"pairs": "pairs of objects", "items": "items"}.get(features.kind, "questions")
    require_memory(
        size,
        f"{doing} {responses.people:,} people on {len(features):,} {columns}",
        f"Drop the people and {columns} with the fewest answers, or use a larger machine.",
    )
