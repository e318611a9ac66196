"""k-nearest neighbours: the stored rows, their vote, and a whole grid from one neighbour list a metric."""

from pixelfit.classifiers.knn.grid import default_grid, fit, score_grid
from pixelfit.classifiers.knn.settings import KNNSettings
from pixelfit.classifiers.knn.stored import StoredNeighbors
from pixelfit.classifiers.task import Family

FAMILY: Family[KNNSettings, StoredNeighbors] = Family(default_grid, score_grid, fit)

__all__ = ["FAMILY", "KNNSettings", "StoredNeighbors"]
