from .cblearn import from_cblearn as from_cblearn
from .features import read_features as read_features
from .queries import Queries as Queries
from .queries import read_queries as read_queries
from .reading import Reading as Reading
from .reading import ReadOptions as ReadOptions
from .study import read_study as read_study
