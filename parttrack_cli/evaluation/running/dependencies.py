"""Records and compares what a version of a tracker depends on: the state of each file and package, by name.

A file's state holds its content's hash and its bare name, so states stay the same when a project is moved.
"""
# ruff: noqa: PTH100, PTH113, PTH204, PTH205 (the hook sees any string, which pathlib may refuse)

import json
import os
import re
import sys
import threading
import time
from contextlib import suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from sysconfig import get_path
from typing import Any

import cv2
import numpy as np

from parttrack_cli import config, fingerprints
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

# This finds a folder of installed packages in a path, and the top-level module within it.
_INSTALLED = re.compile(r"(.*[/\\](?:site|dist)-packages)[/\\](?!parttrack_cli)([^/\\.]+)")
# These differ from machine to machine, and say nothing of the tracker.
_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/run/", "/usr/lib", "/usr/share/", get_path("stdlib"))


class Recorder:
    """Notes the imports, and the files that Python opens, within each `with` block on it.

    What compiled code reads shows only in a replay. `file` is the tracker's own, and `named` are the strings
    in its settings, which may name files.
    """

    def __init__(self, file: Path, named: list[str]) -> None:
        self._home, self._folder, self._own_package = file.parent, Path.cwd(), _INSTALLED.findall(str(file))
        self._is_watching, self._thread = False, threading.local()
        self.begin()
        self._absent = [path for path in named if not self._note_read(path)]  # These may become outputs.
        sys.addaudithook(self._on_event)

    def __enter__(self) -> None:
        self._is_watching = True

    def __exit__(self, *error: object) -> None:
        self._is_watching = False

    def begin(self) -> None:
        """Forget what was seen so far, as a run begins."""
        self._seen, self._installed, self._began = Dependencies(), set[str](), time.time_ns()

    def dependencies(self) -> Dependencies:
        """Return all that was seen since the last `begin`."""
        for path in self._installed:
            site, module = _INSTALLED.findall(path)[0]
            self._seen |= _packages(site).get(module, {})
            if module not in _packages(site) and path.endswith((".py", ".so")):  # It was put there by hand.
                self._note_read(path)
        for path in self._absent:
            self._note_read(path)
        return self._seen

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._is_watching and event in ("open", "import") and not getattr(self._thread, "is_busy", False):
            path, flags = (arguments[0], arguments[2]) if event == "open" else (arguments[1], 0)
            self._thread.is_busy = True  # Hashing a file opens it too.
            with suppress(OSError, TypeError, ValueError):  # It is no path, or the call itself will say so.
                self._on_open(os.path.abspath(os.fsdecode(path)), flags)
            self._thread.is_busy = False

    def _on_open(self, opened: str, flags: int) -> None:
        path = source_from_cache(opened) if "__pycache__" in opened else opened
        is_system = path.startswith(_SYSTEM) and not path.startswith(str(self._home))
        if _INSTALLED.findall(path) not in ([], self._own_package):
            self._installed.add(path)
        elif is_system or path.startswith(str(config.CONFIGS)):  # Our presets show in the settings.
            return
        elif flags & (os.O_WRONLY | os.O_RDWR):
            self._seen[self._name(path)] = WRITTEN
        elif self._note_read(path) and path != opened and os.path.getmtime(opened) <= os.path.getctime(path):
            Path(opened).unlink()  # Python would run this stale bytecode after a quick edit of equal size.

    def _note_read(self, path: str) -> bool:
        """Note the state of a file, and return whether there is one."""
        if not os.path.isfile(path):
            return False
        is_fresh = self._began < Path(path).stat().st_mtime_ns <= time.time_ns()
        state = FRESH if is_fresh else state_of(os.path.abspath(path), self._home)
        if self._seen.setdefault(self._name(path), state) not in (state, WRITTEN, FRESH):
            self._seen[self._name(path)] = TWO_STATES
        return True

    def _name(self, text: str) -> str:
        """Spell a path from the tracker's folder, or else the current one, so that a project can move."""
        path = Path(os.path.abspath(text))
        for folder, prefix in ((self._home, ""), (self._folder, "./")):
            if path.is_relative_to(folder):
                return prefix + path.relative_to(folder).as_posix()
        return str(path)


@cache
def _packages(site: str) -> dict[str, Dependencies]:
    """Map each installed top-level module to the states of the packages that provide it."""

    def compute() -> str:
        from importlib.metadata import packages_distributions

        states = {}
        for module, packages in packages_distributions().items():
            states[module] = {PACKAGE + name: state_of(PACKAGE + name, Path()) for name in packages}
        return json.dumps(states)

    return dict(json.loads(fingerprints.remembered("packages", [site], compute)))


def state_of(name: str, home: Path) -> str:
    """Look up a package, or a file that is named from `home` or, after "./", from the current folder."""
    if name.startswith(PACKAGE):
        from importlib.metadata import version  # It is slow to import.

        return f"{name} {version(name.removeprefix(PACKAGE))}"
    return f"{Path(name).name} {code_digest(Path(name).absolute() if name.startswith('./') else home / name)}"


def new_inputs(known: Dependencies, seen: Dependencies) -> list[str]:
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
    read_again = _inputs(both).keys() & seen
    edited = {name for name in read_again if both[name] != seen[name] or seen[name] == TWO_STATES}
    edited.update(new_inputs(known, loaded))
    if edited and UNRECORDED not in known:
        raise RunError(f"{some(sorted(edited))} changed while it ran; run the command again")
    return both


def differences(old: Version, new: Version) -> list[str]:
    """Say what differs between two versions, in a short phrase for each setting, file and package."""
    before, after, found = old.dependencies, new.dependencies, []
    old_keys, new_keys = old.setup.settings.keys(), new.setup.settings.keys()
    is_same_tracker = split(old.label)[0] == split(new.label)[0]
    for key in sorted(old_keys | new_keys if is_same_tracker else old_keys & new_keys):
        first, second = (text_of(version.setup.settings.get(key, "unset")) for version in (old, new))
        if first != second:
            found.append(f"{key} went from {first} to {second}")
    if UNRECORDED in before | after:
        return [*found, (before | after)[UNRECORDED].partition(" #")[0]]
    for name in sorted({*new_inputs(before, after), *new_inputs(after, before)}):
        verb = "is new" if name not in before else "changed" if name in after else "is gone"
        found.append(f"{name.removeprefix('./')} {verb}")
    return found


def changes_since(stored: Version, loaded: Version, home: Path) -> list[str]:
    """Compare a version with a tracker that was just loaded. What it read only later is looked up on disk."""
    today, states = dict(loaded.dependencies), set(loaded.dependencies.values())
    for name, state in _inputs(stored.dependencies).items():
        if state not in states and name not in today:
            with suppress(OSError, ImportError):  # It is gone.
                today[name] = state_of(name, home)
    return differences(stored, Version(loaded.setup, today))


def _inputs(dependencies: Dependencies) -> Dependencies:
    return {name: state for name, state in dependencies.items() if state not in (WRITTEN, FRESH)}
