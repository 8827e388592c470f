"""The data sets, the suites and the paper's thirteen, as configs/suites/ describes them."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

import msgspec
import numpy as np

from parttrack_cli.config import shipped
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.geometry import centres, has_area

PAPER = "paper"  # the suite of the paper's thirteen


class Described(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Each subclass's fields are explained in its TOML file."""


class LooseFrames(Described, frozen=True):
    """A sequence that is published as the files 1.png, 2.png and so on, without an annotation."""

    count: int
    sha256: str


class DataSet(Described, frozen=True):
    """A public data set."""

    rules: str = ""
    origin: int = 0
    flags: str = ""
    spare: int = 0
    marks: str = ""
    page: str = ""
    folder: str = ""
    suffix: str = ""
    editions: bool = False
    also: tuple[str, ...] = ()
    addresses: tuple[str, ...] = ()
    blobs: dict[str, str] = {}
    frames: dict[str, LooseFrames] = {}


class NamedSuite(Described, frozen=True):
    """A benchmark's list of sequences."""

    title: str
    set: str
    size: int = 0
    prefix: str = ""
    also: tuple[str, ...] = ()
    split: str = ""
    members: str = ""

    @property
    def names(self) -> list[str]:
        """The names of its sequences, where they are known."""
        return self.members.split() or [target.name for target in known_targets(self.set)]


class PaperSource(Described, frozen=True):
    """One source of one of the paper's thirteen."""

    path: str
    scale: float = 1.0
    stand_in: bool = False
    box_size: tuple[float, float] | None = None
    first_box: tuple[float, float, float, float] | None = None

    def adapt(self, annotation: Annotation) -> Annotation:
        """Return the source's annotation as the paper's suite scores it."""
        if not self.box_size:
            return replace(annotation, rules="paper")
        truth, size = annotation.truth.copy(), np.array(self.box_size)
        labelled = has_area(truth)
        truth[labelled, :2] = centres(truth[labelled]) - annotation.origin - size / 2
        truth[labelled, 2:] = size
        if self.first_box:
            truth[0] = self.first_box
        return replace(annotation, truth=truth, origin=0, rules="paper")


class Damage(Described, frozen=True):
    """A frame that cannot be decoded as it was published."""

    number: int
    replacement: str


@cache
def data_sets() -> dict[str, DataSet]:
    """Return the public data sets by key."""
    return msgspec.convert(shipped("suites/sets"), dict[str, DataSet])


@cache
def named_suites() -> dict[str, NamedSuite]:
    """Return the benchmarks by key. The paper's suite is not among them."""
    return msgspec.convert(shipped("suites/benchmarks"), dict[str, NamedSuite])


@cache
def paper_sources() -> dict[str, list[PaperSource]]:
    """Return the thirteen in the paper's order, each with its sources in order of preference."""
    return msgspec.convert(shipped("suites/paper"), dict[str, list[PaperSource]])


@cache
def damaged_frames() -> dict[str, Damage]:
    """Return them by the name of their sequence."""
    return msgspec.convert(shipped("suites/damaged"), dict[str, Damage])


def suite_names() -> list[str]:
    """List every built-in suite."""
    return [PAPER, *named_suites()]


def squashed(name: str) -> str:
    """Put a name in lower case and drop its separators: OTB-100 is otb100."""
    return re.sub(r"[-_ .@]", "", name.lower())


def set_called(name: str) -> str:
    """Return the key of the set in a folder of this name: GOT-10k is got10k. Others are only folded."""
    return _spellings().get(squashed(name)) or name.casefold()


@cache
def _spellings() -> dict[str, str]:
    return {name: key for key, data_set in data_sets().items() for name in (squashed(key), *data_set.also)}


def suite_called(name: str) -> str | None:
    """Return the benchmark that goes by any spelling of this name."""
    plain = squashed(name)
    return next((key for key, suite in named_suites().items() if plain in (squashed(key), *suite.also)), None)


class KnownTarget(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A row of a table in configs/suites/. otb.toml explains the fields."""

    name: str
    rows: int
    folder: str
    attributes: str = ""
    first: int = 1
    skip: int = 0
    omit: tuple[tuple[int, int], ...] = ()
    also: tuple[str, ...] = ()
    frame_size: tuple[int, ...] = ()

    def first_image(self, rows: int) -> int | None:
        """Return the number of row 0's image, or None if the benchmark's file cannot have that length."""
        return {self.rows: self.first, self.rows - self.skip: self.first + self.skip}.get(rows)


@cache
def known_targets(data_set: str) -> list[KnownTarget]:
    """Return the rows of a set's table, in the benchmark's order; none if it has no table."""
    try:
        table = shipped(f"suites/{data_set}")
    except FileNotFoundError:
        return []
    if every := table.get("every"):
        return [
            msgspec.structs.replace(row, first=(row.first - 1) // every + 1, rows=(row.rows - 1) // every + 1)
            for row in known_targets(table["like"])
        ]
    shared = {"frame_size": table.get("frame_size", ())}
    return [
        msgspec.convert({"name": name, "folder": name} | shared | row, KnownTarget)
        for name, row in table.get("targets", {}).items()
    ]


def known_target(data_set: str, name: str) -> KnownTarget | None:
    """Return the row for any spelling of this name."""
    return _by_spelling(data_set).get(_folded(name)) if data_set else None


def fits_table(data_set: str, name: str, rows: int) -> bool:
    """Tell whether a set has a target of this name and length."""
    known = known_target(data_set, name)
    return bool(known and known.first_image(rows))


def spelt_as_in(data_set: str, name: str) -> str:
    """Return a set's own spelling of a name, or the name itself if the set has no such target."""
    known = known_target(data_set, name)
    return known.name if known else name


def canonical_name(name: str) -> str:
    """Return what all spellings of a name share: Jogging.1, jogging-1 and Jogging1; Human4 and Human4_2.

    Outside OTB a separator counts, since UAV123 has both car1_1 and car11.
    """
    return _folded(spelt_as_in("otb", name))


def printable(name: str) -> str:
    r"""Turn a file's name into text that can be stored: a byte that is not UTF-8 becomes, say, \xe9."""
    return name.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def unescaped(name: str) -> str:
    """Undo `printable`."""
    return re.sub(r"\\x([89a-f][0-9a-f])", lambda match: chr(0xDC00 + int(match[1], 16)), name)


def suggestion(text: str, names: Iterable[str]) -> str:
    """Return the end of a message about a mistyped name, if anything comes close."""
    from difflib import get_close_matches  # only mistakes need it

    bare = {name: name.rpartition("/")[2].lower() for name in names}
    close = get_close_matches(text.rpartition("/")[2].lower(), set(bare.values()), n=1, cutoff=0.7)
    matches = [name for name in bare if bare[name] in close]
    return f"; did you mean {' or '.join(matches[:3])}?" if matches else ""


@cache
def _by_spelling(data_set: str) -> dict[str, KnownTarget]:
    return {_folded(spelling): row for row in known_targets(data_set) for spelling in (row.name, *row.also)}


def _folded(name: str) -> str:
    return re.sub(r"[._ ]", "-", unicodedata.normalize("NFC", printable(name)).casefold())
