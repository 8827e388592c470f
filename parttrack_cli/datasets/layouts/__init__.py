"""Finds the annotated targets in a tree of folders. A new layout is one function and an entry in LAYOUTS."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from parttrack_cli.datasets.boxes.delimited import Delimited
from parttrack_cli.datasets.layouts import benchmarks, davis, plain
from parttrack_cli.datasets.layouts.base import Contents, Target, has_frames
from parttrack_cli.errors import InputError
from parttrack_cli.media.file_names import FRAME_FOLDERS

# Each takes a folder's Contents, and reads no more than it must. The first to find targets takes it.
LAYOUTS = (davis.find, *benchmarks.LAYOUTS, plain.find_mot, plain.find_paired)


def find_targets(folder: Path, wanted: str = "", depth: int = 4) -> Iterator[Target]:
    """Yield all targets in and below a folder. Subfolders whose names are in `wanted` are searched first."""
    contents = Contents(folder)
    for find in LAYOUTS:
        if targets := find(contents):
            yield from targets
            return
    own = plain.find(contents)
    annotated_media = {target.media for target in own if target.is_annotated}
    has_nested = False
    for name in sorted(contents.folders, key=lambda name: -len(name) * (name.lower() in wanted.lower())):
        is_for_frames = name.lower() in FRAME_FOLDERS  # It may also be a sequence of that name.
        if not depth or folder / name in annotated_media or (annotated_media and is_for_frames):
            continue
        for target in find_targets(folder / name, wanted, depth - 1):
            # Beside an annotated clip, a folder of bare images is masks or previews.
            if target.is_annotated or not (annotated_media or is_for_frames):
                has_nested = True
                yield target
    # Beside other sequences, a bare video or a folder of pictures is not one itself.
    if annotated_media or not has_nested:
        yield from own


def targets_below(folder: Path, truth_rules: str | None) -> Iterable[Target]:
    """Search a folder. With `truth_rules`, as in `Lookup`, a flat folder of annotations will do."""
    if truth_rules is None:
        return find_targets(folder)
    found = list(find_targets(folder))
    is_tree = any(target.is_annotated for target in found)
    return found if is_tree else plain.find_below(folder, truth_rules) or found


def targets_around(path: Path, file: Path, truth_rules: str | None) -> list[Target]:
    """Find the targets that a path is part of, whose layout may show three folders up. `file` has no #ID."""
    without_frames: list[Target] = []
    for folder in file.parents[:4]:
        with suppress(InputError):  # A parent may not be readable.
            found = [target for target in find_targets(folder, depth=0) if target.lies_at(path)]
            if found and has_frames(found[0].media):
                return found
            without_frames = found or without_frames
    if without_frames or truth_rules is None or file.is_dir():
        return without_frames
    return [target for target in plain.targets_of([Delimited(file)], truth_rules) if target.lies_at(path)]
