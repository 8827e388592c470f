"""Starts and watches worker processes, so that a tracker's crash or hang costs one run."""

import math
import os
import pickle
import queue
import re
import signal
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from subprocess import PIPE, Popen
from tempfile import TemporaryDirectory
from typing import IO, Any, cast

from parttrack_cli.errors import RunError
from parttrack_cli.evaluation.running.plan import Job, Outcome, Progress, RunOptions
from parttrack_cli.evaluation.running.tracking import same_boxes
from parttrack_cli.evaluation.store.records import Pass

START_SECONDS = 60  # Python itself may take this long to start, however short the tracker's limit.
POLL_SECONDS = 0.1
OPENING_FRAMES = 20  # So many are replayed to show whether `init` resets a tracker.
LOG_BYTES = 1 << 20  # So much is kept of one run's output: half from its start, and half from its end.


class Supervisor:
    """Gives one job after another to a worker, and replaces the worker when it cannot serve the next."""

    def __init__(self, options: RunOptions, number: int = 0, folder: Path | None = None) -> None:
        self.stop = threading.Event()  # Set it from another thread to abandon the job.
        self._new_worker = partial(Worker, options, number, folder, self.stop)
        self._worker: Worker | None = None
        self._loaded: tuple[str, int] | None = None  # The label and seed of the tracker that it keeps loaded.
        self._opening: tuple[Job, Pass] | None = None  # How that tracker began a run when it was new.

    def perform(self, job: Job, progress: Progress = lambda frames: None) -> Outcome:
        """Have the job done by a worker in which nothing is left of an earlier run."""
        needed, notes = None if job.tracker.is_self_contained else (job.tracker.label, job.repeat.seed), []
        if needed != self._loaded:
            self._loaded, self._opening = needed, None
            self.close()
        elif self._worker and self._opening and not self._worker.repeats(*self._opening):
            notes.append(f"{job.tracker.label} is loaded for each run, since it gives other boxes once used.")
            self.close()
        self._worker = self._worker or self._new_worker()
        outcome = self._worker.ask(job, progress)
        # Another object must repeat the opening, or one that keeps its first target for good would pass.
        is_first_use = outcome.leaves_state and not self._opening
        if is_first_use or self._worker.has_ended or (needed and not outcome.loaded):
            self.close()
        if is_first_use and outcome.run:
            opening = Pass(outcome.run.passes[0].start, outcome.run.passes[0].boxes[:OPENING_FRAMES])
            self._opening = replace(job, limit=len(opening.boxes)), opening
        return replace(outcome, notes=notes)

    def close(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker = None


class Worker:
    """The process of worker.py. It ends, with all that it started, when it is closed or when we die."""

    def __init__(self, options: RunOptions, number: int, folder: Path | None, stop: threading.Event) -> None:
        self.has_ended = False  # It has died or hung, and must not be asked again.
        self._stop, self._timeout, self._log = stop, options.timeout, b""
        self._patience = max(options.timeout, START_SECONDS)  # The seconds to wait for its next message.
        # A tracker that hangs in compiled code cannot notice our death. This shell does, when its input
        # ends, and kills their common process group.
        self._guard = None
        if sys.platform != "win32":
            watch = ["/bin/sh", "-c", "read _; kill -9 0"]
            self._guard = Popen(watch, stdin=PIPE, process_group=0)
        # The worker appends to its log, and so goes on at the start whenever we empty that file.
        with TemporaryDirectory(ignore_cleanup_errors=True) as logs, Path(logs, "log").open("ab") as output:
            self._log_file = Path(output.name).open("r+b", buffering=0)  # noqa: SIM115
            self._process = Popen(
                [sys.executable, "-P", "-u", "-m", f"{__package__}.worker", str(options.threads)],
                stdin=PIPE,
                stdout=PIPE,
                stderr=output,
                cwd=folder,
                env={"PYTHONHASHSEED": "0", **os.environ, **options.variables(number)},
                process_group=self._guard.pid if self._guard else None,
            )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._messages: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        threading.Thread(target=self._listen, args=[self._process.stdout], daemon=True).start()

    def ask(self, job: Job, progress: Progress) -> Outcome:
        """Have a job done. It is given up after the timeout without a message from the worker."""
        with suppress(OSError):  # It has died, as `_next_message` will find.
            self._requests.write(pickle.dumps(job))
            self._requests.flush()
        fields: dict[str, Any] = {}
        while "status" not in fields:
            fields |= self._next_message()
            progress(fields.pop("frames", 0))
            self._patience = self._timeout
        status = fields.pop("status")
        outcome = Outcome(job, **fields)
        self._collect_log()
        if job.limit == 0 and outcome.loaded:
            return outcome  # What a tracker prints while it loads goes into the log of its first run.
        outcome.log, self._log = self._log, b""
        if not (outcome.run or outcome.error):
            hung = f"stopped after {self._timeout:g} s without an answer (see --timeout)"
            outcome.error = RunError(hung if status is None else _cause_of_death(status, outcome.log))
        return outcome

    def repeats(self, job: Job, opening: Pass) -> bool:
        """Tell by a short replay whether `init` resets the used tracker."""
        run = self.ask(job, lambda frames: None).run
        return run is not None and same_boxes([opening], [Pass(opening.start, run.passes[0].boxes)])

    def close(self) -> None:
        if self._guard:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._guard.pid, signal.SIGKILL)
            self._guard.communicate()
        self._process.kill()
        self._process.wait()
        with suppress(OSError), self._log_file:
            self._requests.close()

    def _listen(self, answers: IO[bytes]) -> None:
        with suppress(EOFError, OSError, pickle.UnpicklingError), answers:
            while True:
                self._messages.put(pickle.load(answers))

    def _next_message(self) -> dict[str, Any]:
        """Wait for a message. In its place, return the status of a dead worker, or None for a silent one."""
        for _ in range(math.ceil(self._patience / POLL_SECONDS)):  # A clock would also count our own Ctrl-Z.
            if self._stop.is_set():
                break
            if os.fstat(self._log_file.fileno()).st_size > LOG_BYTES:
                self._collect_log()
            with suppress(queue.Empty):
                return self._messages.get(timeout=POLL_SECONDS)
            if self._process.poll() is not None and self._messages.empty():
                break
        self.has_ended = True
        return {"status": self._process.poll()}

    def _collect_log(self) -> None:
        """Move the worker's output from its file into memory, and cut out the middle of too much."""
        self._log_file.seek(0)
        self._log += self._log_file.read()
        self._log_file.truncate(0)
        if len(self._log) > LOG_BYTES:
            half = LOG_BYTES // 2
            self._log = self._log[:half] + b"\n[cut: too much output]\n" + self._log[-half:]


def _cause_of_death(status: int, log: bytes) -> str:
    """Say how a tracker died, at which line if faulthandler has told, and what it last printed."""
    cause = f"exit status {status}" if status >= 0 else f"signal {-status} ({signal.strsignal(-status)})"
    output, _, stack = log[-20_000:].decode(errors="replace").partition("Fatal Python error")
    if crash := re.search(r'File "(.*)", (line \d+)', stack):
        cause += f" at {crash[1]}, {crash[2]}"
    if lines := output.strip().splitlines():
        cause += f"; it last printed: {lines[-1][:200]}"
    return f"the tracker died with {cause}"
