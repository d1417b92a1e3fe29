"""One-bit comparisons: the program, its factory, and the two rules for lambda."""
