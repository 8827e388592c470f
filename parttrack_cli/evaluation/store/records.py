"""What is stored: runs, the versions of trackers that made them, and experiments that list them.

These classes are the file format (docs/formats.md). A new field needs a default, and any
other change that old files do not fit needs a new FORMAT and a conversion in old_formats.py.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from parttrack_cli.datasets.sequence import Annotation, fingerprint_of
from parttrack_cli.datasets.suites import PAPER
from parttrack_cli.files import digest
from parttrack_cli.geometry import Floats
from parttrack_cli.version import VERSION

FORMAT = 3
IMPORTED = "imported"  # The code version of boxes that another toolkit made.
UNRECORDED = "unrecorded"  # The only dependency of a version whose files nobody recorded. Its value says why.

Protocol = Literal["ope", "tre", "sre", "reset", "anchors", "longterm"]


class Setup(msgspec.Struct, frozen=True):
    """A tracker with its settings."""

    tracker: str  # As it was typed, without settings; for imported boxes, their folder.
    label: str  # Its name in the output folder, with any overridden settings.
    overrides: dict[str, Any] = {}
    settings: dict[str, Any] = {}  # The preset with the overrides applied.
    code_version: str = ""  # A hash of the code, for our own trackers.
    deterministic: bool | None = True  # None for a plug-in that does not say.
    version: str = ""  # The id of its `Version`.


class Version(msgspec.Struct):
    """One state of a tracker's code, settings and files. Runs of two versions never share a mean."""

    setup: Setup
    dependencies: dict[str, str]  # The state of each file and package that it has read, by name.
    places: list[str] = []  # Where its file or folder has been. This only tells namesakes apart.
    number: int = 0  # Counts the tracker's versions from 1. It is 0 until the version is stored.
    name: str = ""  # Given with --name.
    created: float = 0
    finished: float = 0  # When a command last ran it without a failure.
    format: int = FORMAT

    @property
    def id(self) -> str:
        return self.setup.version

    @property
    def label(self) -> str:
        return self.setup.label

    @property
    def numbered(self) -> str:
        return f"{self.label}@{self.number}"

    @property
    def last_used(self) -> float:
        return max(self.created, self.finished)

    @property
    def is_imported(self) -> bool:
        return self.setup.code_version == IMPORTED

    def moved_to(self, place: str) -> None:
        """Note that its file or folder is now here."""
        self.places = [*(other for other in self.places if other != place), place]


class SequenceRecord(msgspec.Struct, frozen=True):
    """The sequence of a run. It holds the truth, so that reports need no data set."""

    key: str  # Its id, set/name.
    annotation: Annotation
    fingerprint: str | None = None  # A hash of frames and truth. Imported boxes, without frames, have none.
    scale: float = 1.0  # The tracker saw the frames resized by this factor.
    alias: str | None = None  # The paper's name for it.
    stand_in: bool = False  # Whether it replaces the clip that the paper used.
    address: str | None = None  # The --seq that finds its frames again.
    place: str = ""  # The folder that the truth was read from, if there is no address.
    nearby: str = ""  # The address or that folder as a path from the output folder, in case both are moved.
    frames: str = ""  # A hash of the frames alone.
    first_mask: bool = False  # Whether the tracker is started with the true mask as well as the box.

    @property
    def name(self) -> str:
        return self.alias or self.annotation.name

    @property
    def origin(self) -> str:
        """Its id in its data set, which differs from `key` if it has an alias."""
        return self.annotation.id

    @property
    def truth_id(self) -> str:
        """A hash of the truth's content and its rules."""
        return _truth_id(self.annotation)

    def run_id(self, protocol: str, repeat: str, seed: int) -> str:
        """Hash all that names a run besides its version. No path, name or attribute is part of it."""
        truth = (self.truth_id, self.annotation.origin, self.annotation.omit)
        # Nothing is added for a run from the box, so that its id is the same in all releases.
        start = ["first mask"] if self.first_mask else []
        described = (self.frames, *truth, float(self.scale), *start, protocol, repeat, seed)
        return digest(repr(described).encode())

    def is_like(self, other: "SequenceRecord") -> bool:
        """Tell whether runs on the two may share a table, having the same truth, start and any frames."""
        if (self.truth_id, self.scale, self.first_mask) != (other.truth_id, other.scale, other.first_mask):
            return False
        if not (self.fingerprint and other.fingerprint) or self.fingerprint == other.fingerprint:
            return True
        # A fingerprint takes in the attribute labels, which may have been corrected since.
        ours, theirs = (self, other) if self.frames else (other, self)
        return fingerprint_of(ours.frames, theirs.annotation, theirs.scale) == theirs.fingerprint


