"""`load_sequence`: a sequence as plain frames and boxes, for use from Python."""

import os
from collections import abc
from collections.abc import Iterator
from typing import NamedTuple, overload

import numpy as np

from parttrack_cli.datasets.catalog import find_sequence
from parttrack_cli.datasets.root import DataRoot
from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.geometry import Floats, Frame, has_area


class LazyFrames(abc.Sequence[Frame]):
    """Acts as a list of frames, but decodes each on demand. On a video, iterating is the quick way."""

    def __init__(self, sequence: Sequence) -> None:
        self._sequence = sequence

    def __len__(self) -> int:
        return len(self._sequence.frames)

    def __iter__(self) -> Iterator[Frame]:
        return self._sequence.read()

    @overload
    def __getitem__(self, index: int) -> Frame: ...
    @overload
    def __getitem__(self, index: slice) -> list[Frame]: ...
    def __getitem__(self, index: int | slice) -> Frame | list[Frame]:
        rows = range(len(self))[index]
        if isinstance(rows, int):
            return next(self._sequence.read(rows))
        if not rows:
            return []
        span = range(min(rows), max(rows) + 1)
        decoded = zip(span, self._sequence.read(span.start), strict=False)
        found = {row: frame for row, frame in decoded if row in rows}
        return [found[row] for row in rows]


class LoadedSequence(NamedTuple):
    """What `load_sequence` returns."""

    frames: LazyFrames  # uint8, HxW or HxWx3 BGR
    truth: Floats  # (frames, 4) x, y, w, h


def load_sequence(
    name: str | os.PathLike[str], data: str | os.PathLike[str] | None = None, offline: bool = False
) -> LoadedSequence:
    """A sequence's frames and truth, as `parttrack run` gives them to a tracker.

    `name` is what `--seq` takes: "demo", a name from the paper, "set/Name", or a path. `data` is the data
    root, by default PARTTRACK_DATA or the user's cache. A missing sequence is downloaded, unless `offline`.

    The truth is in 0-based pixels of these frames, whatever the origin of its file. A row is NaN where the
    frame is unlabelled or the target is absent. An unknown or broken sequence raises InputError.
    """
    text = name if isinstance(name, str) else os.path.join(os.curdir, name)  # noqa: PTH118 (Path("david") is a path)
    sequence = find_sequence(text, DataRoot(data, offline))
    annotation = sequence.annotation
    truth = sequence.to_tracker(annotation.truth)
    truth[~has_area(truth)] = np.nan
    if annotation.visible is not None:
        truth[1:][~annotation.visible[1:]] = np.nan
    return LoadedSequence(LazyFrames(sequence), truth)
