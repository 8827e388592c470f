"""Works out from the keys which frames must be tracked, from which key and in which direction."""

import math
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from parttrack_cli.geometry import Box
from parttrack_cli.live.tracked import Name, TrackedObject


class PassStart(NamedTuple):
    """The key from which a pass sets out. Its boxes depend on nothing else, so they can be cached by this."""

    frame: int
    box: Box
    step: int  # 1 forwards, -1 backwards


class PlannedPass(NamedTuple):
    """One run of a tracker, from a key to the frame `last`, or to the source's end if that is None."""

    start: PassStart
    last: int | None

    @property
    def length(self) -> int | None:
        """The number of frames, with the key's own."""
        return None if self.last is None else abs(self.last - self.start.frame) + 1

    def is_over(self, frame: int) -> bool:
        """Tell whether this frame lies beyond the last, in the direction of the pass."""
        return self.last is not None and self.start.step * (frame - self.last) > 0


class Span(NamedTuple):
    """The frames of one object from a key until just before its next, and the passes that cover them.

    Between two key boxes, each pass runs on to the other key's frame, to show whether it arrives there.
    """

    name: Name
    first: int
    last: int | None  # None for the source's end
    forward: PlannedPass | None
    backward: PlannedPass | None

    @property
    def passes(self) -> list[PlannedPass]:
        return [planned for planned in (self.forward, self.backward) if planned]


def plan(
    objects: Iterable[TrackedObject],
    first: int = 0,
    last: int | None = None,
    backwards: bool = False,
    rewinds: bool = True,
) -> list[Span]:
    """List the spans that reach into the frames from `first` to `last`.

    A part of a video gets the same boxes as the whole, so passes may run beyond these frames.
    `backwards` adds a span from `first` to each object's first key. `rewinds` is false for a source that
    can be read only once, and leaves out the backward passes between keys.
    """
    spans: list[Span] = []
    for tracked in objects:
        frame = min(tracked.keys, default=first)
        if backwards and frame > first and (box := tracked.keys[frame]):
            backward = PlannedPass(PassStart(frame, box, -1), first)
            spans.append(Span(tracked.name, first, frame - 1, None, backward))
        spans += _spans_from_keys(tracked, last, rewinds)
    end = math.inf if last is None else last
    return [span for span in spans if span.first <= end and (span.last is None or span.last >= first)]


def _spans_from_keys(tracked: TrackedObject, end: int | None, rewinds: bool) -> Iterator[Span]:
    """Yield a span for each key box. It stops before the next key, or at `end` if that comes first."""
    frames = sorted(tracked.keys)
    for frame, next_frame in zip_longest(frames, frames[1:]):
        box, next_box = tracked.keys[frame], tracked.keys.get(next_frame)
        if not box:
            continue
        last = end
        if next_frame is not None and (end is None or next_frame <= end):
            last = next_frame - 1
        start = PassStart(frame, box, 1)
        if next_box and rewinds and last != frame:
            backward = PlannedPass(PassStart(next_frame, next_box, -1), frame)
            yield Span(tracked.name, frame, last, PlannedPass(start, next_frame), backward)
        else:
            yield Span(tracked.name, frame, last, PlannedPass(start, last), None)
