"""The command line. Modules here import heavy libraries inside their commands, so help is quick."""

from cvxclust.cli.app import main, start

__all__ = ["main", "start"]
