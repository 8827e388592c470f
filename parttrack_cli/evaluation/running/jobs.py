"""A job is a run that is still to be made: what to track, under which conditions, and how it ended."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from parttrack_cli.datasets.sequence import Frames, Sequence, fingerprint_of
from parttrack_cli.errors import InputError, RunError
from parttrack_cli.evaluation import protocols
from parttrack_cli.evaluation.running.dependencies import OF_RUNNER, Dependencies
from parttrack_cli.evaluation.store import Store
from parttrack_cli.evaluation.store.records import Protocol, Run, SequenceRecord, Setup, Snapshot, Version
from parttrack_cli.trackers import names, registry
from parttrack_cli.trackers.base import Tracker
from parttrack_cli.trackers.seeding import seed_globals

if TYPE_CHECKING:
    from parttrack_cli.evaluation.running.notebook import PickledClass

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

# Is called after each frame with the job, the tracker and the row. What it returns is stored with the run.
Observer = Callable[["Job", Tracker[Any], int], Snapshot | None]


@dataclass(frozen=True)
class TrackerSpec:
    """A tracker as it was asked for. Making one runs none of its code."""

    name: str  # As `create` takes it, without settings.
    settings: dict[str, Any]  # As typed.
    label: str
    place: str = ""  # Tells it from another tracker of its short name.
    pickled: "PickledClass | None" = None  # Takes the place of the name, for a class from a notebook.
    only_version: str = ""  # If set, the id of the stored version that it must turn out to be.
    side: bool = False  # Whether it runs only for one of the paper's side experiments.
    # If given, it runs only on these sources. Their settings are input, as the first box is.
    by_source: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def heavy(self) -> bool:
        """Whether it loads a model or is a plug-in. All other trackers are called light."""
        return registry.is_heavy(self.name)

    @property
    def is_program(self) -> bool:
        return self.name.startswith(names.TRAX)

    @cached_property
    def file(self) -> Path:
        """The file of a plug-in's class. For any other tracker, a name in the current folder."""
        has_file = not (self.pickled or self.is_program or self.name in registry.TRACKERS)
        return Path((has_file and registry.file_of(self.name)) or Path.cwd() / "none")

    def create(self, seed: int, source: str = "") -> Tracker[Any]:
        seed_globals(seed)
        if self.pickled:
            return registry.from_class(self.pickled.load(), seed, self.settings)
        return registry.create(self.name, seed, **self.settings | self.by_source.get(source, {}))

    def describe(self, tracker: Tracker[Any]) -> Version:
        """Describe a tracker that `create` has made. The version has no id yet, and none of its files."""
        # Through JSON, so that the settings equal stored ones.
        overrides, settings = json.loads(json.dumps(msgspec.to_builtins([self.settings, tracker.settings])))
        code = registry.code_version(self.name)
        states = {
            "its code": self.pickled.state if self.pickled else code,
            "its settings for each sequence": self.by_source and json.dumps(self.by_source),
        }
        known = OF_RUNNER | {name: state for name, state in states.items() if state}
        return Version(Setup(self.name, self.label, overrides, settings, code, tracker.deterministic), known)


class Repeat(NamedTuple):
    """How one repeat differs from the others."""

    variant: str = "exact"  # Its name in the store.
    seed: int = 0
    shift: tuple[int, int] = (0, 0)  # Of the start box, in the tracker's pixels.

    @property
    def name(self) -> str:
        """How experiments list it. The variant "exact" alone would not tell another seed than 0."""
        hides_seed = self.seed and not self.variant.startswith("seed")
        return f"{self.variant} {self.seed}" if hides_seed else self.variant

    @classmethod
    def seeded(cls, seed: int, count: int) -> list["Repeat"]:
        return [cls(f"seed{number}", number) for number in range(seed, seed + count)]

    @classmethod
    def shifted(cls, seed: int, count: int) -> list["Repeat"]:
        shifts = protocols.shifts(count)
        return [cls(f"shift{x:+d}{y:+d}" if x or y else "exact", seed, (x, y)) for x, y in shifts]


@dataclass(frozen=True, eq=False)
class Job:
    """One run that is still to be made."""

    tracker: TrackerSpec
    sequence: Sequence
    source: SequenceRecord
    protocol: Protocol = "ope"
    repeat: Repeat = field(default_factory=Repeat)
    observer: Observer | None = None
    limit: int | None = None  # Track only this many frames of the first pass. With 0, only load the tracker.

    def reading(self, frames: Frames) -> "Job":
        """Return the same job, with another way to its frames."""
        return replace(self, sequence=replace(self.sequence, frames=frames))

    @cached_property
    def run_id(self) -> str:
        return self.source.run_id(self.protocol, self.repeat.variant, self.repeat.seed)

    @property
    def key(self) -> tuple[str, str]:
        return self.source.key, self.run_id

    @cached_property
    def frames(self) -> int:
        """The number of frames that it will track, at most."""
        length = len(self.source.annotation.truth)
        starts = protocols.starts(self.protocol, self.source.annotation)
        return sum(len(start.rows(length)) for start in starts) if self.limit is None else self.limit


@dataclass(frozen=True)
class Conditions:
    """The conditions under which all jobs of a command run."""

    timeout: float  # Seconds for loading a tracker, and for each frame.
    threads: int
    gpus: tuple[str, ...]  # The workers take them in turn.
    folder: Path = field(default_factory=Path.cwd)

    def variables(self, worker: int) -> dict[str, str]:
        """Return what to add to the environment of the worker with this number."""
        device = {"CUDA_VISIBLE_DEVICES": self.gpus[worker % len(self.gpus)]} if self.gpus else {}
        return dict.fromkeys(THREAD_VARIABLES, str(self.threads)) | device


@dataclass
class Outcome:
    """How a job ended: with a run, or with an error."""

    job: Job
    loaded: Version | None = None  # The tracker as it was just after loading, if it got that far.
    run: Run | None = None
    read: Dependencies = field(default_factory=dict)  # What the tracker read and wrote during the run.
    error: InputError | RunError | None = None
    log: bytes = b""
    notes: list[str] = field(default_factory=list)
    resets: bool = True  # After loading: whether each run is sure to start from the tracker as it is now.


def source_of(sequence: Sequence, store: Store, first_mask: bool = True) -> SequenceRecord:
    """Make the record that a run keeps of its sequence."""
    frames, address = sequence.frames.fingerprint(), sequence.alias or sequence.address
    fingerprint = fingerprint_of(frames, sequence.annotation, sequence.scale)
    nearby = store.place(address) if Path(address).is_absolute() else ""
    first_mask = first_mask and sequence.annotation.masks is not None
    about = sequence.id, sequence.annotation, fingerprint, sequence.scale, sequence.alias, sequence.stand_in
    return SequenceRecord(*about, address=address, nearby=nearby, frames=frames, first_mask=first_mask)
