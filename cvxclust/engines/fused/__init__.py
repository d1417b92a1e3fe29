"""The built-in formulations' own engine, with one compiled pass for all but the nuclear norm.

Start reading at ``douglas_rachford.py``.
"""
