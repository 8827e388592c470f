"""Calls a function in a process of its own, so that a crash or a hang costs that call alone.

A new process for every job also means that no job can leave state behind for the next.
"""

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
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, TypeVar

from parttrack_cli.errors import RunError

T = TypeVar("T")

START_SECONDS = 60  # for Python itself to start, however short the tracker's limit
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def isolated(
    function: Callable[..., T],
    *arguments: Any,
    timeout: float,
    progress: Callable[[int], object] = lambda frames: None,
    stop: threading.Event | None = None,
    folder: str | None = None,
) -> T:
    """`function(*arguments, tick)`, run in `folder`. It is stopped after `timeout` seconds without a tick."""
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "parttrack_cli.evaluation.running.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd=folder,
            env=ONE_THREAD | os.environ,
            start_new_session=True,
        )
        messages: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        try:
            request = pickle.dumps((function, arguments))
            threading.Thread(target=_converse, args=(child, request, messages), daemon=True).start()
            deadline = time.monotonic() + max(timeout, START_SECONDS)
            while not (stop and stop.is_set()):
                try:
                    kind, value = messages.get(timeout=0.1)
                except queue.Empty:
                    if time.monotonic() > deadline:
                        raise RunError(
                            f"stopped after {timeout:g} s without an answer (see --timeout)"
                        ) from None
                    continue
                if kind == "result":
                    return value
                if kind != "frames":
                    raise value if kind == "error" else RunError(_death(child, log))
                progress(value)
                deadline = time.monotonic() + timeout
            raise RunError("interrupted")
        finally:
            _end(child)


def _converse(child: subprocess.Popen[bytes], request: bytes, messages: queue.SimpleQueue[Any]) -> None:
    assert child.stdin and child.stdout
    with suppress(EOFError, OSError, pickle.UnpicklingError), child.stdin, child.stdout:
        child.stdin.write(request)
        child.stdin.flush()
        while True:
            messages.put(pickle.load(child.stdout))
    messages.put(("ended", None))


def _end(child: subprocess.Popen[bytes]) -> None:
    """With all that it started, such as a TraX program."""
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
    child.kill()
    child.wait()


def _death(child: subprocess.Popen[bytes], log: IO[bytes]) -> str:
    status = child.wait()
    cause = f"exit status {status}" if status >= 0 else f"signal {-status} ({signal.strsignal(-status)})"
    log.seek(max(log.seek(0, os.SEEK_END) - 20_000, 0))
    output, _, stack = log.read().decode(errors="replace").partition("Fatal Python error")
    place = re.search(r'File "(.*)", (line \d+)', stack)
    where = f" at {place[1]}, {place[2]}" if place else ""
    last_words = "".join(f"; it last printed: {line}" for line in output.strip().splitlines()[-1:])
    return f"the tracker died with {cause}{where}{last_words}"
