"""Names the targets that are on disk, finds them by name, and reads them as sequences."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from parttrack_cli.datasets.layouts import find_targets
from parttrack_cli.datasets.layouts.base import Listing, Target
from parttrack_cli.datasets.resolve.names import name_key, otb_target
from parttrack_cli.datasets.root import DataRoot
from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.datasets.suites import data_sets, squashed
from parttrack_cli.errors import InputError
from parttrack_cli.files import digest


class Library:
    """The data root's contents, for the length of one request."""

    def __init__(self, root: DataRoot) -> None:
        self.root = root
        self._sets: dict[Path, str | None] = {}

    def folders(self) -> list[Path]:
        """The folders directly in the data root."""
        path = self.root.path
        return [path / name for name in Listing(path).folders] if path.is_dir() else []

    def folder(self, name: str) -> Path | None:
        """The folder in the data root that goes by any spelling of this name."""
        matches = [folder for folder in self.folders() if _known_set(folder.name) == _known_set(name)]
        return min(matches, key=lambda folder: folder.name != name, default=None)

    def set_of(self, target: Target) -> str:
        home = target.home
        outside = f"{home.resolve().name}-{digest(os.fsencode(home.resolve()))[:8]}"
        return target.set_name(self._set_in_root(home) or outside)

    def is_in_root(self, target: Target) -> bool:
        return self._set_in_root(target.home) is not None

    def find(self, source: str) -> Target | None:
        """The target that `set/Name` means, if it is on disk."""
        *sets, name = source.split("/")
        data_set = data_sets().get(_known_set(sets[0]))
        folder = self.folder((data_set and data_set.folder) or sets[0])
        if not folder or not folder.joinpath(*sets[1:]).is_dir():
            return None
        folder = folder.joinpath(*sets[1:])
        candidates = find_targets(folder, name)
        if data_set and data_set.folder:  # a set that shares another's folder
            candidates = (target for target in candidates if self.set_of(target) == _known_set(sets[0]))
        spelt_otherwise = None
        for target in candidates:
            if target.name == name:
                return target
            if name_key(target.name) == name_key(name):
                spelt_otherwise = spelt_otherwise or target
        if not spelt_otherwise:
            refuse_remains(folder, name)
        return spelt_otherwise

    def read(self, target: Target) -> Sequence:
        annotation = target.annotation(self.set_of(target))
        frames = target.frames(annotation)
        if len(frames) > len(annotation.truth):
            withheld = np.full((len(frames) - 1, 4), np.nan)
            annotation = replace(annotation, truth=np.vstack([annotation.truth, withheld]))
        address = f"{annotation.set}/{annotation.name}" if self.is_in_root(target) else str(target.boxes)
        return Sequence(annotation, frames, address=address)

    def _set_in_root(self, home: Path) -> str | None:
        if home not in self._sets:
            self._sets[home] = None
            for folder in self.folders():
                for inner, outer in ((home, folder), (home.resolve(), folder.resolve())):
                    if inner.is_relative_to(outer):
                        known = _known_set(folder.name)
                        # A benchmark is one set however it was unpacked. vot/2016 and vot/2018 are two.
                        whole = known in data_sets() and folder == self.folder(known)
                        self._sets[home] = (
                            known if whole else (folder.name / inner.relative_to(outer)).as_posix()
                        )
                        return self._sets[home]
        return self._sets[home]


def refuse_remains(parent: Path, name: str) -> None:
    """For a sequence that was not found: if its folder is there and holds anything, it is broken."""
    known = otb_target(name)
    folder = parent / (known.folder if known else name)
    if not (os.path.isdir(folder) and (Listing(folder).files or Listing(folder).folders)):  # noqa: PTH112
        return
    if folder.name != name or not any(target.boxes.is_file() for target in find_targets(folder)):
        raise InputError(
            f"{folder}: lacks the frames or the box file of {name}; mend the folder or remove it"
        )


def _known_set(name: str) -> str:
    """GOT-10k is got10k, and OTB100 is otb."""
    plain = squashed(name)
    return next(
        (key for key, data_set in data_sets().items() if plain in (key, *data_set.also)), name.casefold()
    )
