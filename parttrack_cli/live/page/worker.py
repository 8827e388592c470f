"""The process that tracks for the page. It has a low priority, so that stepping stays quick."""

import ctypes
import os
import platform
import signal
from contextlib import closing, suppress
from itertools import cycle
from multiprocessing.connection import Connection

from parttrack_cli.errors import InputError, RunError
from parttrack_cli.live.launcher import Launcher
from parttrack_cli.live.passes import Results, Trackers
from parttrack_cli.live.plan import PassStart, PlannedPass
from parttrack_cli.live.tracked import TrackedBox
from parttrack_cli.media.frames import StoredSource, TimedFrame

M_ARENA_MAX = -8  # from malloc.h
TURN = 100  # the fewest frames for which one direction keeps its turn


def share_one_heap() -> None:
    """Keep glibc from giving each thread a heap of its own, where the frames that it frees would pile up."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


def work(page: Connection, source: StoredSource, launcher: Launcher) -> None:
    """Send None when ready, or else the error. Then answer as `_Worker` does, until SIGTERM comes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to handle
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    share_one_heap()
    try:
        with suppress(EOFError, ConnectionError, KeyboardInterrupt), Trackers(launcher) as trackers:
            page.send(None)
            if os.name == "posix":
                os.nice(10)
            _Worker(page, source, trackers).serve()
    except (InputError, RunError) as error:
        page.send(error)


class _Worker:
    """Receives the last frame that is wanted from each start. Sends a start with a sighting or an error."""

    def __init__(self, page: Connection, source: StoredSource, trackers: Trackers) -> None:
        self._page, self._source, self._trackers = page, source, trackers
        self._lasts: dict[PassStart, int] = {}  # of the unfinished passes, with the newest edit's first
        self._paused: dict[PassStart, tuple[int, Results]] = {}  # each with the frame that it needs next
        self._frame: TimedFrame | None = None  # whole, since a paused pass's SlicedFrame would hold a decoder

    def serve(self) -> None:
        for step in cycle([1, -1]):
            if step > 0 and self._page.poll(0 if self._lasts else None):
                wanted = self._page.recv()
                known = [start for start in self._lasts if start in wanted]
                order = sorted(wanted.keys() - known, key=lambda start: start.step * start.frame)
                self._lasts = {start: wanted[start] for start in order + known}
                self._paused = {start: self._paused[start] for start in known if start in self._paused}
            waiting = [start for start in self._lasts if start.step == step]
            if waiting and not self._page.poll():
                self._take_turn(waiting[0])

    def _take_turn(self, leader: PassStart) -> None:
        """Read on from where this pass stands. Others that stand in the way share the reading."""
        first, last = self._next(leader), self._lasts[leader]
        frames = self._source.read(first, last) if leader.step > 0 else self._source.backwards(last, first)
        try:
            with closing(frames):
                # Each turn begins with a seek, so turns grow with the pass.
                for _ in range(max(TURN, abs(first - leader.frame))):
                    self._frame = frame = next(frames)
                    for start in [start for start in self._lasts if start.step == leader.step]:
                        if self._next(start) == frame.number:
                            self._advance(start)
                    if self._page.poll() or leader not in self._lasts:
                        return
        except (InputError, StopIteration) as error:
            self._answer(leader, str(error) or f"frame {self._next(leader)} cannot be read")

    def _next(self, start: PassStart) -> int:
        return self._paused[start][0] if start in self._paused else start.frame

    def _advance(self, start: PassStart) -> None:
        if start not in self._paused:  # the pass gets no end of its own, since a later edit may lengthen it
            planned = PlannedPass(start, start.frame if self._lasts[start] == start.frame else None)
            self._paused[start] = start.frame, self._trackers.run([planned], iter(lambda: self._frame, None))
        number, results = self._paused[start]
        self._paused[start] = number + start.step, results
        try:
            self._answer(start, *next(results)[1].values())
        except (InputError, RunError) as error:
            self._answer(start, str(error))

    def _answer(self, start: PassStart, answer: TrackedBox | str) -> None:
        self._page.send((start, answer))
        if isinstance(answer, str) or answer.frame == self._lasts[start]:
            del self._lasts[start]
            self._paused.pop(start, None)
