"""What is to be learnt of each item, one class or a set of labels, and all that differs between the two."""

from pixelfit.targets.calibration import Calibration
from pixelfit.targets.label_sets import LabelSets
from pixelfit.targets.one_class import OneClass
from pixelfit.targets.rule import Rule
from pixelfit.targets.targets import BlindGuess, Targets
from pixelfit.targets.thresholds import Thresholds

RULES: dict[str, type[Rule]] = {rule.kind: rule for rule in (Calibration, Thresholds)}

__all__ = ["RULES", "BlindGuess", "Calibration", "LabelSets", "OneClass", "Rule", "Targets", "Thresholds"]
