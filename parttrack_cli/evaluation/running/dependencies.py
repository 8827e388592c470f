"""What a version of a tracker depends on: a dict from the name of each file or package to its state.

A file's state holds its content's hash and its bare name, so states stay the same when a project is moved.
"""

from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from parttrack_cli.errors import RunError
from parttrack_cli.evaluation.store.records import UNRECORDED, Version
from parttrack_cli.evaluation.wording import some
from parttrack_cli.trackers.code_hash import code_digest
from parttrack_cli.trackers.names import split, text_of

Dependencies = dict[str, str]

RUNNER_REVISION = 1  # Raise it whenever trackers would get other pixels or starts from the same files.
OF_RUNNER = {
    "NumPy": f"NumPy {np.__version__}",
    "OpenCV": f"OpenCV {cv2.__version__}",
    "parttrack's decoding": f"revision {RUNNER_REVISION}",
}
PACKAGE = "package "  # Begins the name of an installed package.
WRITTEN = "written"  # The state of a file that the tracker wrote.
FRESH = "fresh"  # The state of a file that changed just before it was read, as a compiler's output does.
TWO_STATES = "two states"  # The state of a file that changed between two readings.


def state_of(name: str, home: Path) -> str:
    """Look up a package, or a file named from `home` or, after "./", from the current folder."""
    if name.startswith(PACKAGE):
        from importlib.metadata import version  # It is slow to import.

        return f"{name} {version(name.removeprefix(PACKAGE))}"
    return f"{Path(name).name} {code_digest(Path(name).absolute() if name.startswith('./') else home / name)}"


def unknown(known: Dependencies, seen: Dependencies) -> list[str]:
    """List the inputs in `seen` that `known` has neither as they are, nor as the tracker's own outputs.

    A package that only `seen` has does not count, since a cache may spare a tracker an import.
    """
    states, outputs = set(known.values()), known.keys() - _inputs(known).keys()
    found = (name for name, state in _inputs(seen).items() if state not in states and name not in outputs)
    return [name for name in found if name in known or not name.startswith(PACKAGE)]


def merged(known: Dependencies, seen: Dependencies, loaded: Dependencies) -> Dependencies:
    """Add what a run read and wrote to what is known, unless that shows an edit made during this command.

    `loaded` is what the tracker read while loading, of which nothing may be new.
    """
    both = known | {name: state for name, state in seen.items() if state == WRITTEN or name not in known}
    edited = {
        name for name in _inputs(both).keys() & seen if both[name] != seen[name] or seen[name] == TWO_STATES
    }
    if UNRECORDED not in known and (edited := edited.union(unknown(known, loaded))):
        raise RunError(f"{some(sorted(edited))} changed while it ran; run the command again")
    return both


def differences(old: Version, new: Version) -> list[str]:
    """Say what differs between two versions, in a short phrase for each setting, file and package."""
    before, after, found = old.dependencies, new.dependencies, []
    keys, is_one_tracker = set(old.setup.settings), split(old.label)[0] == split(new.label)[0]
    for key in sorted(keys.union(new.setup.settings) if is_one_tracker else keys & set(new.setup.settings)):
        first, second = (text_of(version.setup.settings.get(key, "unset")) for version in (old, new))
        found += [f"{key} went from {first} to {second}"] if first != second else []
    if UNRECORDED in before | after:
        return [*found, (before | after)[UNRECORDED].partition(" #")[0]]
    for name in sorted({*unknown(before, after), *unknown(after, before)}):
        verb = "is new" if name not in before else "changed" if name in after else "is gone"
        found.append(f"{name.removeprefix('./')} {verb}")
    return found


def changes_since(stored: Version, loaded: Version, home: Path) -> list[str]:
    """Compare a version with a tracker that was just loaded. What it read only later is looked up on disk."""
    today, states = dict(loaded.dependencies), set(loaded.dependencies.values())
    for name, state in _inputs(stored.dependencies).items():
        with suppress(OSError, ImportError):  # It is gone.
            today |= {} if state in states or name in today else {name: state_of(name, home)}
    return differences(stored, Version(loaded.setup, today))


def _inputs(dependencies: Dependencies) -> Dependencies:
    return {name: state for name, state in dependencies.items() if state not in (WRITTEN, FRESH)}
