"""A folder of images as the frames of a clip."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
from natsort import natsorted, ns

from parttrack_cli import files, fingerprints
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Frame
from parttrack_cli.media.image_file import decode, read_file, stated_size

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
MAX_STRAYS = 3  # more images than this that are named alike are a second clip
DIGITS = re.compile(r"[0-9]+")


class ImageFrames:
    """Image files as `Frames`."""

    def __init__(self, paths: Iterable[str | Path]) -> None:
        # Strings, since a large suite has close to a million. Absolute, for workers in other folders.
        here = str(Path.cwd())
        self._files = [os.path.join(here, path) for path in paths]  # noqa: PTH118
        files.protect(self._files)

    @property
    def paths(self) -> list[Path]:
        return [Path(file) for file in self._files]

    def __len__(self) -> int:
        return len(self._files)

    def read(self, start: int = 0) -> Iterator[Frame]:
        for file in self._files[start:]:
            image = decode(file)
            yield image if image.dtype == np.uint8 else (image >> self._spare_bits).astype(np.uint8)

    def fingerprint(self) -> str:
        try:
            return fingerprints.of_files(self._files)
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from None

    @cached_property
    def _spare_bits(self) -> int:
        """How many low bits of 16-bit pixels to drop: one number for the clip, so that it does not flicker.

        Cameras store 10, 12 or 14 bits in such files, which would be almost black if taken as 16.
        """
        peak, widened = 0, True
        for file in self._files:
            try:
                image = decode(file)
            except InputError:
                continue  # `read` reports it in its turn
            if image.dtype == np.uint16:
                peak = max(peak, int(image.max()))
                low = image & 255
                widened = widened and bool(((low == 0) | (low == image >> 8)).all())
                if peak >= 1 << 14:
                    return 8
        if widened:  # a dark 8-bit clip, multiplied by 256 or 257
            return 8
        return next(bits for bits in (8, 10, 12, 14) if peak < 1 << bits) - 8


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES) and not name.startswith(".")


def holds_frames(names: Iterable[str]) -> bool:
    """Whether these files include a numbered series of images, rather than a picture or two."""
    return any(count > 1 for count in Counter(_shape(name) for name in names if is_image(name)).values())


def first_image_size(folder: Path) -> tuple[int, int] | None:
    """(width, height) from the first frame's header, where there is one to read."""
    try:
        file = (folder / next(iter(numbered_images(folder).values()))).absolute()
        size = fingerprints.remembered("size", [file], lambda: json.dumps(stated_size(read_file(file))))
    except (InputError, OSError):
        return None
    return tuple(json.loads(size) or ()) or None


def list_images(folder: Path) -> list[Path]:
    """The folder's frames in numeric order, without stray files. A gap in the numbers raises InputError."""
    return [folder / name for name in numbered_images(folder).values()]


def numbered_images(folder: Path) -> dict[int, str]:
    """As `list_images`, but file names by frame number. Files that carry no such number count from 1."""
    try:
        names = [name for name in os.listdir(folder) if is_image(name)]  # noqa: PTH208
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    if not names:
        raise InputError(f"{folder}: holds no images ({', '.join(IMAGE_SUFFIXES)})")
    series = _series(folder, names)
    if not series:
        return dict(enumerate(natsorted(names, alg=ns.IGNORECASE), 1))
    ordered = sorted(([int(digits) for digits in DIGITS.findall(name)], name) for name in series)
    for (before, one), (after, other) in pairwise(ordered):
        if before == after:
            raise InputError(f"{folder}: {one} and {other} have the same number; remove one")
    first, last = ordered[0][0], ordered[-1][0]
    counter = next((i for i in range(len(first)) if first[i] != last[i]), -1)
    frames = {numbers[counter]: name for numbers, name in ordered}
    if len(frames) < len(ordered):  # no one number counts the frames: seconds and their fractions, say
        return dict(enumerate((name for _, name in ordered), 1))
    _check_gaps(folder, frames)
    return frames


def _shape(name: str) -> str:
    """A file's stem with a slash for each number."""
    return DIGITS.sub("/", name.rpartition(".")[0].lower())


def _series(folder: Path, names: list[str]) -> list[str]:
    """The largest group of names that differ only in their numbers; empty if the names follow no pattern."""
    groups = defaultdict(list)
    for name in names:
        groups[_shape(name)].append(name)
    numbered = sorted((sorted(group) for shape, group in groups.items() if "/" in shape), key=len)
    if not numbered or (len(numbered[-1]) == 1 and len(names) > 2):
        return []
    series, rival = numbered[-1], numbered[-2] if len(numbered) > 1 else []
    if len(rival) > MAX_STRAYS or 2 * len(rival) > len(series) or 2 * len(series) < len(names):
        other = rival[0] if rival else min(set(names) - set(series))
        raise InputError(
            f"{folder}: holds more than one series of images, such as {series[0]} and {other}; "
            "keep the frames in a folder of their own"
        )
    return series


def _check_gaps(folder: Path, frames: dict[int, str]) -> None:
    """Every fifth frame is a clip too, and time stamps have no even step that could be broken."""
    steps = Counter(after - before for before, after in pairwise(frames))
    if len(steps) < 2:
        return
    step = min(steps)
    even = not any(other % step for other in steps) and 2 * steps[step] >= steps.total()
    if step == 1 or even:
        gaps = [(before, after) for before, after in pairwise(frames) if after - before > step]
        places = ", ".join(f"between {frames[before]} and {frames[after]}" for before, after in gaps[:5])
        more = f" and in {len(gaps) - 5} more places" if len(gaps) > 5 else ""
        raise InputError(f"{folder}: frame {gaps[0][0] + step} is missing: the numbers jump {places}{more}")
