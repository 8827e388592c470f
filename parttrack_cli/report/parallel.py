"""Shares a list of calls between this process and forked copies of it, which need no pickling or imports."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import cv2


def attempt(calls: Sequence[Callable[[], object]], jobs: int) -> None:
    """Make each call once, in order, on up to `jobs` cores. What a call raises in a copy is lost, so the
    caller must check the outcome. Only Linux forks safely; elsewhere all calls are made here."""
    helpers = min(jobs, len(calls) // 2) - 1 if sys.platform == "linux" else 0
    if helpers < 1:
        for call in calls:
            call()
        return
    context = multiprocessing.get_context("fork")
    numbers, sender = os.pipe()  # a pipe hands each number to one reader, even if another is killed

    def share() -> Iterator[Callable[[], object]]:
        while number := os.read(numbers, 1):
            yield from calls[number[0] :: 256]

    def assist() -> None:
        threading.Thread(target=_end_with_parent, daemon=True).start()
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are removed
        with suppress(BaseException):
            for call in share():
                call()

    os.write(sender, bytes(range(256)))
    os.close(sender)
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # a copy would wait for threads that it does not have
    copies = [context.Process(target=assist, daemon=True) for _ in range(helpers)]
    try:
        for copy in copies:
            copy.start()
        for call in share():
            call()
        for copy in copies:
            copy.join()
    finally:
        for copy in copies:
            if copy.is_alive():
                copy.terminate()
                copy.join()
        os.close(numbers)
        cv2.setNumThreads(threads)


def _end_with_parent() -> None:
    """A copy that outlived a killed command would hold the output folder's lock."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
