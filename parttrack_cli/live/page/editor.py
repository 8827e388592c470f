"""Edits the keys file, which is the page's only memory: each edit is written before it is shown."""

from collections.abc import Sized
from pathlib import Path

from parttrack_cli import files
from parttrack_cli.datasets.boxes.delimited import Delimited
from parttrack_cli.datasets.boxes.objects import holds_objects
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Frame
from parttrack_cli.live.keys import check_objects, read_keys, write_keys
from parttrack_cli.live.tracked import TrackedObject


class KeysEditor:
    """Keeps the keys file at `path`, and refuses keys that do not fit the source or its first `frame`."""

    def __init__(self, path: Path, source: Sized, frame: Frame, scratch: Path) -> None:
        self.path, self._source, self._frame, self._copy = path, source, frame, scratch / "keys.csv"
        self.objects = self._checked(read_keys(path)) if path.exists() else []
        self.version = ""  # tells the file's contents apart, whoever has changed them
        self.history: dict[str, list[list[TrackedObject]]] = {"undo": [], "redo": []}
        if path.exists() and holds_objects(Delimited(path)):  # CVAT's and MOT's files are only read.
            self.path = path.with_name(f"{path.name}.keys.csv")
            if self.path.exists():
                raise InputError(f"the keys of {path} were continued in {self.path}; pass that as --keys")
        if not self.path.exists():
            write_keys(self.path, self.objects)

    def reload(self) -> bool:
        """Read the file if it has changed, and tell whether it had."""
        version = files.file_digest(self.path) if self.path.exists() else self.version
        if changed := version != self.version:
            self.objects, self.version = self._checked(read_keys(self.path)), version
        return changed

    def edit(self, action: str, objects: list[TrackedObject]) -> None:
        """Save these objects, or for the action "undo" or "redo", the ones that it brings back."""
        if action in self.history and not self.history[action]:
            return
        objects = self.history[action][-1] if action in self.history else self._checked(objects)
        write_keys(self._copy, self.objects)
        if self.path.exists() and files.file_digest(self._copy) != self.version:
            # The file holds more than its keys, such as comments or further columns.
            backup = self.path.with_stem(f"{self.path.stem}.before-{self.version[:6]}")
            files.write(backup, self.path.read_bytes())
        write_keys(self.path, objects)
        self.history["redo" if action == "undo" else "undo"].append(self.objects)
        if action in self.history:
            self.history[action].pop()
        else:
            self.history["redo"].clear()

    def _checked(self, objects: list[TrackedObject]) -> list[TrackedObject]:
        check_objects(objects, self._frame)
        if len({tracked.name for tracked in objects}) < len(objects):
            raise InputError("another object has that name")
        boxed = [frame for tracked in objects for frame, box in tracked.keys.items() if box]
        if boxed and max(boxed) >= len(self._source):
            raise InputError(f"there is a key box in frame {max(boxed)}, past the last frame")
        return objects
