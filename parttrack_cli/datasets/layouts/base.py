"""What all layouts share: a target found on disk, and the pairing of its rows with its frames."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from parttrack_cli.datasets.boxes.reader import read_boxes, read_limited
from parttrack_cli.datasets.sequence import Annotation, Frames
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Floats, Frame, has_area
from parttrack_cli.media.image_folder import ImageFrames, is_image, numbered_images

FRAME_FOLDERS = ("img", "imgs", "color", "frames", "images")
IGNORED = (
    "__MACOSX",
    "__pycache__",
    "parttrack-out",
    "lost+found",
    "$RECYCLE.BIN",
    "System Volume Information",
)


class Contents:
    """A folder's visible entries, read once for all layouts."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.files: list[str] = []
        self.folders: list[str] = []
        try:
            with os.scandir(path) as entries:
                for entry in entries:
                    if not entry.name.startswith((".", "~$")) and entry.name not in IGNORED:
                        (self.folders if entry.is_dir() else self.files).append(entry.name)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        self.files.sort()
        self.folders.sort()

    def file(self, name: str) -> Path | None:
        """The file of that lower-case name, in any case."""
        return next((self.path / file for file in self.files if file.lower() == name), None)

    def videos(self) -> list[Path]:
        others = [file for file in self.files if not is_image(file) and not file.endswith(".txt")]
        if not others:
            return []
        from parttrack_cli.media.video import VIDEO_SUFFIXES  # FFmpeg is slow to load

        return [self.path / file for file in others if Path(file).suffix.lower() in VIDEO_SUFFIXES]

    def media(self) -> Path:
        """Where the frames are: a folder with a usual name, the only video, or else this folder."""
        folders = {folder.lower(): folder for folder in self.folders}
        for usual in FRAME_FOLDERS:
            if usual in folders:
                return self.path / folders[usual]
        videos = self.videos()
        return videos[0] if len(videos) == 1 and sum(map(is_image, self.files)) < 3 else self.path


@dataclass(frozen=True)
class Target:
    """One annotated object, found but not yet read. Each layout is a subclass."""

    name: str
    boxes: Path
    media: Path  # a folder of images, or a video
    home: Path  # the folder of the set that it belongs to
    whole: bool = field(default=False, kw_only=True)  # keep the first rows, where the benchmark skips some

    rules: ClassVar[str] = "paper"
    origin: ClassVar[int] = 0
    may_withhold: ClassVar[bool] = False  # whether a file with only the first box is legal

    @classmethod
    def find(cls, contents: Contents) -> list[Self]:
        """The targets in a folder, if it is in this layout. Reads no more than it must to tell."""
        raise NotImplementedError

    def set_name(self, folder_set: str) -> str:
        """The name of its set, given that of its home folder."""
        return folder_set

    def annotation(self, set_name: str) -> Annotation:
        return self._annotation(set_name, read_boxes(self.boxes))

    def pick(self, images: dict[int, str], rows: int) -> list[str]:
        """Of the folder's images, by number, those that the annotation covers."""
        return list(images.values())

    def frames(self, annotation: Annotation) -> Frames:
        """One frame for each row, or all of them where only the first row is public."""
        rows = len(annotation.truth)
        if not has_area(annotation.truth[0]):
            raise InputError(f"{self.boxes}: the first box has no area, so no tracker can start")
        if np.nanmax(annotation.truth) <= 1 and np.nanmin(annotation.truth[0, 2:]) < 1:
            raise InputError(f"{self.boxes}: no value is above 1; give boxes in pixels, not as fractions")
        if self.media.is_file():
            from parttrack_cli.media.video import VideoFrames  # FFmpeg is slow to load

            return AnnotatedVideo(VideoFrames(self.media), rows, self)
        names = self.pick(numbered_images(self.media), rows)
        if len(names) != rows and not (rows == 1 and self.may_withhold):
            raise self.mismatch(rows, len(names))
        return ImageFrames(f"{self.media}{os.sep}{name}" for name in names)

    def mismatch(self, rows: int, frames: int) -> InputError:
        return InputError(f"{self.boxes} has {rows} boxes, but {self.media} has {frames} frames")

    def _annotation(self, set_name: str, truth: Floats, **details: Any) -> Annotation:
        return Annotation(set_name, self.name, truth, self.origin, **{"rules": self.rules, **details})

    def _span(self, images: dict[int, str], first: int, last: int) -> list[str]:
        """The images numbered from `first` to `last`, inclusive."""
        for number in range(first, last + 1):
            if number not in images:
                raise InputError(
                    f"{self.media}: frame {number} is missing; {self.boxes.name} covers {last - first + 1} "
                    f"frames, {first} to {last}, and the folder has {len(images)}"
                )
        return [images[number] for number in range(first, last + 1)]


@dataclass(frozen=True)
class AnnotatedVideo:
    """A video that must have one frame for each row. Only decoding tells, so it is checked while read."""

    video: Frames
    rows: int
    target: Target

    def __len__(self) -> int:
        return self.rows

    def read(self, start: int = 0) -> Iterator[Frame]:
        frames = self.video.read(start)
        for index in range(start, self.rows):
            frame = next(frames, None)
            # Looks past the last row first, since a caller may stop once it has that frame.
            if frame is None or (index == self.rows - 1 and next(frames, None) is not None):
                raise self.target.mismatch(self.rows, len(self.video))
            yield frame

    def fingerprint(self) -> str:
        return self.video.fingerprint()


def read_flags(path: Path, count: int) -> Floats:
    """`count` whole numbers, on one line or on one each."""
    words = read_text(path).replace(",", " ").split()
    for word in words:
        if not (word.isascii() and word.isdigit() and len(word) < 10):
            raise InputError(f"{path}: {word[:40]!r} is not a whole number")
    if len(words) != count:
        raise InputError(f"{path}: has {len(words)} values, where {count} are expected")
    return np.array(words, float)


def read_text(path: Path) -> str:
    return read_limited(path).decode("utf-8-sig", "replace")
