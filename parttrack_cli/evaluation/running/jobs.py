"""A job is a run that is still to be made: what to track, with which options, and how it ended."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from parttrack_cli.datasets.sequence import Sequence, fingerprint_of
from parttrack_cli.errors import InputError, RunError
from parttrack_cli.evaluation import protocols
from parttrack_cli.evaluation.running.plan import TrackerSpec
from parttrack_cli.evaluation.store import Store
from parttrack_cli.evaluation.store.records import Protocol, Run, SequenceRecord, Snapshot, Version
from parttrack_cli.trackers.base import Tracker

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

Progress = Callable[[int], object]  # It is told how many more frames have been tracked.
# It is called after each frame with the job, the tracker and the row. What it returns is stored with the run.
Observer = Callable[["Job", Tracker[Any], int], Snapshot | None]


class RunOptions(msgspec.Struct, forbid_unknown_fields=True):
    """How a command makes its runs. docs/evaluation.md explains each, as an option of `eval`."""

    protocol: Protocol = "ope"
    repeats: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 1
    seed: Annotated[int, msgspec.Meta(ge=0, le=2**31)] = 0
    first_mask: bool = True
    reuse: bool = False
    force: bool = False
    jobs: Annotated[int, msgspec.Meta(ge=1, le=1024)] | None = None
    gpus: tuple[int | str, ...] = ()
    threads: Annotated[int, msgspec.Meta(ge=1, le=1024)] = 1
    scheduler: str | None = None
    timeout: Annotated[float, msgspec.Meta(ge=0.1, le=86400)] = 60

    def variables(self, worker: int = 0) -> dict[str, str]:
        """Return what to add to the environment of the worker with this number."""
        device = {"CUDA_VISIBLE_DEVICES": str(self.gpus[worker % len(self.gpus)])} if self.gpus else {}
        return dict.fromkeys(THREAD_VARIABLES, str(self.threads)) | device


class Repeat(NamedTuple):
    """How one repeat differs from the others."""

    variant: str = "exact"  # Its name in stored runs.
    seed: int = 0
    shift: tuple[int, int] = (0, 0)  # Of the first box, in the tracker's pixels.

    @property
    def name(self) -> str:
        """Its name in experiments, which also tells any seed other than 0."""
        hides_seed = self.seed and not self.variant.startswith("seed")
        return f"{self.variant} {self.seed}" if hides_seed else self.variant

    @classmethod
    def seeded(cls, seed: int, count: int) -> list["Repeat"]:
        return [cls(f"seed{number}", number) for number in range(seed, seed + count)]

    @classmethod
    def shifted(cls, seed: int, count: int) -> list["Repeat"]:
        shifts = protocols.shifts(count)
        return [cls(f"shift{x:+d}{y:+d}" if x or y else "exact", seed, (x, y)) for x, y in shifts]


@dataclass(eq=False)
class Job:
    """One run that is still to be made."""

    tracker: TrackerSpec
    sequence: Sequence
    record: SequenceRecord
    protocol: Protocol = "ope"
    repeat: Repeat = field(default_factory=Repeat)
    observer: Observer | None = None
    limit: int | None = None  # Track only this many frames of the first pass. With 0, only load the tracker.
    shares_frames: bool = False  # Whether the worker's next job may be on the same sequence.
    reads_ahead: bool = False  # Whether a spare core decodes while the tracker works.

    @cached_property
    def run_id(self) -> str:
        return self.record.run_id(self.protocol, self.repeat.variant, self.repeat.seed)

    @cached_property
    def frames(self) -> int:
        """The number of frames that it will track, at most."""
        length = len(self.record.annotation.truth)
        starts = protocols.starts(self.protocol, self.record.annotation)
        return sum(len(start.rows(length)) for start in starts) if self.limit is None else self.limit


@dataclass
class Outcome:
    """How a job ended: with a run, or with an error."""

    job: Job
    loaded: Version | None = None  # The tracker as it was just after loading, if it got that far.
    run: Run | None = None
    read: dict[str, str] = field(default_factory=dict)  # The dependencies that showed during the run.
    error: InputError | RunError | None = None
    log: bytes = b""
    notes: list[str] = field(default_factory=list)  # Lines for the user.
    leaves_state: bool = False  # Whether the worker's next run might be affected by this one.


def record_of(sequence: Sequence, store: Store, first_mask: bool = True) -> SequenceRecord:
    """Make the record that a run keeps of its sequence."""
    frames, address = sequence.frames.fingerprint(), sequence.alias or sequence.address
    fingerprint = fingerprint_of(frames, sequence.annotation, sequence.scale)
    nearby = store.place(address) if Path(address).is_absolute() else ""
    first_mask = first_mask and sequence.annotation.masks is not None
    about = sequence.id, sequence.annotation, fingerprint, sequence.scale, sequence.alias, sequence.stand_in
    return SequenceRecord(*about, address=address, nearby=nearby, frames=frames, first_mask=first_mask)
