"""The report's plots. Each returns a Matplotlib figure, and draws into ``ax`` if given one."""

from cvxclust.plots.convergence import convergence
from cvxclust.plots.diagnostics import lambda_choice, outliers
from cvxclust.plots.groups import answer_matrix, clusters_choice, people_map
from cvxclust.plots.items import embedding, metric
from cvxclust.plots.ranking import item_map, rating_matrix, shared_order, top_items, user_map

__all__ = [
    "answer_matrix",
    "clusters_choice",
    "convergence",
    "embedding",
    "item_map",
    "lambda_choice",
    "metric",
    "outliers",
    "people_map",
    "rating_matrix",
    "shared_order",
    "top_items",
    "user_map",
]
