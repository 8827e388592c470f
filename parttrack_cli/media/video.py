"""The frames of a video file. One pass over its packets lets any of them be found by its exact number."""

import hashlib
import json
import math
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property, partial
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import Any, NamedTuple, cast

import av
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from parttrack_cli import files, fingerprints
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Frame
from parttrack_cli.media.conversion import Conversion, LazyFrame
from parttrack_cli.media.decoding import NO_PICTURE, Decoder, Picture
from parttrack_cli.media.demuxing import Damage, damaged
from parttrack_cli.media.depth import spread
from parttrack_cli.media.frames import StoredSource, TimedFrame, TimedFrames, in_reverse

OPENING = 300  # Of so many first frames, every tenth is sampled for the levels of a dim video.
TRIES = 4  # Decoding begins at the start of the file if this many key frames will not do.


class Index(NamedTuple):
    """The sorted time stamps of all frames of a video, and those of its key frames."""

    stamps: list[int]
    keys: list[int]


class _Header(NamedTuple):
    fps: float
    length: int  # good for a progress bar only, since healthy files misstate it
    tick: float  # seconds
    conversion: Conversion


class VideoFrames(StoredSource):
    """A video file, whose frames are numbered as a player shows them. Each reading has its own decoder."""

    def __init__(self, path: str | Path, fps: float | None = None, threads: int = 1) -> None:
        super().__init__(str(path), fps)
        self._path, self.threads = Path(path).absolute(), threads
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
            block = math.ceil(self.block_bytes / conversion.picture_bytes)
            pictures = in_reverse(self._pictures, numbers.stop + 1, numbers.start, block)
        # One picture keeps all of its decoder's memory, so none of a block may outlive the block.
        for number, time, image in islice(pictures, len(numbers[: sys.maxsize])):
            if self.sliced and numbers.step > 0 and conversion.can_wait(image):
                yield TimedFrame(number, time, cast(Frame, LazyFrame(image)))
            else:
                yield TimedFrame(number, time, conversion.frame(image, scaler))
            del image

    def _pictures(self, start: int) -> Iterator[Picture]:
        if start and self._index:
            yield from pictures_from(start, self._index, partial(self._decoder, self.threads))
        else:
            with self._decoder(self.threads) as decoder:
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
        with self._decoder(self.threads) as decoder, suppress(Damage):
            yield from (picture.time for picture in decoder.pictures(sound_from=math.inf))

    def _remembered(self, topic: str, compute: Callable[[], Any]) -> Any:
        """Keep what a pass over the whole file has found for later commands, until the file is touched."""
        topic = f"{topic}, by PyAV {av.__version__}"
        return json.loads(fingerprints.remembered(topic, [self._path], lambda: json.dumps(compute())))

    @contextmanager
    def _decoder(self, threads: int = 1, may_be_used: bool = False) -> Iterator[Decoder]:
        if threads > 1 and not may_be_used and self.idle_decoders:
            self.idle_decoders.pop().close()  # The new one takes over its memory.
        idle = self.idle_decoders if may_be_used else None
        decoder = idle.pop() if idle else Decoder(f"file:{self._path}", self.name, threads)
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


def survey(decoder: Decoder) -> Index | None:
    """Read all packets of a newly opened video. Return None if only decoding can number its frames."""
    decoder.sound_from = math.inf  # A reading reports damage in its turn.
    stamps, keys = [], []

    def noted() -> Iterator[av.Packet]:
        with suppress(Damage, av.InvalidDataError):
            for packet in decoder.packets():
                if packet.pts is not None and not packet.is_discard:
                    stamps.append(packet.pts)
                    keys.extend([packet.pts] if packet.is_keyframe else [])
                yield packet

    packets = noted()
    first = next(decoder.images(packets), None)  # Those that are to be shown before it cannot be decoded.
    for _ in packets:
        pass
    if decoder.kind == "avi":  # Its own index also lists the frames after a loss, with their true places.
        stamps = [entry.timestamp for entry in decoder.stream.index_entries]
        keys = [entry.timestamp for entry in decoder.stream.index_entries if entry.is_keyframe]
    if first is None or first.pts is None or not decoder.countable or len(set(stamps)) < len(stamps):
        return None
    return Index(sorted(stamp for stamp in stamps if stamp >= first.pts), sorted(keys))


def pictures_from(
    start: int, index: Index, opened: Callable[[bool], AbstractContextManager[Decoder]]
) -> Iterator[Picture]:
    """Yield the very pictures that a reading from the beginning gives, from number `start` on.

    `opened` gives a decoder. Its argument says that a used one will do.
    """
    # Past the end, the last frame shows whether the file is whole.
    number = min(start, len(index.stamps) - 1)
    wanted = index.stamps[number]
    nearest = bisect_right(index.keys, wanted) - 1
    for key in [*range(nearest, max(nearest - TRIES, 0), -1), 0]:
        with opened(key > 0) as decoder:
            decoder.number, decoder.sound_from = number, wanted
            images = _enter(decoder, index.keys, key) if key else decoder.images(decoder.packets())
            if images is None:
                continue
            for image in images:
                if image.pts is not None and image.pts >= wanted:
                    if number == len(index.stamps) or image.pts != index.stamps[number]:
                        raise Damage(NO_PICTURE)
                    if number >= start:
                        yield Picture(number, (image.pts - index.stamps[0]) * decoder.tick, image)
                    decoder.number = number = number + 1
            return


def _enter(decoder: Decoder, keys: list[int], key: int) -> Iterator[av.VideoFrame] | None:
    """Decode from a key frame on. Return None if the wanted frame would not be exact."""
    if not (decoder.seek(keys[key], keys[key]) or decoder.seek(keys[key - 1], keys[key])):
        return None
    images = decoder.images(decoder.packets())
    first = next((image for image in images if (image.pts or 0) >= keys[key]), None)
    if first is None or first.pts is None:
        return None
    if first.pts == keys[key]:
        is_exact = first.pict_type == PictureType.I
    else:
        # With intra refresh, a key frame only begins a sweep that renews the picture, and H.264 gives
        # nothing until that is over. FFmpeg may miss the first step, so one more sweep must follow.
        is_exact = decoder.codec.name == "h264" and decoder.sound_from - first.pts > keys[key] - keys[key - 1]
    return chain([first], images) if is_exact else None
