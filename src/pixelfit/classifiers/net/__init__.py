"""The affine-ReLU network: project the rows, train by minibatch descent, fold the projection back in."""

from pixelfit.classifiers.net.grid import default_grid, score_grid
from pixelfit.classifiers.net.settings import NetSettings
from pixelfit.classifiers.net.training import fit
from pixelfit.classifiers.stack import AffineStack
from pixelfit.classifiers.task import Family

# On a backbone's features of leaves, cartons and satellite tiles, no later shape made the net win.
FAMILY: Family[NetSettings, AffineStack] = Family(
    default_grid, score_grid, fit, standardises=True, essential=1
)

__all__ = ["FAMILY", "NetSettings"]
