"""Counts in messages."""


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """``1 group``, ``1,200 groups``."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
