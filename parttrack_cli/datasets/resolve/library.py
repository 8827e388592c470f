"""Names the targets that are on disk, finds or downloads them by name, and reads them as sequences."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from parttrack_cli.datasets.layouts import find_targets
from parttrack_cli.datasets.layouts.base import Contents, Target
from parttrack_cli.datasets.resolve.names import name_key, otb_target
from parttrack_cli.datasets.root import DataRoot, MissingSequence
from parttrack_cli.datasets.sequence import Annotation, Sequence
from parttrack_cli.datasets.suites import Download, data_sets, download_for, squashed
from parttrack_cli.errors import InputError, RunError
from parttrack_cli.files import digest


class Library:
    """The data root's contents, for the length of one request."""

    def __init__(self, root: DataRoot) -> None:
        self.root = root
        self._sets: dict[Path, str | None] = {}
        self._unreachable: dict[str, str] = {}  # servers, so that a suite waits for each only once

    def folders(self) -> list[Path]:
        """The folders directly in the data root."""
        path = self.root.path
        return [path / name for name in Contents(path).folders] if path.is_dir() else []

    def folder(self, name: str) -> Path | None:
        """The folder in the data root that goes by any spelling of this name."""
        matches = [folder for folder in self.folders() if _known_set(folder.name) == _known_set(name)]
        return min(matches, key=lambda folder: folder.name != name, default=None)

    def folder_of_set(self, name: str) -> Path | None:
        """As `folder`, but UAV20L lies in UAV123's."""
        data_set = data_sets().get(_known_set(name))
        return self.folder((data_set and data_set.folder) or name)

    def set_of(self, target: Target) -> str:
        """Its folder in the data root, or else a name that no other folder shares."""
        home = target.home
        outside = f"{home.resolve().name}-{digest(os.fsencode(home.resolve()))[:8]}"
        return target.set_name(self._set_in_root(home) or outside)

    def find(self, source: str, other_than: Collection[str] = ()) -> Target | None:
        """The target that `set/Name` means, if it is on disk.

        `*/name` is a folder of that name in the data root or in any set, unless that is in `other_than`.
        """
        *sets, name = source.split("/")
        if sets == ["*"]:
            for parent in (self.root.path, *self.folders()):
                if parent == self.root.path or f"{_known_set(parent.name)}/{name}" not in other_than:
                    if (parent / name).is_dir() and (target := next(find_targets(parent / name), None)):
                        return target
                    raise_if_incomplete(parent, name)
            return None
        data_set, folder = data_sets().get(_known_set(sets[0])), self.folder_of_set(sets[0])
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
            raise_if_incomplete(folder, name)
        return spelt_otherwise

    def get(self, source: str) -> Target:
        """A `set/Name` for which a download is known, from disk if it is there. Raises MissingSequence."""
        cause = "is missing, and downloads are off" if self.root.offline else "is missing"
        if not self.root.offline and not self.find(source) and (download := download_for(source)):
            from parttrack_cli.datasets.download.install import install  # urllib is slow to import

            try:
                install(download, self._destination(download), self._unreachable)
            except RunError as error:
                cause = f"could not be downloaded ({error})"
        if target := self.find(source):
            return target
        raise MissingSequence(f"{source} {cause}; {self.advice(source)}")

    def advice(self, source: str) -> str:
        """What to get for an absent `set/Name`, and where to put it."""
        if download := download_for(source):
            return download.advice(self._destination(download))
        set_name = source.partition("/")[0]
        data_set = data_sets()[set_name]
        return (
            f"get it from {data_set.page} and unpack it in {self.root.path / (data_set.folder or set_name)}"
        )

    def annotation(self, target: Target) -> Annotation:
        """Its truth alone. Without frames, OTB's annotations stand for the data root's."""
        is_bare = target.rules == "otb" and otb_target(target.name) and target.media == target.boxes.parent
        return target.annotation("otb" if is_bare else self.set_of(target))

    def read(self, target: Target) -> Sequence:
        """Its truth and its frames, of which none is opened."""
        annotation = target.annotation(self.set_of(target))
        frames = target.frames(annotation)
        if len(frames) > len(annotation.truth):
            withheld = np.full((len(frames) - 1, 4), np.nan)
            annotation = replace(annotation, truth=np.vstack([annotation.truth, withheld]))
        address = annotation.key if self._set_in_root(target.home) else str(target.boxes)
        return Sequence(annotation, frames, address=address)

    def _destination(self, download: Download) -> Path:
        return (self.folder(download.set) or self.root.path / download.set) / download.folder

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


def raise_if_incomplete(parent: Path, name: str) -> None:
    """For a sequence that was not found: if its folder is there and holds anything, it is broken."""
    known = otb_target(name)
    folder = parent / (known.folder if known else name)
    if not (os.path.isdir(folder) and (Contents(folder).files or Contents(folder).folders)):  # noqa: PTH112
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
