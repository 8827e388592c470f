"""Trackers by name: ours, those of installed packages, and any class or TraX program."""

import os
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from parttrack_cli import config, files
from parttrack_cli.errors import InputError
from parttrack_cli.trackers import names
from parttrack_cli.trackers.base import Tracker
from parttrack_cli.trackers.code_hash import module_digest, module_file
from parttrack_cli.trackers.settings import validate

_TRACKING_CODE = ("parttrack_cli.trackers", "parttrack_cli._ext", "parttrack_cli.geometry")


class Entry(NamedTuple):
    """One of our own trackers, as configs/trackers.toml lists it."""

    target: str  # module:Class, below parttrack_cli.trackers. It is imported when first used.
    summary: str
    resizes: bool = False  # Whether its box can change size.
    loads_model: bool = False  # If so, a worker loads it once and records its files, as for a plug-in.
    slices: bool = False  # Whether it can take a SlicedFrame for a frame.


TRACKERS = {name: Entry(**fields) for name, fields in config.shipped("trackers").items()}


def create(name: str, /, seed: int = 0, **settings: Any) -> Tracker[Any]:
    """Make a tracker, ready for `init(frame, box)` and then `update(frame)`.

    Args:
        name: One from `parttrack list`, `module:Class`, `file.py:Class` or `trax:COMMAND`. It may end in
            settings, as in `plus[cells=9]`, which override the keyword arguments.
        seed: Starts the tracker's private generator.
        settings: Values in place of the preset's, or the arguments of a plug-in's constructor.

    Raises:
        InputError: The name or a setting is wrong.

    >>> import numpy as np
    >>> frame = np.random.default_rng(0).integers(0, 256, (90, 120), np.uint8)
    >>> tracker = create("parttrack", search_radius=10)
    >>> tracker.init(frame, (40, 30, 32, 32))
    >>> print(tracker.update(np.roll(frame, 4, axis=1)).box)
    44,30,32,32
    """
    name, in_name = names.split(name)
    settings |= in_name
    protect_inputs(name, settings)
    if name in TRACKERS:
        path, _, attribute = TRACKERS[name].target.partition(":")
        ours: type[Tracker[Any]] = getattr(import_module(f"parttrack_cli.trackers.{path}"), attribute)
        return ours(validate(name, ours.settings_type, config.shipped(f"trackers/{name}") | settings), seed)

    from parttrack_cli.trackers.adapters import loading, trax  # Our own trackers start without them.

    if name.startswith(names.TRAX):
        return trax.TraxTracker(name, settings, seed)
    return from_class(loading.load(name) if ":" in name else _entry_point(name).load(), seed, settings)


def from_class(kind: Callable[..., Any], seed: int, settings: dict[str, Any]) -> Tracker[Any]:
    """Make a tracker of a user's class, or of a function that returns one of its objects."""
    from parttrack_cli.trackers.adapters.plugin import Plugin

    return Plugin(kind, _inherited_preset(kind) | settings, seed)


def installed() -> list[str]:
    """List the trackers that other packages offer. None of them can replace one of ours."""
    return sorted(_entry_points().names - TRACKERS.keys())


def is_foreign(name: str) -> bool:
    """Tell whether the tracker runs other people's code, which may crash or hang."""
    return name not in TRACKERS or TRACKERS[name].loads_model or TRACKERS[name].target.startswith("adapters.")


@cache
def code_version(name: str) -> str:
    """Hash the code of one of our trackers. Any other tracker has none."""
    if name not in TRACKERS:
        return ""
    module = TRACKERS[name].target.partition(":")[0]
    return module_digest(f"parttrack_cli.trackers.{module}", within=_TRACKING_CODE)


def protect_inputs(name: str, settings: dict[str, Any]) -> None:
    """Keep the command from replacing the tracker's file, or one that its command or settings name."""
    files.protect(list(filter(os.path.isfile, [file_of(name) or "", *paths_named(name, settings)])))


def paths_named(name: str, settings: dict[str, Any]) -> list[str]:
    """List every string in a tracker's settings and its TraX command, as any of them may name a file."""
    return _strings_in([names.command_words(name), settings])


def _strings_in(value: Any) -> list[str]:
    if isinstance(value, dict | list | tuple):
        members = value.values() if isinstance(value, dict) else value
        return [text for member in members for text in _strings_in(member)]
    return [os.path.expanduser(value)] if isinstance(value, str | Path) else []  # noqa: PTH111


def file_of(name: str) -> str | None:
    """Find the file of a plug-in's class, without running any of its code. Other trackers have none."""
    if name in TRACKERS or name.startswith(names.TRAX):
        return None
    place = name.rpartition(":")[0]
    if place.endswith(".py"):
        if not Path(place).expanduser().is_file():
            raise InputError(f"{place}: no such file")
        return str(Path(place).expanduser().resolve())
    return module_file(place, Path.cwd()) if ":" in name else module_file(_entry_point(name).module)


def _entry_points() -> Any:
    from importlib.metadata import entry_points  # It is slow to import.

    return entry_points(group="parttrack.trackers")


def _entry_point(name: str) -> Any:
    if name in installed():
        return _entry_points()[name]
    if name.endswith(".py"):
        raise InputError(f"tracker {name!r}: name the class too, as {name}:Class")
    if "[" in name:
        raise InputError(f"tracker {name!r}: write its settings as NAME[key=value,key=value]")
    raise InputError(f"unknown tracker {name!r}; choose from {', '.join([*TRACKERS, *installed()])}")


def _inherited_preset(kind: Callable[..., Any]) -> dict[str, Any]:
    """Return the preset of the tracker of ours that a class derives from, if it does."""
    for base in getattr(kind, "__mro__", ()):
        for name, entry in TRACKERS.items():
            if f"{base.__module__}:{base.__name__}" == f"parttrack_cli.trackers.{entry.target}":
                return config.shipped(f"trackers/{name}")
    return {}
