"""Groups of people, and their preferences, from comparisons: convex programs with certificates.

The public names are in ``__init__.pyi``. They load on first use, so importing costs nothing.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
