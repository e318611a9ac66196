"""The record of which column has which role, which `roles` fills in and the readers then follow."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from pixelfit.data.items import ColumnRole, Request
from pixelfit.data.labels import Labels
from pixelfit.data.tables.headings import answering, shown
from pixelfit.data.tables.image_columns import Located
from pixelfit.data.tables.sheet import Column, Sheet
from pixelfit.data.tables.split_columns import SplitColumn
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import quoted


@dataclass
class Roles:
    """A table's columns by their use. Each step of `decide_roles` takes some from those that are `free`."""

    sheet: Sheet
    request: Request
    free: list[Column]
    taken: dict[str, list[Column]] = field(default_factory=lambda: defaultdict(list))
    notes: list[str] = field(default_factory=list)
    images: Located | None = None
    labels: Labels = Labels(None)  # noqa: RUF009
    origins: NumpyArray | None = None
    split: SplitColumn | None = None

    def take(self, role: str, columns: Iterable[Column]) -> list[Column]:
        columns = list(columns)
        self.taken[role] += columns
        gone = set(columns)
        self.free = [column for column in self.free if column not in gone]
        return columns

    def asked(self, option: str, names: Iterable[str | None], needed: bool = True) -> list[Column]:
        """The columns that an option names. Input to predict need not have them."""
        columns = []
        for name in filter(None, names):
            places = answering(self.sheet.headings, name)
            if not places and "," in name:
                columns += self.asked(option, (part.strip() for part in name.split(",")), needed)
            elif not places and needed and not self.request.predicting:
                raise InputError(
                    f"There is no column {quoted([name])} for {option}. "
                    f"The columns are: {shown(self.sheet.headings)}."
                )
            elif len(places) > 1 and option != "--ignore-columns":
                raise InputError(
                    f"Several columns are named {quoted([name])}. Give {option} a number from 1."
                )
            columns += [self.sheet.columns[place] for place in places]
        return columns

    @property
    def file(self) -> str:
        return "the data frame" if self.sheet.path is None else self.sheet.path.name

    def described(self) -> tuple[ColumnRole, ...]:
        """Every role that some column has, those in use first."""
        roles = sorted(
            (role for role, some in self.taken.items() if some), key=lambda r: r.startswith("left")
        )
        return tuple(
            ColumnRole(self.file, role, tuple(c.heading for c in self.taken[role])) for role in roles
        )
