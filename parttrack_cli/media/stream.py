"""The sources that can be read only once: a pipe, a network stream and a camera."""

import math
import re
import ssl
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from itertools import chain, count
from tempfile import TemporaryFile
from types import SimpleNamespace
from typing import Any, cast

import av
import cv2
from av.video.reformatter import VideoReformatter

from parttrack_cli.errors import InputError, RunError
from parttrack_cli.geometry import Frame
from parttrack_cli.media.conversion import Conversion
from parttrack_cli.media.decoding import Decoder
from parttrack_cli.media.demuxing import Damage, damaged
from parttrack_cli.media.frames import FrameSource, TimedFrame, TimedFrames
from parttrack_cli.media.threads import ahead
from parttrack_cli.media.web import Web

LIVE_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "rtp", "udp")
SCHEMES = ("http", "https", "tcp", *LIVE_SCHEMES)
OPTIONS = {
    "analyzeduration": "500000",  # FFmpeg's own 5 s would hold back the first frame.
    "protocol_whitelist": "data",  # A playlist must not make FFmpeg open anything itself.
    "http_persistent": "0",
}
NETWORK_OPTIONS = OPTIONS | {
    "protocol_whitelist": ",".join(["tcp", "tls", "httpproxy", *LIVE_SCHEMES]),
    "rtsp_flags": "prefer_tcp",
    "overrun_nonfatal": "1",
    "tls_verify": "1",
}
if authorities := ssl.get_default_verify_paths().cafile:  # FFmpeg would not find them for RTSPS and RTMPS.
    NETWORK_OPTIONS["ca_file"] = authorities
FORMATS = {b"--": "mpjpeg", b"#EXTM3U": "hls"}  # FFmpeg would wait for more bytes, or go by the name.
INDEX_LAST = re.compile(rb"....ftyp.{,64}mdat", re.DOTALL)  # This is an MP4 whose pictures come first.
BURST_SECONDS = 0.5  # What a live stream has sent before comes together, within this time.


