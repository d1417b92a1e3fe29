"""What users hold and call: models, solutions, `solve` and `cross_check`."""
