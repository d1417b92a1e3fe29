"""One-bit comparisons: the program, its model, its factory, and the two rules for lambda."""
