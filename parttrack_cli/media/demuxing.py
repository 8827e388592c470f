"""Opens a video's container, and gives its packets with a check that none is missing.

Reading is PyAV's, since OpenCV's reader skips or conceals damage and ends a cut file as it ends a whole one.
"""

import errno
import math
from collections.abc import Callable, Iterator
from itertools import islice, pairwise
from typing import Any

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


class Damage(Exception):
    """The cause alone. `damaged` puts it beside the source's name and the frame's number."""


class Demuxer:
    """The first video stream at `address`: an FFmpeg URL, or an object that has `read`.

    `options` go to `av.open`; errors say `name`.
    """

    def __init__(self, address: Any, name: str, **options: Any) -> None:
        if av.logging.get_level() is None:
            av.logging.set_level(av.logging.PANIC)  # errors are then counted, and still not printed
        self._errors = av.logging.get_last_error()[0]
        if av.__version__ < "19":  # which would refuse a file whose tags are not UTF-8
            options["metadata_errors"] = "replace"
        try:
            self.container: InputContainer = av.open(address, "r", **options)
        except av.FFmpegError as error:
            unreadable = isinstance(error, ValueError | EOFError) or (
                str(address).startswith("file:")
                and not isinstance(error, FileNotFoundError | PermissionError)
            )
            cause = "not a video, or one that is damaged or cut short" if unreadable else _cause(error)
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
        self._unread: Iterator[av.Packet] | None = None  # what `demux` gives next, if not the container's

    def close(self) -> None:
        self.container.close()

    def pixel_aspect(self, turned: bool) -> float:
        """A pixel's width over its height, as a player shows it."""
        ratio = float(self.stream.sample_aspect_ratio or self.codec.sample_aspect_ratio or 1)
        return 1 / ratio if turned else ratio

    def demux(self) -> Iterator[av.Packet]:
        """The packets that hold data, from the container's present place on, unchecked."""
        packets, self._unread = self._unread or self._demux(), None
        return packets

    def _demux(self) -> Iterator[av.Packet]:
        for packet in packets_of(self.container, self.stream):
            if self.kind == "avi" and self.stamped:
                packet.pts = packet.dts
            if packet.size or packet.is_corrupt:
                yield packet

    def checked(
        self, packets: Iterator[av.Packet], passed: int, on_damage: Callable[[str, int | None], None]
    ) -> Iterator[av.Packet]:
        """The packets, of which `passed` others came before. Damage is raised if frames would be misnumbered.

        Other damage goes to `on_damage`, with its time stamp.
        """

        def check_log(stamp: int | None) -> None:
            earlier, (self._errors, last) = self._errors, av.logging.get_last_error()
            if last and self._errors > earlier and self.kind in LOGGING_FORMATS and last[1] == self.kind:
                on_damage(last[2].strip(), stamp)

        index = self.stream.index_entries
        listed = len(index)
        started = self.kind not in BROADCAST_FORMATS
        for packet in self._marks_mended(packets) if self.kind == "mpegts" else packets:
            check_log(None if packet.pts is None else packet.pts - 1)
            if packet.is_corrupt:
                on_damage("a frame is incomplete", packet.pts)
            if self.kind == "avi" and passed < listed and index[passed].size != packet.size:
                raise Damage("a frame in its index is missing")
            passed += 1
            started |= packet.is_keyframe
            if started and packet.size:
                yield packet
        check_log(None)
        if passed < listed or self._ends_early():
            raise Damage("the file ends early")

    def _marks_mended(self, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
        """MPEG-TS packets, with FFmpeg's marks of damage put right.

        It marks a break in the stream's counter a packet early, and also where whole files were joined.
        There, a key frame follows, whose time stamp starts again or leaves no gap.
        """
        for packet in packets:
            run = [packet, *islice(packets, 2 if packet.is_corrupt else 0)]
            if run[1:]:
                steps = [self.step_to_key_frame(*pair) for pair in pairwise(run)]
                packet.is_corrupt = False
                run[1].is_corrupt |= not (steps[0] <= 0 or min(steps[1:], default=math.inf) < 1.5)
            yield from run

    def step_to_key_frame(self, before: av.Packet | None, after: av.Packet | None) -> float:
        """The time between two packets, in frames. It is infinite if unknown, or `after` is no key frame."""
        if before is None or after is None or before.dts is None or after.dts is None:
            return math.inf
        return (after.dts - before.dts) * self.tick * self.fps if after.is_keyframe else math.inf

    def _ends_early(self) -> bool:
        if self.kind == "avi":
            # If the end is gone, so is the index; FFmpeg then shortens the duration but not the count.
            return (self.stream.duration or 0) < self.stream.frames < UNKNOWN_COUNT
        if self.kind == "mpegts":
            return all(max(self.container.size or 0, 0) % size for size in TS_PACKET_SIZES)
        return False


def packets_of(container: InputContainer, stream: Any) -> Iterator[av.Packet]:
    try:
        yield from container.demux(stream)
    except OSError as error:
        # This is how FFmpeg reports the end of an HTTP reply that states no length.
        unsized = container.name.startswith("http") and (container.size or 0) <= 0
        if not (unsized and error.errno == errno.EIO):
            raise


def damaged(name: object, frames: int, error: Exception) -> str:
    """The message for Damage or an error of FFmpeg's."""
    return f"{name}: damaged or cut short after {frames} frames ({_cause(error)})"


def _cause(error: Exception) -> str:
    if isinstance(error, av.ExitError):  # PyAV's timeout
        return "no data came in time"
    return str(getattr(error, "strerror", None) or error)
