"""The engine that holds one low-rank matrix as factors: an augmented Lagrangian method."""
