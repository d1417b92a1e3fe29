"""Dense linear algebra: low-rank factors, singular value thresholding and matrix norms."""
