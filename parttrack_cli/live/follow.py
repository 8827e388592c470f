"""Follows objects through a source in one go, and gives each frame's result as soon as it is final."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing

from parttrack_cli.errors import InputError, RunError
from parttrack_cli.geometry import Box
from parttrack_cli.live.keys import check_objects, labelled, with_boxes
from parttrack_cli.live.merge import PassBoxes, merge_span
from parttrack_cli.live.passes import Results, Trackers
from parttrack_cli.live.plan import PlannedPass, Span, plan
from parttrack_cli.live.tracked import TrackedBox, TrackedFrame, TrackedObject
from parttrack_cli.media.frames import FrameSource, Seconds, StoredSource, TimedFrame, TimedFrames, When

MANY = 4  # So many objects read so much of a picture that the decoder's thread had better convert all of it.

Watch = Callable[[Results], Results]


class Follower:
    """Reads the source forwards once, and at each key goes back over the span that ends there.

    `boxes` are those of the objects 1, 2, ... in the frame at `start`, and `keyed` the objects of a keys
    file. The other arguments are `track`'s options.
    """

    def __init__(
        self,
        source: FrameSource,
        boxes: Sequence[Box] = (),
        keyed: Sequence[TrackedObject] = (),
        labels: Sequence[str] = (),
        start: When = 0,
        end: When | None = None,
        backwards: bool = False,
    ) -> None:
        self.source, self._start, self.end, self._has_keys = source, start, end, bool(keyed)
        self._rewinds = isinstance(source, StoredSource)
        if not self._rewinds and backwards:
            raise InputError(f"--backwards needs a file or a folder; {source.name} can be read only once")
        if not self._rewinds and boxes and keyed and isinstance(start, Seconds):
            raise InputError("in a stream, --box and --keys together need --start as a frame's number")
        self._first, self._last = _frame_range(source, start, end)
        self.objects = labelled(with_boxes(keyed, boxes, self._first), labels)
        if backwards and boxes:  # The boxes stand at `start`, so going back from them means going to frame 0.
            self._first = 0
        spans = plan(self.objects, self._first, self._last, backwards, self._rewinds)
        if not spans:
            raise InputError("no object has a key box in or before the frames asked for")
        self._spans_of: dict[PlannedPass, list[Span]] = defaultdict(list)
        for span in spans:
            for planned in span.passes:
                self._spans_of[planned].append(span)
        # The spans that have begun and still lack their backward pass, each with its passes' boxes so far.
        self._unmerged: dict[Span, PassBoxes] = {span: {} for span in spans if not span.forward}
        self._waiting: dict[int, TrackedFrame] = {}  # the frames that wait for them, without pixels
        self._next = self._first  # the number of the next frame to yield

    def box_count(self) -> int | None:
        """Estimate how many boxes the passes will give, if the source's length is known."""
        length = self.source.length or 0
        counts = (planned.length or length - planned.start.frame for planned in self._spans_of)
        return sum(min(count, length) for count in counts) if length else None

    def follow(
        self, trackers: Trackers, pictures: bool = False, watch: Watch = lambda results: results
    ) -> Generator[TrackedFrame, None, None]:
        """Yield the frames in order. Before an error or Ctrl-C is raised, yield all that was tracked.

        `pictures` adds the frames without objects, and the pixels of those that did not have to wait.
        All tracking happens within generators that are first passed through `watch`.
        """
        self.source.sliced = trackers.take_slices and not pictures and len(self.objects) < MANY
        forward = [planned for planned in self._spans_of if planned.start.step > 0]
        try:
            with closing(self._read(pictures)) as frames:
                for frame, boxes in watch(trackers.run(forward, frames)):
                    self._keep(frame, boxes)
                    self._go_back(frame.number, trackers, watch)
                    final = min((span.first - 1 for span in self._unmerged), default=frame.number)
                    for result in self._release(final):
                        if pictures and result.number == frame.number:
                            result.pixels = frame.pixels
                        yield result
        except (KeyboardInterrupt, InputError, RunError):
            self._merge(list(self._unmerged))
            yield from (result for result in self._release(max(self._waiting, default=0)) if result.boxes)
            raise

    def _read(self, pictures: bool) -> TimedFrames:
        """Read forwards as far as the passes and the pictures need. A bad key is refused before the work."""
        source, key_frames = self.source, [planned.start.frame for planned in self._spans_of]
        first, last_key = min(key_frames), max(key_frames)
        lasts = [last_key, *(planned.last for planned in self._spans_of)]
        if pictures:
            first, lasts = min(first, self._first), [*lasts, self._last]
        last = None if None in lasts else max(number or 0 for number in lasts)  # None is the source's end.
        past_the_end = InputError(f"a key is in frame {last_key}, past the last frame of {source.name}")
        if isinstance(source, StoredSource):
            if self._has_keys and (source.length or 0) <= last_key and not source.frame(last_key):
                raise past_the_end
            source.check(first, last)
            frames = source.read(first, last)
        else:
            frames = source.read(first if self._has_keys else self._start, self.end)
        frame = None
        with closing(frames):
            for count, frame in enumerate(frames):
                if not count:
                    check_objects(self.objects, frame.pixels)
                yield frame
                if last is not None and frame.number >= last:
                    return
        if frame is None or not frame.reaches(self._start):
            raise InputError(f"--start {self._start} is past the last frame of {source.name}")
        if frame.number < last_key and (self._rewinds or self.end is None):
            raise past_the_end

    def _go_back(self, key_frame: int, trackers: Trackers, watch: Watch) -> None:
        """Run the backward passes that start in this frame, and merge their spans."""
        spans = [span for span in self._unmerged if span.passes[-1].start.frame == key_frame]
        if spans and isinstance(self.source, StoredSource):
            with closing(self.source.backwards(min(span.first for span in spans), key_frame)) as frames:
                for frame, boxes in watch(trackers.run([span.passes[-1] for span in spans], frames)):
                    self._keep(frame, boxes)
            self._merge(spans)

    def _keep(self, frame: TimedFrame, boxes: dict[PlannedPass, TrackedBox]) -> None:
        """Enter the final boxes in the frame's result, and keep the others until their spans are merged."""
        result = TrackedFrame(frame.number, frame.time, frame.pixels.shape[1::-1])
        has_begun = frame.reaches(self._first if self._rewinds else self._start)
        if has_begun and (self._last is None or frame.number <= self._last):
            result = self._waiting.setdefault(frame.number, result)
        for planned, seen in boxes.items():
            for span in self._spans_of[planned]:
                if span.backward:
                    self._unmerged.setdefault(span, {}).setdefault(planned.start, []).append(seen)
                else:
                    result.boxes[span.name] = seen

    def _merge(self, spans: Iterable[Span]) -> None:
        for span in spans:
            for seen in merge_span(span, self._unmerged.pop(span)):
                if seen.frame in self._waiting:
                    self._waiting[seen.frame].boxes[span.name] = seen

    def _release(self, last: int) -> Iterator[TrackedFrame]:
        """Yield the waiting frames up to this one."""
        while self._next <= last:
            self._next += 1
            if result := self._waiting.pop(self._next - 1, None):
                yield result


def _frame_range(source: FrameSource, start: When, end: When | None) -> tuple[int, int | None]:
    """Return the numbers of the first and last frame. A stream cannot tell them for times in advance."""
    first, last = start, end
    if isinstance(source, StoredSource):
        first, last = source.first_from(start), None if end is None else source.last_until(end)
    if last is not None and type(last) is type(first) and last < first:
        raise InputError(f"--end {end} is before --start {start}")
    return 0 if isinstance(first, Seconds) else first, None if isinstance(last, Seconds) else last
