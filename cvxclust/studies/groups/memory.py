"""Refuse at once a study whose grouping cannot fit in memory."""

from __future__ import annotations

from cvxclust.base.limits import require_memory
from cvxclust.studies.groups.responses import Responses

# Measured by validation/benchmarks/cluster.py, with a margin.
BYTES_PER_ENTRY = 125
BYTES_PER_ANSWER = 400
BYTES_PER_QUESTION_AND_PART = 320
USUAL_PARTS = 5


def peak_bytes(responses: Responses, clusters: int | None = None) -> int:
    # The one-bit program is solved in factors.
    entries = responses.people * len(responses.features) * responses.features.are_questions
    tables = responses.questions * max(clusters or 0, USUAL_PARTS)
    return (
        BYTES_PER_ENTRY * entries
        + BYTES_PER_ANSWER * len(responses)
        + BYTES_PER_QUESTION_AND_PART * tables
    )


def require_room(responses: Responses, clusters: int | None) -> None:
    features = responses.features
    columns = {"pairs": "pairs of objects", "items": "items"}.get(features.kind, "questions")
    require_memory(
        peak_bytes(responses, clusters),
        f"Grouping {responses.people:,} people on {len(features):,} {columns}",
        f"Drop the people and {columns} with the fewest answers, or use a larger machine.",
    )
