"""Where data sets lie in the data root, and the name of the set that a folder stands for."""

import os
from collections.abc import Collection
from pathlib import Path

from parttrack_cli.data_root import DataRoot
from parttrack_cli.datasets.layouts import find_targets
from parttrack_cli.datasets.layouts.contents import Contents
from parttrack_cli.datasets.layouts.plain import faulty
from parttrack_cli.datasets.layouts.target import Target
from parttrack_cli.datasets.suites import (
    DataSet,
    canonical_name,
    data_sets,
    known_target,
    printable,
    set_called,
)
from parttrack_cli.files import digest


def root_folders(root: DataRoot) -> list[Path]:
    """List the folders directly in the data root."""
    return [root.path / name for name in Contents(root.path).folders] if root.path.is_dir() else []


def folder_called(name: str, root: DataRoot) -> Path | None:
    """Find the folder in the data root that goes by any spelling of this name."""
    matches = [folder for folder in root_folders(root) if set_called(folder.name) == set_called(name)]
    return min(matches, key=lambda folder: folder.name != name, default=None)


def folder_of_set(name: str, root: DataRoot) -> Path | None:
    """Find a set's own folder, or else one that it shares, as UAV20L does UAV123's."""
    shared = data_sets().get(set_called(name), DataSet()).folder
    return folder_called(name, root) or (folder_called(shared, root) if shared else None)


def split_folder(folder: Path, split: str) -> Path | None:
    """Find the folder of a set's split, which unpacking may have put one level down."""
    inner = (path for pattern in ("*", "*/*") for path in sorted(folder.glob(pattern)))
    return next((path for path in inner if path.name.lower() == split.lower() and path.is_dir()), None)


def set_at(home: Path, root: DataRoot) -> tuple[str, bool]:
    """Name the set in a folder as no other is named, and tell whether it lies in the data root."""
    real = home.resolve()
    for folder in root_folders(root):
        for inner, outer in ((home, folder), (real, folder.resolve())):
            if inner.is_relative_to(outer):
                # A benchmark is one set however it was unpacked. vot/2016 and vot/2018 are two.
                key = set_called(folder.name)
                is_one_set = key in data_sets() and not data_sets()[key].editions
                if is_one_set and folder == folder_called(key, root):
                    return key, True
                return printable((folder.name / inner.relative_to(outer)).as_posix()), True
    return printable(f"{real.name}-{digest(os.fsencode(real))[:8]}"), False


def find_in_set(text: str, root: DataRoot) -> Target | None:
    """Find the target that `set/Name` means. Its exact name comes before another spelling."""
    set_name, *inner, name = text.split("/")
    top = folder_of_set(set_name, root)
    if not top or not (folder := top.joinpath(*inner)).is_dir():
        return None
    is_shared, spelt_otherwise = not folder_called(set_name, root), None
    for target in find_targets(folder, name):
        if is_shared and target.data_set != set_called(set_name):
            continue
        if target.name == printable(name):
            return target
        if canonical_name(target.name) == canonical_name(name):
            spelt_otherwise = spelt_otherwise or target
    return spelt_otherwise or remains(folder, name)


def find_in_any_set(name: str, root: DataRoot, other_than: Collection[str]) -> Target | None:
    """Find a folder of this name in the data root, or in any set unless `other_than` has that `set/name`."""
    for parent in (root.path, *root_folders(root)):
        is_candidate = (parent / name).is_dir() and f"{set_called(parent.name)}/{name}" not in other_than
        if is_candidate and (target := next(find_targets(parent / name), None) or remains(parent, name)):
            return target
    return None


def remains(parent: Path, name: str) -> Target | None:
    """Take a sequence that was not found for a broken one, if its folder is there and holds anything."""
    known = known_target("otb", name)
    folder = parent / (known.folder if known else name)
    if not (os.path.isdir(folder) and (Contents(folder).files or Contents(folder).folders)):  # noqa: PTH112
        return None
    if folder.name == name and any(target.is_annotated for target in find_targets(folder)):
        return None  # it is a folder of other sequences
    return faulty(name, folder, f"lacks the frames or the box file of {name}; mend the folder or remove it")
