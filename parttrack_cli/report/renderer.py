"""Makes the costly files: figures, thumbnails and videos. One whose inputs are unchanged is kept."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import msgspec
import numpy as np

from parttrack_cli import files
from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.store.locate import Locator
from parttrack_cli.evaluation.store.records import SequenceRecord
from parttrack_cli.evaluation.wording import some
from parttrack_cli.report.document import Plot
from parttrack_cli.report.figures import annotated_frames, elements, failures, video
from parttrack_cli.report.figures.annotated_frames import Track


class _Task(NamedTuple):
    names: list[str]
    recipe: str
    make: Callable[..., object]  # is given a path to write for each name
    cost: float  # roughly, in frames of video; the dearest go first


class Renderer:
    """`plot`, `thumbnails` and `video` order files, and `finish` makes all that were ordered.

    Without a locator it makes nothing that shows a frame. Frames that are gone or damaged cost only their
    picture, so the ledger tells afterwards which files exist.
    """

    def __init__(self, ledger: files.Ledger, locator: Locator | None) -> None:
        self._ledger, self._locator = ledger, locator
        self._tasks: list[_Task] = []
        self._frameless: dict[str, None] = {}  # the sequences whose frames were not found
        self._unreadable: dict[str, None] = {}  # the errors of frames that could not be read

    @property
    def notes(self) -> list[str]:
        """On the pictures that are left out."""
        lost = f"No pictures of {some(self._frameless)}: the frames were not found, or have changed."
        return ([lost] if self._frameless else []) + [
            f"A picture was left out: {e}" for e in self._unreadable
        ]

    def plot(self, plot: Plot) -> None:
        names = [plot.image, f"{plot.name}.pdf"]

        def make(sequences: list[Sequence], *paths: Path) -> None:
            draw = plot.draw
            if plot.stills:
                rows = [still.row for still in plot.stills]
                draw = partial(draw, frames=annotated_frames.frames_of(sequences, rows))
            for path, content in zip(
                paths, elements.render(draw, [path.suffix[1:] for path in paths]), strict=True
            ):
                path.write_bytes(content)

        inputs = (plot.draw.func.__name__, plot.draw.args, [still.row for still in plot.stills])
        self._order(names, inputs, [still.source for still in plot.stills], make, 200)

    def thumbnails(self, name: str, source: SequenceRecord, misses: list[failures.FirstFailure]) -> str:
        def make(sequences: list[Sequence], path: Path) -> None:
            path.write_bytes(failures.contact_sheet(sequences[0], misses))

        if misses:
            self._order([name], misses, [source], make, len(misses))
        return name

    def video(
        self, name: str, source: SequenceRecord, tracks: Callable[[], list[Track]], encode: bool
    ) -> str:
        """Without `encode`, an earlier video is still kept while it is up to date."""

        def make(sequences: list[Sequence], path: Path) -> None:
            video.write(path, [video.Clip(sequences[0], tracks(), range(frames))])

        frames = len(source.annotation.truth)
        if encode or (self._ledger.folder / name).exists():
            self._order([name], tracks(), [source], make if encode else None, frames)
        return name

    @property
    def names(self) -> list[str]:
        """The files that `finish` will write."""
        return [name for task in self._tasks for name in task.names]

    def finish(self, jobs: int) -> None:
        """Make the files on up to `jobs` cores. Forks need no pickling or imports, but only Linux's are safe."""
        self._tasks.sort(key=lambda task: -task.cost)
        numbers, count = range(len(self._tasks)), min(jobs, len(self._tasks) // 2)
        if count < 2 or sys.platform != "linux":
            errors = list(map(self.make, numbers))
        else:
            from parttrack_cli.evaluation.running.executors import limited_threads

            # A fork would wait for OpenCV's threads, which it does not have.
            with (
                limited_threads(1),
                ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _adopt, (self,)) as pool,
            ):
                errors = list(pool.map(_make, numbers))
        for task, error in zip(self._tasks, errors, strict=True):
            self._unreadable |= {error: None} if error else {}
            for name in () if error else task.names:
                self._ledger.enter(name, self._ledger.folder / name, task.recipe)

    def make(self, number: int) -> str:
        """Carry out one task. Return the error if a frame could not be read."""
        task = self._tasks[number]
        try:
            with ExitStack() as stack:
                task.make(
                    *[stack.enter_context(self._ledger.draft(name, task.recipe)) for name in task.names]
                )
        except InputError as error:
            return str(error)
        return ""

    def _order(
        self,
        names: list[str],
        inputs: Any,
        sources: list[SequenceRecord],
        make: Callable[..., object] | None,
        cost: float,
    ) -> None:
        if sources and not self._locator:
            return
        made_from = recipe(inputs, [(source.key, source.fingerprint) for source in sources])
        if self._ledger.keep(names, made_from) or make is None:
            return
        sequences = [self._find(source) for source in sources]
        if all(sequences):
            self._tasks.append(_Task(names, made_from, partial(make, sequences), cost))

    def _find(self, source: SequenceRecord) -> Sequence | None:
        assert self._locator is not None
        sequence = self._locator.find(source)
        if sequence is None:
            self._frameless[source.alias or source.origin] = None
        return sequence


_adopted: list[Renderer] = []  # In a fork, the renderer that it works for.


def _adopt(renderer: Renderer) -> None:
    def end_with_parent() -> None:
        """A fork that outlived a killed command would hold the output folder's lock."""
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    _adopted.append(renderer)
    threading.Thread(target=end_with_parent, daemon=True).start()


def _make(number: int) -> str:
    return _adopted[0].make(number)


def recipe(*inputs: Any) -> str:
    """A digest of all that a file is made from, the report's own code included."""
    return files.digest(_code().encode(), ascii(msgspec.to_builtins(inputs, enc_hook=_plain)).encode())


def _plain(value: np.ndarray | np.generic) -> Any:
    return files.digest(value.tobytes()) if isinstance(value, np.ndarray) else value.item()


@cache
def _code() -> str:
    sources = sorted(path for kind in ("py", "html") for path in Path(__file__).parent.rglob(f"*.{kind}"))
    return files.digest(matplotlib.__version__.encode(), *(path.read_bytes() for path in sources))
