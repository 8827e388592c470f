"""Opens a video's container, and gives its packets with a check that none is missing.

Reading is PyAV's, since OpenCV's reader skips or conceals damage and ends a cut file as it ends a whole one.
"""

import math
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, pairwise
from typing import Any

import av
from av.stream import Disposition

from parttrack_cli.errors import InputError

# In these codecs, as in those without prediction, each packet is one picture.
COUNTABLE = ("h264", "hevc", "vp9", "av1", "libdav1d", "mpeg1video", "mpeg2video", "mpeg4", "ffv1", "png")
UNCODED_BYTES = 20  # A smaller packet of MPEG-4 may only say that there is no new picture.
LOGGING_FORMATS = ("matroska,webm", "flv", "ogg", "asf")  # These step over damage, and only log it.
BROADCAST_FORMATS = ("mpegts", "mpeg")  # A recording may begin anywhere, so it counts from a key frame.
INDEXED_FORMATS = ("mov,mp4,m4a,3gp,3g2,mj2", "avi")  # These list every packet.
TS_PACKET_SIZES = (188, 192, 204)
UNKNOWN_COUNT = 2**30  # This stands in the header of an AVI that was written to a pipe.


class Damage(Exception):
    """A video is damaged. The text is only the cause, to which `damaged` adds the source and the frame."""


def damaged(name: object, frames: int, error: Exception) -> InputError:
    """Describe Damage or an error of FFmpeg's, whose full text is left out, since it holds the address."""
    cause = getattr(error, "strerror", error)
    return InputError(f"{name}: damaged or cut short after {frames} frames ({cause})")


