"""What is to be learnt of each item: one class, or a set of labels."""

from pixelfit.targets.label_sets import LabelSets
from pixelfit.targets.one_class import OneClass
from pixelfit.targets.targets import BlindGuess, Targets

__all__ = ["BlindGuess", "LabelSets", "OneClass", "Targets"]
