"""The worker process, which serves either all self-contained trackers, or one other that it loads once.

It reads pickled jobs, and answers each with pickled dicts. These hold fields of the job's Outcome, or a count
of tracked "frames". The last has the exit "status" of the fork that did the work, or 0 if there was none.
"""

import faulthandler
import gc
import io
import os
import pickle
import stat
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import cv2

from parttrack_cli.errors import InputError, RunError, foreign_code
from parttrack_cli.evaluation.running import tracking
from parttrack_cli.evaluation.running.dependencies import Recorder
from parttrack_cli.evaluation.running.jobs import Job
from parttrack_cli.media.image_folder import ImageFrames
from parttrack_cli.trackers import registry
from parttrack_cli.trackers.adapters import trax  # noqa: F401 (or it would count as the tracker's own import)
from parttrack_cli.trackers.adapters.plugin import Plugin

PROGRESS_SECONDS = 0.05
SEVERAL_PASSES = ("tre", "sre", "anchors")  # These protocols track a frame more than once.
BUFFERED_FILES = {io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom}


class Server:
    """Does one job after another, and writes its answers to `pipe`."""

    def __init__(self, pipe: BinaryIO, threads: int) -> None:
        self._pipe, self._threads = pipe, threads
        self._unreported_frames, self._reported_at = 0, 0.0
        self._cache: dict[str | None, tracking.CachedFrames] = {}  # At most one sequence, by fingerprint.
        self._has_loaded = self._forks = False

    def serve(self, job: Job) -> None:
        """Load the job's tracker if need be, and make the run: in a fork, where that is safe."""
        self._send(frames=0)  # The time limit begins with this.
        if job.record.fingerprint not in self._cache:
            self._cache = {}
            if job.shares_frames or job.protocol in SEVERAL_PASSES:
                self._cache[job.record.fingerprint] = tracking.CachedFrames(job.sequence.frames)
        frames = self._cache.get(job.record.fingerprint, job.sequence.frames)
        job.sequence, status = replace(job.sequence, frames=frames), 0
        if job.tracker.is_self_contained:
            self._attempt(self._track_with_new, job)
        elif not self._has_loaded:
            self._attempt(self._load, job)
        if self._has_loaded:
            self._send(loaded=self._version)
            if job.limit != 0 and self._forks:
                status = _in_fork(lambda: self._attempt(self._track_with_loaded, job))
            elif job.limit != 0:
                self._attempt(self._track_with_loaded, job)
        self._send(status=status)

    def _attempt(self, step: Callable[[Job], None], job: Job) -> None:
        """Take a step, and send its error if it fails. The traceback goes to the log."""
        try:
            with foreign_code():
                step(job)
        except (InputError, RunError) as error:
            if error.__cause__:
                traceback.print_exception(error.__cause__, file=sys.__stderr__)
            self._send(error=(InputError if isinstance(error, InputError) else RunError)(str(error)))

    def _track_with_new(self, job: Job) -> None:
        cv2.setNumThreads(self._threads)
        version, run = tracking.perform(job, self._count_frames)
        self._send(loaded=version, run=run)

    def _load(self, job: Job) -> None:
        spec, descriptors = job.tracker, _readable_descriptors()
        self._recorder = Recorder(spec.file, registry.paths_named(spec.name, spec.settings))
        with self._recorder:
            self._tracker = tracker = spec.create(job.repeat.seed)
        self._version = spec.describe(tracker)
        self._version.dependencies |= self._recorder.dependencies()
        if isinstance(job.sequence.frames, ImageFrames):
            with suppress(InputError):
                next(job.sequence.frames.pixels())  # Now no fork has to set up the decoders.
        # What a fork's `close` released outside the process would be missing in the next fork.
        self._forks = isinstance(tracker, Plugin) and not tracker.closes and _can_fork(descriptors)
        self._open_files = _flush_files([])
        gc.freeze()  # Otherwise a fork's garbage collections would copy every page.
        self._has_loaded = True

    def _track_with_loaded(self, job: Job) -> None:
        # `init` is known to reset all of our own trackers, and it restarts a TraX program.
        self._send(leaves_state=isinstance(self._tracker, Plugin) and not self._forks)
        cv2.setNumThreads(self._threads)  # Any earlier, its threads would rule out a fork.
        cv2.setRNGSeed(job.repeat.seed)
        self._recorder.begin()
        try:
            run = tracking.track(job, self._version.setup, self._tracker, self._count_frames, self._recorder)
        finally:
            with self._recorder:
                self._tracker.close()
            _flush_files(self._open_files)
        self._send(run=run, read=self._recorder.dependencies())

    def _count_frames(self, count: int) -> None:
        self._unreported_frames += count
        if time.monotonic() - self._reported_at > PROGRESS_SECONDS:
            self._send()

    def _send(self, **fields: Any) -> None:
        self._pipe.write(pickle.dumps({"frames": self._unreported_frames} | fields))
        self._pipe.flush()
        self._unreported_frames, self._reported_at = 0, time.monotonic()


def _in_fork(work: Callable[[], None]) -> int:
    """Do the work in a fork of this process, and return the fork's exit status."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    try:
        work()
    finally:
        os._exit(0)


def _can_fork(descriptors_before: set[str]) -> bool:
    """Tell whether a fork would be a whole and separate copy of the tracker that has just loaded.

    It would not if the tracker has threads, a GPU, a helper process, or a half-read file whose position all
    forks would share. Nor would it on macOS, whose system libraries do not survive a fork.
    """
    if (
        sys.platform != "linux"
        or threading.active_count() > 1
        or _readable_descriptors() - descriptors_before
    ):
        return False
    _in_fork(lambda: None)  # OpenBLAS ends its threads at a fork, and starts them again when it needs them.
    return len(list(Path("/proc/self/task").iterdir())) == 1


def _readable_descriptors() -> set[str]:
    """List the file descriptors that this process can read from. Linux shows that in each link's mode."""
    links = Path("/proc/self/fd").glob("*")
    return {link.name for link in links if link.is_symlink() and link.lstat().st_mode & stat.S_IRUSR}


def _flush_files(frozen: list[Any]) -> list[Any]:
    """Write out what open files hold back, which a worker's sudden end would lose, and return those files.

    `frozen` are the files from before `gc.freeze`, which hides them from the search.
    """
    files = frozen + [file for file in gc.get_objects() if type(file) in BUFFERED_FILES]
    for file in files:
        with suppress(OSError, ValueError):  # It is closed.
            file.flush()
    return files


if __name__ == "__main__":
    # The pipes move to private descriptors, so a tracker that prints or reads cannot disturb them.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    server = Server(answers, threads=int(sys.argv.pop()))  # No argument is left for a plug-in to parse.
    faulthandler.enable(all_threads=False)
    cv2.setNumThreads(1)
    with suppress(EOFError, BrokenPipeError):
        while True:
            server.serve(pickle.load(requests))
    os._exit(0)  # A tracker's leftover threads must not keep the process alive.
