"""A folder of images as the frames of a clip."""

import os
from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise, takewhile
from pathlib import Path

import numpy as np

from parttrack_cli import files, fingerprints
from parttrack_cli.errors import InputError
from parttrack_cli.media.depth import Levels, levels_of
from parttrack_cli.media.file_names import image_series
from parttrack_cli.media.frames import StoredSource, TimedFrame, TimedFrames
from parttrack_cli.media.image_file import decode, opened, read_file


class ImageFrames(StoredSource):
    """Image files, of which each is a frame. `numbers` gives their frame numbers, if some are missing."""

    def __init__(
        self, paths: Iterable[str], name: str = "", fps: float | None = None, numbers: Iterable[int] = ()
    ) -> None:
        super().__init__(name, fps)
        # These are strings, since a large suite has close to a million, and absolute, for workers elsewhere.
        here = str(Path.cwd())
        self._files = [os.path.join(here, path) for path in paths]  # noqa: PTH118
        self._numbers = list(numbers) or range(len(self._files))
        files.protect(self._files)

    @property
    def paths(self) -> list[Path]:
        """List the files."""
        return [Path(file) for file in self._files]

    def __len__(self) -> int:
        return self._numbers[-1] + 1 if self._numbers else 0

    def check(self, first: int, last: int | None) -> None:
        if len(self._files) < len(self):
            names = dict(zip(self._numbers, (path.name for path in self.paths), strict=True))
            _refuse_gaps(self.name, names, first, len(self) if last is None else last)

    def fingerprint(self) -> str:
        hashes = (files.digest(read_file(file)).encode() for file in self._files)  # They are made on demand.
        try:
            return fingerprints.remembered("content", self._files, lambda: files.digest(*hashes))
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from None

    def _frames(self, numbers: range) -> TimedFrames:
        for number in takewhile(lambda number: number < len(self), numbers):
            index = bisect_left(self._numbers, number)
            if self._numbers[index] != number:
                self.check(number, number)
            image = decode(self._files[index])
            frame = image if image.dtype == np.uint8 else self._levels.apply(image)
            yield TimedFrame(number, number / self.fps, frame)

    @cached_property
    def _levels(self) -> Levels:
        return levels_of(lambda index: decode(self._files[index]), len(self._files))


def open_folder(folder: Path, fps: float | None = None) -> ImageFrames:
    """Open a folder's frames. A missing one keeps its number, so that the others have theirs."""
    names, step = image_series(folder)
    first = min(names)
    numbers = [(number - first) // step for number in names] if step else []
    return ImageFrames((str(folder / name) for name in names.values()), str(folder), fps, numbers)


def numbered_images(folder: Path) -> dict[int, str]:
    """Find the frames' file names by their numbers, in order, without strays. A gap raises InputError."""
    names, step = image_series(folder)
    if step:
        _refuse_gaps(folder, names, min(names), max(names), step)
    return names


def first_image_size(folder: Path) -> tuple[int, int] | None:
    """Read (width, height) from the first frame's header, where there is one."""

    def compute() -> str:
        with opened(file) as image:
            return f"{image.width} {image.height}"

    try:
        file = (folder / next(iter(numbered_images(folder).values()))).absolute()
        width, height = fingerprints.remembered("width and height", [file], compute).split()
    except (InputError, OSError):
        return None
    return int(width), int(height)


def _refuse_gaps(folder: Path | str, names: dict[int, str], first: int, last: int, step: int = 1) -> None:
    """Raise InputError if any of the frames from `first` to `last` is missing."""
    gaps = [(before, after) for before, after in pairwise(names) if after - before > step]
    gaps = [(before, after) for before, after in gaps if before < last and after > first]
    if gaps:
        jumps = ", ".join(f"between {names[before]} and {names[after]}" for before, after in gaps[:5])
        more = f" and in {len(gaps) - 5} more places" if len(gaps) > 5 else ""
        raise InputError(
            f"{folder}: frame {max(gaps[0][0] + step, first)} is missing: the numbers jump {jumps}{more}; "
            "if none is lost, number the files anew"
        )
