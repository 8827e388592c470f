"""`parttrack track`: follow objects through the user's own video."""

from pathlib import Path
from typing import Any

import click

from parttrack_cli.commands import options
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Box
from parttrack_cli.live.follow import Follower
from parttrack_cli.live.formats import BY_SUFFIX, FORMATS, choose_destination
from parttrack_cli.live.keys import read_keys
from parttrack_cli.live.terminal import draw_boxes, track_and_write
from parttrack_cli.media.frames import When, parse_when
from parttrack_cli.media.source import TIMEOUT, open_source
from parttrack_cli.trackers.base import as_box
from parttrack_cli.trackers.launcher import Launcher

INTERRUPTED = 130  # the shell's status for Ctrl-C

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
out_option = click.option(
    "--out",
    type=click.Path(readable=False, path_type=Path),
    multiple=True,
    help="A file, or a folder for yolo and coco. May be repeated. Default: standard output.",
)
format_option = click.option(
    "--format",
    "formats",
    type=click.Choice(list(FORMATS)),
    multiple=True,
    help=f"For each --out in turn. Default: by its extension ({' '.join(BY_SUFFIX)}), or csv.",
)
every_option = click.option(
    "--every", type=click.IntRange(1), default=1, metavar="N", help="For yolo and coco, take every Nth frame."
)
video_option = click.option("--video", type=options.FILE, help="The overlay: .mp4, .mov, .mkv, .webm, .avi.")
trail_option = click.option(
    "--trail",
    type=click.IntRange(0, 10_000),
    is_flag=False,
    flag_value=50,
    default=0,
    metavar="[FRAMES]",
    help="Draw each object's path in the overlay, over 50 frames or this many.",
)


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
    "--keys", type=options.FILE, help="Rows of frame,object,x,y,w,h (no box ends it), or a CVAT or MOT file."
)
@backwards_option
@label_option
@click.option(
    "--start", type=parse_when, default="0", metavar="WHEN", help="The first frame, from 0, or a time: 4.5s."
)
@click.option("--end", type=parse_when, metavar="WHEN", help="The last frame, which is included, or a time.")
@out_option
@format_option
@every_option
@video_option
@trail_option
@click.option(
    "--masks", type=options.FOLDER, help="Write an indexed PNG for each frame, with a tracker like plus-sam."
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
    fps: float | None,
    timeout: float,
    tracker: str,
    settings: dict[str, Any],
    seed: int,
    **outputs: Any,
) -> None:
    """Follow objects through your own video.

    SOURCE is a video file, a folder of images, a multi-page TIFF, - for a pipe, a stream's address, or a
    camera's number. Ctrl-C keeps all that was tracked.
    """
    destination = choose_destination(**outputs)
    source, launcher = open_source(name, fps, timeout), Launcher(tracker, settings, seed)
    if not boxes and not keys:
        boxes, keys = draw_boxes(name, source, launcher, start, fps=fps, backwards=backwards, labels=labels)
        source, start = open_source(name, fps, timeout), 0 if backwards else start
    keyed = read_keys(keys) if keys else []
    if keys and not keyed:
        raise InputError(f"{keys}: holds no key box; write rows of frame,object,x,y,w,h")
    follower = Follower(source, boxes, keyed, labels, start, end, backwards)
    if not track_and_write(follower, launcher, destination):
        raise click.exceptions.Exit(INTERRUPTED)
