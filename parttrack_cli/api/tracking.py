"""`track`: follow objects through a video, and return their boxes as a DataFrame."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from parttrack_cli.errors import InputError
from parttrack_cli.live.follow import Follower
from parttrack_cli.live.formats.text import COLUMNS, row_of
from parttrack_cli.live.keys import frame_number, object_name, read_keys
from parttrack_cli.live.passes import Trackers
from parttrack_cli.live.tracked import Name, TrackedObject
from parttrack_cli.media.frames import parse_when
from parttrack_cli.media.source import open_source
from parttrack_cli.trackers.base import as_box
from parttrack_cli.trackers.launcher import Launcher


def track(
    source: str | os.PathLike[str] | int,
    boxes: Iterable[Iterable[float]] = (),
    keys: str | os.PathLike[str] | Mapping[Name, Mapping[int, Iterable[float] | None]] | None = None,
    *,
    tracker: str = "plus",
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    start: int | str = 0,
    end: int | str | None = None,
    backwards: bool = False,
    fps: float | None = None,
) -> pd.DataFrame:
    """Follow objects through a video, as `parttrack track` does with the options of the same names.

    Args:
        source: A video, a folder of images, a stream's address or a camera's number.
        boxes: A box for each of the objects 1, 2, ... in the frame at `start`: x, y, w, h in pixels from 0.
        keys: A keys file, or `{object: {frame: box}}`, where a box of None ends the object.
        tracker, settings, seed: As for `create`.
        start, end: The first and the last frame, from 0, or times such as "0:04" and "4.5s".
        backwards: Also track from each object's first box back to the start.
        fps: Frames a second, in place of the source's own times.

    Returns:
        The rows of `track`'s CSV, one for each object in each frame: frame, time (seconds), object, x, y,
        w, h, confidence (NaN from a tracker that has none) and lost.

    >>> rows = track("clip.mp4", keys={"ball": {0: (137, 146, 50, 140), 3: None}})
    >>> rows[["frame", "object", "lost"]].to_numpy().tolist()
    [[0, 'ball', False], [1, 'ball', False], [2, 'ball', False]]
    """
    if isinstance(keys, Mapping):
        keyed = [_keyed(name, given) for name, given in keys.items()]
    else:
        keyed = read_keys(Path(keys)) if keys else []
    given, last = [as_box(box) for box in boxes], None if end is None else parse_when(end)
    follower = Follower(open_source(str(source), fps), given, keyed, (), parse_when(start), last, backwards)
    names, rows = [tracked.name for tracked in follower.objects], []
    with Trackers(Launcher(tracker, settings or {}, seed)) as trackers:
        for frame in follower.follow(trackers):
            rows += [row_of(name, frame.boxes[name].rounded()) for name in names if name in frame.boxes]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"confidence": float})


def _keyed(name: Name, given: Mapping[int, Iterable[float] | None]) -> TrackedObject:
    if not isinstance(given, Mapping):
        raise InputError(f"give the keys of object {name} by frame, as in {{0: (x, y, w, h)}}")
    keys = {frame_number(str(frame)): None if box is None else as_box(box) for frame, box in given.items()}
    return TrackedObject(object_name(str(name)), keys)
