"""Encodes frames into a video file that ordinary players open."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import cast

import av
import cv2
from av.video.reformatter import Colorspace

from parttrack_cli import files
from parttrack_cli.errors import InputError, RunError
from parttrack_cli.geometry import Frame

THREADED_FROM = 1_000_000  # pixels in a frame
MAX_SIDE = 4096  # Larger frames are shrunk, since many players stop here.

# Each codec is the name of an encoder of FFmpeg's, and our settings for it.
# Without look-ahead, x264 holds few frames in memory. A fixed quantiser saves a third of its time.
H264 = "libx264", {"preset": "ultrafast", "tune": "zerolatency", "qp": "26", "x264-params": "deblock=1"}
QUICK_H264 = "libx264", {"preset": "ultrafast", "tune": "zerolatency", "qp": "29"}
VP9 = "libvpx-vp9", {"deadline": "realtime", "cpu-used": "8", "crf": "30", "b": "0"}
MPEG4 = "mpeg4", {"qmin": "3", "qmax": "3"}
CODECS = {".mp4": H264, ".mov": H264, ".mkv": H264, ".webm": VP9, ".avi": MPEG4}


def codec_for(path: Path) -> tuple[str, dict[str, str]]:
    """Choose the codec by the file's extension."""
    if path.suffix.lower() not in CODECS:
        raise InputError(f"{path}: a video's name must end in one of {', '.join(CODECS)}")
    return CODECS[path.suffix.lower()]


class Encoder:
    """Writes straight to `path`. The first frame sets the size, and others are fitted into it.

    `pixel_aspect` is the width over the height at which a player shall show a pixel. `quick` gives
    H.264 a lower quality in less time.
    """

    def __init__(self, path: Path, fps: float, pixel_aspect: float = 1.0, quick: bool = False) -> None:
        codec, settings = QUICK_H264 if quick and codec_for(path) is H264 else codec_for(path)
        rate = Fraction(min(max(fps, 0.01), 1000)).limit_denominator(1001)
        self._path, self._fps, self._count, self._stamp = path, fps, 0, -1
        self._tick = Fraction(1, 90000)  # the unit of time, in seconds
        if codec == "mpeg4":  # AVI has one rate throughout, and MPEG-4 stores it in 16 bits.
            self._tick = 1 / rate.limit_denominator(max(1, int(65535 / rate)))
        self._container = av.open(f"file:{path.absolute()}", "w")
        self._stream = cast(av.VideoStream, self._container.add_stream(codec, rate, dict(settings)))
        self._stream.time_base = self._stream.codec_context.time_base = self._tick
        self._stream.codec_context.pix_fmt = "yuv420p"
        self._stream.codec_context.colorspace = Colorspace.ITU601  # OpenCV's; untagged, players would guess
        self._stream.codec_context.sample_aspect_ratio = Fraction(pixel_aspect).limit_denominator(255)

    def write(self, frame: Frame, time: float | None = None) -> None:
        """Add a grey or BGR frame, shown at `time` seconds or else at the constant rate."""
        context = self._stream.codec_context
        if not self._count:
            shrink = min(1, MAX_SIDE / max(frame.shape[:2]))
            # Colour is stored at half the resolution, so sides are even.
            height, width = (max(2, (round(side * shrink) + 1) // 2 * 2) for side in frame.shape[:2])
            context.width, context.height = width, height
            context.thread_count = 0 if width * height > THREADED_FROM else 1
        frame = _fitted(frame, context.width, context.height)
        colour = frame if frame.ndim == 3 else cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR)
        planes = cast(Frame, cv2.cvtColor(colour, cv2.COLOR_BGR2YUV_I420))  # twice as fast as FFmpeg's
        picture = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
        seconds = self._count / self._fps if time is None else time
        picture.pts = self._stamp = max(round(seconds / self._tick), self._stamp + 1)
        picture.time_base = self._tick
        with _plain_errors(self._path):
            self._container.mux(self._stream.encode(picture))
        self._count += 1

    def close(self) -> None:
        """Write the frames that the encoder still holds, and end the file."""
        with _plain_errors(self._path), self._container:
            if self._count:
                self._container.mux(self._stream.encode(None))


@contextmanager
def video_writer(path: Path, fps: float, pixel_aspect: float = 1.0) -> Iterator[Callable[..., None]]:
    """Yield `Encoder.write` for a file that the user named. It appears if the block ends well."""
    codec_for(path)
    with files.output(path) as draft, closing(Encoder(draft, fps, pixel_aspect)) as encoder:
        yield encoder.write


@contextmanager
def _plain_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:  # FFmpeg spells the file's name in its own way.
        raise OSError(error.errno, error.strerror, str(path)) from None
    except av.FFmpegError as error:
        raise RunError(f"the video could not be encoded: {error.strerror}") from None


def _fitted(frame: Frame, width: int, height: int) -> Frame:
    """Fit a frame into the given size in its own proportions, with black below or to the right."""
    if frame.shape[:2] == (height, width):
        return frame
    scale = min(width / frame.shape[1], height / frame.shape[0])
    if not (0 <= width - frame.shape[1] <= 1 and 0 <= height - frame.shape[0] <= 1):
        size = [max(1, round(side * scale)) for side in frame.shape[1::-1]]
        frame = cast(Frame, cv2.resize(frame, size, interpolation=cv2.INTER_AREA))
    below, after = height - frame.shape[0], width - frame.shape[1]
    return cast(Frame, cv2.copyMakeBorder(frame, 0, below, 0, after, cv2.BORDER_CONSTANT))
