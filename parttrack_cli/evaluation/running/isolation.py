"""Gives each run the tracker as its constructor left it, without calling the constructor again.

Boxes then depend on no earlier run, even where `init` forgets to reset something. There are two ways, and
where neither is sound, a worker makes one run and ends.
"""

import gc
import io
import os
import pickle
import sys
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

_CACHED = type(cache(len))
_BUFFERED = {io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom}


def open_descriptors() -> set[int]:
    """Those that this process can read from. A fork would share its place in each with all other forks."""
    if sys.platform != "linux":
        return set()
    import fcntl

    found = set()
    for number in map(int, os.listdir("/proc/self/fd")):  # noqa: PTH208
        with suppress(OSError):  # the listing's own
            if fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE != os.O_WRONLY:
                found.add(number)
    return found


def can_fork(descriptors: set[int]) -> bool:
    """Whether a fork is a whole and separate copy. `descriptors` were open before the tracker was loaded.

    It is not if the tracker has threads, a GPU, a helper process or a half-read file. Nor on macOS, whose
    system libraries do not survive a fork.
    """
    if sys.platform != "linux" or threading.active_count() > 1 or open_descriptors() - descriptors:
        return False
    if _has_threads():  # OpenBLAS ends its own at the first fork, and starts them again when needed
        if not (child := os.fork()):
            os._exit(0)
        os.waitpid(child, 0)
    return not _has_threads()


def _has_threads() -> bool:
    return len(list(Path("/proc/self/task").iterdir())) > 1


def flush_files(earlier: Iterable[Any] = ()) -> list[Any]:
    """Write out what open files hold back, which a worker's sudden end would lose, and return those files.

    `earlier` are those from before `gc.freeze`, which hides them.
    """
    files = [*earlier, *(one for one in gc.get_objects() if type(one) in _BUFFERED)]
    for file in files:
        with suppress(OSError, ValueError):  # it is closed
            file.flush()
    return files


class Copies:
    """Copies of a tracker, made in this process. Raises NotCopyable if they would not be separate.

    `files` are those of the tracker's own modules. What these hold outside the tracker cannot be copied, so
    it is watched instead.
    """

    def __init__(self, tracker: Any, files: set[str]) -> None:
        for number, frame in sys._current_frames().items():
            while frame and number != threading.get_ident():
                if frame.f_code.co_filename in files:
                    raise NotCopyable("it has a thread of its own")
                frame = frame.f_back  # type: ignore[assignment]
        self._files = files
        self._kept: list[Any] = []
        try:
            self._pickle = self._dumps(tracker)
            self._outside = self._outside_state()
            self.new()
        except Exception as error:
            raise NotCopyable(f"it cannot be pickled ({error})") from None

    def new(self) -> Any:
        unpickler = _Unpickler(io.BytesIO(self._pickle))
        unpickler.kept = self._kept
        return unpickler.load()

    def are_still_fresh(self) -> bool:
        """Whether the runs so far have left the modules' variables and the classes' attributes alone."""
        try:
            return self._outside_state() == self._outside
        except Exception:
            return False

    def _dumps(self, value: Any) -> bytes:
        pickler = _Pickler(buffer := io.BytesIO())
        pickler.kept = self._kept
        pickler.dump(value)
        return buffer.getvalue()

    def _outside_state(self) -> dict[str, int]:
        modules = [
            one
            for one in list(sys.modules.values())
            if getattr(one, "__dict__", {}).get("__file__") in self._files
        ]
        return {
            name: zlib.crc32(self._dumps(value))
            for module in modules
            for name, value in _variables(module, module.__name__, module.__name__)
        }


class NotCopyable(Exception):
    """Its text completes the sentence "It is loaded for each run, since"."""


def _variables(holder: ModuleType | type, path: str, module: str) -> Iterator[tuple[str, Any]]:
    """The values in a module, in the classes that it defines, and in what its functions remember."""
    for name, value in list(vars(holder).items()):
        value = getattr(value, "__func__", value) if isinstance(value, staticmethod | classmethod) else value
        if isinstance(value, FunctionType):
            if value.__module__ == module:
                cells = [cell.cell_contents for cell in value.__closure__ or ()]
                data = [one for one in cells if not callable(one)]
                marks = [one for one in vars(value).values() if not callable(one)]
                yield f"{path}.{name}", (value.__defaults__, value.__kwdefaults__, data, marks)
        elif isinstance(value, _CACHED):
            if value.__module__ == module:
                yield f"{path}.{name}", value.cache_info().currsize
        elif isinstance(value, type):
            if value.__module__ == module and f"{module}.{value.__qualname__}" == f"{path}.{name}":
                yield from _variables(value, f"{path}.{name}", module)
        elif not name.startswith(("__", "_abc_")) and not hasattr(type(value), "__get__"):
            yield f"{path}.{name}", value


class _Pickler(pickle.Pickler):
    """Shares what holds no state, which plain pickling would refuse: modules, local classes and lambdas."""

    kept: list[Any]

    def persistent_id(self, value: Any) -> int | None:
        stateless = isinstance(value, FunctionType) and not value.__closure__
        if not (stateless or isinstance(value, ModuleType | type)):
            return None
        if (place := next((i for i, one in enumerate(self.kept) if one is value), None)) is None:
            place = len(self.kept)
            self.kept.append(value)
        return place


class _Unpickler(pickle.Unpickler):
    kept: list[Any]

    def persistent_load(self, place: int) -> Any:
        return self.kept[place]
