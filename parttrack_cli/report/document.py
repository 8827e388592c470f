"""What a report is made of, before it is written in any format."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from matplotlib.figure import Figure

from parttrack_cli.evaluation.measures.rules import LOWER_IS_BETTER
from parttrack_cli.evaluation.records import Source
from parttrack_cli.evaluation.sections import Section
from parttrack_cli.report.terminal import DECIMALS


@dataclass(frozen=True)
class Number:
    value: float  # NaN leaves the cell empty
    digits: int = 3
    aside: str = ""  # shown after the value, such as "± 0.05"
    extras: dict[str, float] = field(default_factory=dict)  # in CSV, each is a column COLUMN_NAME
    best: bool = False
    signed: bool = False

    def __str__(self) -> str:
        return "" if math.isnan(self.value) else f"{self.value:{'+' * self.signed}z.{self.digits}f}"


class Name(NamedTuple):
    """A sequence in a table."""

    text: str
    key: str = ""  # opens its view in report.html
    stand_in: bool = False


Entry = str | Name | Number


class Column(NamedTuple):
    key: str  # its heading in CSV
    title: str  # elsewhere; a column without a title is for CSV only
    group: str = ""  # a heading over neighbouring columns


@dataclass(frozen=True)
class Table:
    name: str  # its path in the output folder, without the suffix; tables of one name share their files
    title: str
    caption: str
    columns: list[Column]
    rows: list[list[Entry]]
    footer: list[list[Entry]] = field(default_factory=list)
    formats: tuple[str, ...] = ("csv", "md", "tex")
    folded: bool = False  # in report.html, until it is clicked


class Still(NamedTuple):
    """One frame of a data set."""

    source: Source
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


@dataclass(frozen=True)
class Chapter:
    section: Section
    folder: str
    intro: str
    notes: list[str]
    items: list[Table | Plot]


def digits_of(measure: str) -> int:
    return DECIMALS.get(measure, 3)


def with_best(numbers: Sequence[Number], measure: str) -> list[Number]:
    """Mark the best of several, and all that print the same."""
    present = [number for number in numbers if not math.isnan(number.value)]
    if len(present) < 2:
        return list(numbers)
    best = (min if measure in LOWER_IS_BETTER else max)(present, key=lambda number: number.value)
    return [replace(number, best=str(number) == str(best)) for number in numbers]


def columns_for(labels: Iterable[str]) -> list[Column]:
    return [Column(label, label) for label in labels]


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))
