"""Turns a video's packets into numbered pictures, and stops at the first sign of damage."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from heapq import heappop, heappush
from itertools import chain
from typing import Any, NamedTuple

import av

from parttrack_cli.media.demuxing import Damage, Demuxer

THREADED_FROM = 500_000  # Pictures of fewer pixels decode faster than threads can be coordinated.
NO_PICTURE = "a frame cannot be decoded; if clips were cut or joined without encoding, encode them anew"


class Picture(NamedTuple):
    """A frame as it was decoded, before it is converted to BGR."""

    number: int  # from 0
    time: float  # seconds since picture 0
    image: av.VideoFrame


class Decoder(Demuxer):
    """Serves one reading of a video. Only large pictures of H.264 are decoded by several `threads`."""

    def __init__(self, address: Any, name: str, threads: int = 1, **options: Any) -> None:
        super().__init__(address, name, **options)
        codec = self.codec
        if codec.name == "h264":  # It marks what it conceals, and if strict refuses sound open-GOP cuts.
            is_large = codec.width * codec.height > THREADED_FROM
            codec.thread_type, codec.thread_count = "AUTO", threads if self.stamped and is_large else 1
        else:  # With more threads, errors are reported late or never.
            codec.thread_count, codec.options = 1, {"err_detect": "crccheck+explode"}
        self.number = 0  # of the next picture
        self.before_packet: Callable[[], object] | None = None
        self._awaited: list[int] = []  # a heap of the time stamps of packets whose pictures have not come

    def pictures(self, sound_from: float = 0, packets: Iterable[av.Packet] = ()) -> Iterator[Picture]:
        """Yield all pictures in the order in which a player shows them, from `packets` if those are given.

        Damage raises Damage, unless it lies before the picture of number `sound_from`.
        """
        origin, time = None, -1 / self.fps
        self.sound_from = math.inf if sound_from else -math.inf
        for image in self.images(packets or self.packets()):
            stamp = None if self.raw else image.pts
            time += 1 / self.fps
            if stamp is not None:
                # Over RTSP, the first picture has no stamp. In joined files, the stamps start again.
                if origin is None or (image.key_frame and (stamp - origin) * self.tick < time - 2 / self.fps):
                    origin = stamp - round(time / self.tick)
                if (stated := (stamp - origin) * self.tick) > time - 1 / self.fps + 1e-9:
                    time = stated
            self.number += 1
            yield Picture(self.number - 1, time, image)
            if self.number >= sound_from:
                self.sound_from = -math.inf

    def images(self, packets: Iterable[av.Packet]) -> Iterator[av.VideoFrame]:
        """Yield the images of these packets, and check that each packet gives one where it should."""
        is_first, self._awaited = True, []
        for image in self._decoded(packets):
            if image.interlaced_frame and self.codec.name in ("h264", "hevc"):
                self._one_picture_each = False  # Each field may have a packet of its own.
            if self.kind == "avi" and not self.stamped and self._awaited:
                image.pts = self._awaited[0]
            while self._awaited and image.pts is not None and self._awaited[0] <= image.pts:
                # A video that was cut may begin with packets that depend on earlier ones.
                if (stamp := heappop(self._awaited)) < image.pts and self.countable and not is_first:
                    self.report(NO_PICTURE, stamp)
            if image.is_corrupt:
                self.report("the picture has errors", image.pts)
            is_first = False
            yield image
        if (
            self._awaited
            and not is_first
            and self._one_picture_each
            and (self.stamped or self.codec.name == "h264")
        ):
            self.report(NO_PICTURE, max(self._awaited))

    def _decoded(self, packets: Iterable[av.Packet]) -> Iterator[av.VideoFrame]:
        previous = None
        try:
            for packet in chain(packets, [None]):
                if self.step_to_key_frame(previous, packet) < 0:
                    yield from self._decode(None)  # Files were joined, and MPEG-2 would drop what it holds.
                    self.codec.flush_buffers()
                yield from self._decode(packet)
                previous = packet
        except (Damage, av.FFmpegError):
            # The decoder lags, so it may hold sound pictures. None is missing up to the last sound packet.
            if self.countable and previous is not None and previous.dts is not None:
                with suppress(av.FFmpegError):
                    held = self.codec.decode(None)
                    yield from (image for image in held if (image.pts or 0) <= previous.dts)
            raise

    def _decode(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        if self.before_packet:
            self.before_packet()
        stamp = None if packet is None else packet.pts
        if packet is not None and stamp is not None:
            # On the way to a frame, H.264 can leave out the pictures on which no other depends.
            is_unwanted = stamp < self.sound_from < math.inf and self.codec.name == "h264"
            self.codec.skip_frame = "NONREF" if is_unwanted else "DEFAULT"
            if not packet.is_discard:
                heappush(self._awaited, stamp)
        try:
            return self.codec.decode(packet)
        except av.FFmpegError as error:
            self.report(error.strerror, stamp)
            self.number += self.sound_from == math.inf  # The lost picture keeps its number.
            return []
