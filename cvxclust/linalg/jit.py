"""Numba's settings for the ADMM's loops."""

from numba import njit

# Reordered sums let the loops use vector instructions. Certificates do not use these kernels.
kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
