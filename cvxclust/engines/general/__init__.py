"""The ADMM for any program."""
