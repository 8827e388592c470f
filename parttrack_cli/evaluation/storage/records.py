"""What is stored: runs, and the requests that say which runs belong in one table.

These classes are the file format (docs/formats.md). A new field needs a default, and any other change
that old files do not fit needs a new FORMAT and a migration in encoding.py.
"""

import json
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.files import digest
from parttrack_cli.geometry import Floats

FORMAT = 2

Protocol = Literal["ope", "tre", "sre", "reset", "anchors", "longterm"]


class Setup(msgspec.Struct, frozen=True):
    """A tracker with its settings."""

    tracker: str  # which one it is, wherever the command was run; for imported boxes, their folder
    label: str  # its name in reports, with any overridden settings
    overrides: dict[str, Any] = {}
    settings: dict[str, Any] = {}  # the preset with the overrides applied
    code_version: str = ""
    deterministic: bool = True

    @property
    def version(self) -> str:
        """A hash of the code and the settings."""
        parts = [self.code_version, self.settings]
        # Format 1 has hashes of strict JSON, which cannot hold infinity, NaN or text that is not UTF-8.
        with suppress(UnicodeEncodeError):
            strict = msgspec.json.encode(parts, order="sorted")
            if msgspec.json.decode(strict) == json.loads(json.dumps(parts)):
                return digest(strict)
        return digest(json.dumps(parts, sort_keys=True).encode())


class SequenceVersion(msgspec.Struct, frozen=True):
    """One state of a sequence. A member is empty where it is not known."""

    truth_id: str = ""
    fingerprint: str | None = None
    place: str = ""  # where it lies, if its key does not tell
    rules: str = ""

    def agrees_with(self, other: "SequenceVersion") -> bool:
        """Whether runs on the two may share a table."""
        pairs = ((self.truth_id, other.truth_id), (self.fingerprint, other.fingerprint))
        return all(ours == theirs for ours, theirs in pairs if ours and theirs)

    def same_place(self, other: "SequenceVersion") -> bool:
        """Whether the later of the two is a correction of the earlier, rather than a second truth."""
        return (self.place, self.rules) == (other.place, other.rules)


class SequenceRecord(msgspec.Struct, frozen=True):
    """The sequence of a run. It holds the truth, so that reports need no data set."""

    key: str  # set/name
    annotation: Annotation
    fingerprint: str | None = None  # of frames and truth; None for imported boxes, whose frames we never saw
    scale: float = 1.0  # the tracker saw the frames resized by this factor
    alias: str | None = None  # the paper's name for it
    stand_in: bool = False
    address: str | None = None  # the --seq that finds its frames again
    place: str = ""  # where the truth was read from, if there is no address

    @property
    def name(self) -> str:
        return self.alias or self.annotation.name

    @property
    def origin(self) -> str:
        """The data set's set/name, which differs from `key` for the paper's sequences."""
        return self.annotation.key

    @property
    def truth_id(self) -> str:
        """A hash of the truth's content and its rules."""
        return _truth_id(self.annotation)

    @property
    def version(self) -> SequenceVersion:
        # Any copy of a benchmark may go by the benchmark's name. Other keys tell the folder already.
        is_ambiguous = self.annotation.set == self.annotation.data_set and not self.alias
        place = (self.place or self.address or "") if is_ambiguous else ""
        return SequenceVersion(self.truth_id, self.fingerprint, place, self.annotation.rules)


@lru_cache(maxsize=1024)
def _truth_id(annotation: Annotation) -> str:
    arrays = {name: value for name, value in vars(annotation).items() if isinstance(value, np.ndarray)}
    if "lead_in" in arrays:  # toolkits start on different rows of this one truth
        arrays["truth"] = np.vstack([arrays.pop("lead_in"), annotation.truth])
    # NaN and zero each have several bit patterns.
    contents = (np.where(np.isnan(one), np.nan, one + 0.0).astype("<f8").tobytes() for one in arrays.values())
    return digest(" ".join([annotation.rules, *arrays, *(annotation.masks or ())]).encode(), *contents)


class Pass(msgspec.Struct, frozen=True):
    """The frames from one start of the tracker. Boxes have the annotation's size and origin."""

    start: int  # the row of the truth on which the tracker was started
    boxes: Floats  # (frames, 4) of x, y, w, h in running order, the given box first
    seconds: Floats | None = None  # (frames,); the first is `init`
    confidence: Floats | None = None  # (frames,)
    lost: NDArray[np.bool_] | None = None  # (frames,)
    parts: Floats | None = None  # (frames, parts, 4); NaN where there is none
    rescale: float = 1.0  # SRE: the start box was this many times the true size
    failed: bool = False  # reset protocol: the last box has left the target
    backward: bool = False  # anchor protocol: it ran towards the first frame
    polygons: Floats | None = None  # (frames, 8), where `boxes` were derived from rotated ones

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


class Run(msgspec.Struct, frozen=True, kw_only=True):
    """One tracker on one sequence, under one protocol, in one repeat."""

    format: int
    package_version: str
    created: float  # seconds since 1970
    setup: Setup
    source: SequenceRecord
    protocol: Protocol
    variant: str  # tells repeats apart
    seed: int = 0
    shift: tuple[int, int] = (0, 0)  # of the start box, in the tracker's pixels
    passes: list[Pass]
    snapshot: Snapshot | None = None
    # A hash of each file, library and variable that the boxes depend on. Two runs that differ on one of
    # them never share a mean.
    dependencies: dict[str, str] | None = None

    def __post_init__(self) -> None:
        rows = len(self.source.annotation.truth)
        fits = (
            one.boxes.shape[1:] == (4,)
            and 0 <= one.start < rows
            and 0 < len(one.boxes) <= (one.start + 1 if one.backward else rows - one.start)
            for one in self.passes
        )
        if not self.passes or not all(fits):
            raise ValueError("the boxes do not fit the truth")


class TrackerChoice(msgspec.Struct, frozen=True):
    """Which of a tracker's runs a request asks for."""

    version: str  # `Setup.version`; empty if the tracker could not be loaded
    variants: list[str]  # its repeats, all of which are needed on every sequence
    outdated: list[float] = []  # `Run.created` of the stored runs that the request must make again
    created: float = 0  # set by the store


class Request(msgspec.Struct, frozen=True, kw_only=True):
    """What an `eval` or a `score` asked for, which becomes one section of the report."""

    format: int = FORMAT
    name: str
    protocol: Protocol
    # By key, in the suite's order. A sequence with None belongs here only if it has runs.
    sequences: dict[str, SequenceVersion | None]
    missing: dict[str, str] = {}  # the suite's other sequences: name -> why it was not asked for
    trackers: dict[str, TrackerChoice] = {}  # by label
    created: float = 0  # set by the store
