"""Gives a clip's frames as JPEG, quickly enough to step through them in both directions."""

import threading
from collections import OrderedDict
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from copy import copy
from itertools import islice

import cv2

from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Frame
from parttrack_cli.media.frames import StoredSource

KEPT_PIXELS = 200_000_000  # 96 frames of 1080p


class Pictures:
    """A video decodes only forwards, so a jump keeps a few earlier frames, and a step back fetches more."""

    def __init__(self, source: StoredSource, pixels: int) -> None:
        self._no_jump = threading.Event()  # Other work waits for this, so that a jump has all the cores.
        self._no_jump.set()
        self._source, self._background = copy(source), copy(source)
        self._source.sliced = True  # A jump then converts only its own frame before it answers.
        self._source.idle_decoders = []
        self._background.before_packet = self._no_jump.wait
        self._capacity = min(max(KEPT_PIXELS // pixels, 16), 256)
        self._behind, self._block = self._capacity // 8, self._capacity // 3
        self._kept: OrderedDict[int, Future[bytes]] = OrderedDict()  # The last used comes last.
        self._reading, self._position = self._source.read(), 0  # `_position` is the frame that comes next.
        self._latest = 0  # This frame was last asked for.
        self._lock = threading.Lock()
        self._encoder, self._fetcher = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._fetching: tuple[range, Future[None]] = range(0), self._fetcher.submit(lambda: None)

    def jpeg(self, number: int) -> bytes:
        """Give one frame, or raise InputError if it is missing or damaged."""
        block, fetch = self._fetching
        if number in block and number not in self._kept:
            fetch.result()
        with self._lock:
            going_back, self._latest = 0 < self._latest - number <= self._behind, number
            if number not in self._kept:
                try:
                    self._read_to(number, max(number - self._behind, 0))
                except InputError:  # An earlier frame's damage need not be this one's.
                    self._read_to(number, number)
                finally:
                    self._no_jump.set()
            self._kept.move_to_end(number)
            nearby = range(number, max(number - self._block, -1), -1)
            gap = next((earlier for earlier in nearby if earlier not in self._kept), None)
            if going_back and gap is not None and self._fetching[1].done():
                block = range(max(gap + 1 - self._block, 0), gap + 1)
                self._fetching = block, self._fetcher.submit(self._fetch, block)
            picture = self._kept[number]
        return picture.result()

    def wait(self) -> None:
        """Wait until no picture is being sought, for a jump or for steps back."""
        self._fetching[1].result()
        self._no_jump.wait()

    def _read_to(self, number: int, first: int) -> None:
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
        for frame in reversed(frames):
            self._keep(frame.number, frame.pixels)

    def _fetch(self, block: range) -> None:
        with suppress(InputError), closing(self._background.read(block[0], block[-1])) as frames:
            for frame in frames:
                if abs(self._latest - frame.number) > self._capacity:  # The user has jumped away.
                    return
                with self._lock:
                    picture = self._keep(frame.number, frame.pixels)
                picture.result()

    def _keep(self, number: int, pixels: Frame) -> Future[bytes]:
        self._kept[number] = self._encoder.submit(_encode, pixels)
        if len(self._kept) > self._capacity:
            self._kept.popitem(last=False)
        return self._kept[number]


def _encode(pixels: Frame) -> bytes:
    whole = pixels[:, :]  # This converts a SlicedFrame.
    return cv2.imencode(".jpg", whole, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
