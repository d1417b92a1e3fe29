"""Saving one file from Python."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path


def save_whole(path: str | os.PathLike[str], content: bytes) -> None:
    """Write all of ``content``, or leave what was at ``path``."""
    with tempfile.TemporaryDirectory(prefix=".cvxclust-", dir=Path(path).parent) as scratch:
        draft = Path(scratch, "draft")
        draft.write_bytes(content)
        draft.replace(path)
