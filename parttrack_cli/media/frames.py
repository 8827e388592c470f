"""The one interface to frames, wherever they come from, and the ways to name a frame by number or time."""

import math
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Frame
from parttrack_cli.media.threads import ahead

SLACK = 6e-4  # Times this close, in seconds, are the same, since Matroska rounds them to milliseconds.
TIME = re.compile(r"(?:(?:(\d{1,6}):)?(\d{1,6}):)?(\d{1,9}(?:\.\d*)?|\.\d+)(s?)", re.ASCII)

T = TypeVar("T")


class Seconds(float):
    """A time since frame 0, as distinct from a frame's number."""

    def __str__(self) -> str:
        minutes, seconds = divmod(round(self, 2), 60)
        hours, minutes = divmod(int(minutes), 60)
        return f"{hours}:{minutes:02}:{seconds:05.2f}" if hours else f"{minutes}:{seconds:05.2f}"


When = int | Seconds


def parse_when(text: str | int) -> When:
    """Read a frame's number, as in `100`, or a time, as in `4.5s`, `0:04` or `1:02:03.5`."""
    if match := TIME.fullmatch(str(text).strip()):
        hours, minutes, seconds, unit = match.groups()
        if unit or minutes:
            return Seconds(3600 * int(hours or 0) + 60 * int(minutes or 0) + float(seconds))
        if seconds.isdecimal():
            return int(seconds)
    raise InputError(f"{text!r} is neither a frame's number, such as 100, nor a time, such as 4.5s or 0:04")


class TimedFrame(NamedTuple):
    """A frame with its number and time."""

    number: int  # from 0 at the start of the source
    time: float  # seconds since frame 0
    pixels: Frame

    def reaches(self, when: When) -> bool:
        """Tell whether the frame lies at or after this number or time."""
        return self.time >= when - SLACK if isinstance(when, Seconds) else self.number >= when


TimedFrames = Generator[TimedFrame, None, None]


class FrameSource(ABC):
    """Frames that can be read once, in order. Those of a live source may skip numbers.

    `name` is safe to show, and `fps` overrides the source's own rate and times. A stream knows `fps`,
    `pixel_aspect` and `endless` only from its first frame on.
    """

    fps: float = 25.0
    length: int | None = None  # as stated, which may be wrong, until the end has been read
    pixel_aspect: float = 1.0  # a pixel's width over its height, as a player shows it
    endless = False  # whether the source is live, so that Ctrl-C is its usual end
    skipped = 0  # frames that a live source has passed over, because its reader was slow
    sliced = False  # set by a reader that can take a SlicedFrame as a frame's pixels, which may be quicker

    def __init__(self, name: str, fps: float | None) -> None:
        self.name, self._given_fps = name, fps
        if fps:
            self.fps = fps

    def read(self, start: When = 0, end: When | None = None) -> TimedFrames:
        """Yield the frames from `start` to `end`, inclusive. Damage outside them is no error."""
        last_time = end + SLACK if isinstance(end, Seconds) else math.inf
        last = sys.maxsize if end is None or isinstance(end, Seconds) else end
        previous = None
        with closing(self._read(range(0 if isinstance(start, Seconds) else start, last + 1))) as frames:
            for frame in map(self._retimed, frames):
                if frame.time > last_time or frame.number > last:
                    return
                if frame.reaches(start):
                    self.skipped += 0 if previous is None else frame.number - previous - 1
                    previous = frame.number
                    yield frame
                if frame.number == last:
                    return
        if previous is not None:
            self.length = previous + 1

    def frame(self, when: When) -> TimedFrame | None:
        """Read the first frame at or after this number or time. Return None if the source ends before."""
        with closing(self.read(when)) as frames:
            return next(frames, None)

    @abstractmethod
    def _read(self, numbers: range) -> TimedFrames:
        """Yield the frames of these numbers, which may go past the end, while a thread decodes the next."""

    def _retimed(self, frame: TimedFrame) -> TimedFrame:
        return frame._replace(time=frame.number / self._given_fps) if self._given_fps else frame


class StoredSource(FrameSource):
    """Frames that can be read again, from anywhere, backwards, and by several threads at once.

    It can be pickled, and opens its files only on use, so it also serves as a sequence's `Frames`.
    """

    # A reader that seeks often may set these, which only a video uses.
    before_packet: Callable[[], object] | None = None  # It may wait, or raise an error to end a long seek.
    block_bytes = 128 << 20  # A backward reading holds about this much.
    threads = 1  # So many decode a large picture, and each holds about 8 MB for 1080p.
    idle_decoders: list[Any] | None = None  # Decoders stay open here, between readings that never overlap.

    @abstractmethod
    def __len__(self) -> int:
        """Count the frames exactly. Of a file that is cut short, count those that are there."""

    @cached_property
    def length(self) -> int | None:  # type: ignore[override]
        return len(self)

    def __bool__(self) -> bool:
        return True  # Python would otherwise count the frames.

    @abstractmethod
    def fingerprint(self) -> str:
        """Hash the frames' files, wherever they lie."""

    def times(self) -> list[float]:
        """List the time of each frame, in seconds since frame 0."""
        return [number / self.fps for number in range(len(self))]

    def read(self, start: When = 0, end: When | None = None) -> TimedFrames:
        first, last = self.first_from(start), None if end is None else self.last_until(end)
        if last is None or first <= last:
            yield from super().read(first, last)

    def pixels(self, start: int = 0) -> Iterator[Frame]:
        """Yield the bare frames from `start` on, decoded in the caller's thread."""
        return (frame.pixels for frame in self._frames(range(start, sys.maxsize)))

    def backwards(self, first: int, last: int) -> TimedFrames:
        """Yield the frames from `last` down to `first`, with few in memory at once."""
        with closing(self._read(range(last, first - 1, -1))) as frames:
            yield from map(self._retimed, frames)

    def frame(self, when: When) -> TimedFrame | None:
        """Read the frame that is showing at this number or time. Return None if the source ends before."""
        number = self.last_until(when)
        with closing(self.read(number, number)) as frames:
            frame = next(frames, None)
        is_over = frame and isinstance(when, Seconds) and when > frame.time + 1 / self.fps
        return None if is_over and not self.frame(number + 1) else frame

    def first_from(self, when: When) -> int:
        """Find the number of the first frame at or after this number or time."""
        return self._count_before(when - min(SLACK, 0.25 / self.fps)) if isinstance(when, Seconds) else when

    def last_until(self, when: When) -> int:
        """Find the number of the last frame at or before this number or time."""
        if isinstance(when, Seconds):
            return self._count_before(when + min(SLACK, 0.25 / self.fps)) - 1
        return when

    def check(self, first: int, last: int | None) -> None:
        """Raise InputError if frames in this range are known to be missing."""

    @abstractmethod
    def _frames(self, numbers: range) -> TimedFrames:
        """Decode the frames of these numbers, which run up or down by one, as far as there are any."""

    def _read(self, numbers: range) -> TimedFrames:
        return ahead(self._frames(numbers))

    def _count_before(self, seconds: float) -> int:
        return max(math.ceil(seconds * self.fps), 0)


def in_reverse(read_from: Callable[[int], Iterator[T]], first: int, last: int, size: int) -> Iterator[T]:
    """Yield frames `last` down to `first` of a reader that goes only forwards, in blocks of this `size`."""
    for stop in range(last + 1, first, -size):
        start = max(stop - size, first)
        block = list(islice(read_from(start), stop - start))
        while block:
            yield block.pop()
