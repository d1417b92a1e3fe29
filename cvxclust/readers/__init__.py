"""From users' files to ``cvxclust.base.observations``.

``files`` turns a file into a ``Table`` of text, ``layouts`` says which column plays which role,
one module a kind of response turns the table into a ``Part``, and ``study`` joins the parts.
``sources`` decides what any argument stands for. The names load on first use, so that a plain
array never costs the import of pandas.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
