"""The table of families. A new one is a file that defines a `Family` and a `Classifier`, and a line here."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from pixelfit.classifiers.classifier import Classifier
    from pixelfit.classifiers.task import Family

_HERE = "pixelfit.classifiers"


class FamilyEntry(NamedTuple):
    """Where a family lives. It is imported on first use, so that predicting loads no solver."""

    title: str  # for the report
    family_path: str
    classifier_path: str

    @property
    def family(self) -> "Family[Any, Any]":
        found: Family[Any, Any] = resolve_name(self.family_path)
        return found

    @property
    def classifier(self) -> "type[Classifier]":
        found: type[Classifier] = resolve_name(self.classifier_path)
        return found


# A tie goes to the earlier family: the smaller model, and one that does not hold its training rows.
FAMILIES = {
    "softmax": FamilyEntry("Softmax", f"{_HERE}.linear:SOFTMAX", f"{_HERE}.stack:AffineStack"),
    "svm": FamilyEntry("SVM", f"{_HERE}.linear:SVM", f"{_HERE}.stack:AffineStack"),
    "net": FamilyEntry("Neural network", f"{_HERE}.net:FAMILY", f"{_HERE}.stack:AffineStack"),
    "attention": FamilyEntry("Attention", f"{_HERE}.attention.grid:FAMILY", f"{_HERE}.attention.head:Head"),
    "knn": FamilyEntry("Nearest neighbours", f"{_HERE}.knn:FAMILY", f"{_HERE}.knn:StoredNeighbors"),
}
