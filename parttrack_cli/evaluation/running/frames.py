"""Frames that are decoded less often, or sooner, than a sequence would give them."""

import queue
import threading
from collections.abc import Iterator
from itertools import chain, islice

from parttrack_cli.datasets.sequence import Frames
from parttrack_cli.geometry import Frame

HELD_BYTES = 512 << 20
AHEAD_BYTES = 64 << 20


class _Wrapper:
    def __init__(self, frames: Frames) -> None:
        self._frames = frames

    def __len__(self) -> int:
        return len(self._frames)

    def fingerprint(self) -> str:
        return self._frames.fingerprint()


class Held(_Wrapper):
    """For several passes or runs: the first HELD_BYTES of frames are decoded only once, and are read-only."""

    def __init__(self, frames: Frames) -> None:
        super().__init__(frames)
        self._held: list[Frame] = []

    def read(self, start: int = 0) -> Iterator[Frame]:
        known = self._held[start:]
        yield from known
        if (start := start + len(known)) < len(self):
            for index, frame in enumerate(self._frames.read(start), start):
                if index == len(self._held) and index * frame.nbytes < HELD_BYTES:
                    frame.flags.writeable = False
                    self._held.append(frame)
                yield frame


class Peeked(_Wrapper):
    """Gives the `first` frame before a pass begins, without decoding it twice."""

    def __init__(self, frames: Frames) -> None:
        super().__init__(frames)
        rest = frames.read()
        self.first = next(rest)
        self._begun: Iterator[Frame] | None = chain([self.first], rest)

    def read(self, start: int = 0) -> Iterator[Frame]:
        begun, self._begun = self._begun, None
        return begun if begun and not start else self._frames.read(start)


class ReadAhead(_Wrapper):
    """For one pass to the end: a second thread decodes while the tracker works."""

    def read(self, start: int = 0) -> Iterator[Frame]:
        frames = self._frames.read(start)
        for first in islice(frames, 1):
            yield first
            ready: queue.Queue[Frame | Exception | None] = queue.Queue(max(AHEAD_BYTES // first.nbytes, 2))
            threading.Thread(target=_decode, args=(frames, ready), daemon=True).start()
            while (item := ready.get()) is not None:
                if isinstance(item, Exception):
                    raise item
                yield item


def _decode(frames: Iterator[Frame], ready: "queue.Queue[Frame | Exception | None]") -> None:
    try:
        for frame in frames:
            ready.put(frame)
        ready.put(None)
    except Exception as error:
        ready.put(error)
