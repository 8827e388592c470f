"""Makes the costly files: figures, thumbnails and videos. One whose inputs are unchanged is kept."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import matplotlib

from parttrack_cli import files
from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.locate import Locator
from parttrack_cli.evaluation.records import Source
from parttrack_cli.geometry import Frame
from parttrack_cli.report.cache.ledger import Output, recipe
from parttrack_cli.report.document import Chapter, Plot, Still
from parttrack_cli.report.figures import annotated_frames, canvas, series, thumbnails
from parttrack_cli.report.figures.annotated_frames import PICTURES
from parttrack_cli.report.figures.style import Pens
from parttrack_cli.version import VERSION


class _NoFrames(Exception):
    pass


class Studio:
    """Without a locator it makes nothing that shows a frame. Methods give the file's name, or None."""

    def __init__(self, output: Output, pens: Pens, locator: Locator | None) -> None:
        self._output, self._pens, self._locator = output, pens, locator
        self.frameless: dict[str, None] = {}  # the sequences whose frames were not found
        self.unreadable: dict[str, None] = {}  # the errors of frames that could not be read

    def plot(self, plot: Plot) -> str | None:
        if plot.stills and not self._locator:
            return None
        suffixes = ("jpg" if plot.stills else "png", "pdf")
        names = [f"{plot.name}.{suffix}" for suffix in suffixes]
        stills = [(_identity(source), row) for source, row in plot.stills]
        made_from = recipe(_code(), plot.draw.func.__name__, plot.draw.args, stills)
        if self._output.keep(names, made_from):
            return names[0]
        with self._unless_frames_fail():
            draw = partial(plot.draw, frames=self._frames(plot.stills)) if plot.stills else plot.draw
            for name, content in zip(names, canvas.render(draw, suffixes), strict=True):
                self._output.write(name, content, made_from)
            return names[0]
        return None

    def thumbnails(self, chapter: Chapter, key: str, failures: dict[str, series.Failure]) -> str | None:
        if not self._locator or not failures:
            return None
        source = chapter.section.sources[key]
        truth = annotated_frames.from_zero(source.annotation.truth, source)
        misses = [
            thumbnails.Miss(row, annotated_frames.from_zero(one.boxes[row - one.start], source), truth[row])
            for row, one in failures.values()
        ]
        name = f"{_place(chapter, 'failures', source)}.jpg"
        made_from = recipe(_code(), _identity(source), misses)
        with self._unless_frames_fail():
            if not self._output.keep([name], made_from):
                self._output.write(name, thumbnails.contact_sheet(self._sequence(source), misses), made_from)
            return name
        return None

    def video(self, chapter: Chapter, key: str, encode: bool) -> str | None:
        """Without `encode`, an earlier video is still kept while it is up to date."""
        section, source = chapter.section, chapter.section.sources[key]
        if not self._locator or section.listing.protocol != "ope":
            return None
        cast = annotated_frames.cast_of(section, key)
        pens = [self._pens[label] for label in cast]
        passes = [section.cells[label, key].runs[0].passes[0] for label in cast]
        name = f"{_place(chapter, 'videos', source)}.mp4"
        made_from = recipe(VERSION, _identity(source), pens, [(one.boxes, one.parts) for one in passes])
        if self._output.keep([name], made_from):
            return name
        if encode:
            with self._unless_frames_fail():
                sequence, rows = self._sequence(source), range(len(source.annotation.truth))
                marks = (annotated_frames.marks(section, cast, key, row, self._pens) for row in rows)
                # Into a draft, because an interrupted video writer keeps the part that it has.
                with files.atomic(self._output.folder / name) as draft:
                    thumbnails.write_video(draft, sequence, pens, marks)
                self._output.adopt(name, made_from)
                return name
        return None

    def _frames(self, stills: list[Still]) -> list[Frame]:
        frames = {}
        for key, source in {source.key: source for source, _ in stills}.items():
            rows = (still.row for still in stills if still.source.key == key)
            frames[key] = dict(annotated_frames.frames_at(self._sequence(source), rows))
        return [frames[source.key][row] for source, row in stills]

    def _sequence(self, source: Source) -> Sequence:
        assert self._locator is not None
        if sequence := self._locator.find(source):
            return sequence
        self.frameless[source.alias or series.origin(source)] = None
        raise _NoFrames

    @contextmanager
    def _unless_frames_fail(self) -> Iterator[None]:
        """Frames that are gone or damaged cost only their picture."""
        try:
            yield
        except _NoFrames:
            pass
        except InputError as error:
            self.unreadable[str(error)] = None


def _identity(source: Source) -> tuple[str, str | None]:
    return source.key, source.fingerprint


def _place(chapter: Chapter, kind: str, source: Source) -> str:
    if chapter.section.is_paper:
        return f"{PICTURES}/{kind}/{source.alias}"
    return "/".join([PICTURES, chapter.folder, kind, *map(files.safe_name, source.key.split("/", 1))])


@cache
def _code() -> str:
    """Changes when the code that draws does."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return files.digest(matplotlib.__version__.encode(), *(path.read_bytes() for path in sources))
