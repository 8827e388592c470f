"""Starts and watches worker processes, so that a tracker's crash or hang costs one run."""

import os
import pickle
import queue
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

from parttrack_cli.errors import InputError, RunError
from parttrack_cli.evaluation.running.jobs import Conditions, Job, Outcome
from parttrack_cli.evaluation.running.tracking import Progress, same_boxes
from parttrack_cli.evaluation.store.records import Pass, Version

START_SECONDS = 60  # for Python itself to start, however short the tracker's limit
OPENING_FRAMES = 20  # of the replay that shows whether `init` resets a tracker
LOG_BYTES = 1 << 20  # kept of what a tracker prints in one run: the first half of this, and the last


class Supervisor:
    """Has one job after another done by a worker, which it keeps for as long as that can serve the next."""

    def __init__(self, conditions: Conditions, number: int = 0) -> None:
        self.stop = threading.Event()  # set it from another thread to abandon the job
        self._conditions, self._number = conditions, number
        self._worker: Worker | None = None
        self._kind: tuple[str, int] | None = None  # The heavy tracker's label and seed; None for light ones.
        self._loaded: Version | None = None
        self._resets = self._is_used = (
            False  # Whether no run can leave a trace in the worker; and if any has.
        )
        self._opening: tuple[Job, Pass, Worker | None] | None = (
            None  # How a newly loaded tracker began a run.
        )

    def perform(self, job: Job, progress: Progress, again: bool = False) -> Outcome:
        """`again` says that more jobs on this sequence may follow."""
        outcome = Outcome(job)
        try:
            self._prepare(job, outcome)
            outcome.loaded = self._loaded
            if job.limit == 0:
                return outcome  # What it printed while loading goes into its first run's log.
            self._is_used = True
            outcome.loaded, outcome.run, outcome.read = self._ask(progress, "run", job, again)
            if not self._resets and not self._opening:
                first = outcome.run.passes[0]
                opening = Pass(first.start, first.boxes[:OPENING_FRAMES])
                self._opening = replace(job, limit=len(opening.boxes)), opening, self._worker
        except (InputError, RunError) as error:
            outcome.error = error
        outcome.log = self._worker.log.take() if self._worker else b""
        if self._worker and (self._worker.spent or (job.tracker.heavy and not self._loaded)):
            self.close()
        return outcome

    def close(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker = self._loaded = None

    def _prepare(self, job: Job, outcome: Outcome) -> None:
        """See to it that the worker has the job's tracker, with nothing left in it of an earlier run."""
        kind = (job.tracker.label, job.repeat.seed) if job.tracker.heavy else None
        if kind != self._kind:
            self._kind, self._opening = kind, None
        elif self._worker and (self._resets or not self._is_used or self._forgets(outcome)):
            return
        self.close()
        self._worker = Worker(job.tracker.heavy, self._conditions, self._number)
        self._resets, self._is_used = True, False
        if job.tracker.heavy:
            self._loaded, self._resets = self._ask(lambda frames: None, "load", job.tracker, job.repeat.seed)

    def _forgets(self, outcome: Outcome) -> bool:
        """Tell by a short replay whether `init` resets a used tracker.

        The opening must be another object's, or a tracker that keeps its first target for good would pass.
        """
        if not self._opening or self._opening[2] is self._worker:
            return False
        job, opening, _ = self._opening
        with suppress(InputError, RunError):
            replayed = self._ask(lambda frames: None, "run", job, False)[1].passes[0]
            if same_boxes([opening], [Pass(replayed.start, replayed.boxes)]) and self._worker:
                self._worker.log.take()
                return True
        outcome.note = (
            f"{job.tracker.label} is loaded for each run, since it gives other boxes once it was used."
        )
        return False

    def _ask(self, progress: Progress, method: str, *arguments: Any) -> Any:
        assert self._worker
        return self._worker.ask(method, arguments, progress, self.stop)


class Worker:
    """The process of worker.py. It ends, with all that it started, when it is closed or when we die."""

    def __init__(self, heavy: bool, conditions: Conditions, number: int) -> None:
        self.spent = False  # whether it must not be asked again
        self.log = _Log()
        self._timeout, self._grace = conditions.timeout, START_SECONDS
        # A tracker that hangs in compiled code cannot notice our death. This process does, when its pipe
        # closes, and kills their common process group.
        self._guard = None
        if sys.platform != "win32":
            watch = ["/bin/sh", "-c", "read _; kill -9 0"]
            self._guard = subprocess.Popen(watch, stdin=subprocess.PIPE, process_group=0)
        kind = "heavy" if heavy else "light"
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", f"{__package__}.worker", kind, str(conditions.threads)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log.file,
            cwd=conditions.folder if conditions.folder.is_dir() else None,
            env={"PYTHONHASHSEED": "0", **os.environ, **conditions.variables(number)},
            process_group=self._guard.pid if self._guard else None,
        )
        self._messages: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def ask(self, method: str, arguments: tuple[Any, ...], progress: Progress, stop: threading.Event) -> Any:
        """Call a method of the worker's server. It is given up after the timeout without a word from it."""
        assert self._process.stdin
        with suppress(OSError):  # it has died, as `_listen` will tell
            self._process.stdin.write(pickle.dumps((method, arguments)))
            self._process.stdin.flush()
        outcome, deadline = {}, time.monotonic() + max(self._timeout, self._grace)
        while True:
            kind, value = self._next(deadline, stop)
            self._grace, deadline = 0, time.monotonic() + self._timeout
            match kind:
                case "frames":
                    progress(value)
                case "result" | "error":
                    outcome[kind] = value
                case "end" if "result" in outcome:
                    return outcome["result"]
                case "end":  # with the exit status of the process that did the work
                    raise outcome.get("error") or RunError(self._death(value))

    def close(self) -> None:
        if self._guard and self._guard.stdin:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._guard.pid, signal.SIGKILL)
            self._guard.stdin.close()
            self._guard.wait()
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            assert self._process.stdin
            self._process.stdin.close()
        self.log.file.close()

    def _next(self, deadline: float, stop: threading.Event) -> tuple[str, Any]:
        while not stop.is_set() and time.monotonic() < deadline:
            self.log.trim()
            try:
                return self._messages.get(timeout=0.1)
            except queue.Empty:
                if self._process.poll() is not None and self._messages.empty():  # its children hold the pipe
                    self.spent = True
                    return "end", self._process.returncode
        if not stop.is_set() and not self._messages.empty():  # it is we who were held up, by Ctrl-Z perhaps
            return self._messages.get()
        self.spent = True
        raise RunError(f"stopped after {self._timeout:g} s without an answer (see --timeout)")

    def _listen(self) -> None:
        assert self._process.stdout
        with suppress(EOFError, OSError, pickle.UnpicklingError), self._process.stdout:
            while True:
                self._messages.put(pickle.load(self._process.stdout))

    def _death(self, status: int) -> str:
        cause = f"exit status {status}" if status >= 0 else f"signal {-status} ({signal.strsignal(-status)})"
        output, _, stack = self.log.read()[-20_000:].decode(errors="replace").partition("Fatal Python error")
        place = re.search(r'File "(.*)", (line \d+)', stack)
        where = f" at {place[1]}, {place[2]}" if place else ""
        last_words = "".join(f"; it last printed: {line[:200]}" for line in output.strip().splitlines()[-1:])
        return f"the tracker died with {cause}{where}{last_words}"


