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
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import cv2

from parttrack_cli.errors import InputError, RunError, foreign_code
from parttrack_cli.evaluation.running import tracking
from parttrack_cli.evaluation.running.dependencies import Recorder
from parttrack_cli.evaluation.running.plan import Job
from parttrack_cli.evaluation.store.records import Version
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
        self._version: Version | None = None  # This describes the tracker, once it has loaded.

    def serve(self, job: Job) -> None:
        """Do a job, and send any error. The traceback of a tracker's exception goes to the log."""
        self._send()  # The time limit begins with this.
        worker, status = os.getpid(), 0
        try:
            with foreign_code():
                status = self._perform(self._with_cached_frames(job))
        except (InputError, RunError) as error:
            if error.__cause__:
                traceback.print_exception(error.__cause__, file=sys.__stderr__)
            self._send(error=(InputError if isinstance(error, InputError) else RunError)(str(error)))
        finally:
            if os.getpid() != worker:  # This is the fork that made the run.
                os._exit(0)
        self._send(status=status)

    def _with_cached_frames(self, job: Job) -> Job:
        fingerprint, frames = job.record.fingerprint, job.sequence.frames
        if fingerprint not in self._cache:
            is_wanted = job.shares_frames or job.protocol in SEVERAL_PASSES
            self._cache = {fingerprint: tracking.CachedFrames(frames)} if is_wanted else {}
        return replace(job, sequence=replace(job.sequence, frames=self._cache.get(fingerprint, frames)))

    def _perform(self, job: Job) -> int:
        """Load the tracker if need be, and make the run, in a fork if that is safe. Return the status."""
        if job.tracker.is_self_contained:
            cv2.setNumThreads(self._threads)
            version, run = tracking.perform(job, self._count_frames)
            self._send(loaded=version, run=run)
            return 0
        self._version = self._version or self._load(job)
        self._send(loaded=self._version)
        if job.limit == 0:
            return 0
        if self._forks and (child := os.fork()):
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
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
        return 0

    def _load(self, job: Job) -> Version:
        spec, descriptors = job.tracker, _readable_descriptors()
        self._recorder = Recorder(spec.file, registry.paths_named(spec.name, spec.settings))
        with self._recorder:
            self._tracker = tracker = spec.create(job.repeat.seed)
        version = spec.describe(tracker)
        version.dependencies |= self._recorder.dependencies()
        if isinstance(job.sequence.frames, ImageFrames):
            with suppress(InputError):
                next(job.sequence.frames.pixels())  # Now no fork has to set up the decoders.
        # What a fork's `close` released outside the process would be missing in the next fork.
        self._forks = isinstance(tracker, Plugin) and not tracker.closes and _can_fork(descriptors)
        self._open_files = _flush_files([])
        gc.freeze()  # Otherwise a fork's garbage collections would copy every page.
        return version

    def _count_frames(self, count: int) -> None:
        self._unreported_frames += count
        if time.monotonic() - self._reported_at > PROGRESS_SECONDS:
            self._send()

    def _send(self, **fields: Any) -> None:
        self._pipe.write(pickle.dumps({"frames": self._unreported_frames} | fields))
        self._pipe.flush()
        self._unreported_frames, self._reported_at = 0, time.monotonic()


def _can_fork(descriptors: set[str]) -> bool:
    """Tell whether a fork would be a whole and separate copy of the tracker that has just loaded.

    It would not if the tracker has threads, a GPU, a helper process, or a half-read file whose position all
    forks would share. Nor would it on macOS. `descriptors` were open before the tracker loaded.
    """
    if sys.platform != "linux" or threading.active_count() > 1 or _readable_descriptors() - descriptors:
        return False
    if not (child := os.fork()):  # OpenBLAS ends its threads at a fork, and starts them again when needed.
        os._exit(0)
    os.waitpid(child, 0)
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
