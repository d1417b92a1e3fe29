"""Checks and benchmarks that are too long for the tests. README.md is the index."""
