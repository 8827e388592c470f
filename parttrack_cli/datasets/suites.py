"""What the tables in configs/suites/ say of public data sets, their targets, suites and our tuning."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import msgspec
import numpy as np

from parttrack_cli.config import CONFIGS, shipped
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.geometry import centres, has_area

PAPER = "paper"  # the default suite
GLOB_TO_REGEX = str.maketrans({"{": "(?:", "}": ")", ",": "|", "*": ".*"})


class DataSet(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A public data set. sets.toml explains the fields."""

    rules: str = ""
    origin: int = 0
    flags: str = ""
    spare: int = 0
    marks: tuple[str, ...] = ()
    withholds: bool = False
    damaged: dict[str, tuple[int, str]] = {}
    page: str = ""
    folder: str = ""
    suffix: str = ""
    editions: bool = False
    also: tuple[str, ...] = ()
    addresses: tuple[str, ...] = ()
    blobs: dict[str, str] = {}
    frames: dict[str, tuple[int, str]] = {}


class KnownTarget(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One target of a public data set. otb.toml explains the fields."""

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


class Copy(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A sequence that can serve as a suite's alias. benchmarks.toml explains the fields."""

    path: str
    scale: float = 1.0
    stand_in: bool = False
    box_size: tuple[float, float] | None = None
    first_box: tuple[float, float, float, float] | None = None

    def adapt(self, annotation: Annotation, alias: str) -> Annotation:
        """Give its annotation the rules of the alias's suite, and boxes of `box_size` if it has one."""
        annotation = replace(annotation, rules=aliases()[alias].rules)
        if not self.box_size:
            return annotation
        truth, size = annotation.truth.copy(), np.array(self.box_size)
        labelled = has_area(truth)
        truth[labelled, :2] = centres(truth[labelled]) - annotation.origin - size / 2
        truth[labelled, 2:] = size
        truth[0] = self.first_box or truth[0]
        return replace(annotation, truth=truth, origin=0)


class NamedSuite(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A built-in list of sequences. benchmarks.toml explains the fields."""

    title: str
    set: str = ""
    size: int = 0
    prefix: str = ""
    also: tuple[str, ...] = ()
    split: str = ""
    members: str = ""
    rules: str = ""
    aliases: dict[str, list[Copy]] = {}

    @property
    def names(self) -> list[str]:
        """The names of its sequences, where they are known."""
        in_table = dict.fromkeys(known.name for known in _known_targets(self.set).values())
        return list(self.aliases or self.members.split() or in_table)


@cache
def data_sets() -> dict[str, DataSet]:
    """Return the public data sets by name."""
    return msgspec.convert(shipped("suites/sets"), dict[str, DataSet])


def facts_of(data_set: str) -> DataSet:
    """Return what is known of a data set. A user's own has the defaults."""
    return data_sets().get(data_set, DataSet())


@cache
def named_suites() -> dict[str, NamedSuite]:
    """Return the built-in suites by name."""
    return msgspec.convert(shipped("suites/paper") | shipped("suites/benchmarks"), dict[str, NamedSuite])


@cache
def aliases() -> dict[str, NamedSuite]:
    """Return the suite of each alias, which is a sequence's name that needs no set before it."""
    return {alias: suite for suite in named_suites().values() for alias in suite.aliases}


def known_target(data_set: str, name: str) -> KnownTarget | None:
    """Look up any spelling of a target's name in a data set's table."""
    return _known_targets(data_set).get(_folded(name))


@cache
def _known_targets(data_set: str) -> dict[str, KnownTarget]:
    """Read a data set's table, if it has one. Each target is there under all its names, folded."""
    table = shipped(f"suites/{data_set}") if (CONFIGS / "suites" / f"{data_set}.toml").is_file() else {}
    targets: dict[str, KnownTarget] = {}
    for name, row in table.get("targets", {}).items():
        defaults = {"name": name, "folder": name, "frame_size": table.get("frame_size", ())}
        known = msgspec.convert(defaults | row, KnownTarget)
        targets |= {_folded(spelling): known for spelling in (name, *known.also)}
    return targets


def spelt_as_in(data_set: str, name: str) -> str:
    """Return a data set's own spelling of a name, or the name itself if the set has no such target."""
    known = known_target(data_set, name)
    return known.name if known else name


def canonical_name(name: str) -> str:
    """Return what all spellings of a sequence's name share, such as Jogging.1, jogging-1 and Jogging1.

    Outside OTB a separator counts, since UAV123 has both car1_1 and car11.
    """
    return _folded(spelt_as_in("otb", name))


@cache
def set_called(name: str) -> str:
    """Return the data set that a folder's name means: GOT-10k is got10k. Any other is put in lower case."""
    return _entry_called(name, data_sets()) or name.casefold()


def suite_called(name: str) -> str | None:
    """Return the suite of one data set that goes by any spelling of this name: OTB-2015 is otb100."""
    return _entry_called(name, {own: suite for own, suite in named_suites().items() if suite.set})


def printable(name: str) -> str:
    r"""Turn a file's name into text that can be stored: a byte that is not UTF-8 becomes, say, \xe9."""
    return name.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def _entry_called(name: str, entries: Mapping[str, DataSet | NamedSuite]) -> str | None:
    plain = re.sub(r"[-_ .@]", "", name.lower())
    return next((own for own in entries if plain in (own.replace("-", ""), *entries[own].also)), None)


def _folded(name: str) -> str:
    return re.sub(r"[._ ]", "-", unicodedata.normalize("NFC", printable(name)).casefold())


class Benchmark(NamedTuple):
    """A published list of sequences."""

    title: str  # such as "OTB-100"
    size: int  # how many sequences the whole of it has


def benchmark_of(suite_name: str, annotations: Iterable[Annotation]) -> Benchmark | None:
    """Find the benchmark that all these sequences belong to, if there is one.

    Several may hold them. The one called `suite_name` comes first, then one that they fill, then the largest.
    """
    annotations, asked = list(annotations), suite_name.removesuffix("-selected")
    ranked = []
    for name, suite in named_suites().items():
        if (suite.aliases and name == asked) or _holds_all(suite, annotations):
            size = suite.size or len(suite.names)
            is_asked_for = name == (suite_called(asked) or asked)
            if size >= len(annotations):
                ranked.append((is_asked_for, size == len(annotations), size, Benchmark(suite.title, size)))
    return max(ranked)[-1] if ranked else None


def tuned_on(tracker: str, annotation: Annotation) -> bool:
    """Tell whether the built-in tracker of this name was tuned on this footage, in any cut or annotation."""
    ids = annotation.id, f"{_data_set(annotation)}/{annotation.name}"
    return any(_tuning_footage(tracker).fullmatch(name.lower()) for name in ids)


def _holds_all(suite: NamedSuite, annotations: list[Annotation]) -> bool:
    if set(map(_data_set, annotations)) != {suite.set}:
        return False
    if members := set(map(canonical_name, suite.names)):
        return all(canonical_name(annotation.name) in members for annotation in annotations)
    return all(annotation.name.startswith(suite.prefix) for annotation in annotations)


def _data_set(annotation: Annotation) -> str:
    """Return a sequence's public data set. Runs stored in format 1 have only the name of its folder."""
    return annotation.data_set or annotation.set.partition("/")[0]


@cache
def _tuning_footage(tracker: str) -> re.Pattern[str]:
    """Make one regular expression of a tracker's shell-like patterns in tuning.toml."""
    table = shipped("suites/tuning")
    patterns = " ".join(table["footage"][group] for group in table["trackers"].get(tracker, ()))
    return re.compile("|".join(patterns.split()).translate(GLOB_TO_REGEX))
