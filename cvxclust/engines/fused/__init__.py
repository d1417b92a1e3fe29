"""Douglas-Rachford with one compiled pass for all but the norm: the built-in formulations' own."""
