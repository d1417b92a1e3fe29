"""The one form that every problem is lowered to: a cost, and atoms of affine maps."""
