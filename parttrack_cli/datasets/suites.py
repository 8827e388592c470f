"""The data sets, the suites and the paper's thirteen, as configs/suites/ describes them."""

import os
import re
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path

import msgspec
import numpy as np

from parttrack_cli.config import shipped
from parttrack_cli.datasets.resolve.names import known_target, known_targets, name_key, printable
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.geometry import centres, has_area

PAPER = "paper"  # the suite of the paper's thirteen


class Described(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Each subclass's fields are explained in its TOML file."""


class LooseFrames(Described, frozen=True):
    """A sequence that is published as the files 1.png, 2.png and so on, without an annotation."""

    count: int
    sha256: str

    @property
    def names(self) -> list[str]:
        return [f"{number}.png" for number in range(1, self.count + 1)]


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
        """Of its sequences, where they are known."""
        return self.members.split() or [target.name for target in known_targets(self.set)]


class Copy(Described, frozen=True):
    """One source of one of the paper's thirteen."""

    path: str
    scale: float = 1.0
    stand_in: bool = False
    box_size: tuple[float, float] | None = None
    first_box: tuple[float, float, float, float] | None = None

    def adapt(self, annotation: Annotation) -> Annotation:
        """The source's annotation as the paper's suite scores it."""
        if not self.box_size:
            return replace(annotation, rules="paper")
        truth, size = annotation.truth.copy(), np.array(self.box_size)
        labelled = has_area(truth)
        truth[labelled, :2] = centres(truth[labelled]) - annotation.origin - size / 2
        truth[labelled, 2:] = size
        if self.first_box:
            truth[0] = self.first_box
        return replace(annotation, truth=truth, origin=0, rules="paper")


class Download(Described, frozen=True):
    """One zip, or a folder of frames, which becomes the folder SET/FOLDER of the data root."""

    set: str
    folder: str
    addresses: tuple[str, ...]
    blob: str | None
    frames: LooseFrames | None

    def advice(self, destination: Path) -> str:
        """How to do it by hand."""
        if self.frames:
            shipped_folder = files("parttrack_cli.configs").joinpath("annotations", self.folder)
            return (
                f"get {self.addresses[0]}1.png to {self.frames.count}.png into {destination / 'img'}, "
                f"and copy {shipped_folder.joinpath('groundtruth.txt')} to {destination}"
            )
        return f"get {self.addresses[0]} and unpack it as {destination}"


@cache
def data_sets() -> dict[str, DataSet]:
    """By key."""
    return msgspec.convert(shipped("suites/sets"), dict[str, DataSet])


@cache
def named_suites() -> dict[str, NamedSuite]:
    """By key. The paper's is not among them."""
    return msgspec.convert(shipped("suites/benchmarks"), dict[str, NamedSuite])


@cache
def paper_sources() -> dict[str, list[Copy]]:
    """The thirteen in the paper's order, each with its sources in order of preference."""
    return msgspec.convert(shipped("suites/paper"), dict[str, list[Copy]])


def suite_names() -> list[str]:
    """Every built-in suite."""
    return [PAPER, *named_suites()]


def squashed(name: str) -> str:
    """In lower case and without separators: OTB-100 is otb100."""
    return re.sub(r"[-_ .@]", "", name.lower())


def set_called(name: str) -> str:
    """The key of the set in a folder of this name: GOT-10k is got10k. Any other name is only folded."""
    return _spellings().get(squashed(name)) or printable(name).casefold()


@cache
def _spellings() -> dict[str, str]:
    return {name: key for key, data_set in data_sets().items() for name in (squashed(key), *data_set.also)}


def suite_called(name: str) -> str | None:
    """The benchmark suite that goes by any spelling of this name."""
    plain = squashed(name)
    return next((key for key, suite in named_suites().items() if plain in (squashed(key), *suite.also)), None)


def download_for(source: str) -> Download | None:
    """How to download `set/Name`, if that is known."""
    set_name, _, name = source.partition("/")
    set_name, known = set_name.lower(), known_target("otb", name)
    data_set = data_sets().get(set_name)
    folder = known.folder if known and set_name == "otb" else name_key(name)
    if not data_set or not (
        folder in data_set.blobs or folder in data_set.frames or (known and set_name == "otb")
    ):
        return None
    addresses = tuple(address.format(name=folder) for address in data_set.addresses)
    if mirror := os.environ.get("PARTTRACK_MIRROR", "").rstrip("/"):
        addresses = (f"{mirror}/{set_name}/{folder}{'/' if folder in data_set.frames else '.zip'}",)
    return Download(set_name, folder, addresses, data_set.blobs.get(folder), data_set.frames.get(folder))
