"""The frames of a video file, upright and with their true times.

Decoding is PyAV's, since OpenCV's reader skips or conceals damage and ends a cut file as it ends a whole one.
"""

import hashlib
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, cast

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from parttrack_cli import files, fingerprints
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Frame

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"}
    | {".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".webm", ".wmv"}
)
DEFAULT_FPS = 25.0  # FFmpeg's own, for a file that states no rate

# These demuxers step over damage, and report it only to FFmpeg's log.
LOGGING_FORMATS = ("matroska,webm", "flv", "ogg", "asf")
BROADCAST_FORMATS = ("mpegts", "mpeg")  # a recording may begin anywhere, so it counts from a key frame
TS_PACKET_SIZES = (188, 192, 204)
UNKNOWN_COUNT = 2**30  # in the header of an AVI that was written to a pipe


class Damage(Exception):
    """The cause, for VideoFrames to put beside the file's name and the frame's number."""


class VideoFrames:
    """A video file as `Frames`. They are numbered in the order in which a player shows them."""

    def __init__(self, path: Path) -> None:
        self.path = Path(path)
        self._location = self.path.absolute()
        files.protect([self._location])
        with self._open() as container:
            stream = self._stream(container)
            self.fps = float(stream.average_rate or stream.guessed_rate or DEFAULT_FPS)
            # Good for a progress bar only: healthy files misstate it.
            self.stated_length = stream.frames or round((container.duration or 0) / av.time_base * self.fps)

    def __len__(self) -> int:
        """The true number of frames. The first call decodes them all."""
        return self._length

    def read(self, start: int = 0) -> Iterator[Frame]:
        return (frame for frame, _ in self.timed(start))

    def timed(self, start: int = 0) -> Iterator[tuple[Frame, float]]:
        """Each frame from index `start` on, as BGR, with its time in seconds since frame 0."""
        converter = VideoReformatter()
        matrix = None
        for picture, time in islice(self._decode(), start, None):
            if matrix is None:
                matrix = _display_matrix(picture)
            frame = converter.reformat(picture, format="bgr24", threads=1).to_ndarray()
            yield _upright(cast(Frame, frame), matrix), time

    def fingerprint(self) -> str:
        return fingerprints.remembered("video", [self._location], self._hash)

    def _hash(self) -> str:
        with self._location.open("rb") as file:
            return files.digest(hashlib.file_digest(file, "sha256").digest())

    @cached_property
    def _length(self) -> int:
        topic = f"length, PyAV {av.__version__}"
        return int(
            fingerprints.remembered(topic, [self._location], lambda: str(sum(1 for _ in self._decode())))
        )

    def _open(self) -> InputContainer:
        if av.logging.get_level() is None:
            av.logging.set_level(av.logging.PANIC)  # errors are then counted, and still not printed
        # Before version 19, PyAV refuses a file whose tags are not UTF-8, unless told otherwise.
        lenient: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}
        try:
            return av.open(f"file:{self._location}", **lenient)
        except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
            raise InputError(f"{self.path}: {error.strerror}") from None
        except av.FFmpegError:
            raise InputError(f"{self.path}: not a video, or one that is damaged or cut short") from None

    def _stream(self, container: InputContainer) -> av.VideoStream:
        # FFmpeg would also play a text file, or the cover picture of a song.
        if container.format.name != "tty":
            for stream in container.streams.video:
                if stream.codec_context and not stream.disposition & Disposition.attached_pic:
                    return stream
        raise InputError(f"{self.path}: holds no video, or one that is damaged or in an unknown codec")

    def _decode(self) -> Iterator[tuple[av.VideoFrame, float]]:
        errors = av.logging.get_last_error()[0]
        count, first, time = 0, None, -1 / self.fps
        with self._open() as container:
            stream = self._stream(container)
            tick = stream.time_base or 0
            try:
                for picture, stamp in _pictures(container, stream, errors):
                    first = stamp if first is None else first
                    stated = -np.inf if stamp is None or first is None else float((stamp - first) * tick)
                    # A raw stream has no stamps, and those of joined files start again.
                    time = stated if stated > time else time + 1 / self.fps
                    yield picture, time
                    count += 1
            except (Damage, av.FFmpegError) as error:
                cause = error.strerror if isinstance(error, av.FFmpegError) else error
                raise InputError(
                    f"{self.path}: damaged or cut short after {count} frames ({cause})"
                ) from None
        if not count:
            raise InputError(f"{self.path}: holds no frames")


