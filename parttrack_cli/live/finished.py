"""Reads the CSV that `track` wrote, perhaps after the user has edited it."""

import math
from collections.abc import Mapping
from pathlib import Path

from parttrack_cli.datasets.boxes.delimited import Delimited, parse_number
from parttrack_cli.errors import InputError
from parttrack_cli.live.keys import Name, TrackedObject
from parttrack_cli.live.keys_file import read_entries
from parttrack_cli.live.tracked import TrackedBox, TrackedFrame
from parttrack_cli.media.frames import StoredSource


def read_steps(
    path: Path, source: StoredSource | None, keyed: Mapping[Name, TrackedObject]
) -> list[TrackedFrame]:
    """Return the file's steps. The source adds their size and the frames between, and `keyed` marks keys."""
    file = Delimited(path)
    if not (entries := list(read_entries(file))):
        raise InputError(f"{path}: holds no boxes")
    first = source.frame(entries[0].frame) if source else None
    size = first.pixels.shape[1::-1] if first else (0, 0)
    steps: dict[int, TrackedFrame] = {}
    for entry in entries:
        time, confidence = (_finite(entry.cells.get(column, "")) for column in ("time", "confidence"))
        if time is None or not entry.box:
            raise file.error(entry.line, "it lacks a time or a box, which each row of `track`'s CSV has")
        sightings = steps.setdefault(entry.frame, TrackedFrame(entry.frame, time, size)).boxes
        if entry.name in sightings:
            raise file.error(entry.line, f"object {entry.name} already has a box in frame {entry.frame}")
        is_key = entry.name in keyed and entry.frame in keyed[entry.name].keys
        sightings[entry.name] = TrackedBox(entry.frame, time, size, entry.box, confidence, entry.lost, is_key)
    if not source:
        return [steps[number] for number in sorted(steps)]
    times, numbers = source.times(), range(min(steps), max(steps) + 1)
    if numbers[-1] >= len(times):
        raise InputError(f"{path} has a box in frame {numbers[-1]}, past the last frame of {source.name}")
    return [steps.get(number) or TrackedFrame(number, times[number], size) for number in numbers]


def _finite(text: str) -> float | None:
    number = parse_number(text)
    return number if number is not None and math.isfinite(number) else None
