"""Comparisons as data: their difference matrix, the orders they imply, and users' input."""
