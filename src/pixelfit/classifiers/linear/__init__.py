"""Softmax and the SVM: one affine layer that minimises mean loss + ½·alpha·‖W‖²."""

from functools import partial

from pixelfit.classifiers.linear.alphas import default_grid
from pixelfit.classifiers.linear.fitting import fit, score_grid
from pixelfit.classifiers.linear.settings import LinearFit, LinearSettings
from pixelfit.classifiers.stack import AffineStack
from pixelfit.classifiers.task import Family

__all__ = ["SOFTMAX", "SVM", "LinearFit", "LinearSettings"]

SOFTMAX: Family[LinearSettings, AffineStack] = Family(partial(default_grid, "softmax"), score_grid, fit)
SVM: Family[LinearSettings, AffineStack] = Family(partial(default_grid, "svm"), score_grid, fit)
