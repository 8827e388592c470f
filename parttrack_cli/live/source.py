"""What `track` reads: a video file, a folder of images or a camera."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import cast

import cv2

from parttrack_cli.errors import InputError, RunError
from parttrack_cli.geometry import Frame
from parttrack_cli.media.image_folder import ImageFrames, list_images
from parttrack_cli.media.video import DEFAULT_FPS, VideoFrames

Timed = Iterator[tuple[Frame, float]]  # frames, each with its time in seconds since frame 0


@dataclass(frozen=True)
class Source:
    name: str
    read: Callable[[int], Timed]  # from the given frame on
    fps: float
    length: int | None  # as stated, which may be wrong
    files: tuple[Path, ...]  # none for a camera

    def expected(self, start: int, end: int | None) -> int | None:
        """About how many frames lie from `start` to `end`, if that is known."""
        stops = [stop for stop in (self.length, None if end is None else end + 1) if stop]
        return max(min(stops) - start, 1) if stops else None


def open_source(name: str, fps: float | None = None) -> Source:
    """A path that exists wins over the camera of the same number. `fps` is the rate of a folder."""
    if fps is not None and not 0.01 <= fps <= 1e6:
        raise InputError(f"--fps {fps:g}: it must lie between 0.01 and 1000000")
    path = Path(name)
    if name and path.is_dir():
        return _folder(path, fps or DEFAULT_FPS)
    if fps:
        raise InputError("--fps is for a folder of images; a video or a camera has its own times")
    if name.isdecimal() and len(name) < 5 and not path.exists():
        return Source(f"camera {name}", lambda start: _camera(int(name), start), 30.0, None, ())
    if not path.is_file():
        raise InputError(f"{name}: no such video file or folder")
    video = VideoFrames(path)
    return Source(name, video.timed, video.fps, video.stated_length or None, (path,))


def _folder(path: Path, fps: float) -> Source:
    files = tuple(list_images(path))

    def read(start: int) -> Timed:
        return ((frame, index / fps) for index, frame in enumerate(ImageFrames(files).read(start), start))

    return Source(str(path), read, fps, len(files), files)


def _camera(number: int, start: int) -> Timed:
    # Each of OpenCV's back ends would print its own complaint. In OpenCV 4.10, the switch is in cv2 itself.
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)
    capture = cv2.VideoCapture(number)
    try:
        if not capture.isOpened():
            raise InputError(f"camera {number} cannot be opened: it is absent, in use, or not permitted")
        for index in count():
            ok, frame = capture.read()
            if not ok:
                raise RunError(f"camera {number} stopped after {index} frames")
            now = time.monotonic()
            if index == 0:
                began = now
            if index >= start:
                yield cast(Frame, frame), now - began
    finally:
        capture.release()