class Demuxer:
    """Reads the packets at `address`, a URL or a file. `options` go to `av.open`. Messages show `name`."""

    def __init__(self, address: Any, name: str, **options: Any) -> None:
        if av.logging.get_level() is None:
            av.logging.set_level(av.logging.PANIC)  # Errors are then counted, and still not printed.
        self._logged = av.logging.get_last_error()[0]
        if int(av.__version__.partition(".")[0]) < 19:  # It would refuse tags that are not UTF-8.
            options["metadata_errors"] = "replace"
        try:
            self.container = av.open(address, "r", **options)
        except av.FFmpegError as error:
            raise InputError(f"{name}: {_why_unopened(address, error)}") from None
        self.kind = self.container.format.name
        self.stream, self._unread = self._find_video(name)
        self.codec = codec = self.stream.codec_context
        # A raw stream has no time stamps, and its average rate is only FFmpeg's default.
        self.raw = bool(self.container.format.flags & av.format.Flags.no_timestamps.value)
        stated = codec.framerate if self.raw else self.stream.average_rate
        self.fps = float(stated or self.stream.guessed_rate or 25)
        self.tick = float(self.stream.time_base or 0)  # seconds
        # An AVI has only a slot for each packet, which is its time stamp unless frames are reordered.
        self.stamped = not self.raw and not (self.kind == "avi" and codec.has_b_frames)
        self.sound_from = -math.inf  # Damage before this time stamp is no error.
        # This holds until a packet is seen that may give no picture, or half of one.
        self._one_picture_each = not self.raw and (codec.name in COUNTABLE or codec.codec.intra_only)
        # A raw stream that was copied into a container is stamped in the order of decoding, not of showing.
        self._order_known = not codec.has_b_frames or codec.name in ("mpeg1video", "mpeg2video")

    @property
    def countable(self) -> bool:
        """Tell whether each packet so far stands for one picture, and bears its time stamp."""
        return self.stamped and self._one_picture_each and self._order_known

    def close(self) -> None:
        """Close the file, and let go of the packets, which would keep the decoder's memory in a cycle."""
        self._unread = iter(())
        self.container.close()

    def seek(self, before: int, key: int) -> bool:
        """Try to reach the key frame of time stamp `key` from the stamp `before`. FFmpeg may overshoot."""
        try:
            self.container.seek(before, stream=self.stream)
            packets = self._demux([self.stream])
            found = next(packet for packet in packets if packet.is_keyframe and (packet.pts or 0) >= key)
        except (av.FFmpegError, StopIteration):
            return False
        self._unread, self._logged = chain([found], packets), av.logging.get_last_error()[0]
        return found.pts == key

    def packets(self) -> Iterator[av.Packet]:
        """Yield the packets that hold pictures. Raise Damage where some are missing or incomplete."""
        packets = (packet for packet in self._unread if packet.size or packet.is_corrupt)
        started, previous = self.kind not in BROADCAST_FORMATS, None
        for packet in self._excusing_joins(packets) if self.kind == "mpegts" else packets:
            self._check(packet)
            started |= packet.is_keyframe
            if started and packet.size:
                self._note_order(previous or packet, packet)
                previous = packet
                yield packet
        self._check_log(None)
        if self._ends_early(previous):
            raise Damage("the file ends early")

    def report(self, cause: str | None, stamp: int | None) -> None:
        """Raise Damage, unless it lies before the frames that must be sound."""
        if (sys.maxsize if stamp is None else stamp) >= self.sound_from:
            raise Damage(cause)

    def step_to_key_frame(self, before: av.Packet | None, after: av.Packet | None) -> float:
        """Measure the time between two packets in frames. It is infinite unless `after` is a key frame."""
        if before is None or after is None or before.dts is None or after.dts is None:
            return math.inf
        return (after.dts - before.dts) * self.tick * self.fps if after.is_keyframe else math.inf

    def _find_video(self, name: str) -> tuple[av.VideoStream, Iterator[av.Packet]]:
        """Choose the first stream of moving pictures. FFmpeg would also play a text, a cover or a still."""
        streams = [
            stream
            for stream in self.container.streams.video
            if stream.codec_context and not stream.disposition & Disposition.attached_pic
        ]
        if not streams or self.kind == "tty":
            self.container.close()
            raise InputError(f"{name}: holds no video, or one that is damaged or in an unknown codec")
        packets = self._demux(streams)
        opening = list(islice(packets, 100 if len(streams) > 1 else 0))
        counts = Counter(packet.stream_index for packet in opening if packet.size)
        video = next((stream for stream in streams if counts[stream.index] > 1), streams[0])
        return video, (packet for packet in chain(opening, packets) if packet.stream is video)

    def _demux(self, streams: list[av.VideoStream]) -> Iterator[av.Packet]:
        with suppress(IndexError):  # PyAV raises this after the last packet if a stream began in mid-file.
            for packet in self.container.demux(streams):
                if self.kind == "avi":
                    packet.pts = packet.dts
                yield packet

    def _check(self, packet: av.Packet) -> None:
        if self.kind == "avi" and len(index := self.stream.index_entries):
            listed = index[index.search_timestamp(packet.dts or 0, any_frame=True)]
            if listed.size != packet.size:
                raise Damage("a frame in its index is missing")
        self._check_log(None if packet.pts is None else packet.pts - 1)
        if packet.is_corrupt:
            self.report("a frame is incomplete", packet.pts)

    def _check_log(self, stamp: int | None) -> None:
        """Look for the demuxer's complaint in FFmpeg's log, which all readers in the process share."""
        if self.kind in LOGGING_FORMATS:
            earlier, (self._logged, last) = self._logged, av.logging.get_last_error()
            if last and self._logged > earlier and last[1] == self.kind:
                self.report("a part of the file is unreadable", stamp)

    def _note_order(self, previous: av.Packet, packet: av.Packet) -> None:
        is_uncoded = packet.size < UNCODED_BYTES and self.codec.name == "mpeg4"
        is_joined = self.step_to_key_frame(previous, packet) < 0
        if packet.pts is None or previous.pts is None or is_uncoded or is_joined:
            self._one_picture_each = False
        else:
            self._order_known |= packet.pts < previous.pts

    def _excusing_joins(self, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
        """Clear the mark of damage that MPEG-TS gets, up to two packets early, where whole files were joined.

        There, a key frame follows, whose time stamp starts again or leaves no gap.
        """
        for packet in packets:
            run = [packet, *islice(packets, 2 if packet.is_corrupt else 0)]
            if run[1:]:
                steps = [self.step_to_key_frame(*pair) for pair in pairwise(run)]
                packet.is_corrupt = False
                run[1].is_corrupt |= not (steps[0] <= 0 or min(steps[1:], default=math.inf) < 1.5)
            yield from run

    def _ends_early(self, last: av.Packet | None) -> bool:
        if self.kind == "mpegts":
            return all(max(self.container.size or 0, 0) % size for size in TS_PACKET_SIZES)
        # If an AVI's end is gone, so is its index. FFmpeg then shortens the duration but not the count.
        if self.kind == "avi" and (self.stream.duration or 0) < self.stream.frames < UNKNOWN_COUNT:
            return True
        index: Any = self.stream.index_entries if self.kind in INDEXED_FORMATS else []
        return bool(last and last.pos and len(index) and last.pos < index[-1].pos)


def _why_unopened(address: Any, error: av.FFmpegError) -> str | None:
    if error.log and error.log[1] == "tls":
        return "the secure connection failed; SSL_CERT_FILE can name a certificate to trust"
    is_local = str(address).startswith("file:") and not isinstance(error, FileNotFoundError | PermissionError)
    is_unreadable = is_local or isinstance(error, ValueError | EOFError)
    return "not a video, or one that is damaged or cut short" if is_unreadable else error.strerror
