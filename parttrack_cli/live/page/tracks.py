"""Keeps the tracks up to date with the keys, by running only the passes that are lacking."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from copy import copy
from itertools import chain

from parttrack_cli.errors import InputError, RunError
from parttrack_cli.live.merge import merge_span
from parttrack_cli.live.page.pictures import BACKGROUND_THREADS
from parttrack_cli.live.passes import Results, Trackers
from parttrack_cli.live.plan import PassStart, PlannedPass, Span
from parttrack_cli.live.tracked import Name, TrackedBox
from parttrack_cli.media.frames import StoredSource, TimedFrame

BLOCK_BYTES = 48 << 20  # A backward pass holds less than under `track`, as the pictures need memory too.
TURN = 100  # The fewest frames that are tracked in one direction before the other has its turn.


class Edited(Exception):
    """The plan has changed, so work on the old one is given up."""


class Tracks:
    """One thread runs `track`, while others call the rest. Each span must have a last frame.

    `wait` returns when nothing more urgent needs the cores.
    """

    def __init__(self, source: StoredSource, trackers: Trackers, wait: Callable[[], None]) -> None:
        self.spans: list[Span] = []
        self.failures: dict[PassStart, str] = {}  # Why passes have stopped. The next edit tries them again.
        self._source, self._trackers, self._wait = copy(source), trackers, wait
        self._source.before_packet, self._source.block_bytes = self.give_way, BLOCK_BYTES
        self._source.idle_decoders, self._source.threads = [], BACKGROUND_THREADS
        self._in_hand = self.spans  # This is the plan that is being worked on.
        self._tracked: dict[PassStart, list[TrackedBox]] = {}  # The passes of the newest edit come first.
        self._merged: dict[Span, tuple[list[int], list[TrackedBox]]] = {}  # With the passes' lengths then.
        self._under_way: dict[PassStart, tuple[int, Results]] = {}  # Each has the frame that it needs next.
        self._frame: TimedFrame | None = None  # The passes under way take their next frame from here.

    def follow(self, spans: list[Span]) -> None:
        """Take up a new plan, and keep what has been tracked from the keys that are still in it."""
        starts = {planned.start for span in spans for planned in span.passes}
        kept = {start: boxes for start, boxes in self._tracked.items() if start in starts}
        new = sorted(starts - kept.keys(), key=lambda start: start.step * start.frame)
        self._tracked = {start: [] for start in new} | kept
        self._merged = {span: self._merged[span] for span in spans if span in self._merged}
        self.spans, self.failures = spans, {}

    def lacking(self) -> dict[PassStart, int]:
        """Give the last frame of each unfinished pass. Where two have one start, the longer counts."""
        tracked, lasts = self._tracked, dict[PassStart, int]()
        for start, last in chain.from_iterable(span.passes for span in self.spans):
            reach = lasts.get(start, start.frame + start.step * (len(tracked.get(start, [])) - 1))
            if last is not None and start.step * (last - reach) > 0 and start not in self.failures:
                lasts[start] = last
        return {start: lasts[start] for start in tracked if start in lasts}

    def between(self, first: float, last: float) -> dict[Name, list[TrackedBox]]:
        """Give each object's boxes in these frames, as far as they have come."""
        tracks: dict[Name, list[TrackedBox]] = {}
        for span in [span for span in self.spans if span.first <= last and (span.last or 0) >= first]:
            lengths = [len(self._tracked.get(planned.start, [])) for planned in span.passes]
            merged = self._merged.get(span)
            if merged is None or merged[0] != lengths:
                merged = self._merged[span] = lengths, merge_span(span, self._tracked)
            tracks.setdefault(span.name, []).extend(seen for seen in merged[1] if first <= seen.frame <= last)
        return tracks

    def track(self) -> Iterator[None]:
        """Track whatever is lacking, without end. Yield after each frame, and often while idle."""
        while True:
            self._in_hand, lacking = self.spans, self.lacking()
            for start in list(self._under_way):
                # An edit has removed the pass, or an undo has brought it back without its boxes.
                done = abs(self._next_frame(start) - start.frame)
                if start not in lacking or done > len(self._tracked.get(start, [])):
                    del self._under_way[start]
            with suppress(Edited):
                for step in (1, -1):
                    if lasts := {start: last for start, last in lacking.items() if start.step == step}:
                        yield from self._take_turn(lasts)
            if not lacking:
                time.sleep(0.02)
                yield

    def give_way(self) -> None:
        """Wait until tracking may run. Raise Edited if the plan has changed since its turn began."""
        self._wait()
        if self.spans is not self._in_hand:
            raise Edited

    def _take_turn(self, lasts: dict[PassStart, int]) -> Iterator[None]:
        """Go on with the first of these passes, and with any others that it meets."""
        leader = next(iter(lasts))
        first, last = self._next_frame(leader), lasts[leader]
        frames = self._source.read(first, last) if leader.step > 0 else self._source.backwards(last, first)
        try:
            with closing(frames):
                # Each turn begins with a seek, so turns grow with the pass.
                for _ in range(max(TURN, abs(first - leader.frame))):
                    self.give_way()
                    self._frame = frame = next(frames)
                    for start in [start for start in lasts if self._next_frame(start) == frame.number]:
                        if not self._advance(start, lasts[start]):
                            del lasts[start], self._under_way[start]
                    yield
                    if leader not in lasts:
                        return
        except (InputError, StopIteration) as error:
            self._fail(leader, str(error) or f"frame {self._next_frame(leader)} cannot be read")

    def _next_frame(self, start: PassStart) -> int:
        return self._under_way[start][0] if start in self._under_way else start.frame

    def _advance(self, start: PassStart, last: int) -> bool:
        """Track one frame of a pass, and tell whether it goes on."""
        if start not in self._under_way:
            # The pass gets no end of its own, since a later edit may lengthen it.
            planned = PlannedPass(start, last if last == start.frame else None)
            results = self._trackers.run([planned], iter(lambda: self._frame, None))
            self._under_way[start] = start.frame, results
        frame, results = self._under_way[start]
        self._under_way[start] = frame + start.step, results
        try:
            (box,) = next(results)[1].values()
        except (InputError, RunError) as error:
            self._fail(start, str(error))
            return False
        # A finished pass that is lengthened begins again, while its earlier boxes stay in view.
        boxes, index = self._tracked.get(start, []), abs(frame - start.frame)
        if index <= len(boxes):
            boxes[index : index + 1] = [box]
        return frame != last

    def _fail(self, start: PassStart, cause: str) -> None:
        if start in self.lacking():
            self.failures = self.failures | {start: cause}
