"""Gives a clip's frames as JPEG, quickly enough to step through them in both directions."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from copy import copy
from itertools import islice, takewhile

import cv2

from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Frame
from parttrack_cli.media.frames import StoredSource, TimedFrame

KEPT_PIXELS = 175_000_000  # 84 frames of 1080p
BACKGROUND_THREADS = 4  # All decoders but the one for jumps have so many, to save memory.


class Pictures:
    """A video decodes only forwards, so a jump keeps a few earlier frames, and a step back fetches more."""

    def __init__(self, source: StoredSource, pixels: int) -> None:
        self._no_jump = threading.Event()  # Other work waits for this, so that a jump has all the cores.
        self._no_jump.set()
        self._source, self._background = copy(source), copy(source)
        self._source.sliced = True  # A jump then converts only its own frame before it answers.
        self._source.idle_decoders = []
        self._background.before_packet, self._background.threads = self._no_jump.wait, BACKGROUND_THREADS
        self._capacity = min(max(KEPT_PIXELS // pixels, 16), 256)
        self._behind, self._block = self._capacity // 8, self._capacity // 3
        self._kept: dict[int, Future[bytes]] = {}
        self._reading, self._position = self._source.read(), 0  # `_position` is the frame that comes next.
        self._latest = 0  # This frame was last asked for.
        self._lock = threading.RLock()  # It guards the reading, and changes to what is kept.
        self._encoder, self._fetcher = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._fetching = self._fetcher.submit(lambda: None)

    def jpeg(self, number: int, going_back: bool = False) -> bytes:
        """Give one frame, or raise InputError if it is missing or damaged. Prepare for the steps after it."""
        self._latest = number
        if going_back and number not in self._kept:
            self._fetching.result()
        picture = self._kept.get(number) or self._load(number)
        if self._fetching.done():
            self._fetching = self._fetcher.submit(self._prepare, number, -1 if going_back else 1)
        return picture.result()

    def wait(self) -> None:
        """Wait until no picture is being sought, for a jump or for later steps."""
        self._fetching.result()
        self._no_jump.wait()

    def _load(self, number: int) -> Future[bytes]:
        with self._lock:
            try:
                return self._kept.get(number) or self._read_to(number, max(number - self._behind, 0))
            except InputError:  # An earlier frame's damage need not be this one's.
                return self._read_to(number, number)
            finally:
                self._no_jump.set()

    def _read_to(self, number: int, first: int) -> Future[bytes]:
        """Keep the frames from `first` to `number`, going on with the open reading if it is among them."""
        if not first <= self._position <= number:
            self._no_jump.clear()
            self._reading.close()
            self._reading, self._position = self._source.read(first), first
        count, self._position = number + 1 - self._position, -1  # A reading that fails cannot go on.
        frames = list(islice(self._reading, count))
        if len(frames) < count:
            raise InputError(f"there is no frame {number}")
        self._position = number + 1
        wanted, *_ = map(self._keep, reversed(frames))  # It is encoded first.
        return wanted

    def _prepare(self, number: int, step: int) -> None:
        """Read the frames that steps will soon lack: a block for steps back, or else the first of them."""
        soon = range(number, number + step * self._block, step)
        gap = next((coming for coming in soon if coming not in self._kept), -1)
        with suppress(InputError):
            if step < 0 and gap >= 0:
                self._fetch(max(gap + 1 - self._block, 0), gap)
            elif gap != self._position and 0 <= gap < len(self._source) and number == self._latest:
                self._load(gap)

    def _fetch(self, first: int, last: int) -> None:
        """Keep these frames, unless the user jumps away."""
        with closing(self._background.read(first, last)) as frames:
            for frame in takewhile(lambda frame: abs(self._latest - frame.number) <= self._capacity, frames):
                self._keep(frame).result()

    def _keep(self, frame: TimedFrame) -> Future[bytes]:
        with self._lock:
            if len(self._kept) >= self._capacity:
                del self._kept[max(self._kept, key=lambda number: abs(number - self._latest))]
            self._kept[frame.number] = self._encoder.submit(_encode, frame.pixels)
            return self._kept[frame.number]


def _encode(pixels: Frame) -> bytes:
    whole = pixels[:, :]  # This converts a SlicedFrame.
    return cv2.imencode(".jpg", whole, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
