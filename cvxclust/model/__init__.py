"""What users hold and call: models, their solutions, and the judging of other solvers' answers."""
