"""What cvxclust raises. The command line prints these as one message, with no traceback."""


class CvxclustError(Exception):
    """Base of every error that names a cause which the user can act on.

    Example:
        >>> import cvxclust as cc
        >>> try:
        ...     cc.metric_clustering([[1, 1]], lam=-1)
        ... except cc.CvxclustError as error:
        ...     print(type(error).__name__)
        InputError
    """


class InputError(CvxclustError, ValueError):
    """The data or a setting is malformed, ambiguous or impossible.

    Example:
        >>> import cvxclust as cc
        >>> try:
        ...     cc.metric_clustering([[1, 1]]).solve(tol=2)
        ... except cc.InputError as error:
        ...     print(type(error).__name__)
        InputError
    """


class TooLargeError(InputError):
    """The job is past a stated limit. The message gives the size and the way out.

    Example:
        >>> import cvxclust as cc
        >>> model = cc.metric_clustering(cc.simulate.planted_matrix(100, 100).answers)
        >>> try:
        ...     model.solve("clarabel")
        ... except cc.TooLargeError as error:
        ...     print(type(error).__name__)
        TooLargeError
    """


class UnsupportedError(CvxclustError, ValueError):
    """The model is valid, but the chosen backend or proof cannot take it.

    Example:
        >>> import cvxclust as cc
        >>> import cvxpy as cp
        >>> try:
        ...     cc.solve(cp.Problem(cp.Minimize(cp.Variable(boolean=True))))
        ... except cc.UnsupportedError as error:
        ...     print(type(error).__name__)
        UnsupportedError
    """


class LoweringError(CvxclustError):
    """Our terms and CVXPY's own evaluation disagree on the problem, so no answer is given.

    It means a bug in cvxclust, and not in the model. CVXPY itself can still solve the problem.

    Example:
        >>> import cvxclust as cc, cvxpy as cp
        >>> problem = cp.Problem(cp.Minimize(cp.square(cp.Variable()) + 1))
        >>> try:
        ...     value = cc.solve(problem).objective
        ... except cc.LoweringError:
        ...     value = problem.solve()
        >>> print(round(value, 3))
        1.0
    """


class ConvergenceWarning(UserWarning):
    """A solve ended without a passing certificate.

    Example:
        >>> import cvxclust as cc
        >>> import warnings
        >>> model = cc.metric_clustering(cc.simulate.planted_matrix(20, 20, rate=0.5).answers)
        >>> with warnings.catch_warnings(action="ignore", category=cc.ConvergenceWarning):
        ...     print(model.solve(tol=1e-9, max_iter=1).status)
        iteration_limit
    """
