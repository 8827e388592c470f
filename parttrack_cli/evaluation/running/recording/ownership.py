"""Tells a tracker's own files and calls from those of libraries, of Python and of the runner."""

import os
import re
import sys
import sysconfig
from functools import cache
from pathlib import Path
from typing import Literal

from parttrack_cli import config
from parttrack_cli.trackers import registry, seeding

Owner = Literal["tracker", "library", "python", "runner"]

PACKAGE = str(Path(config.__file__).parent) + os.sep
_OUR_TRACKERS = re.compile(r"trackers[/\\](?!adapters|registry|code_hash|settings|names)")
_PYTHON = ("<", sysconfig.get_path("stdlib") + os.sep, sysconfig.get_path("platstdlib") + os.sep)
_HOOKS = (str(Path(__file__).parent) + os.sep, seeding.__file__)


def library_of(file: str) -> str | None:
    """The installed package or module that a file is part of."""
    match = re.match(r".*[/\\](site|dist)-packages[/\\][^/\\]+", file)
    return match[0] if match else None


class Ownership:
    """For the tracker of this name. If it is installed, its package is its own and not a library."""

    def __init__(self, name: str) -> None:
        is_class = name not in registry.TRACKERS and not name.startswith(registry.TRAX)
        self._package = library_of(registry.file_of(name) or "") if is_class else None
        self.of = cache(self._of)

    def caller(self, importing: bool = False) -> Owner | None:
        """Who made the present call: the "tracker", a "library" on its behalf, or neither.

        Unless `importing`, what the import system and a library's import do is on nobody's behalf.
        """
        frame, through_library = sys._getframe(1), False
        while frame:
            file = frame.f_code.co_filename
            owner = self.of(file)
            if owner == "tracker":
                return "library" if through_library else "tracker"
            if owner == "runner" or (file.startswith("<frozen importlib") and not importing):
                return None
            through_library |= owner == "library"
            frame = frame.f_back  # type: ignore[assignment]
        return "library"  # in a thread of its own

    def _of(self, file: str) -> Owner:
        if file.startswith(_HOOKS):  # they stand between a caller and what it calls
            return "python"
        if file.startswith(PACKAGE):
            return "tracker" if _OUR_TRACKERS.match(file, len(PACKAGE)) else "runner"
        if library := library_of(file):
            return "tracker" if library == self._package else "library"
        return "python" if file.startswith(_PYTHON) else "tracker"
