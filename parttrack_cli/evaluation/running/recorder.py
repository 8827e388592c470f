"""Notes the files and packages that a heavy tracker reads, through one audit hook.

The hook sees imports, and files that Python opens. What compiled code reads shows only in a replay.
"""

import json
import os
import re
import sys
import sysconfig
import threading
import time
from contextlib import suppress
from functools import cache
from importlib import metadata
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from parttrack_cli import config, fingerprints
from parttrack_cli.evaluation.running import dependencies
from parttrack_cli.evaluation.running.dependencies import FRESH, TWO_STATES, WRITTEN, Dependencies

_INSTALLED = re.compile(r"(.*[/\\](?:site|dist)-packages)[/\\]([^/\\.]+)")
_OUR_PACKAGE = Path(config.__file__).parent
# These differ from machine to machine, and say nothing of the tracker.
_SYSTEM = (
    "/proc/",
    "/sys/",
    "/dev/",
    "/etc/",
    "/run/",
    "/usr/lib",
    "/usr/share/",
    sysconfig.get_path("stdlib"),
)


class Recorder:
    """Records within each `with` block on it, for the rest of this process's life.

    `file` is the tracker's own, and `named` are the strings in its settings, which may name files.
    """

    def __init__(self, file: Path, named: list[str]) -> None:
        self._home, self._folder = file.parent, Path.cwd()
        self._own_package = found[0] if (found := _INSTALLED.match(str(file))) else None
        self._watching, self._thread = False, threading.local()
        self._seen: Dependencies = {}
        self._installed: set[str] = set()
        self._began = time.time_ns()
        self._absent = [path for path in named if not self._note_read(path)]  # These may become outputs.
        sys.addaudithook(self._on_event)

    def __enter__(self) -> None:
        self._watching = True

    def __exit__(self, *error: object) -> None:
        self._watching = False

    def begin(self) -> None:
        """Forget what was seen so far, as a run begins."""
        self._seen, self._installed, self._began = {}, set(), time.time_ns()

    def dependencies(self) -> Dependencies:
        """Return all that was seen since the last `begin`."""
        for path in self._absent:
            self._note_read(path)
        for path in self._installed:
            site, module = _INSTALLED.findall(path)[0]
            self._seen |= _packages(site).get(module, {})
            if module not in _packages(site) and path.endswith((".py", ".so")):  # It was put there by hand.
                self._note_read(path)
        return dict(self._seen)

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._watching or event not in ("open", "import") or getattr(self._thread, "busy", False):
            return
        path, flags = (arguments[0], arguments[2]) if event == "open" else (arguments[1], 0)
        self._thread.busy = True  # Hashing a file opens it too.
        try:
            with suppress(OSError, TypeError, ValueError):  # It is no path, or the call itself will say so.
                self._on_open(os.path.abspath(os.fsdecode(path)), flags)  # noqa: PTH100
        finally:
            self._thread.busy = False

    def _on_open(self, path: str, flags: int) -> None:
        bytecode = Path(path) if "__pycache__" in path else None
        path = source_from_cache(path) if bytecode else path
        installed = _INSTALLED.match(path)
        if Path(path).is_relative_to(config.CONFIGS):
            return  # A preset shows in the settings.
        if installed and installed[0] != self._own_package and not Path(path).is_relative_to(_OUR_PACKAGE):
            self._installed.add(path)
        elif Path(path).is_relative_to(self._home) or not path.startswith(_SYSTEM):
            if flags & (os.O_WRONLY | os.O_RDWR):
                self._seen[self._name(Path(path))] = WRITTEN
            elif (
                self._note_read(path)
                and bytecode
                and bytecode.stat().st_mtime_ns <= Path(path).stat().st_ctime_ns
            ):
                bytecode.unlink()  # Python would miss an edit of the same size within the same second.

    def _note_read(self, text: str) -> bool:
        """Note the state of a file, and return whether there is one."""
        if not os.path.isfile(text):  # noqa: PTH113
            return False
        path = Path(os.path.abspath(text))  # noqa: PTH100
        state = (
            FRESH
            if self._began < path.stat().st_mtime_ns <= time.time_ns()
            else dependencies.file_state(path)
        )
        if self._seen.setdefault(name := self._name(path), state) not in (state, WRITTEN, FRESH):
            self._seen[name] = TWO_STATES
        return True

    def _name(self, path: Path) -> str:
        """Spell a path from the tracker's folder, or else from the current one, so that a project can move."""
        for folder, prefix in ((self._home, ""), (self._folder, "./")):
            if path.is_relative_to(folder):
                return prefix + path.relative_to(folder).as_posix()
        return str(path)


@cache
def _packages(site: str) -> dict[str, Dependencies]:
    """Map each installed top-level module to the packages that provide it, with their versions."""

    def compute() -> str:
        prefix, modules = dependencies.PACKAGE, metadata.packages_distributions().items()
        return json.dumps(
            {
                module: {prefix + name: f"{prefix}{name} {metadata.version(name)}" for name in names}
                for module, names in modules
            }
        )

    return dict(json.loads(fingerprints.remembered("packages", [site], compute)))
