"""A job is a run that is still to be made: what to track, under which conditions, and how it ended."""

import json
import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from parttrack_cli.datasets.sequence import Frames, Sequence
from parttrack_cli.errors import InputError, RunError
from parttrack_cli.evaluation import protocols
from parttrack_cli.evaluation.storage.records import Protocol, Run, SequenceRecord, Setup, Snapshot
from parttrack_cli.trackers import registry
from parttrack_cli.trackers.base import Tracker
from parttrack_cli.trackers.seeding import seed_globals

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

# Is called after each frame with the job, the tracker and the row. What it returns is stored with the run.
Observer = Callable[["Job", Tracker[Any], int], Snapshot | None]


@dataclass(frozen=True)
class TrackerSpec:
    """A tracker as it was asked for. Making one runs none of its code."""

    name: str  # as `create` takes it, without settings
    settings: dict[str, Any]  # as typed
    identity: str  # `registry.identity`
    label: str

    @property
    def heavy(self) -> bool:
        return registry.is_heavy(self.name)

    def create(self, seed: int) -> Tracker[Any]:
        seed_globals(seed)
        return registry.create(self.name, seed, **self.settings)

    def describe(self, tracker: Tracker[Any]) -> Setup:
        """The record of a tracker that `create` has made."""
        # Through JSON, so that settings equal those of a stored run.
        overrides, settings = json.loads(json.dumps(msgspec.to_builtins([self.settings, tracker.settings])))
        code = registry.code_version(tracker)
        return Setup(self.identity, self.label, overrides, settings, code, tracker.deterministic)


def light_setup(tracker: TrackerSpec) -> Setup | None:
    """Check a light tracker's settings at once. A heavy one is left alone until a run needs it."""
    if tracker.heavy:
        return None
    with closing(tracker.create(0)) as made:
        return tracker.describe(made)


class Repeat(NamedTuple):
    """How one repeat differs from the others."""

    variant: str  # its name in the store
    seed: int
    shift: tuple[int, int]  # of the start box, in the tracker's pixels


@dataclass(frozen=True, eq=False)
class Job:
    """One run that is still to be made."""

    tracker: TrackerSpec
    setup: Setup | None  # None until a heavy tracker has been loaded
    sequence: Sequence
    source: SequenceRecord
    protocol: Protocol = "ope"
    first_seed: int = 0
    number: int = 0  # of the repeat
    observer: Observer | None = None

    def repeat(self, deterministic: bool) -> Repeat:
        """A deterministic tracker is repeated from shifted starts, and any other with the next seeds."""
        if not deterministic:
            return Repeat(f"seed{self.first_seed + self.number}", self.first_seed + self.number, (0, 0))
        shift = protocols.shifts(self.number + 1)[self.number]
        return Repeat("shift{:+d}{:+d}".format(*shift) if self.number else "exact", self.first_seed, shift)

    def reading(self, frames: Frames) -> "Job":
        """The same job, with another way to its frames."""
        return replace(self, sequence=replace(self.sequence, frames=frames))

    @cached_property
    def frames(self) -> int:
        """How many it will track, at most."""
        annotation = self.sequence.annotation
        return sum(
            len(one.rows(len(annotation.truth))) for one in protocols.starts(self.protocol, annotation)
        )


@dataclass(frozen=True)
class Conditions:
    """Those under which all jobs of a command run."""

    timeout: float  # seconds for loading a tracker, and for each frame
    threads: int
    gpus: tuple[str, ...]  # the workers take them in turn
    out: Path  # the output folder
    folder: Path = field(default_factory=Path.cwd)

    def variables(self, worker: int) -> dict[str, str]:
        """What to add to the environment of the worker with this number."""
        device = {"CUDA_VISIBLE_DEVICES": self.gpus[worker % len(self.gpus)]} if self.gpus else {}
        return dict.fromkeys(THREAD_VARIABLES, str(self.threads)) | device

    @property
    def hardware(self) -> str:
        """As far as we choose it. Sums come out differently on other threads, or on a GPU."""
        hidden = not self.gpus and os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
        return f"{self.threads} threads" + (", no GPU" if hidden else "")


@dataclass
class Outcome:
    """How a job ended: with a run, or with an error."""

    job: Job
    setup: Setup | None = None  # None if the tracker could not be loaded
    run: Run | None = None
    error: InputError | RunError | None = None
    log: bytes = b""
    notes: list[str] = field(default_factory=list)


def source_of(sequence: Sequence) -> SequenceRecord:
    """The record that a run keeps of its sequence."""
    return SequenceRecord(
        key=sequence.key,
        annotation=sequence.annotation,
        fingerprint=sequence.fingerprint(),
        scale=sequence.scale,
        alias=sequence.alias,
        stand_in=sequence.stand_in,
        address=sequence.alias or sequence.address,
    )
