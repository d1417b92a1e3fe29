"""Choosing the weights of any model by cross-validation."""
