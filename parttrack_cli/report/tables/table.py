"""A table and its cells, before they are written in any format."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import pandas as pd

STAND_IN, TUNED = "†", "‡"  # The marks of a stand-in, and of a tracker on sequences that it was tuned on.
BEST, SECOND = 1, 2


@dataclass(frozen=True, slots=True)
class Number:
    """A figure in a table. CSV has its value and its extras, and the other formats have its text."""

    value: float
    digits: int = 3
    remark: str = ""  # This follows the value, as an interval does.
    extras: Mapping[str, float] = field(default_factory=dict)  # In CSV, each is a column COLUMN_NAME.
    rank: int = 0  # The BEST is bold, and the SECOND is underlined.
    signed: bool = False
    mark: str = ""  # The caption explains it.
    blank: str = ""  # This is shown if the value is NaN.

    def __str__(self) -> str:
        sign = "+" if self.signed else ""
        return self.blank if math.isnan(self.value) else f"{self.value:{sign}z.{self.digits}f}"


def ranked(numbers: Sequence[Number], lower_is_better: bool, last_rank: int = BEST) -> list[Number]:
    """Give the best values their ranks, down to `last_rank`. Numbers that print the same share one."""
    known = [number for number in numbers if not math.isnan(number.value)]
    known.sort(key=lambda number: number.value, reverse=not lower_is_better)
    leaders = list(dict.fromkeys(map(str, known)))[:last_rank] if len(known) > 1 else []
    ranks = {text: rank for rank, text in enumerate(leaders, BEST)}
    return [replace(number, rank=ranks.get(str(number), 0)) for number in numbers]


@dataclass(frozen=True, slots=True)
class Name:
    """A sequence or a tracker in a table. CSV has its text alone, and `str` adds its marks."""

    text: str
    id: str = ""  # A sequence's id, which leads to its view in report.html.
    stand_in: bool = False
    tuned: bool = False
    highlighted: bool = False

    def __str__(self) -> str:
        return self.text + (STAND_IN if self.stand_in else "") + (TUNED if self.tuned else "")


Cell = str | Name | Number


@dataclass(frozen=True)
class Column:
    """A column's headings: `name` in CSV, and elsewhere `title`, under a `group` shared with neighbours."""

    name: str
    title: str | Name
    group: str = ""

    def __str__(self) -> str:
        return self.name


TRACKER, SEQUENCE = Column("tracker", "Tracker"), Column("sequence", "Sequence")


@dataclass(frozen=True, eq=False)
class Table:
    """A table that is yet to be written. With its title, its caption must make sense on its own."""

    name: str  # Its path in the output folder, without the suffix. Tables of one name share their files.
    title: str
    caption: str
    cells: pd.DataFrame  # Its columns are `Column`s, and it holds `Cell`s.
    footer: int = 0  # So many of the last rows stand apart.
    csv_only: Mapping[str, object] = field(default_factory=dict)  # Further columns, by name.
    formats: tuple[str, ...] = ("csv", "md", "tex", "html")
    folded: bool = False  # If so, report.html shows it only after a click.

    @property
    def numeric(self) -> list[bool]:
        """Whether each column holds numbers."""
        return [any(isinstance(cell, Number) for cell in column) for column in self.cells.to_numpy().T]


def groups(columns: Iterable[Column]) -> list[tuple[str, int]]:
    """List the upper headings, each with its number of columns. There may be none."""
    spans = [(group, len(list(members))) for group, members in groupby(column.group for column in columns)]
    return spans if any(group for group, _ in spans) else []
