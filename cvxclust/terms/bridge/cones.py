"""The cones that blocks of rows ``h - G x`` lie in, laid out as SCS lays them out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from math import isqrt
from typing import Any

import numpy as np
from scipy import sparse

from cvxclust.base.linalg.factors import Array


class Kind(IntEnum):
    SECOND_ORDER = 0
    SEMIDEFINITE = 1
    EXPONENTIAL = 2
    POWER = 3


@dataclass(frozen=True, eq=False)
class Cones:
    """An entry a block. ``powers`` is read for power cones only."""

    starts: Array
    sizes: Array
    kinds: Array
    powers: Array

    @classmethod
    def from_dimensions(cls, dims: Any) -> Cones:
        """From CVXPY's ``ConeDims``."""
        triangles = [side * (side + 1) // 2 for side in dims.psd]
        by_kind = [dims.soc, triangles, [3] * dims.exp, [3] * len(dims.p3d)]
        sizes = np.concatenate(by_kind).astype(np.int64)
        kinds = np.repeat(list(Kind), [len(blocks) for blocks in by_kind])
        powers = np.zeros(len(sizes))
        powers[kinds == Kind.POWER] = dims.p3d
        return cls(dims.zero + dims.nonneg + np.cumsum(sizes) - sizes, sizes, kinds, powers)

    @classmethod
    def joined(cls, parts: Sequence[Cones]) -> Cones:
        fields = [(part.starts, part.sizes, part.kinds, part.powers) for part in parts]
        return cls(*map(np.concatenate, zip(*fields, strict=True)))

    def moved(self, starts: Array) -> Cones:
        return replace(self, starts=starts)

    @cached_property
    def blocks(self) -> Array:
        """The block of each of ``rows``."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def rows(self) -> Array:
        shifts = self.starts - (np.cumsum(self.sizes) - self.sizes)
        return np.arange(len(self.blocks)) + shifts[self.blocks]

    def tail_norms(self, vector: Array) -> Array:
        """By block, the norm of all but the first entry."""
        squares = np.where(self.rows == self.starts[self.blocks], 0.0, vector[self.rows] ** 2)
        return np.sqrt(np.bincount(self.blocks, squares, len(self.sizes)))

    def into_dual(self, z: Array) -> Array:
        """Move z into the dual cones, in place. A point inside them stays where it is."""
        second_order = self.kinds == Kind.SECOND_ORDER
        heads = self.starts[second_order]
        z[heads] = np.maximum(z[heads], self.tail_norms(z)[second_order])
        for block in np.flatnonzero(self.kinds == Kind.SEMIDEFINITE):
            rows = slice(self.starts[block], self.starts[block] + self.sizes[block])
            side, unpack = triangle_to_square(self.sizes[block])
            values, vectors = np.linalg.eigh((unpack @ z[rows]).reshape(side, side))
            z[rows] -= unpack.T @ ((vectors * np.minimum(values, 0.0)) @ vectors.T).ravel()
        u = self.starts[self.kinds == Kind.EXPONENTIAL]
        z[u] = np.minimum(z[u], np.minimum(z[u + 1] / 500, -1e-100))  # Keeps exp finite.
        z[u + 2] = np.maximum(z[u + 2], -z[u] * np.exp(z[u + 1] / z[u] - 1))
        u, power = self.starts[self.kinds == Kind.POWER], self.powers[self.kinds == Kind.POWER]
        z[u], z[u + 1] = np.maximum(z[u], 0.0), np.maximum(z[u + 1], 0.0)
        reach = (z[u] / power) ** power * (z[u + 1] / (1 - power)) ** (1 - power)
        z[u + 2] = np.clip(z[u + 2], -reach, reach)
        return z


def triangle_to_square(size: int) -> tuple[int, sparse.csr_array]:
    """The side of a packed triangle of ``size`` entries, and the isometry that unpacks it."""
    side = isqrt(2 * int(size))
    rows, columns = np.triu_indices(side)
    weights = np.tile(np.where(rows == columns, 0.5, np.sqrt(0.5)), 2)
    cells = np.concatenate([rows * side + columns, columns * side + rows])
    packed = np.tile(np.arange(size), 2)
    return side, sparse.csr_array((weights, (cells, packed)), shape=(side * side, size))
