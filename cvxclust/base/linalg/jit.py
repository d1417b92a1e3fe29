"""Numba's settings for compiled loops."""

from numba import njit

# Reordered sums let the loops use vector instructions. Inputs must be finite.
kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")

# For inputs that may be infinite.
strict_kernel = njit(cache=True, nogil=True, error_model="numpy")

inlined = njit(inline="always")
