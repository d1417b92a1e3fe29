"""What cvxclust raises. The command line prints these as one message, with no traceback."""


class CvxclustError(Exception):
    """Base of every error that names a cause which the user can act on."""


class InputError(CvxclustError, ValueError):
    """The data or a setting is malformed, ambiguous or impossible."""


class TooLargeError(InputError):
    """The job is past a stated limit. The message gives the size and the way out."""


class UnsupportedError(CvxclustError, ValueError):
    """The model is valid, but the chosen backend or proof cannot take it."""


class LoweringError(CvxclustError):
    """Our terms and CVXPY's own evaluation disagree on the problem, so no answer is given."""


class ConvergenceWarning(UserWarning):
    """A solve ended without a passing certificate."""
