"""From users' files to ``cvxclust.base.observations``.

``files`` turns a file into a ``Table`` of text, ``layouts`` says which column plays which role,
one module a kind of response turns the table into a ``Part``, and ``study`` joins the parts.
"""

from cvxclust.readers.cblearn import from_cblearn
from cvxclust.readers.features import read_features
from cvxclust.readers.queries import Queries, read_queries
from cvxclust.readers.study import Reading, read_study

__all__ = ["Queries", "Reading", "from_cblearn", "read_features", "read_queries", "read_study"]
