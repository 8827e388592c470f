"""Records what a heavy tracker's process imports and reads, under the names of dependencies.py.

Python's audit hooks report imports, opened files, listed folders, started programs and connections. They
miss files that compiled code opens, so these count too: files named in the settings or in the tracker's
source, files whose path goes through `os.stat`, `os.fspath`, `os.path.join`, `pathlib` or one of OpenCV's
readers, and mapped files.
"""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from itertools import islice
from pathlib import Path, PurePath
from types import CodeType
from typing import Any

import cv2

from parttrack_cli import config
from parttrack_cli.evaluation.running.dependencies import ABSENT, UNKNOWN, state, variable_state
from parttrack_cli.evaluation.running.jobs import TrackerSpec
from parttrack_cli.evaluation.running.recording import hooks
from parttrack_cli.evaluation.running.recording.ownership import PACKAGE, Ownership, library_of
from parttrack_cli.trackers import registry

MAX_FOLDER_FILES = 1000  # of a folder named in the settings; in a larger one, only the files read count

_PRESETS = str(config.CONFIGS / "trackers")
_VOLATILE = re.compile(r"/(proc|sys|dev(?!/shm))/")
_SYSTEM = ("/usr/lib/", "/usr/lib64/", "/lib/", "/lib64/", f"{sys.base_prefix}/lib/")  # shared libraries
# Those that the runner sets, and those that Python's own modules read for the terminal or temporary files.
_IGNORED_VARIABLES = re.compile(
    r"CUDA_VISIBLE_DEVICES|\w+_NUM_THREADS|PYTHON\w+|PARTTRACK_OFFLINE|TMPDIR|TE?MP|LANG\w*|LC_\w+|COLUMNS|LINES"
)
_PROGRAMS = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.exec", "os.fork")
_OPENCV_READERS = re.compile(r"imread\w*|read(Net|Torch|Tensor)\w*|\w+_(create|load)")
_OPENCV_CLASSES = re.compile(r"FileStorage|CascadeClassifier|HOGDescriptor|VideoCapture|dnn_\w*Model\w*")


