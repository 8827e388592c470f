"""Turns a video's packets into numbered pictures, and stops at the first sign of damage."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, tee
from typing import Any, NamedTuple

import av

from parttrack_cli.media.demuxing import Damage, Demuxer

THREADED_FROM = 500_000  # pixels: smaller pictures decode faster than threads can be coordinated
THREADS = 8  # even on two cores: each picture that a seek skips idles one of them


class Picture(NamedTuple):
    number: int  # from 0
    time: float  # seconds since picture 0
    image: av.VideoFrame


class Entry(NamedTuple):
    """A way into the middle of a stream."""

    packets: Iterator[av.Packet]  # from a key frame on
    passed: int  # packets before those
    stamp: int  # of the first picture that is wanted
    origin: int  # the time stamp of picture 0


class Decoder(Demuxer):
    """With `threads` 0, THREADS decode a large picture."""

    def __init__(self, address: Any, name: str, threads: int = 1, **options: Any) -> None:
        super().__init__(address, name, **options)
        codec = self.codec
        if codec.name == "h264":  # it marks what it conceals, and if strict refuses sound open-GOP cuts
            threaded = self.stamped and (threads or codec.width * codec.height > THREADED_FROM)
            codec.thread_type, codec.thread_count = "AUTO", (threads or THREADS) if threaded else 1
        else:  # with more threads, errors are reported late or never
            codec.thread_count, codec.options = 1, {"err_detect": "crccheck+explode"}
        self.number = 0  # of the next picture
        self._start: float = 0  # the first frame that must be sound
        self._stamp: float = -math.inf  # its time stamp, after a seek
        self._damaged: float = math.inf  # the time stamp of the damage

    def peek(self) -> av.VideoFrame | None:
        """The first picture that can be decoded. Reading then begins again, as in a new decoder."""
        errors, self._start = self._errors, math.inf
        packets, self._unread = tee(self.demux())
        first = next(self._decoded(packets), None)
        self.codec.flush_buffers()
        self.number, self._errors = 0, errors
        return first

    def pictures(
        self, start: int = 0, entry: Entry | None = None, sound_from: float = 0
    ) -> Iterator[Picture]:
        """The pictures from number `start` on, in the order in which a player shows them.

        Decoding begins at `entry`, or else at the beginning. Damage raises Damage, unless it lies before
        `start` or `sound_from`.
        """
        self._start = max(start, sound_from)
        origin, time = None, -1 / self.fps
        if entry:
            self.number, self._stamp, origin = start, entry.stamp, entry.origin
            self._errors = av.logging.get_last_error()[0]
        for image in self._decoded(entry.packets, entry.passed) if entry else self._decoded(self.demux()):
            stamp = None if self.raw else image.pts
            if entry and self.number == start and stamp != entry.stamp:
                if stamp is not None and stamp < entry.stamp:
                    continue
                raise Damage("the frame could not be decoded")
            if origin is None and stamp is not None:  # over RTSP, the first picture has none
                origin = stamp - round(self.number / self.fps / (self.tick or 1))
            stated = -math.inf if stamp is None or origin is None else (stamp - origin) * self.tick
            time = stated if stated > time else time + 1 / self.fps
            if stamp is not None and image.key_frame and stated < time - 2 / self.fps:
                origin = stamp - round(time / self.tick)  # the stamps of joined files start again
            self.number += 1
            if self.number > start:
                yield Picture(self.number - 1, time, image)

    def _decoded(self, packets: Iterator[av.Packet], passed: int = 0) -> Iterator[av.VideoFrame]:
        codec, self._damaged = self.codec, math.inf
        # The time stamps of an AVI's packets, for its pictures to take in turn.
        slots: deque[int | None] = deque(maxlen=64 if self.kind == "avi" else 0)
        fields, last, previous = False, None, None
        try:
            for packet in chain(self.checked(packets, passed, self._damage), [None]):
                if packet is not None:
                    slots.append(packet.dts)
                    unwanted = packet.pts is not None and packet.pts < self._stamp and self.kind != "avi"
                    codec.skip_frame = "NONREF" if unwanted else "DEFAULT"
                try:
                    images = []
                    if self.step_to_key_frame(previous, packet) < 0:  # files were joined
                        images = codec.decode(None)  # at a new size, MPEG-2 would drop the one that it holds
                        codec.flush_buffers()
                    images, previous = images + codec.decode(packet), packet
                except av.InvalidDataError as error:
                    self._damage(error.strerror, None if packet is None else packet.pts)
                    self.number += self._stamp == -math.inf
                    if slots:
                        slots.pop()
                    continue
                for image in images:
                    last = image.pts = slots.popleft() if slots else image.pts
                    if image.is_corrupt:
                        self._damage("the picture has errors", last)
                    fields |= image.interlaced_frame
                    yield image
        except (Damage, av.FFmpegError):
            yield from self._held_back(last)
            raise
        if slots and codec.name == "h264" and not fields:  # other streams may have slots without a picture
            raise Damage("some frames could not be decoded")

    def _held_back(self, last: int | None) -> Iterator[av.VideoFrame]:
        """The decoder lags behind its packets, so it may hold sound pictures from before the damage."""
        with suppress(av.FFmpegError):
            for image in self.codec.decode(None) if self.stamped and last is not None else ():
                step = ((image.pts or 0) - (last or 0)) * self.tick * self.fps
                if image.is_corrupt or not 0.5 < step < 1.5 or image.pts >= self._damaged:
                    return
                last = image.pts
                yield image

    def _damage(self, cause: str | None, stamp: float | None) -> None:
        """Raises Damage, unless it lies before the frames that must be sound."""
        if self.number >= self._start and (stamp is None or stamp >= self._stamp):
            self._damaged = math.inf if stamp is None else stamp
            raise Damage(cause)
