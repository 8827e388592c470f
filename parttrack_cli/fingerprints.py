"""Remembers what was learned by reading files, such as their hash, for as long as they are untouched."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from parttrack_cli import files

# A file's times move in ticks, so a second edit within the tick of the first would go unseen.
TICK_NS, COARSE_TICK_NS = 20_000_000, 2_000_000_000


def of_files(paths: Sequence[str | Path]) -> str:
    """Hash these files' contents, in this order. They are opened only if one was touched since."""
    return remembered("content", paths, lambda: files.digest(*(files.file_digest(p).encode() for p in paths)))


def remembered(topic: str, paths: Sequence[str | Path], compute: Callable[[], str]) -> str:
    """Return the answer of `compute`, which must depend on nothing but `topic` and the files' contents.

    It is kept in the user's cache folder with each file's inode, size and times. The time of the last status
    change is among them, which no program can set back. A missing file raises OSError.
    """
    began = time.time_ns()
    states = [(file.st_ino, file.st_size, file.st_mtime_ns, file.st_ctime_ns) for file in map(os.stat, paths)]
    stamp = files.digest(repr(states).encode())
    name = files.digest(os.fsencode("\0".join([topic, *map(str, paths)])))
    note = user_cache_path("parttrack") / "fingerprints" / name
    with suppress(OSError, ValueError):
        earlier_stamp, answer, checksum = note.read_text().split("\n")
        if earlier_stamp == stamp and checksum == files.digest(answer.encode()):
            return answer
    answer = compute()
    newest = max((state[3] for state in states), default=0)
    if began - newest > (TICK_NS if newest % 10**9 else COARSE_TICK_NS):  # Whole seconds mean coarse ticks.
        with suppress(OSError):  # Without a cache, the files are read each time.
            files.write(note, f"{stamp}\n{answer}\n{files.digest(answer.encode())}")
    return answer
