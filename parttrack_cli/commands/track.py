"""`parttrack track`: follow objects through the user's own video."""

import functools
from pathlib import Path
from typing import Any

import click

from parttrack_cli.commands import options
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Box
from parttrack_cli.live.drawing import draw_boxes
from parttrack_cli.live.follow import Follower, Request
from parttrack_cli.live.formats.catalog import BY_SUFFIX, FORMATS, paired
from parttrack_cli.live.keys import as_box
from parttrack_cli.live.keys_file import read_keys
from parttrack_cli.live.launcher import Launcher
from parttrack_cli.live.outputs import Destination
from parttrack_cli.live.passes import Trackers
from parttrack_cli.live.record import Summary, record
from parttrack_cli.media.frames import FrameSource, When, parse_when
from parttrack_cli.media.source import TIMEOUT, open_source
from parttrack_cli.trackers import names, registry

INTERRUPTED = 130  # the shell's status for Ctrl-C
LISTED = 20  # stretches that deserve a look
FILE = click.Path(dir_okay=False, readable=False, path_type=Path)

source_argument = click.argument("name", metavar="SOURCE", type=click.Path(allow_dash=True))
fps_option = click.option(
    "--fps", type=float, help="Frames a second, in place of the source's own times. For images: 25."
)
timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0.1, 86400),
    default=TIMEOUT,
    metavar="SECONDS",
    help="Give up on a pipe or a stream that sends no frame for this long.",
)
backwards_option = click.option(
    "--backwards", is_flag=True, help="Also track from each object's first box back to the start."
)
label_option = click.option(
    "--label", "labels", multiple=True, help="The objects' class: once for all, or once for each."
)


def output_options(command: options.Command) -> options.Command:
    """Add the options that say what to write, and pass them on as `destination`."""
    suffixes = " ".join(BY_SUFFIX)

    @click.option(
        "--out",
        type=click.Path(readable=False, path_type=Path),
        multiple=True,
        help="A file, or a folder for yolo and coco. May be repeated. Default: standard output.",
    )
    @click.option(
        "--format",
        "formats",
        type=click.Choice(list(FORMATS)),
        multiple=True,
        help=f"Once for each --out. Default: by its extension ({suffixes}), or csv.",
    )
    @click.option(
        "--every",
        type=click.IntRange(1),
        default=1,
        metavar="N",
        help="For yolo and coco, take every Nth frame.",
    )
    @click.option("--video", type=FILE, help="Write the overlay: .mp4, .mov, .mkv, .webm or .avi.")
    @click.option(
        "--trail",
        type=click.IntRange(0, 10_000),
        is_flag=False,
        flag_value=50,
        default=0,
        metavar="[FRAMES]",
        help="Draw each object's path in the overlay, over 50 frames or this many.",
    )
    @functools.wraps(command)
    def with_destination(
        out: list[Path], formats: list[str], every: int, video: Path | None, trail: int, **others: Any
    ) -> Any:
        if not video and (trail or others.get("parts")):
            raise InputError(f"--{'trail' if trail else 'parts'} draws in the overlay; pass --video too")
        return command(destination=Destination(paired(out, formats), every, video, trail), **others)

    return with_destination


@click.command()
@source_argument
@click.option(
    "--box",
    "boxes",
    multiple=True,
    metavar="X,Y,W,H",
    type=lambda text: as_box(text.strip("()[] ").split(",")),
    help="An object in the first frame, in pixels from 0; once for each. Default: draw them in the browser.",
)
@click.option(
    "--keys",
    type=FILE,
    help="Rows of frame,object,x,y,w,h, where a row without a box ends it; or a CVAT or MOT file.",
)
@backwards_option
@label_option
@click.option(
    "--start",
    type=parse_when,
    default="0",
    metavar="WHEN",
    help="The first frame, from 0, or a time: 0:04, 4.5s.",
)
@click.option("--end", type=parse_when, metavar="WHEN", help="The last frame, which is included, or a time.")
@output_options
@click.option(
    "--masks",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Write each frame's masks as an indexed PNG. It needs a tracker with masks, such as plus-sam.",
)
@click.option("--parts", is_flag=True, help="Draw the part boxes in the overlay.")
@fps_option
@timeout_option
@options.tracker_option(default="plus")
@options.settings_options
@options.seed_option
@options.force_option
def command(
    name: str,
    boxes: list[Box],
    keys: Path | None,
    backwards: bool,
    labels: tuple[str, ...],
    start: When,
    end: When | None,
    destination: Destination,
    masks: Path | None,
    parts: bool,
    fps: float | None,
    timeout: float,
    tracker: str,
    settings: dict[str, Any],
    seed: int,
) -> None:
    """Follow objects through your own video.

    SOURCE is a video file, a folder of images, a multi-page TIFF, - for a pipe, a stream's address, or a
    camera's number. Ctrl-C keeps all that was tracked.
    """
    plain, own = names.split(tracker)
    registry.protect_inputs(plain, settings | own)
    source, launcher = open_source(name, fps, timeout), Launcher(tracker, settings, seed)
    destination = destination._replace(masks=masks)
    pictures = any(kind.has_images for _, kind in destination.writers())
    if not boxes and not keys:
        boxes, keys = draw_boxes(name, fps, source, launcher, start, backwards, labels)
        source, start = open_source(name, fps, timeout), 0 if backwards else start
    keyed = read_keys(keys) if keys else []
    if keys and not keyed:
        raise InputError(f"{keys}: holds no key box; write rows of frame,object,x,y,w,h")
    follower = Follower(source, Request(boxes, keyed, labels, start, end, backwards, pictures))
    with Trackers(launcher, parts, masks=bool(masks)) as trackers:
        summary = record(follower, trackers, destination)
    click.echo(_told(summary, source), err=True)
    if summary.unfinished:
        raise click.exceptions.Exit(INTERRUPTED)


def _told(summary: Summary, source: FrameSource) -> str:
    done = f"Tracked frames {summary.first} to {summary.last} in {summary.seconds:.1f} s"
    lost = f"; boxes marked lost: {summary.lost}" if summary.lost else ""
    skipped = f"; frames skipped to keep up with the source: {source.skipped}" if source.skipped else ""
    lines = [f"{'Interrupted. ' if summary.interrupted else ''}{done}{lost}{skipped}."]
    if summary.partial:
        lines.append(
            f"They are in {' and '.join(map(str, summary.partial))}; the earlier files are untouched."
        )
    if found := summary.doubts.stretches():
        longest = sorted(found, key=lambda stretch: -stretch.doubtful)[:LISTED]
        lines.append("These deserve a look; correct them in `parttrack review`, or with rows in --keys:")
        lines += [f"  {stretch}" for stretch in sorted(longest, key=lambda stretch: stretch.first)]
    if len(found) > LISTED:
        lines.append(f"  and {len(found) - LISTED} shorter ones")
    return "\n".join(lines)