@lru_cache(maxsize=1024)
def _truth_id(annotation: Annotation) -> str:
    arrays = {name: value for name, value in vars(annotation).items() if isinstance(value, np.ndarray)}
    if "lead_in" in arrays:  # Toolkits start on different rows of this one truth.
        arrays["truth"] = np.vstack([arrays.pop("lead_in"), annotation.truth])
    # NaN and zero each have several bit patterns.
    contents = (np.where(np.isnan(array), np.nan, array + 0.0).astype("<f8") for array in arrays.values())
    described = " ".join([annotation.rules, *arrays, *(annotation.masks or ())])
    return digest(described.encode(), *(array.tobytes() for array in contents))


class Pass(msgspec.Struct, frozen=True):
    """The frames from one start of the tracker. Boxes have the annotation's size and origin."""

    start: int  # The row of the truth on which the tracker was started.
    boxes: Floats  # (frames, 4) of x, y, w, h in running order, the given box first.
    seconds: Floats | None = None  # (frames,), of which the first is the time of `init`.
    confidence: Floats | None = None  # (frames,)
    lost: NDArray[np.bool_] | None = None  # (frames,)
    parts: Floats | None = None  # (frames, parts, 4), with NaN where there is none.
    rescale: float = 1.0  # Under SRE, the start box was this many times the true size.
    failed: bool = False  # Under resets, the last box has left the target.
    backward: bool = False  # Under anchors, it ran towards the first frame.
    polygons: Floats | None = None  # (frames, 8), where `boxes` were derived from rotated ones.
    masks: tuple[str, ...] | None = None  # One for each box, as in `Annotation.masks`.
    only_masks: bool = False  # The boxes are only the bounds of imported masks.

    @property
    def rows(self) -> NDArray[np.intp]:
        """The row of the truth for each box."""
        return self.start + np.arange(len(self.boxes)) * (-1 if self.backward else 1)


class Snapshot(msgspec.Struct, frozen=True):
    """The inside of the paper's tracker after one frame, for the paper's Figs. 2 and 3."""

    row: int
    weights: dict[str, Floats]
    scores: Floats  # (candidates,), best first
    boxes: Floats  # (candidates, 1 + parts, 4), the root first


class Run(msgspec.Struct, frozen=True):
    """One tracker on one sequence, under one protocol, in one repeat."""

    setup: Setup
    source: SequenceRecord
    protocol: Protocol
    passes: list[Pass]
    variant: str  # The name of the repeat.
    seed: int = 0
    shift: tuple[int, int] = (0, 0)  # Of the start box, in the tracker's pixels.
    snapshot: Snapshot | None = None
    format: int = FORMAT
    package_version: str = VERSION
    created: float = msgspec.field(default_factory=time.time)  # In seconds since 1970.

    def __post_init__(self) -> None:
        rows = len(self.source.annotation.truth)
        for pass_ in self.passes:
            room = pass_.start + 1 if pass_.backward else rows - pass_.start
            fits = 0 <= pass_.start < rows and 0 < len(pass_.boxes) <= room
            if not fits or pass_.boxes.shape[1:] != (4,):
                raise ValueError("the boxes do not fit the truth")
        if not self.passes:
            raise ValueError("it has no boxes")


class Rows(msgspec.Struct):
    """The runs of one version of a tracker."""

    repeats: list[str]  # Only these repeats count in a mean. Others are kept from earlier commands.
    files: dict[str, dict[str, str]] = {}  # A run's file below runs/, by sequence and then by repeat.
    side: bool = False  # Whether it ran on the side, for one figure, and so is not expected to have a mean.

    @property
    def listed(self) -> list[str]:
        return [file for by_repeat in self.files.values() for file in by_repeat.values()]

    def add(self, sequence: str, repeat: str, path: Path) -> None:
        self.files.setdefault(sequence, {})[repeat] = listed_name(path)

    def covers(self, ids: Collection[str], repeats: list[str] | None = None) -> bool:
        """Tell whether each of these sequences has all the repeats."""
        return all(self.files.get(sequence, {}).keys() >= set(repeats or self.repeats) for sequence in ids)


