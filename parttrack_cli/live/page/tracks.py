"""Keeps the tracks up to date with the keys, by having the worker run only the passes that are lacking."""

import multiprocessing
import threading
from contextlib import ExitStack, suppress
from itertools import chain
from multiprocessing.process import BaseProcess

from parttrack_cli.errors import RunError
from parttrack_cli.live.keys import Name
from parttrack_cli.live.launcher import Launcher
from parttrack_cli.live.merge import merge_span
from parttrack_cli.live.page.worker import work
from parttrack_cli.live.plan import PassStart, Span
from parttrack_cli.live.tracked import TrackedBox
from parttrack_cli.media.frames import StoredSource


class Tracks:
    """Each span must have a last frame. A tracker that cannot be loaded is refused at once."""

    def __init__(self, stack: ExitStack, source: StoredSource, launcher: Launcher) -> None:
        self.spans: list[Span] = []
        self.failures: dict[PassStart, str] = {}  # of passes that have stopped, until the next edit
        self._stack, self._arguments = stack, (source, launcher)
        self._cache: dict[PassStart, list[TrackedBox]] = {}
        self._merged: dict[Span, tuple[list[int], list[TrackedBox]]] = {}  # with the passes' lengths then
        self._start_worker()

    def follow(self, spans: list[Span]) -> None:
        if not self._listener.is_alive():
            self._start_worker()
        starts = {planned.start for span in spans for planned in span.passes}
        self._cache = {start: self._cache.get(start, []) for start in starts}
        self._merged = {span: self._merged[span] for span in spans if span in self._merged}
        self.spans, self.failures = spans, {}
        self._worker.send(self.lacking())

    def lacking(self) -> dict[PassStart, int]:
        """Give the last frame of each pass that is under way. Where two have one start, the longer counts."""
        lasts: dict[PassStart, int] = {}
        for start, last in chain.from_iterable(span.passes for span in self.spans):
            reach = lasts.get(start, start.frame + start.step * (len(self._cache.get(start, [])) - 1))
            if last is not None and start.step * (last - reach) > 0 and start not in self.failures:
                lasts[start] = last
        return lasts

    def between(self, first: float, last: float) -> dict[Name, list[TrackedBox]]:
        """Give each object's sightings in these frames, as far as they have come."""
        tracks: dict[Name, list[TrackedBox]] = {}
        for span in [span for span in self.spans if span.first <= last and (span.last or 0) >= first]:
            lengths = [len(self._cache.get(planned.start, [])) for planned in span.passes]
            if (merged := self._merged.get(span)) is None or merged[0] != lengths:
                merged = self._merged[span] = lengths, merge_span(span, self._cache)
            tracks.setdefault(span.name, []).extend(seen for seen in merged[1] if first <= seen.frame <= last)
        return tracks

    def _start_worker(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._worker, page = context.Pipe()
        process = context.Process(target=work, args=(page, *self._arguments))
        with page:
            process.start()
        self._stack.callback(_stop, process)
        try:
            error = self._worker.recv()
        except EOFError:
            error = RunError("the tracker crashed while it was loading")
        if error:
            raise error
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                start, answer = self._worker.recv()
                sightings = self._cache.get(start, [])
                if isinstance(answer, str):
                    self.failures |= {start: answer} if start in self.lacking() else {}
                elif (index := abs(answer.frame - start.frame)) <= len(sightings):
                    sightings[index : index + 1] = [answer]  # a pass that is lengthened begins again
        self.failures |= dict.fromkeys(self.lacking(), "the tracker crashed; the next edit starts it again")


def _stop(process: BaseProcess) -> None:
    process.terminate()
    process.join(2)
    process.kill()
