"""How far recovered ratings are from the true ones."""

from __future__ import annotations

import numpy as np

from cvxclust.base.linalg.factors import Array


def frobenius_error(found: Array, truth: Array) -> float:
    """``||found - truth|| / ||truth||``, the poster's measure.

    Comparisons show neither a user's offset nor their scale, so this does not fall to zero.

    Args:
        found: The recovered ratings, users x items.
        truth: The true ratings, in the same shape.

    Returns:
        The relative error.

    Example:
        >>> import cvxclust as cc
        >>> import numpy as np
        >>> cc.poster.frobenius_error(2 * np.eye(2), np.eye(2))
        1.0
    """
    return float(np.linalg.norm(found - truth) / np.linalg.norm(truth))


def shape_error(found: Array, truth: Array) -> float:
    """``sqrt(mean_i(1 - max(corr_i, 0)^2))``: what is left after each user's offset and scale.

    It is 0 for perfect recovery, and 1 for ratings that are constant, unrelated or reversed.

    Args:
        found: The recovered ratings, users x items.
        truth: The true ratings, in the same shape.

    Returns:
        The error, from 0 to 1.

    Example:
        >>> import cvxclust as cc
        >>> import numpy as np
        >>> truth = np.array([[1.0, 2.0, 4.0]])
        >>> round(cc.poster.shape_error(2 * truth + 1, truth), 3)
        0.0
    """
    x, y = (matrix - matrix.mean(axis=1, keepdims=True) for matrix in (found, truth))
    sizes = np.linalg.norm(x, axis=1) * np.linalg.norm(y, axis=1)
    varied = sizes > 1e-12 * np.linalg.norm(found, axis=1) * np.linalg.norm(truth, axis=1)
    correlation = np.divide((x * y).sum(axis=1), sizes, out=np.zeros(len(x)), where=varied)
    return float(np.sqrt(np.mean(1 - np.clip(correlation, 0.0, 1.0) ** 2)))
