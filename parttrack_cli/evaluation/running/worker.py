"""The far side of isolation.py: reads one pickled call, and answers with ticks and then its outcome."""

import faulthandler
import os
import pickle
import signal
import sys
import threading
import time
from typing import BinaryIO, NoReturn

import cv2

from parttrack_cli.errors import InputError, RunError, foreign_code

TICK_SECONDS = 0.05


def main() -> NoReturn:
    # The pipes move to private descriptors, so a tracker that prints or reads cannot disturb them.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable(all_threads=False)
    cv2.setNumThreads(1)
    function, arguments = pickle.load(requests)
    threading.Thread(target=_end_with_parent, args=(requests.fileno(),), daemon=True).start()
    ticker = _Ticker(replies)
    try:
        with foreign_code():
            outcome = ("result", function(*arguments, ticker.tick))
    except (InputError, RunError) as error:
        outcome = ("error", (InputError if isinstance(error, InputError) else RunError)(str(error)))
    ticker.report()
    ticker.send(outcome)
    sys.stdout.flush()
    os._exit(0)  # a tracker's leftover threads must not keep us waiting


class _Ticker:
    def __init__(self, replies: BinaryIO) -> None:
        self._replies, self._frames = replies, 0
        self.report()

    def tick(self) -> None:
        self._frames += 1
        if time.monotonic() - self._last > TICK_SECONDS:
            self.report()

    def report(self) -> None:
        self.send(("frames", self._frames))
        self._frames, self._last = 0, time.monotonic()

    def send(self, message: tuple[str, object]) -> None:
        self._replies.write(pickle.dumps(message))
        self._replies.flush()


def _end_with_parent(requests: int) -> None:
    """The pipe closes however the parent dies."""
    os.read(requests, 1)
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


if __name__ == "__main__":
    main()
