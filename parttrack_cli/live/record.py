"""Writes the steps of a run as they come, until they end or the user stops them."""

import sys
import time
from collections.abc import Iterable
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from parttrack_cli.live.doubts import Doubts
from parttrack_cli.live.follow import Follower
from parttrack_cli.live.interrupt import Interrupt
from parttrack_cli.live.outputs import Destination, Outputs
from parttrack_cli.live.passes import Results, Trackers
from parttrack_cli.live.tracked import TrackedFrame
from parttrack_cli.progress import progress_bar


@dataclass
class Summary:
    first: int = 0  # frame
    last: int = 0
    lost: int = 0  # boxes
    seconds: float = 0  # decoding and writing included
    interrupted: bool = False
    unfinished: bool = False  # whether it was interrupted, other than as a live source's usual end
    partial: list[Path] = field(default_factory=list)  # files that were kept under another name
    doubts: Doubts = field(default_factory=Doubts)


def record(follower: Follower, trackers: Trackers, destination: Destination) -> Summary:
    began, summary = time.perf_counter(), Summary()
    with Interrupt() as interrupt, Outputs(destination, follower.source, follower.objects) as outputs:
        shows_bar = sys.stderr.isatty() and not outputs.on_terminal  # a bar would garble the rows
        bar = progress_bar(follower.work, unit="box", leave=False) if shows_bar else None

        def watch(results: Results) -> Results:
            for frame, sightings in interrupt.allowed_in(results):
                if bar is not None:
                    bar.update(len(sightings))
                yield frame, sightings

        with nullcontext() if bar is None else bar, closing(follower.steps(trackers, watch)) as steps:
            _write(steps, outputs, summary)
        outputs.unfinished = summary.unfinished = summary.interrupted and not follower.is_endless
    summary.seconds, summary.partial = time.perf_counter() - began, outputs.partial
    return summary


def _write(steps: Iterable[TrackedFrame], outputs: Outputs, summary: Summary) -> None:
    try:
        for step in steps:
            summary.first, summary.last = summary.first if outputs.frames else step.number, step.number
            outputs.write(step)
            summary.doubts.add(step)
            summary.lost += sum(sighting.lost for sighting in step.boxes.values())
    except KeyboardInterrupt:
        if not outputs.frames:  # stopped at once, which leaves earlier outputs as they were
            raise
        summary.interrupted = True
