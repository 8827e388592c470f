"""Turns a container's packets into pictures, and stops at the first sign of damage.

Decoding is PyAV's, since OpenCV's reader skips or conceals damage and ends a cut file as it ends a whole one.
"""

import errno
import math
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, pairwise, tee
from typing import Any, NamedTuple

import av
from av.container import InputContainer
from av.stream import Disposition

from parttrack_cli.errors import InputError

DEFAULT_FPS = 25.0  # FFmpeg's own, for a file that states no rate

# These demuxers step over damage, and report it only to FFmpeg's log.
LOGGING_FORMATS = ("matroska,webm", "flv", "ogg", "asf")
BROADCAST_FORMATS = ("mpegts", "mpeg")  # a recording may begin anywhere, so it counts from a key frame
TS_PACKET_SIZES = (188, 192, 204)
UNKNOWN_COUNT = 2**30  # in the header of an AVI that was written to a pipe
THREADED_FROM = 500_000  # pixels: smaller pictures decode faster than threads can be coordinated


class Damage(Exception):
    """The cause, for the caller to put beside the source's name and the frame's number."""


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


class Decoder:
    """The first video stream at `address`, an FFmpeg URL. Errors say `name`.

    With `threads` 0, all cores decode a large picture. `options` go to `av.open`.
    """

    def __init__(self, address: str, name: str, threads: int = 1, **options: Any) -> None:
        if av.logging.get_level() is None:
            av.logging.set_level(av.logging.PANIC)  # errors are then counted, and still not printed
        self._errors = av.logging.get_last_error()[0]
        if av.__version__ < "19":  # which would refuse a file whose tags are not UTF-8
            options["metadata_errors"] = "replace"
        try:
            self.container: InputContainer = av.open(address, "r", **options)
        except av.FFmpegError as error:
            unreadable = isinstance(error, ValueError | EOFError) or (
                address.startswith("file:") and not isinstance(error, FileNotFoundError | PermissionError)
            )
            cause = "not a video, or one that is damaged or cut short" if unreadable else cause_of(error)
            raise InputError(f"{name}: {cause}") from None
        self.kind = self.container.format.name
        # FFmpeg would also play a text file, or the cover picture of a song.
        streams = [
            stream
            for stream in self.container.streams.video
            if self.kind != "tty"
            and stream.codec_context
            and not stream.disposition & Disposition.attached_pic
        ]
        if not streams:
            self.close()
            raise InputError(f"{name}: holds no video, or one that is damaged or in an unknown codec")
        self.stream = stream = streams[0]
        self.codec = stream.codec_context
        # A raw stream has no time stamps, and its average rate is only FFmpeg's default.
        self.raw = bool(self.container.format.flags & av.format.Flags.no_timestamps.value)
        stated = self.codec.framerate if self.raw else stream.average_rate
        self.fps = float(stated or stream.guessed_rate or DEFAULT_FPS)
        self.tick = float(stream.time_base or 0)  # seconds
        # An AVI has only a slot for each packet, which is its time stamp unless frames are reordered.
        self.stamped = not self.raw and not (self.kind == "avi" and self.codec.has_b_frames)
        codec = self.codec
        if codec.name == "h264":  # it marks what it conceals, and if strict refuses sound open-GOP cuts
            threaded = self.stamped and (threads or codec.width * codec.height > THREADED_FROM)
            codec.thread_type, codec.thread_count = "AUTO", threads if threaded else 1
        else:  # with more threads, errors are reported late or never
            codec.thread_count, codec.options = 1, {"err_detect": "crccheck+explode"}
        self.number = 0  # of the next picture
        self._unread: Iterator[av.Packet] | None = None  # all packets, after `peek`
        self._start: float = 0  # the first frame that must be sound
        self._stamp: float = -math.inf  # its time stamp, after a seek
        self._damaged: float = math.inf  # the time stamp of the damage

    def close(self) -> None:
        self.container.close()

    def pixel_aspect(self, turned: bool) -> float:
        """A pixel's width over its height, as a player shows it."""
        ratio = float(self.stream.sample_aspect_ratio or self.codec.sample_aspect_ratio or 1)
        return 1 / ratio if turned else ratio

    def peek(self) -> av.VideoFrame | None:
        """The first picture that can be decoded. Reading then begins again, as in a new decoder."""
        errors, self._start = self._errors, math.inf
        packets, self._unread = tee(self.demux())
        first = next(self._decoded(self._checked(packets, 0)), None)
        self.codec.flush_buffers()
        self.number, self._errors = 0, errors
        return first

    def demux(self) -> Iterator[av.Packet]:
        """The packets that hold data, from the container's present place on, unchecked."""
        packets, self._unread = self._unread or self._demux(), None
        return packets

    def _demux(self) -> Iterator[av.Packet]:
        try:
            for packet in self.container.demux(self.stream):
                if self.kind == "avi" and self.stamped:
                    packet.pts = packet.dts
                if packet.size or packet.is_corrupt:
                    yield packet
        except OSError as error:
            # This is how FFmpeg reports the end of an HTTP reply that states no length.
            unsized = self.container.name.startswith("http") and (self.container.size or 0) <= 0
            if not (unsized and error.errno == errno.EIO):
                raise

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
        packets = self._checked(entry.packets, entry.passed) if entry else self._checked(self.demux(), 0)
        for image in self._decoded(packets):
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

    def _checked(self, packets: Iterator[av.Packet], passed: int) -> Iterator[av.Packet]:
        """The packets, up to the first sign that one is missing. `passed` others came before them."""
        index = self.stream.index_entries
        listed = len(index)
        started = self.kind not in BROADCAST_FORMATS
        for packet in self._remarked(packets) if self.kind == "mpegts" else packets:
            self._check_log(None if packet.pts is None else packet.pts - 1)
            if packet.is_corrupt:
                self._damage("a frame is incomplete", packet.pts)
            if self.kind == "avi" and passed < listed and index[passed].size != packet.size:
                raise Damage("a frame in its index is missing")  # so later ones would be misnumbered
            passed += 1
            started |= packet.is_keyframe
            if started and packet.size:
                yield packet
        self._check_log(None)
        if passed < listed or self._ends_early():
            raise Damage("the file ends early")

    def _remarked(self, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
        """MPEG-TS packets, with FFmpeg's marks of damage put right.

        It marks a break in the stream's counter a packet early, and also where whole files were joined.
        There, a key frame follows, whose time stamp starts again or leaves no gap.
        """
        for packet in packets:
            run = [packet, *islice(packets, 2 if packet.is_corrupt else 0)]
            if run[1:]:
                steps = [
                    (one.dts - before.dts) * self.tick * self.fps  # in frames
                    if one.is_keyframe and one.dts is not None and before.dts is not None
                    else math.inf
                    for before, one in pairwise(run)
                ]
                packet.is_corrupt = False
                run[1].is_corrupt |= not (steps[0] <= 0 or min(steps[1:], default=math.inf) < 1.5)
            yield from run

    def _check_log(self, stamp: int | None) -> None:
        """For what the demuxer stepped over, up to this time stamp."""
        earlier, (self._errors, last) = self._errors, av.logging.get_last_error()
        if last and self._errors > earlier and self.kind in LOGGING_FORMATS and last[1] == self.kind:
            self._damage(last[2].strip(), stamp)

    def _decoded(self, packets: Iterable[av.Packet]) -> Iterator[av.VideoFrame]:
        codec, self._damaged = self.codec, math.inf
        slots: deque[int | None] = deque(maxlen=64 if self.kind == "avi" else 0)
        fields, last, previous = False, None, None
        try:
            for packet in chain(packets, [None]):
                if packet is not None:
                    slots.append(packet.dts)
                    unwanted = packet.pts is not None and packet.pts < self._stamp and self.kind != "avi"
                    codec.skip_frame = "NONREF" if unwanted else "DEFAULT"
                try:
                    # An MPEG-2 decoder would drop its last picture if the next file has another size.
                    if joined := packet is not None and packet.is_keyframe and _goes_back(previous, packet):
                        held = codec.decode(None)
                        codec.flush_buffers()
                    images, previous = (held if joined else []) + codec.decode(packet), packet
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
        if self.number >= self._start and (stamp is None or stamp >= self._stamp):
            self._damaged = math.inf if stamp is None else stamp
            raise Damage(cause)

    def _ends_early(self) -> bool:
        if self.kind == "avi":
            # If the end is gone, so is the index; FFmpeg then shortens the duration but not the count.
            return (self.stream.duration or 0) < self.stream.frames < UNKNOWN_COUNT
        if self.kind == "mpegts":
            return all(max(self.container.size or 0, 0) % size for size in TS_PACKET_SIZES)
        return False


def _goes_back(before: av.Packet | None, after: av.Packet) -> bool:
    """Whether the time stamps start again, as where two files were joined."""
    return before is not None and before.dts is not None and after.dts is not None and after.dts < before.dts


def cause_of(error: Exception) -> str:
    if isinstance(error, av.ExitError):  # PyAV's timeout
        return "no data came in time"
    return str(getattr(error, "strerror", None) or error)
