"""The command line, in the test's own process."""

import pytest

from cvxclust.cli import main


def run(*arguments):
    """The exit code of ``cvxclust`` with these arguments."""
    with pytest.raises(SystemExit) as ended:
        main([str(argument) for argument in arguments])
    return ended.value.code
