"""Makes the costly files: figures, thumbnails and videos. One whose inputs are unchanged is kept."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import msgspec
import numpy as np
from matplotlib.figure import Figure

from parttrack_cli import files
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.running.executors import limited_threads
from parttrack_cli.evaluation.store import Locator
from parttrack_cli.evaluation.store.records import SequenceRecord
from parttrack_cli.evaluation.wording import some
from parttrack_cli.report.figures import elements
from parttrack_cli.report.figures.layers import frame_at

PICTURES = "pictures"  # The folder of all files that show a data set's frames.


class Order(NamedTuple):
    """Files to make. All that decides their looks must be in the arguments of `make`, or in the frames."""

    names: list[str]
    make: partial[list[bytes]]  # It returns the content of each file.
    records: Sequence[SequenceRecord] = ()  # Their sequences are passed to `make` as its last arguments.
    keep_only: bool = False  # If so, files that are up to date are kept, but none is made.


@dataclass(frozen=True)
class Plot:
    """A figure that is yet to be drawn. Its first fields are those of a `Table`."""

    name: str
    title: str
    caption: str
    draw: partial[Figure]
    stills: Sequence[tuple[SequenceRecord, int]] = ()  # The sequence and the row of each of `draw`'s frames.
    folded: bool = False
    on_page: bool = True  # Otherwise there is only the PDF, which takes half the time.

    @property
    def image(self) -> str:
        """The name of the file that the page shows."""
        return f"{self.name}.jpg" if self.stills else f"{self.name}.png"

    def order(self) -> Order:
        names = [self.image, f"{self.name}.pdf"] if self.on_page else [f"{self.name}.pdf"]
        make = partial(_figure, self.draw, names, [row for _, row in self.stills])
        return Order(names, make, [record for record, _ in self.stills])


def _figure(draw: partial[Figure], names: list[str], rows: list[int], *sequences: Any) -> list[bytes]:
    if rows:
        draw = partial(draw, frames=list(map(frame_at, sequences, rows)))
    return elements.render(draw, [Path(name).suffix[1:] for name in names])


def make_files(orders: list[Order], ledger: files.Ledger, locator: Locator, jobs: int) -> list[str]:
    """Make the files that are not up to date, on up to `jobs` cores.

    Frames that are gone or damaged cost only their picture. Return a line about each that is left out.
    """
    code = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
    version = [files.digest(*code), matplotlib.__version__, elements.LOOK]
    due, calls, frameless = [], [], list[str]()
    for order in orders:
        # A recipe is a hash of all that the files are made from.
        frames = [record.fingerprint or record.key for record in order.records]
        inputs = msgspec.to_builtins([version, order.make, frames], enc_hook=_describe)
        recipe = files.digest(ascii(inputs).encode())
        if ledger.keep(order.names, recipe) or order.keep_only:
            continue
        if lost := [record.alias or record.origin for record in order.records if not locator.find(record)]:
            frameless += lost
        else:
            due.append((order.names, recipe))
            calls.append(partial(order.make, *map(locator.find, order.records)))

    missing = some(dict.fromkeys(frameless))
    notes = [f"No pictures of {missing}: the frames were not found, or have changed."] if missing else []
    for (names, recipe), contents in zip(due, _call_all(calls, jobs), strict=True):
        if isinstance(contents, InputError):
            notes.append(f"A picture was left out: {contents}")
            continue
        for name, content in zip(names, contents, strict=True):
            with ledger.draft(name, recipe) as draft:
                draft.write_bytes(content)
    return list(dict.fromkeys(notes))


def _describe(value: Any) -> Any:
    """Stand in for the arguments that msgspec cannot describe: functions, arrays and NumPy's scalars."""
    if isinstance(value, partial):
        code = files.file_digest(value.func.__code__.co_filename)
        return [value.func.__name__, code, value.args, value.keywords]
    return files.digest(value.tobytes()) if isinstance(value, np.ndarray) else value.item()


def _call_all(calls: list[partial[list[bytes]]], jobs: int) -> Iterator[list[bytes] | InputError]:
    count = min(jobs, len(calls) // 2)
    if count < 2 or sys.platform != "linux":  # Forks start at once, but only Linux's are safe.
        yield from map(_call, calls)
        return
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _end_with_parent)
    with limited_threads(1), pool:  # A fork would wait for OpenCV's threads, which it does not have.
        yield from pool.map(_call, calls)


def _call(call: partial[list[bytes]]) -> list[bytes] | InputError:
    try:
        return call()
    except InputError as error:
        return error


def _end_with_parent() -> None:
    """Exit with the command, since a fork that outlived it would hold the output folder's lock."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
