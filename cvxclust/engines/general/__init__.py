"""The engine that takes any terms: an ADMM on dense arrays. Start reading at ``admm.py``."""
