"""Outlier merge, and the statistical tests of who is an outlier, which are not certificates."""
