"""What a version of a tracker depends on: a dict from the name of each file or package to its state.

A file's state holds its content's hash and its bare name, so states stay the same when a project is moved.
"""

import json
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from parttrack_cli.evaluation.store.records import UNRECORDED, Version
from parttrack_cli.trackers.code_hash import code_digest
from parttrack_cli.trackers.names import text_of

Dependencies = dict[str, str]

# Raise this whenever trackers would get other pixels or other start boxes from the same files.
RUNNER_REVISION = 1
PACKAGE = "package "  # Begins the name of an installed package.
WRITTEN = "written"  # The state of a file that the tracker wrote.
FRESH = "fresh"  # The state of a file that changed just before it was read, as a compiler's output does.
TWO_STATES = "two states"  # The state of a file that changed between two readings.


def of_runner() -> Dependencies:
    """Return what every tracker depends on."""
    return {
        "NumPy": f"NumPy {np.__version__}",
        "OpenCV": f"OpenCV {cv2.__version__}",
        "parttrack's frames and starts": f"revision {RUNNER_REVISION}",
    }


def file_state(path: Path) -> str:
    return f"{path.name} {code_digest(path)}"


def state_now(name: str, home: Path) -> str | None:
    """Look up a dependency, or return None if it is gone. `home` is the folder of the tracker's file."""
    from importlib import metadata  # It is slow to import.

    with suppress(OSError, metadata.PackageNotFoundError):
        if name.startswith(PACKAGE):
            return f"{name} {metadata.version(name.removeprefix(PACKAGE))}"
        return file_state(Path(name) if name.startswith("./") else home / name)
    return None


def merge(known: Dependencies, seen: Dependencies) -> list[str]:
    """Add what a tracker was seen to read or write to `known`. Return the names of inputs that differ."""
    known |= {name: state for name, state in seen.items() if state == WRITTEN or name not in known}
    inputs = _inputs(known).keys() & seen.keys()
    return sorted(name for name in inputs if known[name] != seen[name] or seen[name] == TWO_STATES)


def unknown(known: Dependencies, seen: Dependencies) -> list[str]:
    """List the inputs in `seen` that `known` has neither as they are, nor as the tracker's own outputs.

    A package that only `seen` has does not count, since a cache may spare a tracker an import.
    """
    states, outputs = set(known.values()), known.keys() - _inputs(known).keys()
    found = (name for name, state in _inputs(seen).items() if state not in states and name not in outputs)
    return [name for name in found if name in known or not name.startswith(PACKAGE)]


def differences(old: Version, new: Version) -> list[str]:
    """Say what differs between two versions, in a short phrase for each setting, file and package."""
    found = []
    for key in sorted(old.setup.settings.keys() | new.setup.settings.keys()):
        values = [version.setup.settings.get(key, "unset") for version in (old, new)]
        if len({json.dumps(value, sort_keys=True) for value in values}) > 1:
            found.append(f"{key} went from {text_of(values[0])} to {text_of(values[1])}")
    if any(UNRECORDED in version.dependencies for version in (old, new)):
        return [*found, (old.dependencies | new.dependencies)[UNRECORDED].partition(" #")[0]]
    before, after = old.dependencies, new.dependencies
    for name in sorted({*unknown(before, after), *unknown(after, before)}):
        verb = "is new" if name not in before else "changed" if name in after else "is gone"
        found.append(f"{name.removeprefix('./')} {verb}")
    return found


def with_unread(loaded: Dependencies, stored: Dependencies, home: Path) -> Dependencies:
    """Complete what a tracker read while loading with today's state of what a stored version read later."""
    states = set(loaded.values())
    unread = (name for name, state in _inputs(stored).items() if state not in states and name not in loaded)
    return loaded | {name: state for name in unread if (state := state_now(name, home))}


def _inputs(dependencies: Dependencies) -> Dependencies:
    return {name: state for name, state in dependencies.items() if state not in (WRITTEN, FRESH)}