class StreamSource(FrameSource):
    """`address` is a URL, a pipe's path, or "-". Reading fails if nothing comes for `timeout` seconds."""

    def __init__(self, address: str, name: str, fps: float | None, timeout: float) -> None:
        super().__init__(name, fps)
        self._address, self._timeout = address, timeout
        self._scheme = address.partition("://")[0]
        self.endless = self._scheme in LIVE_SCHEMES
        self._web = Web(address, timeout + 1) if self._scheme.startswith("http") else None
        self._may_be_live = self._scheme == "tcp"
        self._count = 0

    def _read(self, numbers: range) -> TimedFrames:
        frames = ahead(self._received(numbers.start), timeout=self._timeout, is_live=lambda: self.endless)
        try:
            with closing(frames):
                yield from filter(None, frames)
        except (TimeoutError, av.ExitError):
            after = f" after {self._count} frames" if self._count else ""
            cause = f"nothing came for {self._timeout:g} s{after}; see --timeout"
            raise RunError(f"{self.name}: {cause}") from None
        except (Damage, av.FFmpegError) as error:
            raise damaged(self.name, self._count, error) from None

    def _received(self, start: int) -> Generator[TimedFrame | None, None, None]:
        """Yield the frames from `start` on, and None as a sign of life while there is none to give."""
        with ExitStack() as stack:
            stack.callback(self._check_web)  # Its failure is the cause of whatever FFmpeg makes of it.
            address, options = yield from self._input(stack)
            began = time.monotonic()
            # FFmpeg's own timeout comes later, and only ends the thread.
            decoder = Decoder(address, self.name, timeout=self._timeout + 1, **options)
            stack.callback(decoder.close)
            yield from self._converted(decoder, self._find_pace(decoder, began), start)
        if not self._count:
            raise InputError(f"{self.name}: holds no frames")

    def _input(self, stack: ExitStack) -> Generator[None, None, tuple[Any, dict[str, Any]]]:
        """Return what FFmpeg is to open, and with which options."""
        options: dict[str, Any] = {"options": OPTIONS}
        if self._web:
            file: Any = stack.enter_context(self._web.open(self._web.address))
            options["io_open"], self._may_be_live = self._web.open, not file.raw.size
        elif self._scheme in SCHEMES:
            return self._address, {"options": NETWORK_OPTIONS}
        else:
            is_stdin = self._address == "-"
            file = stack.enter_context(open(0 if is_stdin else self._address, "rb", closefd=not is_stdin))  # noqa: SIM115
        opening = file.peek()
        for mark, kind in FORMATS.items():
            if opening.lstrip().startswith(mark):
                options["format"] = kind
        if file.seekable():
            return file, options
        if not INDEX_LAST.match(opening):
            return SimpleNamespace(read=file.read1, name=file.name), options  # This waits for no full buffer.
        copy = stack.enter_context(TemporaryFile())  # noqa: SIM115
        while copy.write(file.read1(1 << 20)):
            yield None
        copy.seek(0)
        return copy, options

    def _find_pace(self, decoder: Decoder, began: float) -> Iterator[av.Packet]:
        """Find out whether a stream of no stated length is live, and return all its packets.

        A camera's MJPEG is. Any other is a file if two seconds of it come at once.
        """
        packets, opening = decoder.packets(), []
        if self._may_be_live and decoder.kind == "mpjpeg":
            self.endless = True
        elif self._may_be_live and decoder.kind != "hls" and not decoder.container.duration:
            opened, decoder.sound_from = time.monotonic(), math.inf
            for packet in packets:
                opening.append(packet)
                self.endless = time.monotonic() - opened > BURST_SECONDS
                if self.endless or len(opening) > 2 * decoder.fps:
                    break
            if self.endless and (decoder.raw or decoder.kind == "jpeg_pipe"):  # These state no true rate.
                decoder.raw, decoder.fps = True, len(opening) / (time.monotonic() - began)
        return chain(opening, packets)

    def _converted(
        self, decoder: Decoder, packets: Iterator[av.Packet], start: int
    ) -> Iterator[TimedFrame | None]:
        for number, seconds, image in decoder.pictures(math.inf if self.endless else start, packets):
            self._check_web()
            now = time.monotonic()
            if not self._count:
                scaler, conversion = VideoReformatter(), Conversion(image, decoder.stream, self.name)
                self.fps, self.pixel_aspect = self._given_fps or decoder.fps, conversion.pixel_aspect
                origin, burst_ends = now, now + (0 if decoder.kind == "mpjpeg" else BURST_SECONDS)
            elif self.endless:
                if now < burst_ends:  # These frames came together, but were sent at their own pace.
                    origin = min(origin, now - seconds)
                seconds = max(now - origin, 1e-3)
                self.fps = self._given_fps or number / seconds
            conversion.sample(image)
            self._count = number + 1
            yield TimedFrame(number, seconds, conversion.frame(image, scaler)) if number >= start else None

    def _check_web(self) -> None:
        if self._web and self._web.failure:
            raise InputError(f"{self.name}: {self._web.failure}")


class CameraSource(FrameSource):
    """The camera of this number, as OpenCV counts them."""

    fps = 30.0
    endless = True

    def __init__(self, number: int, fps: float | None) -> None:
        super().__init__(f"camera {number}", fps)
        self._number = number

    def _read(self, numbers: range) -> TimedFrames:
        # Each of OpenCV's back ends would print its own complaint. In OpenCV 4.10, the switch is in cv2.
        getattr(cv2.utils, "logging", cv2).setLogLevel(0)
        capture = cv2.VideoCapture(self._number)  # macOS asks for permission only in the main thread.
        try:
            if not capture.isOpened():
                raise InputError(f"{self.name} cannot be opened: it is absent, in use, or not permitted")
            yield from ahead(self._captured(capture), is_live=lambda: True)
        finally:
            capture.release()

    def _captured(self, capture: cv2.VideoCapture) -> TimedFrames:
        for number in count():
            ok, frame = capture.read()
            if not ok:
                raise RunError(f"{self.name} stopped after {number} frames")
            now = time.monotonic()
            if number == 0:
                began = now
            yield TimedFrame(number, now - began, cast(Frame, frame))