class _Log:
    """A temporary file that a worker appends to, and that never grows far past LOG_BYTES."""

    def __init__(self) -> None:
        # Only a file opened by name really appends, so that the worker goes on at the start once we empty it.
        descriptor, path = tempfile.mkstemp()
        self.file = open(path, "a+b", buffering=0)  # noqa: SIM115, PTH123
        os.close(descriptor)
        with suppress(PermissionError):  # Windows cannot remove an open file.
            os.unlink(path)  # noqa: PTH108
        self._head = self._tail = b""

    def trim(self) -> None:
        if os.fstat(self.file.fileno()).st_size > LOG_BYTES:
            self.file.seek(0)
            self._head = self._head or self.file.read(LOG_BYTES // 2) + b"\n[cut: too much output]\n"
            self.file.seek(-LOG_BYTES // 2, os.SEEK_END)
            self._tail = self.file.read(LOG_BYTES // 2)
            self.file.truncate(0)

    def read(self) -> bytes:
        self.trim()
        self.file.seek(0)
        latest = self.file.read(LOG_BYTES)
        return self._head + (self._tail + latest)[-LOG_BYTES // 2 :] if self._head else latest

    def take(self) -> bytes:
        content, self._head, self._tail = self.read(), b"", b""
        self.file.truncate(0)
        return content
