"""Where `track` writes: the rows and the overlay. Neither may replace an input or pose as a complete run."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple, TextIO

from parttrack_cli.errors import InputError
from parttrack_cli.files import atomic
from parttrack_cli.live.follow import Step
from parttrack_cli.live.formats import FORMATS, Row
from parttrack_cli.live.source import Source
from parttrack_cli.media.encoder import Encoder, codec_for
from parttrack_cli.media.overlay import COLOURS, canvas, draw
from parttrack_cli.media.video import VIDEO_SUFFIXES


class Destination(NamedTuple):
    out: Path | None = None  # None for standard output
    format: str | None = None  # None to go by the suffix
    video: Path | None = None


class Outputs(ExitStack):
    """Files take their names when the block ends well. After an error, they are kept as NAME.partial.*."""

    def __init__(self, destination: Destination, source: Source) -> None:
        super().__init__()
        out, kind, video = destination
        _check(out, video, source)
        self.frames = 0
        self.lost = 0  # rows
        self.partial: list[Path] = []
        self._format = FORMATS[kind or ("jsonl" if out and out.suffix.lower() == ".jsonl" else "csv")]
        self._size = 0  # of the text of the frames that were written whole
        self._encoder = None
        self._text: TextIO = sys.stdout
        with ExitStack() as stack:
            if video:
                draft = stack.enter_context(self._draft(video, text=False))
                self._encoder = stack.enter_context(closing(Encoder(draft, source.fps)))
            if out:
                # A pipe or a device must be written to, not replaced.
                special = out.exists() and not out.is_file()
                draft = out if special else stack.enter_context(self._draft(out, text=True))
                self._text = stack.enter_context(draft.open("w", encoding="utf-8", newline=""))
            self.push(stack.pop_all())
        self.on_terminal = self._text.isatty()  # where a progress bar would garble the rows

    def write(self, step: Step) -> None:
        objects = list(enumerate(step.estimates, 1))
        rows = [Row.of(step.number, step.time, number, estimate) for number, estimate in objects]
        text = "".join(map(self._format.line, rows))
        if not self.frames:
            self._began = step.time
            text = self._format.header + text
        self._text.write(text)
        self._text.flush()  # a reader of a pipe gets each frame as it is tracked
        self._size += len(text)
        self.lost += sum(row.lost for row in rows)
        self.frames += 1
        if self._encoder:
            picture = canvas(step.frame)
            for number, estimate in objects:
                colour = COLOURS[(number - 1) % len(COLOURS)]
                label = f"#{number}" if len(objects) > 1 else ""
                draw(picture, estimate.box, colour, parts=estimate.parts, label=label, lost=estimate.lost)
            self._encoder.write(picture, step.time - self._began)

    @contextmanager
    def _draft(self, path: Path, text: bool) -> Iterator[Path]:
        with atomic(path.resolve() if path.is_symlink() else path) as draft:
            try:
                yield draft
            except Exception as error:
                # After a full disk, the text ends in half a row and the video does not play.
                if text:
                    with suppress(OSError):
                        os.truncate(draft, self._size)
                if self.frames and (text or getattr(error, "filename", None) != str(draft)):
                    self.partial.append(draft.replace(_unused_partial(draft.parent / path.name)))
                raise


def _unused_partial(path: Path) -> Path:
    names = (path.with_suffix(f".partial{number if number > 1 else ''}{path.suffix}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


def _check(out: Path | None, video: Path | None, source: Source) -> None:
    for path in filter(None, (out, video)):
        # Folders that are yet to be made may stand before a "..".
        real = Path(os.path.realpath(path))
        if real.is_file() and any(file.exists() and real.samefile(file) for file in source.files):
            raise InputError(f"{path} is the input, which is never overwritten; choose another name")
        if real.is_file() and not os.access(real, os.W_OK):
            raise InputError(f"{path} is read-only")
    if out and video and os.path.realpath(out) == os.path.realpath(video):
        raise InputError(f"--out and --video are the same file, {out}")
    if out and out.suffix.lower() in VIDEO_SUFFIXES:
        raise InputError(f"--out {out}: this takes the boxes, as text; pass --video for the overlay")
    if video:
        codec_for(video)
        codec_for(Path(os.path.realpath(video)))