def _pictures(
    container: InputContainer, stream: av.VideoStream, errors: int
) -> Iterator[tuple[av.VideoFrame, int | None]]:
    """Each picture with its time stamp. `errors` is FFmpeg's count of them before the file was opened."""
    decoder = stream.codec_context
    decoder.thread_count = 1  # with more, errors are reported late or never
    if decoder.name != "h264":  # which marks what it conceals, and if strict refuses sound open-GOP cuts
        decoder.options = {"err_detect": "crccheck+explode"}
    # An AVI has no time stamps, only a slot for each frame.
    slots: deque[int | None] = deque(maxlen=64 if container.format.name == "avi" else 0)
    fields = False
    for packet in chain(_packets(container, stream, errors), [None]):
        if packet is not None:
            slots.append(packet.dts)
        for picture in decoder.decode(packet):
            if picture.is_corrupt:
                raise Damage("the picture has errors")
            fields |= picture.interlaced_frame
            yield picture, slots.popleft() if slots else picture.pts
    if slots and decoder.name == "h264" and not fields:  # other streams may have slots without a picture
        raise Damage("some frames could not be decoded")


def _packets(container: InputContainer, stream: av.VideoStream, errors: int) -> Iterator[av.Packet]:
    """The stream's packets, up to the first sign that one is missing."""
    kind = container.format.name
    index = stream.index_entries
    listed, count = len(index), 0
    started = kind not in BROADCAST_FORMATS
    for packet in container.demux(stream):
        logged, last = av.logging.get_last_error()
        if last and logged > errors and kind in LOGGING_FORMATS and last[1] == kind:
            raise Damage(last[2].strip())
        errors = logged
        started |= packet.is_keyframe
        if packet.is_corrupt:
            raise Damage("a frame is incomplete")
        if packet.size:
            if kind == "avi" and count < listed and index[count].size != packet.size:
                raise Damage("a frame in its index is missing")
            count += 1
            if started:
                yield packet
    if count < listed or _ends_early(container, stream):
        raise Damage("the file ends early")


def _ends_early(container: InputContainer, stream: av.VideoStream) -> bool:
    if container.format.name == "avi":
        # If the end is gone, so is the index; FFmpeg then shortens the duration but not the count.
        return (stream.duration or 0) < stream.frames < UNKNOWN_COUNT
    if container.format.name == "mpegts":
        return all((container.size or 0) % size for size in TS_PACKET_SIZES)
    return False


def _display_matrix(picture: av.VideoFrame) -> list[int]:
    """(a, b, c, d): a player shows the pixel (x, y) at (ax + cy, bx + dy)."""
    data = picture.side_data.get("DISPLAYMATRIX")
    return [1, 0, 0, 1] if data is None else np.frombuffer(bytes(data), np.int32)[[0, 1, 3, 4]].tolist()


def _upright(frame: Frame, matrix: list[int]) -> Frame:
    """Turned and mirrored as the matrix says, to the nearest quarter turn."""
    across, b, c, down = matrix
    if abs(b) > abs(across):
        frame, across, down = cast(Frame, cv2.transpose(frame)), c, b
    if across < 0 or down < 0:
        frame = cast(Frame, cv2.flip(frame, 0 if across >= 0 else 1 if down >= 0 else -1))
    return np.ascontiguousarray(frame)
