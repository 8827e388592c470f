"""A pipe or a network stream as a source."""

import math
import re
from collections.abc import Generator
from contextlib import closing

import av
from av.video.reformatter import VideoReformatter

from parttrack_cli.errors import InputError, RunError
from parttrack_cli.media.conversion import Conversion
from parttrack_cli.media.decoding import Decoder
from parttrack_cli.media.demuxing import Damage, damaged
from parttrack_cli.media.sources.base import FrameSource, TimedFrame, TimedFrames, When
from parttrack_cli.media.threads import ahead

REAL_TIME = ("rtsp", "rtsps", "rtmp", "rtmps", "rtp", "udp", "srt")  # where some loss is usual
SCHEMES = ("http", "https", "tcp", *REAL_TIME)
# A playlist on a server must not name the user's files.
NETWORK = {
    "protocol_whitelist": ",".join([*SCHEMES, "tls", "crypto", "httpproxy"]),
    "rtsp_flags": "prefer_tcp",
}
PROBING = {"analyzeduration": "500000"}  # microseconds; FFmpeg's own 5 s would hold back the first frame
STREAMABLE = "; an MP4 can be streamed only if its index comes first (ffmpeg -movflags faststart)"
SECRETS = re.compile(r"(?<=://)[^/]*@|\?.*")  # a password, or a query that may hold a token


class StreamSource(FrameSource):
    """`address` is an FFmpeg URL. Reading fails if no frame comes for `timeout` seconds."""

    def __init__(self, address: str, name: str, fps: float | None, timeout: float) -> None:
        super().__init__(SECRETS.sub("", name), fps)
        self._address, self._timeout = address, timeout
        scheme = address.partition(":")[0]
        self._options = PROBING | NETWORK if scheme in SCHEMES else PROBING
        self.endless = scheme in REAL_TIME
        self._count = 0

    def _read(self, start: int, end: When | None) -> TimedFrames:
        try:
            with closing(ahead(self._frames(start), timeout=self._timeout)) as frames:
                yield from filter(None, frames)
        except (TimeoutError, av.ExitError):
            after = f" after {self._count} frames" if self._count else ""
            cause = f"nothing came for {self._timeout:g} s{after}; see --timeout"
            raise RunError(f"{self.name}: {cause}") from None
        except (Damage, av.FFmpegError) as error:
            hint = "" if self._count else STREAMABLE
            raise InputError(damaged(self.name, self._count, error) + hint) from None

    def _frames(self, start: int) -> Generator[TimedFrame | None, None, None]:
        """None for each frame before `start`, as a sign of life."""
        # FFmpeg's own timeout comes later, and only ends the thread.
        decoder = Decoder(self._address, self.name, options=self._options, timeout=self._timeout + 1)
        with closing(decoder):
            scaler, conversion = VideoReformatter(), None
            for number, time, image in decoder.pictures(sound_from=math.inf if self.endless else start):
                if conversion is None:
                    conversion = Conversion.of(image, self.name)
                    self.fps = self._given_fps or decoder.fps
                    self.pixel_aspect = decoder.pixel_aspect(conversion.turned)
                conversion.sample(image)
                self._count = number + 1
                yield TimedFrame(number, time, conversion.frame(image, scaler)) if number >= start else None
            if not self._count:
                raise InputError(f"{self.name}: holds no frames{STREAMABLE}")
