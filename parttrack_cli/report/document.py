"""What a report is made of, before it is written in any format."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from matplotlib.figure import Figure

from parttrack_cli.evaluation.measures.rules import LOWER_IS_BETTER
from parttrack_cli.evaluation.records import SequenceRecord
from parttrack_cli.evaluation.sections import Section
from parttrack_cli.files import safe_name
from parttrack_cli.report.figures.annotated_frames import Track
from parttrack_cli.report.figures.style import Pens
from parttrack_cli.report.terminal import DECIMALS

PICTURES = "pictures"  # the folder of all files that show a data set's frames
CAST = 6  # trackers on one frame; more boxes would hide the target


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


@dataclass(frozen=True)
class Chapter:
    """One section's part of the report."""

    section: Section
    pens: Pens
    title: str
    intro: str
    items: list[Table | Plot]

    @property
    def folder(self) -> str:
        return folder_of(self.section)

    @property
    def notes(self) -> list[str]:
        return self.section.notes

    @property
    def has_scores(self) -> bool:
        return len(self.section.unscored) < len(self.section.sources)

    def aligned(self, key: str) -> list[str]:
        """The trackers whose rows are the sequence's frames. Imported boxes may start earlier (Tiger1)."""
        rows, cells = len(self.section.sources[key].annotation.truth), self.section.cells_on(key)
        return [label for label, cell in cells.items() if len(cell.scored[0].source.annotation.truth) == rows]

    def cast(self, key: str) -> list[str]:
        """The trackers to draw on a sequence's frames, the most wanted first."""
        return self.aligned(key)

    def tracks(self, key: str) -> list[Track]:
        """Of the first run of each of the cast. Only the first tracker's parts are shown."""
        return [
            Track.of(self.pens[label], self.section.cells[label, key].scored[0].load(), with_parts=not place)
            for place, label in enumerate(self.cast(key)[:CAST])
        ]

    def picture_name(self, kind: str, source: SequenceRecord) -> str:
        """Where a sequence's "videos" or "failures" go, without the suffix."""
        return "/".join([PICTURES, self.folder, kind, *map(safe_name, source.key.split("/", 1))])


def folder_of(section: Section) -> str:
    return f"sections/{safe_name(section.request.name)}-{section.request.protocol}"


def names_of(section: Section) -> dict[str, Name]:
    """The sequences that have runs, by key."""
    return {
        key: Name(key if section.names[key] == key else one.name, key, one.stand_in)
        for key, one in section.sources.items()
    }


def value(section: Section, label: str, key: str, measure: str) -> float:
    """NaN where the tracker has no run."""
    cell = section.cells.get((label, key))
    return cell.score[measure] if cell else math.nan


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
