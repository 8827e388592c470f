"""Follows objects through a source in one go, and gives each frame's result as soon as it is final."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field

from parttrack_cli.errors import InputError, RunError
from parttrack_cli.geometry import Box
from parttrack_cli.live.keys import TrackedObject, check_objects, labelled, with_boxes
from parttrack_cli.live.merge import merge_span
from parttrack_cli.live.passes import CROWD, Result, Results, Trackers, run_passes
from parttrack_cli.live.plan import PassStart, PlannedPass, Span, plan
from parttrack_cli.live.tracked import TrackedBox, TrackedFrame
from parttrack_cli.media.frames import FrameSource, Seconds, StoredSource, TimedFrame, TimedFrames, When

Watch = Callable[[Results], Iterator[Result]]


@dataclass(frozen=True)
class Request:
    """What to follow, and in which frames."""

    boxes: list[Box] = field(default_factory=list)  # of objects 1, 2, ... in the frame at `start`
    keyed: list[TrackedObject] = field(default_factory=list)
    labels: tuple[str, ...] = ()
    start: When = 0
    end: When | None = None
    backwards: bool = False  # also track from each object's first key to the start
    pictures: bool = False  # give a step for every frame, with its pixels where they are at hand


class Follower:
    """Plans a request, and runs it. Steps between two keys wait, without pixels, for the backward pass."""

    def __init__(self, source: FrameSource, request: Request) -> None:
        self.source, self._request = source, request
        start, self._last = _frame_range(source, request)
        self.objects = labelled(with_boxes(request.keyed, request.boxes, start), request.labels)
        # Given boxes stand at the start, so going back from them means going to frame 0.
        self._first = 0 if request.backwards and request.boxes else start
        rewinds = isinstance(source, StoredSource)
        spans = plan(self.objects, self._first, self._last, request.backwards, rewinds)
        if not spans:
            raise InputError("no object has a key box in or before the frames asked for")
        self._spans_of: dict[PlannedPass, list[Span]] = defaultdict(list)
        for span in spans:
            for planned in span.passes:
                self._spans_of[planned].append(span)
        self._last_key = max(planned.start.frame for planned in self._spans_of)
        # These spans wait for a backward pass. Each has the sightings of its passes so far.
        self._open: dict[Span, dict[PassStart, list[TrackedBox]]] = {
            span: {} for span in spans if not span.forward
        }
        self._waiting: dict[int, TrackedFrame] = {}
        self._next = self._first  # the number of the next step to give

    @property
    def is_endless(self) -> bool:
        """Whether Ctrl-C is the only way to end."""
        return self.source.endless and self._request.end is None

    @property
    def work(self) -> int | None:
        """About how many boxes the passes will give, if the source's length is known."""
        length = self.source.length or 0
        counts = (planned.length or length - planned.start.frame for planned in self._spans_of)
        return sum(min(count, length) for count in counts) if length else None

    def steps(self, trackers: Trackers, watch: Watch = iter) -> Generator[TrackedFrame, None, None]:
        """Yield the steps in order. Before an error or Ctrl-C is raised, yield all that was tracked.

        All tracking happens within generators that are first passed through `watch`.
        """
        # A crowd reads so much of a picture that the decoder's thread had better convert all of it.
        needs_whole = self._request.pictures or len(self.objects) >= CROWD
        self.source.sliced = trackers.take_slices and not needs_whole
        try:
            yield from self._track(trackers, watch)
        except (KeyboardInterrupt, InputError, RunError):
            self._settle(list(self._open))
            yield from (step for step in self._release(max(self._waiting, default=0)) if step.boxes)
            raise

    def _track(self, trackers: Trackers, watch: Watch) -> Iterator[TrackedFrame]:
        forward = [planned for planned in self._spans_of if planned.start.step > 0]
        with closing(self._frames()) as frames:
            for frame, sightings in watch(trackers.run(forward, frames)):
                self._note(frame, sightings)
                if due := [span for span in self._open if span.passes[-1].start.frame == frame.number]:
                    assert isinstance(self.source, StoredSource)
                    backward = [span.passes[-1] for span in due]
                    for result in watch(run_passes(self.source, trackers, backward)):
                        self._note(*result)
                    self._settle(due)
                for step in self._release(min((span.first - 1 for span in self._open), default=frame.number)):
                    if self._request.pictures and step.number == frame.number:
                        step.pixels = frame.pixels
                    yield step

    def _frames(self) -> TimedFrames:
        """Read forwards as far as the passes and the pictures need. A bad key is refused before the work."""
        source, request = self.source, self._request
        begins = [planned.start.frame for planned in self._spans_of]
        ends = [self._last_key, *(planned.last for planned in self._spans_of)]
        if request.pictures:
            begins.append(self._first)
            ends.append(self._last)
        reach = None if None in ends else max(end or 0 for end in ends)
        if isinstance(source, StoredSource):
            if request.keyed and (source.length or 0) <= self._last_key and not source.frame(self._last_key):
                raise self._past_the_end()
            source.check(min(begins), reach)
            frames = source.read(min(begins), reach)
        else:
            frames = source.read(min(begins) if request.keyed else request.start, request.end)
        frame = None
        with closing(frames):
            for count, frame in enumerate(frames):
                if not count:
                    check_objects(self.objects, frame.pixels)
                yield frame
                if reach is not None and frame.number >= reach:
                    return
        ends_early = request.end is not None and not isinstance(source, StoredSource)
        if frame is None or not frame.reaches(request.start):
            raise InputError(f"--start {request.start} is past the last frame of {source.name}")
        if frame.number < self._last_key and not ends_early:
            raise self._past_the_end()

    def _note(self, frame: TimedFrame, sightings: dict[PlannedPass, TrackedBox]) -> None:
        """Enter final sightings in the frame's step, and keep the others with their spans."""
        step = TrackedFrame(frame.number, frame.time, frame.pixels.shape[1::-1])
        begins = self._first if isinstance(self.source, StoredSource) else self._request.start
        if frame.reaches(begins) and (self._last is None or frame.number <= self._last):
            step = self._waiting.setdefault(frame.number, step)
        for planned, sighting in sightings.items():
            for span in self._spans_of[planned]:
                if span.backward:
                    self._open.setdefault(span, {}).setdefault(planned.start, []).append(sighting)
                else:
                    step.boxes[span.name] = sighting

    def _settle(self, spans: list[Span]) -> None:
        for span in spans:
            for sighting in merge_span(span, self._open.pop(span)):
                if sighting.frame in self._waiting:
                    self._waiting[sighting.frame].boxes[span.name] = sighting

    def _release(self, last: int) -> Iterator[TrackedFrame]:
        """Yield the waiting steps up to this frame."""
        while self._next <= last:
            self._next += 1
            if step := self._waiting.pop(self._next - 1, None):
                yield step

    def _past_the_end(self) -> InputError:
        return InputError(f"a key is in frame {self._last_key}, past the last frame of {self.source.name}")


def _frame_range(source: FrameSource, request: Request) -> tuple[int, int | None]:
    """Return the numbers of the first and last frame. A stream cannot tell them for times in advance."""
    start, end = request.start, request.end
    if isinstance(source, StoredSource):
        start, end = source.first_from(start), None if end is None else source.last_until(end)
    elif request.backwards:
        raise InputError(f"--backwards needs a file or a folder; {source.name} can be read only once")
    elif request.boxes and request.keyed and isinstance(start, Seconds):
        raise InputError("in a stream, --box and --keys together need --start as a frame's number")
    if type(end) is type(start) and end is not None and end < start:
        raise InputError(f"--end {request.end} is before --start {request.start}")
    return 0 if isinstance(start, Seconds) else start, None if isinstance(end, Seconds) else end
