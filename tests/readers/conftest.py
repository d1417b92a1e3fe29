from pathlib import Path

import pytest

from cvxclust.base.observations import Triplets, Votes


@pytest.fixture
def write(tmp_path):
    """Save text or bytes as a file, and return its path."""

    def save(content: str | bytes, name: str = "study.csv") -> Path:
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="session")
def said():
    """A reading's responses under their ids, as "ann q1 +1", "ann a:near>far" or "ann a>b"."""

    def spell(reading) -> list[str]:
        data = reading.data
        if isinstance(data, Votes):
            rows = data.people[data.person], data.questions[data.question], data.answer
            return [f"{p} {q} {a:+}" for p, q, a in zip(*rows, strict=True)]
        item = data.items
        if isinstance(data, Triplets):
            rows = data.people[data.person], item[data.anchor], item[data.near], item[data.far]
            return [f"{p} {a}:{n}>{f}" for p, a, n, f in zip(*rows, strict=True)]
        rows = data.users[data.user], item[data.winner], item[data.loser], data.tied
        return [f"{u} {a}{'=' if tie else '>'}{b}" for u, a, b, tie in zip(*rows, strict=True)]

    return spell


@pytest.fixture(scope="session")
def counted():
    """The account's count for the reasons that contain some words."""

    def count(reading, words: str) -> int:
        account = reading.account
        return account["count"][account["reason"].str.contains(words, regex=False)].sum()

    return count
