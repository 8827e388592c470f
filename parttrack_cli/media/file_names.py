"""Tells from file names where a clip's frames are, and in what order. Nothing here loads a decoder."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from parttrack_cli.errors import InputError
from parttrack_cli.files import Ledger

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
STACK_SUFFIXES = (".tif", ".tiff", ".webp")  # images that may have many pages
VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"}
    | {".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".webm", ".wmv"}
    | {".264", ".265", ".h264", ".h265", ".hevc", ".mjpeg", ".mjpg", ".mxf", ".y4m"}
)
FRAME_FOLDERS = ("img", "imgs", "color", "frames", "images", "img1")  # inside a sequence's folder
MAX_STRAYS = 3  # More images than this that are named alike are a second clip.
MAX_COUNT = 10**7  # A larger number is a date or a time stamp, and counts no frames.
NUMBER = re.compile(r"([0-9]+)(?:\.([0-9]+))?")
# This numbers a channel, a plane or a camera, whose images would be mixed with those of the others.
VIEW = re.compile(r"(?<![a-z])(?:c|ch|channel|w|z|cam|camera)_?([0-9]+)", re.IGNORECASE)
YEAR_LAST = re.compile(r"(?<![0-9])([0-9]{1,2})[-_.]([0-9]{1,2})[-_.]((?:19|20)[0-9]{2})(?![0-9])")


def is_image(name: str) -> bool:
    """Tell whether a file is an image that is not hidden."""
    return name.lower().endswith(IMAGE_SUFFIXES) and not name.startswith(".")


def videos_in(folder: Path, files: Collection[str]) -> list[Path]:
    """List the videos among a folder's files. Beside another, one that we drew boxes on does not count."""
    found = [file for file in files if os.path.splitext(file)[1].lower() in VIDEO_SUFFIXES]  # noqa: PTH122
    if len(found) > 1:
        ours = Ledger(folder)
        found = [file for file in found if not ours.owns(file)] or found
    return [folder / file for file in found]


def frames_in(folder: Path, files: Collection[str], folders: Collection[str]) -> Path:
    """Find a sequence's frames: in a folder with a usual name, in its only video or stack, or right here.

    `files` and `folders` are the names of the folder's visible entries.
    """
    images = [file for file in files if is_image(file)]
    by_name = {name.lower(): folder / name for name in folders}
    inner = next((by_name[name] for name in FRAME_FOLDERS if name in by_name), None)
    if len(images) > 2:  # This is more than a picture or two that lie beside the frames.
        return inner if inner and len(list(inner.iterdir())) >= len(images) else folder
    if inner:
        return inner
    videos = videos_in(folder, files)
    if len(images) == 1 and images[0].lower().endswith(STACK_SUFFIXES) and not videos and not folders:
        return folder / images[0]
    return videos[0] if len(videos) == 1 else folder


def holds_frames(names: Iterable[str]) -> bool:
    """Tell whether these files include a numbered series of images, rather than a picture or two."""
    return any(count > 1 for count in Counter(_shape(name) for name in names if is_image(name)).values())


def image_series(folder: Path) -> tuple[dict[int, str], int | None]:
    """Find the frames' file names by their numbers, in order, and the step by which those count.

    The step is None where the names are times, so that none can be missing. Names that no one number
    tells apart are numbered from 1.
    """
    names = _images_in(folder)
    series = _largest_series(folder, names)
    if not series:
        from natsort import natsorted, ns  # It is slow to import, and seldom needed.

        return dict(enumerate(natsorted(names, alg=ns.IGNORECASE), 1)), None
    ordered = sorted(zip(_numbers(series), series, strict=True))
    for (numbers, name), (next_numbers, next_name) in pairwise(ordered):
        if numbers == next_numbers:
            raise InputError(f"{folder}: {name} and {next_name} have the same number; remove one")
    names = [name for _, name in ordered]
    columns = list(zip(*(numbers for numbers, _ in ordered), strict=True))  # whole part, fraction, ...
    varying = [index for index, column in enumerate(columns) if len(set(column)) > 1] or [len(columns) - 2]
    leading = columns[varying[0]]
    if len(varying) > 1:
        _check_order(folder, names, leading)
    if len(set(leading)) < len(names):
        if other := next((name for name in names if VIEW.findall(name) != VIEW.findall(names[0])), None):
            raise _two_series(folder, names[0], other)
        return dict(enumerate(names, 1)), None
    has_fraction = varying[0] % 2 == 0 and varying[0] + 1 in varying
    return dict(zip(leading, names, strict=True)), None if has_fraction else _step(leading)