def listed_name(run_file: Path) -> str:
    """Spell a run's file as experiments list it, which is as TRACKER/SET/PROTOCOL-REPEAT/NAME."""
    return "/".join(run_file.parts[-4:])


class Experiment(msgspec.Struct):
    """Some sequences under one protocol and one set of rules, with the runs that were made on them."""

    name: str
    protocol: Protocol
    sequences: dict[str, SequenceRecord]  # By id, in the suite's order.
    missing: dict[str, str] = {}  # The suite's other sequences by name, each with why it is left out.
    trackers: dict[str, Rows] = {}  # By the id of the version.
    number: int = 0  # Counts the experiments of one name and protocol, from 1.
    used: float = 0  # When a command last finished it without a failure.
    by_run: bool = False  # Whether it collects the results of `parttrack run` on one set.
    format: int = FORMAT

    @property
    def rules(self) -> str:
        return next(iter(self.sequences.values())).annotation.rules

    @property
    def grows(self) -> bool:
        """Whether commands on different sequences add up to one table."""
        return self.by_run or self.name == PAPER

    def finished(self) -> list[str]:
        """List the versions that have all their runs."""
        return [version for version, rows in self.trackers.items() if rows.covers(self.sequences)]

    def latest(self, versions: Mapping[str, Version]) -> set[str]:
        """Return the id of each tracker's latest version here. One with a mean goes before others."""
        finished = self.finished()
        own = [versions[version] for version in self.trackers if version in versions]
        ranked = sorted(own, key=lambda version: (version.id in finished, version.finished, version.number))
        return set({version.label: version.id for version in ranked}.values())

    def ids_in(self, other: "Experiment") -> dict[str, str]:
        """Find our sequences in another experiment, by name and content. Return their ids there by ours."""
        by_name, found = defaultdict(list), {}
        for theirs, record in other.sequences.items() if other.protocol == self.protocol else ():
            by_name[record.name].append(theirs)
        for ours, record in self.sequences.items():
            alike = [theirs for theirs in by_name[record.name] if other.sequences[theirs].is_like(record)]
            if alike:
                found[ours] = ours if ours in alike else alike[0]
        return found

    def lies_within(self, other: "Experiment") -> bool:
        """Tell whether the other experiment has all of our sequences."""
        return len(self.ids_in(other)) == len(self.sequences)

    def take(self, other: "Experiment", versions: Collection[str], their_repeats: bool = False) -> None:
        """Add the other experiment's runs of these versions, on the sequences that both have.

        A finished mean keeps its repeats, unless `their_repeats` is true and those are finished too.
        """
        ids = self.ids_in(other)
        for version in versions:
            theirs = other.trackers[version]
            ours = self.trackers.setdefault(version, Rows(theirs.repeats, side=theirs.side))
            ours.side &= theirs.side
            for our_id, their_id in ids.items():
                ours.files[our_id] = ours.files.get(our_id, {}) | theirs.files.get(their_id, {})
            may_change = their_repeats and ours.covers(self.sequences, theirs.repeats)
            if may_change or not ours.covers(self.sequences):
                ours.repeats = theirs.repeats

    def joined(self, new: "Experiment") -> "Experiment":
        """Return this experiment with the runs of a later command added. Neither of the two changes."""
        merged = msgspec.structs.replace(new, trackers={})
        if new.grows:
            merged.sequences, merged.missing = self.sequences | new.sequences, self.missing | new.missing
        elif not all(record.fingerprint for record in new.sequences.values()):
            merged.sequences = self.sequences  # Imported boxes know nothing of the frames.
        present = {record.name for record in merged.sequences.values()}
        merged.missing = {name: why for name, why in merged.missing.items() if name not in present}
        merged.take(self, self.trackers)
        merged.take(new, new.trackers, their_repeats=len(merged.sequences) == len(new.sequences))
        return merged
