"""Finds a frame by its exact number, from one pass over the packets, without decoding those before it."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from itertools import chain
from typing import NamedTuple

import av
from av.video.frame import PictureType

from parttrack_cli.media.decoding import NO_PICTURE, Decoder, Picture
from parttrack_cli.media.demuxing import Damage

TRIES = 4  # Decoding begins at the start of the file if this many key frames will not do.


class Index(NamedTuple):
    """The sorted time stamps of all frames of a video, and those of its key frames."""

    stamps: list[int]
    keys: list[int]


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
