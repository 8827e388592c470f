"""Turns the names and classes that a command was given into the trackers that it will run."""

import inspect
import io
import json
import pickle
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from types import CodeType
from typing import Any

import cloudpickle
import msgspec

from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.running.dependencies import OF_RUNNER
from parttrack_cli.evaluation.store.names import Names
from parttrack_cli.evaluation.store.records import Setup, Version
from parttrack_cli.files import digest
from parttrack_cli.trackers import names, registry
from parttrack_cli.trackers.base import Tracker
from parttrack_cli.trackers.seeding import seed_globals

NOTEBOOK = "__main__"  # This stands for the file of a class that has none.
TrackerLike = str | Callable[..., Any]  # A name, or else a class or a function that makes a tracker.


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


def tracker_specs(
    trackers: Iterable[TrackerLike],
    settings: Mapping[str, Any],
    sweep: Mapping[str, list[Any]],
    stored: Names,
) -> list[TrackerSpec]:
    """List each tracker at each point of the sweep's grid, under a label that no other tracker has.

    Settings in a tracker's name, and swept ones, override `settings`.
    """
    specs: dict[tuple[str, str], TrackerSpec] = {}
    for tracker, point in product(map(_name_of, trackers), product(*sweep.values())):
        spec = _spec(tracker, dict(settings), dict(zip(sweep, point, strict=True)), stored)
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
