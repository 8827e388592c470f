"""The worker process: reads pickled requests, and answers each with its progress and then its result.

A worker serves either all of our light trackers, or one heavy tracker, which it loads once.
"""

import faulthandler
import gc
import os
import pickle
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO, NoReturn

import cv2

from parttrack_cli.datasets.sequence import Frames
from parttrack_cli.errors import InputError, RunError, foreign_code
from parttrack_cli.evaluation.running import forking, tracking
from parttrack_cli.evaluation.running.dependencies import Dependencies
from parttrack_cli.evaluation.running.frames import Held
from parttrack_cli.evaluation.running.jobs import Job, TrackerSpec
from parttrack_cli.evaluation.running.recorder import Recorder
from parttrack_cli.evaluation.store.records import Run, Version
from parttrack_cli.media.image_folder import ImageFrames
from parttrack_cli.trackers import registry
from parttrack_cli.trackers.adapters import loading, trax  # noqa: F401 (or they would count as the tracker's)
from parttrack_cli.trackers.adapters.plugin import Plugin

PROGRESS_SECONDS = 0.05
SEVERAL_PASSES = ("tre", "sre", "anchors")  # protocols that track a frame more than once


class Replies:
    """The pipe to the parent. A message is a kind and a value, as `supervisor.Worker.ask` reads them."""

    def __init__(self, pipe: BinaryIO) -> None:
        self._pipe, self._frames, self._sent = pipe, 0, 0.0

    def send(self, kind: str, value: object = None) -> None:
        self._pipe.write(pickle.dumps((kind, value)))
        self._pipe.flush()

    def progress(self, count: int) -> None:
        self._frames += count
        if not count or time.monotonic() - self._sent > PROGRESS_SECONDS:
            self.send("frames", self._frames)
            self._frames, self._sent = 0, time.monotonic()

    def answer(self, work: Callable[[], object]) -> None:
        """Send the result of `work`, or its error. The traceback of a tracker's exception goes to the log."""
        self.progress(0)
        try:
            with foreign_code():
                outcome = "result", work()
        except (InputError, RunError) as error:
            if error.__cause__:
                traceback.print_exception(error.__cause__, file=sys.__stderr__)
            outcome = "error", (InputError if isinstance(error, InputError) else RunError)(str(error))
        self.progress(0)
        self.send(*outcome)


class LightTrackers:
    """Ours keep nothing between runs, so each is simply made anew. They share the decoded frames."""

    def __init__(self, replies: Replies) -> None:
        self._replies = replies
        self._held: tuple[str | None, Frames] | None = None

    def run(self, job: Job, again: bool) -> None:
        """`again` says that more jobs on this sequence may follow."""
        if not self._held or self._held[0] != job.source.fingerprint:
            wanted = again or job.protocol in SEVERAL_PASSES
            self._held = (job.source.fingerprint, Held(job.sequence.frames)) if wanted else None
        job = job.reading(self._held[1]) if self._held else job
        self._replies.answer(lambda: (*tracking.perform(job, self._replies.progress), {}))


class HeavyTracker:
    """Loads one tracker and records what it reads. Where that is safe, each run gets a fork of this process."""

    def __init__(self, replies: Replies, threads: int) -> None:
        self._replies, self._threads = replies, threads
        self._forks = self._has_decoded = False

    def load(self, spec: TrackerSpec, seed: int) -> None:
        self._replies.answer(lambda: self._load(spec, seed))

    def run(self, job: Job, again: bool) -> int | None:
        """Returns the exit status of the run's own process, if it had one."""
        if self._forks and not self._has_decoded and isinstance(job.sequence.frames, ImageFrames):
            self._has_decoded = True
            with suppress(InputError):
                next(job.sequence.frames.read())  # so that no fork has to set up the decoders
        job = job.reading(Held(job.sequence.frames)) if job.protocol in SEVERAL_PASSES else job
        if self._forks and (child := os.fork()):
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        try:
            self._replies.answer(lambda: self._perform(job))
        finally:
            if self._forks:
                os._exit(0)
        return None

    def _load(self, spec: TrackerSpec, seed: int) -> tuple[Version, bool]:
        """Return the loaded version, and whether each run is sure to start from it."""
        descriptors = forking.open_descriptors()
        self._recorder = Recorder(spec.file, registry.paths_named(spec.name, spec.settings))
        with self._recorder:
            self._tracker = spec.create(seed)
        self._loaded = spec.describe(self._tracker)
        self._loaded.dependencies |= self._recorder.dependencies()
        is_plugin = isinstance(
            self._tracker, Plugin
        )  # `init` resets all of ours, and restarts a TraX program.
        # What a fork's `close` released outside the process would be missing in the next fork.
        self._forks = (
            isinstance(self._tracker, Plugin) and not self._tracker.closes and forking.can_fork(descriptors)
        )
        self._files = forking.flush_files()
        gc.freeze()  # or a fork's collections would copy every page
        return self._loaded, self._forks or not is_plugin

    def _perform(self, job: Job) -> tuple[Version, Run, Dependencies]:
        cv2.setNumThreads(self._threads)  # only now, since its threads would rule out a fork
        cv2.setRNGSeed(job.repeat.seed)
        self._recorder.begin()
        try:
            run = tracking.track(
                job, self._loaded.setup, self._tracker, self._replies.progress, self._recorder
            )
        finally:
            with self._recorder:
                self._tracker.close()
            forking.flush_files(self._files)
        return self._loaded, run, self._recorder.dependencies()


def main(heavy: bool, threads: int) -> NoReturn:
    # The pipes move to private descriptors, so a tracker that prints or reads cannot disturb them.
    requests, replies = os.fdopen(os.dup(0), "rb"), Replies(os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    del sys.argv[1:]  # a plug-in may parse them
    faulthandler.enable(all_threads=False)
    cv2.setNumThreads(1 if heavy else threads)
    server = HeavyTracker(replies, threads) if heavy else LightTrackers(replies)
    with suppress(EOFError, BrokenPipeError):
        while True:
            method, arguments = pickle.load(requests)
            replies.send("end", getattr(server, method)(*arguments))
    os._exit(0)  # a tracker's leftover threads must not keep us waiting


if __name__ == "__main__":
    main(heavy=sys.argv[1] == "heavy", threads=int(sys.argv[2]))
