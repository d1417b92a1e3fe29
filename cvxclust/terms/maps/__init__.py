"""Linear maps of the variables, each of which keeps its own structure.

The variables are numbered as one long vector x, and a map's columns are places in it. That is only
a way to name entries: nothing as long as x is made until an engine asks for it.
"""

from cvxclust.terms.maps.base import Map, Selection
from cvxclust.terms.maps.custom import CustomMap
from cvxclust.terms.maps.entries import Entries, Whole
from cvxclust.terms.maps.product import Product, sandwich
from cvxclust.terms.maps.sparse import Sparse

__all__ = ["CustomMap", "Entries", "Map", "Product", "Selection", "Sparse", "Whole", "sandwich"]
