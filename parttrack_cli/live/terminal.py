"""`track` in a terminal: asks for boxes, shows progress, stops at Ctrl-C, and tells the user the outcome."""

import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import cv2

from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Box
from parttrack_cli.live.doubts import Doubts, Stretch
from parttrack_cli.live.follow import Follower
from parttrack_cli.live.formats import Masks
from parttrack_cli.live.interrupt import Interrupt
from parttrack_cli.live.keys import read_keys
from parttrack_cli.live.outputs import Destination, Outputs
from parttrack_cli.live.passes import Results, Trackers
from parttrack_cli.media.frames import FrameSource, StoredSource, When
from parttrack_cli.progress import progress_bar
from parttrack_cli.trackers.launcher import Launcher

LISTED = 20  # stretches that deserve a look


def draw_boxes(
    name: str, source: FrameSource, launcher: Launcher, start: When, **page_options: Any
) -> tuple[list[Box], Path | None]:
    """Open the review page. Return the keys file that it saved, or for a stream, the boxes on one picture."""
    if not sys.stderr.isatty() or name == "-" or ("://" not in name and Path(name).is_fifo()):
        advice = "pass --box or --keys; `parttrack frame` saves a picture to read them off"
        raise InputError(f"boxes can be drawn only from a terminal, and not on a pipe: {advice}")
    from parttrack_cli.live.page.server import review  # Flask is slow to load.

    if isinstance(source, StoredSource):
        return [], review(name, launcher=launcher, first=source.first_from(start), **page_options)
    if not (frame := source.frame(start)):
        raise InputError(f"--start {start} is past the last frame of {source.name}")
    with TemporaryDirectory() as folder:
        Path(folder, "0.png").write_bytes(cv2.imencode(".png", frame.pixels)[1].tobytes())
        drawn = read_keys(review(folder, None, launcher, Path(folder, "keys.csv")))
    return [box for tracked in drawn if (box := tracked.keys.get(0))], None


def track_and_write(follower: Follower, launcher: Launcher, destination: Destination) -> bool:
    """Write the frames as they are tracked, and print a summary. Return False if Ctrl-C cut this short."""
    source, wants_masks = follower.source, Masks in destination.formats.values()
    doubts, first, last, interrupted = Doubts(), 0, 0, False
    with ExitStack() as stack:
        trackers = stack.enter_context(Trackers(launcher, destination.parts, wants_masks))
        began, interrupt = time.perf_counter(), stack.enter_context(Interrupt())
        outputs = stack.enter_context(Outputs(source, follower.objects, destination))
        bar = None
        if sys.stderr.isatty() and not any(file.isatty() for file in outputs.files):  # It would garble rows.
            bar = stack.enter_context(progress_bar(follower.box_count(), unit="box", leave=False))

        def watch(results: Results) -> Results:
            for frame, boxes in interrupt.allowed_in(results):
                if bar is not None:
                    bar.update(len(boxes))
                yield frame, boxes

        try:
            for frame in stack.enter_context(closing(follower.follow(trackers, outputs.has_images, watch))):
                if not outputs.count:
                    first = frame.number
                last = frame.number
                outputs.write(frame)
                doubts.add(frame)
        except KeyboardInterrupt:
            if not outputs.count:  # Nothing was tracked, so earlier outputs stay as they were.
                raise
            # For a live source without --end, Ctrl-C is the usual way to finish.
            interrupted, outputs.unfinished = True, not (source.endless and follower.end is None)
    done = f"Tracked frames {first} to {last} in {time.perf_counter() - began:.1f} s"
    _summarise(f"Interrupted. {done}" if interrupted else done, source, outputs.partial, doubts.stretches())
    return not outputs.unfinished


def _summarise(done: str, source: FrameSource, partial: list[Path], stretches: list[Stretch]) -> None:
    if lost := sum(stretch.causes["lost"] for stretch in stretches):
        done += f"; boxes marked lost: {lost}"
    if source.skipped:
        done += f"; frames skipped to keep up with the source: {source.skipped}"
    lines = [f"{done}."]
    if partial:
        lines.append(f"They are in {' and '.join(map(str, partial))}; the earlier files are untouched.")
    if stretches:
        longest = sorted(stretches, key=lambda stretch: -stretch.doubtful)[:LISTED]
        lines.append("These deserve a look; correct them with --keys, or label in `parttrack review`:")
        lines += [f"  {stretch}" for stretch in sorted(longest, key=lambda stretch: stretch.first)]
    if len(stretches) > LISTED:
        lines.append(f"  and {len(stretches) - LISTED} shorter ones")
    click.echo("\n".join(lines), err=True)