def _images_in(folder: Path) -> list[str]:
    try:
        names = [name for name in os.listdir(folder) if is_image(name)]  # noqa: PTH208
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    if not names:
        raise InputError(f"{folder}: holds no images ({', '.join(IMAGE_SUFFIXES)})")
    return names


def _shape(name: str) -> str:
    """Give a file's stem with a slash for each number."""
    return NUMBER.sub("/", name.rpartition(".")[0].lower())


def _largest_series(folder: Path, names: list[str]) -> list[str]:
    """Find the largest group of names that differ only in their numbers. It is empty if none do."""
    groups = defaultdict(list)
    for name in names:
        groups[_shape(name)].append(name)
    numbered = sorted((sorted(group) for shape, group in groups.items() if "/" in shape), key=len)
    if not numbered or (len(numbered[-1]) == 1 and len(names) > 2):
        return []
    series, rival = numbered[-1], numbered[-2] if len(numbered) > 1 else []
    if len(rival) > MAX_STRAYS or 2 * len(rival) > len(series) or 2 * len(series) < len(names):
        raise _two_series(folder, series[0], rival[0] if rival else min(set(names) - set(series)))
    return series


def _numbers(series: list[str]) -> list[tuple[int, ...]]:
    """Read the numbers in each name, each as its whole part and its fraction, so that they sort by value."""
    columns: list[Iterable[int]] = []
    for pairs in zip(*map(NUMBER.findall, series), strict=True):
        wholes, fractions = zip(*pairs, strict=True)
        # Decimals of varying length never end in a zero, so in 1.9 and 1.10 the dot only parts two numbers.
        is_decimal = not any(len(digits) > 1 and digits.endswith("0") for digits in fractions)
        width = max(map(len, fractions)) if is_decimal else 0
        columns += [map(int, wholes), [int(digits.ljust(width, "0") or 0) for digits in fractions]]
    return list(zip(*columns, strict=True))


def _step(numbers: Sequence[int]) -> int | None:
    """Find the step of a counter, which may take every fifth frame. Return None for times."""
    steps = Counter(after - before for before, after in pairwise(numbers))
    step = min(steps, default=1)
    # On a clock, 115959 is followed by 120000.
    seconds = [number // 10000 * 3600 + number // 100 % 100 * 60 + number % 100 for number in numbers]
    longest = max((after - before for before, after in pairwise(seconds)), default=0)
    is_clock = longest <= 2 * step < max(steps, default=0) and all(number % 100 < 60 for number in numbers)
    is_even = step == 1 or (not any(other % step for other in steps) and 2 * steps[step] >= steps.total())
    return step if is_even and not is_clock and numbers[0] < MAX_COUNT else None


def _check_order(folder: Path, names: list[str], leading: Sequence[int]) -> None:
    """Refuse names with several changing numbers that do not sort by time. `leading` is the first."""
    dates = [match.groups() for match in map(YEAR_LAST.search, names) if match]
    is_unsorted_date = sum(len(set(column)) > 1 for column in zip(*dates, strict=True)) > 1
    passes_midnight = 0 in leading and leading[-1] == 23 and 12 not in leading
    passes_noon = re.search(r"(?<![a-z])[ap]m\b", names[0].lower()) and leading[0] < leading[-1] == 12
    if is_unsorted_date or passes_midnight or passes_noon:
        raise InputError(
            f"{folder}: names such as {names[0]} and {names[-1]} do not sort by time; "
            "begin them with the year, month and day, and use 24 hours"
        )


def _two_series(folder: Path, first: str, second: str) -> InputError:
    return InputError(
        f"{folder}: holds more than one series of images, such as {first} and {second}; "
        "keep the frames in a folder of their own"
    )
