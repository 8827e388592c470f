"""The frames of a video file, upright and with their true times."""

import hashlib
import json
import math
import sys
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from itertools import islice, takewhile
from pathlib import Path
from typing import Any, NamedTuple, cast

import av
from av.video.reformatter import VideoReformatter

from parttrack_cli import files, fingerprints
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Frame
from parttrack_cli.media.conversion import Conversion, LazyFrame
from parttrack_cli.media.decoding import Decoder, Picture
from parttrack_cli.media.demuxing import Damage, damaged
from parttrack_cli.media.depth import spread
from parttrack_cli.media.frames import StoredSource, TimedFrame, TimedFrames, in_reverse
from parttrack_cli.media.seeking import Index, pictures_from, survey

OPENING = 300  # Of so many first frames, every tenth is sampled for the levels of a dim video.


class _Header(NamedTuple):
    fps: float
    length: int  # good for a progress bar only, since healthy files misstate it
    tick: float  # seconds
    conversion: Conversion


class VideoFrames(StoredSource):
    """A video file, whose frames are numbered in the order in which a player shows them.

    Each reading opens a decoder of its own. If `threaded`, several threads decode large pictures.
    """

    def __init__(self, path: str | Path, fps: float | None = None, threaded: bool = False) -> None:
        super().__init__(str(path), fps)
        self._path, self._threaded = Path(path).absolute(), threaded
        files.protect([self._path])

    @cached_property
    def fps(self) -> float:  # type: ignore[override]
        return self._header.fps

    @cached_property
    def length(self) -> int | None:  # type: ignore[override]
        return self._header.length or None

    @cached_property
    def pixel_aspect(self) -> float:  # type: ignore[override]
        return self._header.conversion.pixel_aspect

    def __len__(self) -> int:
        return len(self._own_times)

    def times(self) -> list[float]:
        return super().times() if self._given_fps else self._own_times

    def fingerprint(self) -> str:
        def compute() -> str:
            with self._path.open("rb") as file:
                return files.digest(hashlib.file_digest(file, "sha256").digest())

        return fingerprints.remembered("video", [self._path], compute)

    def _frames(self, numbers: range) -> TimedFrames:
        scaler, conversion = VideoReformatter(), self._header.conversion
        if numbers.step > 0:
            pictures: Iterator[Picture] = self._pictures(numbers.start)
        else:
            pictures = in_reverse(self._pictures, numbers.stop + 1, numbers.start, conversion.picture_bytes)
        # One picture keeps all of its decoder's memory, so none of a block may outlive the block.
        for number, time, image in islice(pictures, len(numbers[: sys.maxsize])):
            if self.sliced and numbers.step > 0 and conversion.keeps(image) and LazyFrame.suits(image):
                yield TimedFrame(number, time, cast(Frame, LazyFrame(image)))
            else:
                yield TimedFrame(number, time, conversion.frame(image, scaler))
            del image

    def _pictures(self, start: int) -> Iterator[Picture]:
        if start and self._index:
            yield from pictures_from(start, self._index, partial(self._decoder, self._threaded))
        else:
            with self._decoder(self._threaded) as decoder:
                yield from (picture for picture in decoder.pictures(start) if picture.number >= start)

    def _count_before(self, seconds: float) -> int:
        if self._given_fps or seconds <= 0:
            return super()._count_before(seconds)
        if self._index:
            return bisect_left(self._own_times, seconds)
        return sum(1 for _ in takewhile(lambda time: time < seconds, self._decoded_times()))

    @cached_property
    def _header(self) -> _Header:
        with self._decoder() as decoder:
            pictures = decoder.pictures(sound_from=math.inf)
            if (first := next(pictures, None)) is None:
                raise InputError(f"{self.name}: holds no frames, or only damaged ones")
            seconds = (decoder.container.duration or 0) / av.time_base
            length = decoder.stream.frames or round(seconds * decoder.fps)
            conversion = Conversion(first.image, decoder.stream, self.name)
            samples = _samples(decoder, pictures, length)
            with suppress(Damage, av.FFmpegError):  # A reading reports it in its turn.
                while not conversion.settled and (image := next(samples, None)):
                    conversion.sample(image)
            return _Header(decoder.fps, length, decoder.tick, conversion)

    @cached_property
    def _index(self) -> Index | None:
        def compute() -> Index | None:
            with self._decoder() as decoder:
                return survey(decoder) if decoder.stamped else None

        found = self._remembered("time stamps", compute)
        return found and Index(*found)

    @cached_property
    def _own_times(self) -> list[float]:
        tick = self._header.tick
        if self._index:
            return [(stamp - self._index.stamps[0]) * tick for stamp in self._index.stamps]
        return self._remembered("times", lambda: list(self._decoded_times()))

    def _decoded_times(self) -> Iterator[float]:
        with self._decoder(self._threaded) as decoder, suppress(Damage):
            yield from (picture.time for picture in decoder.pictures(sound_from=math.inf))

    def _remembered(self, topic: str, compute: Callable[[], Any]) -> Any:
        """Keep what a pass over the whole file has found for later commands, until the file is touched."""
        topic = f"{topic}, by PyAV {av.__version__}"
        return json.loads(fingerprints.remembered(topic, [self._path], lambda: json.dumps(compute())))

    @contextmanager
    def _decoder(self, threaded: bool = False, may_be_used: bool = False) -> Iterator[Decoder]:
        idle = self.idle_decoders if may_be_used else None
        try:
            decoder = (idle or []).pop()
        except IndexError:
            decoder = Decoder(f"file:{self._path}", self.name, threaded)
        decoder.before_packet = self.before_packet
        try:
            yield decoder
        except (Damage, av.FFmpegError) as error:
            idle = None
            raise damaged(self.name, decoder.number, error) from None
        finally:
            if idle is None:
                decoder.close()
            else:
                idle.append(decoder)


def _samples(decoder: Decoder, rest: Iterator[Picture], length: int) -> Iterator[av.VideoFrame]:
    """Yield pictures from all through a video. `rest` begins with its second."""
    yield from (picture.image for picture in islice(rest, 0, OPENING - 1, 10))
    for number in spread(length) if length > OPENING else ():
        stamp = (decoder.stream.start_time or 0) + int(number / decoder.fps / decoder.tick)
        decoder.container.seek(stamp, stream=decoder.stream)
        yield from islice(decoder.container.decode(decoder.stream), 1)