class Recorder:
    """Watches this process from now on, which cannot be undone. `out` is the output folder."""

    def __init__(self, tracker: TrackerSpec, out: Path) -> None:
        self.modules: set[str] = set()  # the files of the tracker's own modules
        self.removals = 0
        self._tracking = False
        self._out, self._folder = out.resolve(), os.getcwd()  # noqa: PTH109
        self._owners, self._environment = Ownership(tracker.name), dict(os.environ)
        self._states: dict[str, str] = {}
        self._opened: set[str] = set()  # absolute paths, as below
        self._stamps: dict[str, tuple[int, int] | None] = {}  # of each noted path, when the run began
        self._written: set[str] = set()
        self._imported: set[str] = set()
        self._mapped = _mapped_files()

        for path in registry.paths_in(tracker.settings):
            self._note_setting(Path(path))
        if tracker.name.startswith(registry.TRAX):
            self._note(f"{UNKNOWN}it is another program")
        self._install()

    def start_run(self) -> None:
        with hooks.paused():
            self._tracking = True
            self._stamps = {path: _stamp(path) for path in self._stamps}

    def dependencies(self) -> dict[str, str]:
        """All that was read so far, with its state at that time. What the tracker wrote is left out."""
        with hooks.paused():
            for path in _mapped_files() - self._mapped:
                if not path.startswith(_SYSTEM) and Path(path).is_file():
                    self._note_file(path)
            while self._imported:
                self._note_alternatives(self._imported.pop())
            # A file that was only mentioned, and has changed meanwhile, may be an output of compiled code.
            mentioned = self._stamps.keys() - self._opened - self._written - self.modules
            changed = {
                path
                for path in mentioned
                if _stamp(path) != self._stamps[path] and not self._is_among(f"folder:{path}", self._written)
            }
            unknown = {f"{UNKNOWN}a file that it names changed while it ran": ""} if changed else {}
            outputs = self._written | changed
            states = sorted(self._states.items())
            return {name: one for name, one in states if not self._is_among(name, outputs)} | unknown

    def _install(self) -> None:
        hooks.ignore_bytecode(
            lambda file: self._owners.of(file) == "tracker" and not file.startswith(PACKAGE)
        )
        hooks.on_variable(self._on_variable)
        hooks.on_call(os, "stat", self._on_lookup)
        hooks.on_call(os, "readlink", self._on_link)
        hooks.on_call(os, "fspath", self._on_path)
        hooks.on_call(os.path, "join", lambda *parts: self._on_path(os.path.join(*parts)))  # noqa: PTH118
        hooks.on_call(PurePath, "__str__", self._on_path)
        hooks.on_call(os, "getcwd", self._on_getcwd)
        if sys.platform != "win32":  # how multiprocessing spawns
            hooks.on_call(import_module("_posixsubprocess"), "fork_exec", self._on_program)
        hooks.on_call(cv2, "imwrite", self._on_write)
        for module in (cv2, cv2.dnn, cv2.ml):
            for name in filter(_OPENCV_READERS.fullmatch, dir(module)):
                hooks.on_call(module, name, self._on_lookup if name == "imread" else self._on_path)
        for kind in (getattr(cv2, name) for name in filter(_OPENCV_CLASSES.fullmatch, dir(cv2))):
            for name in vars(kind).keys() & {"__init__", "open", "load"}:
                with suppress(TypeError):  # some builds' classes cannot be changed
                    hooks.on_call(kind, name, self._on_path)
        hooks.on_events(
            {
                "exec": self._on_exec,
                "import": self._on_import,
                "open": self._on_open,
                **dict.fromkeys(["ctypes.dlopen", "sqlite3.connect"], self._on_path),
                **dict.fromkeys(["os.listdir", "os.scandir"], self._on_listing),
                **dict.fromkeys(["os.remove", "os.rmdir"], self._on_removal),
                **dict.fromkeys(["os.rename", "os.utime"], self._on_write),
                "os.mkdir": self._on_mkdir,
                **dict.fromkeys(_PROGRAMS, self._on_program),
                "socket.connect": lambda *_: self._on_outside("it uses the network"),
            }
        )

    def _on_exec(self, code: Any) -> None:
        if isinstance(code, CodeType) and code.co_name == "<module>" and self._note_code(code.co_filename):
            for text in _strings(code):
                for path in (Path(text), Path(code.co_filename).parent / text):
                    with suppress(OSError):
                        if path.is_file():
                            self._note_file(path)

    def _on_import(self, name: str, file: str | None, *_: Any) -> None:
        if file:  # a compiled module
            self._note_code(file)
        elif (
            "." not in name
            and name not in sys.stdlib_module_names
            and self._owners.caller(importing=True) == "tracker"
        ):
            self._imported.add(name)

    def _on_open(self, path: Any, mode: Any, flags: int) -> None:
        if isinstance(path, int) or not (self._owners.caller() or os.fsdecode(path).startswith(_PRESETS)):
            return
        if not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL) and self._note_file(path) not in (None, ABSENT):
            self._opened.add(_absolute(path))
        if flags & (os.O_WRONLY | os.O_RDWR):
            self._on_write(path)

    def _on_write(self, *arguments: Any) -> None:
        for path in map(_absolute, _paths(arguments)) if self._owners.caller() else ():
            if path in self._opened and path not in self._written:
                self._note(f"{UNKNOWN}it changes a file that it reads")
            self._written.add(path)

    def _on_mkdir(self, path: Any, *_: Any) -> None:
        if not Path(os.fsdecode(path)).exists():
            self._on_write(path)

    def _on_removal(self, path: Any, *_: Any) -> None:
        self.removals += 1
        self._on_write(path)

    def _on_path(self, *arguments: Any) -> None:
        for path in _paths(arguments) if self._owners.caller() else ():
            if Path(path).is_file():
                self._note_file(path)

    def _on_lookup(self, *arguments: Any) -> None:
        """As `_on_path`, but a folder counts too, and so does what the tracker looks for in vain."""
        for path in _paths(arguments[:1]) if (caller := self._owners.caller()) else ():
            if Path(path).is_file():
                self._note_file(path)
            elif caller == "tracker" and Path(path).suffix and not Path(path).exists():
                self._note_file(path)  # by its content, if it appears and is read during this run
            elif caller == "tracker" and self._is_input(_absolute(path)):
                self._note(f"presence:{self._name(path)}")

    def _on_link(self, path: Any, *_: Any) -> None:
        if self._owners.caller() and self._is_input(_absolute(path)):
            self._note(f"link:{self._name(path)}")

    def _on_listing(self, path: Any) -> None:
        if not isinstance(path, int) and self._owners.caller() == "tracker":
            self._note_folder(Path(os.fsdecode(path or ".")))

    def _on_getcwd(self) -> None:
        if self._owners.caller() == "tracker":  # its relative paths may become absolute ones
            self._note("current-folder:")

    def _on_variable(self, key: str, copied: bool) -> None:
        caller = None if _IGNORED_VARIABLES.fullmatch(key) else self._owners.caller()
        if caller == "tracker" or (caller and not copied):
            # As it was given to the tracker, which may have set it since.
            self._states[f"variable:{key}"] = variable_state(self._environment.get(key))

    def _on_program(self, *_: Any) -> None:
        self._on_outside("it starts another program")

    def _on_outside(self, reason: str) -> None:
        # While they load, libraries ask programs about the machine, and servers about cached weights.
        if (caller := self._owners.caller()) == "tracker" or (caller and self._tracking):
            self._note(UNKNOWN + reason)

    def _note_code(self, file: str) -> bool:
        """Returns whether it is a module of the tracker's own."""
        owner = self._owners.of(file)
        if owner == "library":
            name = f"library:{library_of(file)}"
            if name not in self._states and self._owners.caller(importing=True):
                self._states[name] = ""  # the runner hashes it, once for all runs
        elif owner == "tracker" or file.startswith(f"{PACKAGE}_ext"):
            archive = next((one for one in Path(file).parents if one.is_file()), None)  # a zip on the path
            self._note_file(_absolute(archive or file), named=True)
            self.modules.add(file)
        return file in self.modules and not file.startswith(PACKAGE)

    def _note_alternatives(self, module: str) -> None:
        """Where a module could appear later, and would then be imported instead or for the first time."""
        for folder in {Path(file).parent for file in self.modules if not file.startswith(PACKAGE)}:
            self._note(f"file:{folder / module}.py")
            self._note(f"file:{folder / module / '__init__.py'}")
        if module not in sys.modules:
            self._states[f"module:{module}"] = ""  # the runner looks, on its own import path

    def _note_setting(self, path: Path) -> None:
        if path.is_file():
            self._note_file(path, named=True)
        elif not self._out.is_relative_to(path.resolve()) and self._note_folder(path):
            members = list(
                islice((one for one in path.rglob("[!.]*") if one.is_file()), MAX_FOLDER_FILES + 1)
            )
            for member in members if len(members) <= MAX_FOLDER_FILES else ():
                self._note_file(member)

    def _note_folder(self, path: Path) -> bool:
        is_stored = any(path.resolve().is_relative_to(self._out / name) for name in ("runs", "suites"))
        if wanted := not is_stored and self._is_input(f"{_absolute(path)}/"):
            self._stamps.setdefault(_absolute(path), _stamp(_absolute(path)))
            self._note(f"folder:{self._name(path)}")
        return wanted

    def _note_file(self, path: Any, named: bool = False) -> str | None:
        """Returns its state, unless it is no input. One `named` by a setting or an import always is."""
        full = _absolute(path)
        if full in self._written or full.endswith(".pyc") or not (named or self._is_input(full)):
            return None
        if full not in self._stamps:
            self._stamps[full] = _stamp(full)
            if Path(full).is_fifo():
                self._note(f"{UNKNOWN}it reads a pipe")
        return self._note(f"file:{self._name(path)}")

    def _note(self, name: str) -> str:
        if name not in self._states:
            self._states[name] = state(name) or ""
        return self._states[name]

    def _is_input(self, full: str) -> bool:
        if full.startswith(_PRESETS):
            return True
        return self._owners.of(full) == "tracker" and not _VOLATILE.match(full)

    def _is_among(self, name: str, paths: set[str]) -> bool:
        """Whether a dependency is one of these files, or a folder that holds one."""
        kind, _, what = name.partition(":")
        if not paths or kind not in ("file", "folder", "presence"):
            return False
        full = _absolute(Path(self._folder, what))
        return full in paths or (kind == "folder" and any(str(Path(one).parent) == full for one in paths))

    def _name(self, path: Any) -> str:
        """A relative path stays so, since from another folder the tracker would read another file."""
        return os.fsdecode(path) if os.getcwd() == self._folder else _absolute(path)  # noqa: PTH109


def _absolute(path: Any) -> str:
    return os.path.abspath(os.fsdecode(path))  # noqa: PTH100


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _paths(arguments: tuple[Any, ...]) -> Iterator[str]:
    return (os.fsdecode(one) for one in arguments if isinstance(one, str | os.PathLike))


def _strings(code: CodeType) -> Iterator[str]:
    """The constants in a module that look like a file's name."""
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _strings(constant)
        elif isinstance(constant, str) and re.fullmatch(r"[^\n\0]{1,200}\.\w{1,12}", constant):
            yield constant


def _mapped_files() -> set[str]:
    try:
        return set(re.findall(r" (/.*)", os.fsdecode(Path("/proc/self/maps").read_bytes())))
    except OSError:
        return set()
