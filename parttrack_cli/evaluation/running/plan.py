"""Describes a command's work: its options, its trackers, and a job for each run that is still to be made."""

import inspect
import io
import json
import pickle
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from pathlib import Path
from types import CodeType
from typing import Annotated, Any, NamedTuple

import cloudpickle
import msgspec

from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.errors import InputError, RunError
from parttrack_cli.evaluation import protocols
from parttrack_cli.evaluation.running.dependencies import OF_RUNNER
from parttrack_cli.evaluation.store import Names
from parttrack_cli.evaluation.store.records import Protocol, Run, SequenceRecord, Setup, Snapshot, Version
from parttrack_cli.files import digest
from parttrack_cli.trackers import names, registry
from parttrack_cli.trackers.base import Tracker
from parttrack_cli.trackers.launcher import seed_globals

NOTEBOOK = "__main__"  # This stands for the file of a class that has none.
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

TrackerLike = str | Callable[..., Any]  # A name, or else a class or a function that makes a tracker.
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


class PickledClass:
    """A class that has no file of its own, such as a notebook's, in a form that can go to a worker."""

    def __init__(self, kind: Callable[..., Any]) -> None:
        description = io.BytesIO()
        try:
            self._content, self._import_path = cloudpickle.dumps(kind), list(sys.path)
            _StablePickler(description).dump(kind)
        except (pickle.PicklingError, TypeError) as error:
            message = f"{kind.__name__} cannot be sent to a worker ({error}); put it in a file"
            raise InputError(message) from None
        self.code_hash = digest(description.getvalue())

    def load(self) -> Any:
        sys.path.extend(folder for folder in self._import_path if folder not in sys.path)
        return pickle.loads(self._content)


class _StablePickler(cloudpickle.Pickler):
    """Pickles for hashing only: without line numbers, file names, or cloudpickle's random id for a class."""

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names
        if isinstance(value, str):  # As new bytes, equal strings pickle alike even if they are one object.
            return b"" if re.fullmatch(r"[0-9a-f]{32}|.*\.py", value) else ascii(value).encode()
        return None


@dataclass(frozen=True)
class TrackerSpec:
    """A tracker as it was asked for. Making one runs none of the tracker's code."""

    name: str  # As `create` takes it, without settings.
    settings: dict[str, Any]  # As typed.
    label: str  # Its name in the output folder.
    place: str = ""  # Its file or command, which tells it from another tracker of the same short name.
    pickled: PickledClass | None = None  # If given, this is loaded instead of `name`.
    only_version: str = ""  # If set, the id of the stored version that it must turn out to be.
    side: bool = False  # Whether it runs only for one of the paper's side experiments.
    # If given, it runs only on the sequences of these ids, with these further settings on each.
    by_sequence: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def is_self_contained(self) -> bool:
        """Whether it needs nothing but our own code: it is not a plug-in, and it loads no model."""
        return self.name in registry.TRACKERS and not registry.TRACKERS[self.name].loads_model

    @property
    def file(self) -> Path:
        """The file of a plug-in's class. For any other tracker, a name in the current folder."""
        return Path((not self.pickled and registry.file_of(self.name)) or Path.cwd() / "none")

    def create(self, seed: int, sequence_id: str = "") -> Tracker[Any]:
        """Seed the global generators, and make the tracker."""
        seed_globals(seed)
        if self.pickled:
            return registry.from_class(self.pickled.load(), seed, self.settings)
        return registry.create(self.name, seed, **self.settings | self.by_sequence.get(sequence_id, {}))

    def describe(self, tracker: Tracker[Any]) -> Version:
        """Describe a tracker that `create` has made. The version has no id yet, and none of its files."""
        # The settings pass through JSON, so that they equal stored ones.
        overrides, settings = json.loads(json.dumps(msgspec.to_builtins([self.settings, tracker.settings])))
        code, known = registry.code_version(self.name), dict(OF_RUNNER)
        if code or self.pickled:
            known["its code"] = self.pickled.code_hash if self.pickled else code
        if self.by_sequence:
            known["its settings for each sequence"] = json.dumps(self.by_sequence)
        return Version(Setup(self.name, self.label, overrides, settings, code, tracker.deterministic), known)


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


def tracker_specs(
    trackers: Iterable[TrackerLike], settings: dict[str, Any], sweep: dict[str, list[Any]], stored: Names
) -> list[TrackerSpec]:
    """List each tracker at each point of the sweep's grid, under a label that no other tracker has.

    Settings in a tracker's name, and swept ones, override `settings`.
    """
    specs: dict[tuple[str, str], TrackerSpec] = {}
    for tracker, point in product(map(_name_of, trackers), product(*sweep.values())):
        spec = _spec(tracker, settings, dict(zip(sweep, point, strict=True)), stored)
        if "seed" in spec.settings:
            raise InputError("the seed is not a tracker setting; pass --seed, or --repeats for several")
        specs[spec.label, spec.only_version] = spec
    return list(specs.values())


def _spec(tracker: TrackerLike, common: dict[str, Any], swept: dict[str, Any], stored: Names) -> TrackerSpec:
    if not isinstance(tracker, str):
        name, settings = f"{NOTEBOOK}:{tracker.__name__}", common | swept
        label = stored.label_for(name, settings, NOTEBOOK)
        return TrackerSpec(name, settings, label, NOTEBOOK, PickledClass(tracker))
    version = stored.find(tracker)
    if version and (version.is_imported or tracker == version.name or tracker.endswith(f"@{version.number}")):
        if common or swept:
            raise InputError(f"{tracker} is a stored version, whose settings cannot be changed")
        name, place = stored.command_of(names.split(version.label)[0]), version.places[-1]
        return TrackerSpec(name, version.setup.overrides, version.label, place, only_version=version.id)
    name, in_name = names.split(tracker)
    if both := in_name.keys() & swept.keys():
        raise InputError(f"{min(both)} is both swept and set in {tracker}")
    if name not in registry.TRACKERS and ":" not in name and name not in registry.installed():
        name = stored.command_of(name)  # It may be the short name of a plug-in that ran before.
    settings = common | in_name | swept
    registry.protect_inputs(name, settings)
    return TrackerSpec(name, settings, stored.label_for(name, settings), stored.place_of(name))


def _name_of(tracker: TrackerLike) -> TrackerLike:
    """Name a class by its file if it has one, so that it is the same tracker as on the command line."""
    if isinstance(tracker, str):
        return tracker
    if not (inspect.isclass(tracker) or inspect.isfunction(tracker)):
        raise InputError(f"a tracker is a name, a class or a function, not a {type(tracker).__name__}")
    file = getattr(inspect.getmodule(tracker), "__file__", None)
    is_importable = file and tracker.__module__ != "__main__" and "<" not in tracker.__qualname__
    return f"{file}:{tracker.__qualname__}" if is_importable else tracker
