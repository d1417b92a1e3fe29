"""Who is an outlier, and what became of them. These are statistical tests, not certificates."""
