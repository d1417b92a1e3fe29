"""Scripts that ask whether the answers are true, and exit with 1 if not."""
