"""Finds a frame by its exact number or time, from packets alone, without decoding those before it."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

import av

from parttrack_cli.media.decoding import Decoder, Entry

# In these codecs, as in those without prediction, each packet is one picture.
COUNTABLE = ("h264", "hevc", "vp9", "av1", "libdav1d", "mpeg1video", "mpeg2video", "mpeg4", "ffv1", "png")
INDEXED = ("mov,mp4,m4a,3gp,3g2,mj2", "avi")  # their headers list every packet
REORDERED = 16  # frames by which the orders of showing and of decoding can differ
CHUNK_HEADER = 8  # bytes between the place in an AVI's index and the packet


class Unseekable(Exception):
    """The packets do not tell the frames' numbers, so only decoding from the start does."""


class KeyFrame(NamedTuple):
    passed: int  # packets before it
    shown: int  # those of them that give a frame
    stamp: int  # about its time stamp; good for seeking
    position: int  # in the file


class KeyFrames:
    """The key frames of one file, as far as they are known. `origin` is the time stamp of frame 0.

    The first call needs a newly opened decoder.
    """

    def __init__(self, origin: int) -> None:
        self._origin = origin
        self._known: list[KeyFrame] = []
        self._surveyed = False

    @staticmethod
    def suit(decoder: Decoder, first: av.VideoFrame) -> bool:
        countable = decoder.codec.name in COUNTABLE or decoder.codec.codec.intra_only
        fields = first.interlaced_frame and decoder.codec.name in ("h264", "hevc")  # may have a packet each
        return decoder.stamped and countable and not fields and first.pts is not None

    def entry(self, decoder: Decoder, number: int) -> Entry | None:
        """The way to a frame, or None if the file has fewer frames."""
        shown, stamps, keys = self._survey(decoder, lambda key: key.shown > number)
        if number - shown >= len(stamps):
            return None
        stamp = stamps[number - shown]
        usable = [key for exact, key in keys if exact <= stamp]
        if not usable or number < shown:
            raise Unseekable
        return Entry(self._go(decoder, usable[-1]), usable[-1].passed, stamp, self._origin)

    def count_before(self, decoder: Decoder, seconds: float) -> int:
        """How many frames are shown before this time."""
        stamp = self._origin + seconds / decoder.tick
        shown, stamps, _ = self._survey(decoder, lambda key: key.stamp > stamp)
        return shown + bisect_left(stamps, stamp)

    def _survey(
        self, decoder: Decoder, beyond: Callable[[KeyFrame], bool]
    ) -> tuple[int, list[int], list[tuple[int, KeyFrame]]]:
        """Reads the packets around the first key frame that is `beyond` the goal.

        Gives the number of earlier frames, these frames' sorted time stamps, and their key frames, each
        with its exact time stamp. A frame may be shown before its key frame, hence the margins.
        """
        if self._surveyed and not self._known:
            raise Unseekable
        begin, self._surveyed = self._first_to_read(beyond), True
        packets = self._go(decoder, begin) if self._known else decoder.demux()
        stamps: list[int] = []
        keys: list[tuple[int, KeyFrame]] = []
        for passed, packet in enumerate(packets, begin.passed):
            if packet.pts is None:
                raise Unseekable
            if packet.is_keyframe and packet.pos is not None:
                if keys and packet.pts <= keys[-1][0]:  # files were joined
                    raise Unseekable
                if keys and beyond(keys[-1][1]):
                    break
                stamp = packet.pts if packet.dts is None else min(packet.dts, packet.pts)
                keys.append(
                    (packet.pts, key := KeyFrame(passed, begin.shown + len(stamps), stamp, packet.pos))
                )
                if not self._known or passed > self._known[-1].passed:
                    self._known.append(key)
                    if key.shown > REORDERED and decoder.kind in INDEXED:
                        self._read_index(decoder)
                        if self._first_to_read(beyond) > key:
                            return self._survey(decoder, beyond)
            if packet.pts >= self._origin and not packet.is_discard:
                stamps.append(packet.pts)
        if len(set(stamps)) < len(stamps):
            raise Unseekable
        return begin.shown, sorted(stamps), keys

    def _first_to_read(self, beyond: Callable[[KeyFrame], bool]) -> KeyFrame:
        place = bisect_right(self._known, False, key=beyond) - 3
        return self._known[max(place, 0)] if self._known else KeyFrame(0, 0, 0, 0)

    def _read_index(self, decoder: Decoder) -> None:
        """Takes the later key frames from the file's index. Only the first frames can be undecodable."""
        passed, shown, *_ = self._known[-1]
        for count, one in enumerate(decoder.stream.index_entries[passed:], passed):
            if one.is_keyframe and count > passed:
                self._known.append(KeyFrame(count, shown, one.timestamp, one.pos))
            shown += not one.is_discard

    def _go(self, decoder: Decoder, key: KeyFrame) -> Iterator[av.Packet]:
        """The packets from this key frame on. FFmpeg's seeking is rough, so this aims early, and checks."""
        earlier = self._known[max(bisect_left(self._known, key.passed, key=lambda one: one.passed) - 1, 0)]
        try:
            decoder.container.seek(earlier.stamp, stream=decoder.stream)
            packets = decoder.demux()
            packet = next((one for one in packets if (one.pos or 0) >= key.position), None)
        except av.FFmpegError:
            raise Unseekable from None
        if packet is None or not packet.is_keyframe or (packet.pos or 0) > key.position + CHUNK_HEADER:
            raise Unseekable
        return chain([packet], packets)
