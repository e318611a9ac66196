"""What is to be learnt of each item: one class, or a set of labels."""

from pixelfit.targets.label_sets import LabelSets
from pixelfit.targets.one_class import OneClass
from pixelfit.targets.targets import Targets

__all__ = ["LabelSets", "OneClass", "Targets"]
