"""The one form of every problem: a sum of atoms of linear maps, and its certificate."""
