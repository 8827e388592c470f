"""What a folder holds: its entries, its frames, and the public set that its name suggests."""

import os
import re
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from parttrack_cli.datasets.boxes.delimited import Delimited
from parttrack_cli.datasets.boxes.objects import holds_objects
from parttrack_cli.datasets.boxes.reader import BOX_SUFFIXES
from parttrack_cli.datasets.suites import data_sets, set_called
from parttrack_cli.errors import InputError
from parttrack_cli.media.suffixes import frames_in, is_image

# Folders whose names say nothing of the set, so that the one around them may.
CONTAINERS = ("anno", "annos", "annotations", "gt", "gt_rect", "groundtruth", "sequences", "test")
IGNORED = {"__MACOSX", "__pycache__", "parttrack-out", "lost+found", "System Volume Information"}
HIDDEN = (".", "~$", "$RECYCLE")
DOCUMENT = re.compile(r"(?i)(readme|licen[cs]e|requirements)(?![a-z])|notes?$|list$|(\w+_set|labels)$")


class Contents:
    """A folder's visible entries. It is listed once, and each of its files is read once, for all layouts."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with os.scandir(path) as entries:
                is_folder = {entry.name: entry.is_dir() for entry in entries if entry.name not in IGNORED}
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        visible = sorted(name for name in is_folder if not name.startswith(HIDDEN))
        self.files = [name for name in visible if not is_folder[name]]
        self.folders = [name for name in visible if is_folder[name]]
        self.texts = [Delimited(path / name) for name in self.files if name.lower().endswith(BOX_SUFFIXES)]

    def text(self, name: str) -> Delimited | None:
        """Return the text file of that lower-case name, in any case."""
        return next((file for file in self.texts if file.path.name.lower() == name), None)

    @cached_property
    def box_files(self) -> list[Delimited]:
        """The files that might hold boxes. One named like a README is left out only if it has none."""
        texts = [file for file in self.texts if not DOCUMENT.match(file.path.stem) or file.first.fields[3:]]
        xml = (Delimited(self.path / name) for name in self.files if name.lower().endswith(".xml"))
        return texts or list(takewhile(holds_objects, xml))

    @cached_property
    def media(self) -> Path:
        """Where the frames are: a folder with a usual name, the only video or stack, or else this folder."""
        return frames_in(self.path, self.files, self.folders)


def has_frames(media: Path) -> bool:
    """Tell whether a `Target.media` is a video or holds an image. An annotation may come without either."""
    if not media.is_dir():
        return media.is_file()
    with os.scandir(media) as entries:
        return any(is_image(entry.name) for entry in entries)


def subfolders(parent: Path) -> list[Path]:
    """List the visible folders directly in `parent`, which need not exist."""
    return [parent / name for name in Contents(parent).folders] if parent.is_dir() else []


def folder_called(set_name: str, parent: Path) -> Path | None:
    """Find the folder in `parent` that goes by any spelling of a set's name. The exact one comes first."""
    matches = [folder for folder in subfolders(parent) if set_called(folder.name) == set_called(set_name)]
    return min(matches, key=lambda folder: folder.name != set_name, default=None)


def named_set(folder: Path) -> str:
    """Return the public set that a folder is named after, such as DTB70/ or DTB70/anno/, or else ""."""
    name = next((name for name in reversed(folder.parts) if name.lower() not in CONTAINERS), "")
    return set_called(name) if set_called(name) in data_sets() else ""
