"""What a report is made of, before it is written in any format."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import NamedTuple

from matplotlib.figure import Figure

from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.store.records import SequenceRecord
from parttrack_cli.files import safe_name

PICTURES = "pictures"  # the folder of all files that show a data set's frames
STAND_IN, TUNED = "†", "‡"  # the marks of a stand-in, and of a tracker on sequences that it was tuned on


@dataclass(frozen=True, slots=True)
class Number:
    """A cell of a table. `str` gives the value alone, and `text` all that is shown."""

    value: float
    digits: int = 3
    aside: str = ""  # shown after the value, with extras in its braces: "± {sd}"
    extras: dict[str, float] = field(default_factory=dict)  # in CSV, each is a column COLUMN_NAME
    best: bool = False
    signed: bool = False
    tuned: bool = False
    blank: str = ""  # stands for NaN, except in CSV

    def __str__(self) -> str:
        if math.isnan(self.value):
            return self.blank
        return f"{self.value:{'+' if self.signed else ''}z.{self.digits}f}{TUNED if self.tuned else ''}"

    @property
    def remark(self) -> str:
        return self.aside.format_map({name: f"{one:z.{self.digits}f}" for name, one in self.extras.items()})

    @property
    def text(self) -> str:
        return f"{self} {self.remark}".strip()


class Name(NamedTuple):
    """A sequence or a tracker in a table. `str` gives it with its marks."""

    text: str
    key: str = ""  # a sequence's, which opens its view in report.html
    stand_in: bool = False
    tuned: bool = False
    strong: bool = False  # highlighted

    def __str__(self) -> str:
        return self.text + (STAND_IN if self.stand_in else "") + (TUNED if self.tuned else "")


Entry = str | Name | Number


class Column(NamedTuple):
    """A column's headings."""

    key: str  # its heading in CSV
    title: str | Name  # elsewhere
    group: str = ""  # a heading over neighbouring columns


@dataclass(frozen=True)
class Table:
    """A table that is yet to be written. With its title, its caption must make sense on its own."""

    name: str  # its path in the output folder, without the suffix; tables of one name share their files
    title: str
    caption: str
    columns: list[Column]
    rows: Sequence[Sequence[Entry]]
    footer: Sequence[Sequence[Entry]] = ()
    extra: Mapping[str, Sequence[Entry]] = field(default_factory=dict)  # columns that only CSV has
    formats: tuple[str, ...] = ("csv", "md", "tex")
    folded: bool = False  # in report.html, until it is clicked
    on_page: bool = True

    @property
    def numeric(self) -> list[bool]:
        """Which columns hold numbers."""
        columns = zip(*self.rows, *self.footer, strict=True)
        return [any(isinstance(entry, Number) for entry in column) for column in columns]


def groups(columns: list[Column]) -> list[tuple[str, int]]:
    """The upper headings with their widths, if there are any."""
    spans = [(group, len(list(members))) for group, members in groupby(columns, lambda one: one.group)]
    return spans if any(group for group, _ in spans) else []


class Still(NamedTuple):
    """One frame of a data set."""

    source: SequenceRecord
    row: int


@dataclass(frozen=True)
class Plot:
    """A figure that is yet to be drawn. All that decides its looks is in `draw`'s arguments."""

    name: str
    title: str
    caption: str
    draw: partial[Figure]
    stills: list[Still] = field(default_factory=list)  # passed to `draw` as `frames`
    folded: bool = False

    @property
    def image(self) -> str:
        """The file that the page shows. There is also a PDF."""
        return f"{self.name}.jpg" if self.stills else f"{self.name}.png"


def folder_of(section: Section) -> str:
    return f"sections/{safe_name(section.name)}-{section.protocol}"
