"""The largest input that the readers take. Each is checked before the memory is spent."""

from cvxclust.base.errors import TooLargeError

LIMITS = {
    "bytes": 512 * 2**20,  # of one file, once decompressed
    "cells": 100_000_000,  # of one table
    "responses": 50_000_000,  # of one study
}


def check_size(name: str, size: int, unit: str) -> None:
    if size > LIMITS[unit]:
        raise TooLargeError(
            f"{name} holds at least {size:,} {unit}, and the limit is {LIMITS[unit]:,}. "
            "Remove the columns that the analysis does not need, or take a sample of the people."
        )
