"""Makes the costly files: figures, thumbnails and videos. One whose inputs are unchanged is kept."""

from collections.abc import Callable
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
from parttrack_cli.evaluation.sections.section import some
from parttrack_cli.evaluation.storage.locate import Locator
from parttrack_cli.evaluation.storage.records import SequenceRecord
from parttrack_cli.report import parallel
from parttrack_cli.report.document import Plot
from parttrack_cli.report.figures import annotated_frames, elements, failures, fonts, video
from parttrack_cli.report.figures.annotated_frames import Track


class _Task(NamedTuple):
    names: list[str]
    recipe: str
    make: Callable[..., object]  # is given a path to write for each name
    cost: float  # roughly, in frames of video; the dearest go first


class Renderer:
    """`plot`, `thumbnails` and `video` order files, and `finish` makes all that were ordered.

    Without a locator it makes nothing that shows a frame. Frames that are gone or damaged cost only their
    picture, so `recipes` tells afterwards which files exist.
    """

    def __init__(self, ledger: files.Ledger, locator: Locator | None) -> None:
        self._ledger, self._locator = ledger, locator
        self._tasks: list[_Task] = []
        self.recipes: dict[str, str] = {}  # of each file that was kept or made
        self.ordered: list[str] = []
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

    def finish(self, jobs: int) -> None:
        tasks = sorted(self._tasks, key=lambda task: -task.cost)
        self._ledger.check(*(name for task in tasks for name in task.names))
        if tasks:
            fonts.install()  # once, and not in each process
        parallel.attempt([partial(self._make, task) for task in tasks], jobs)
        for task in tasks:
            # `owns` learns what other processes wrote. What failed there fails again here, and says why.
            if not (all(map(self._ledger.owns, task.names)) and self._keep(task.names, task.recipe)):
                self._make(task)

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
        self.ordered += names
        made_from = recipe(inputs, [(source.key, source.fingerprint) for source in sources])
        if self._keep(names, made_from) or make is None:
            return
        sequences = [self._find(source) for source in sources]
        if all(sequences):
            self._tasks.append(_Task(names, made_from, partial(make, sequences), cost))

    def _keep(self, names: list[str], made_from: str) -> bool:
        if kept := self._ledger.keep(names, made_from):
            self.recipes |= dict.fromkeys(names, made_from)
        return kept

    def _make(self, task: _Task) -> None:
        try:
            with ExitStack() as stack:
                task.make(
                    *[stack.enter_context(self._ledger.draft(name, task.recipe)) for name in task.names]
                )
        except InputError as error:
            self._unreadable[str(error)] = None
        else:
            self.recipes |= dict.fromkeys(task.names, task.recipe)

    def _find(self, source: SequenceRecord) -> Sequence | None:
        assert self._locator is not None
        sequence = self._locator.find(source)
        if sequence is None:
            self._frameless[source.alias or source.origin] = None
        return sequence


def recipe(*inputs: Any) -> str:
    """A digest of all that a file is made from, the report's own code included."""
    return files.digest(_code().encode(), ascii(msgspec.to_builtins(inputs, enc_hook=_plain)).encode())


def _plain(value: np.ndarray | np.generic) -> Any:
    return files.digest(value.tobytes()) if isinstance(value, np.ndarray) else value.item()


@cache
def _code() -> str:
    sources = sorted(path for kind in ("py", "html") for path in Path(__file__).parent.rglob(f"*.{kind}"))
    return files.digest(matplotlib.__version__.encode(), *(path.read_bytes() for path in sources))
