"""`parttrack frame`: save one frame with rulers, from which boxes can be read off."""

from pathlib import Path

import click
import cv2

from parttrack_cli import files
from parttrack_cli.commands import options
from parttrack_cli.commands.track import fps_option, source_argument, timeout_option
from parttrack_cli.errors import InputError
from parttrack_cli.media.frames import Seconds, When, parse_when
from parttrack_cli.media.overlay import with_rulers
from parttrack_cli.media.source import open_source


@click.command()
@source_argument
@click.option(
    "--at", type=parse_when, default="0", metavar="WHEN", help="A frame, from 0, or a time: 0:04, 4.5s."
)
@click.option("--out", type=options.FILE, default="frame.png", help="The picture: .png or .jpg.")
@fps_option
@timeout_option
@options.force_option
def command(name: str, at: When, out: Path, fps: float | None, timeout: float) -> None:
    """Save one frame with pixel rulers, to read boxes off.

    SOURCE is as for `track`, and so are the frame's number and its pixels.
    """
    if out.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"--out {out}: its name must end in .png, .jpg or .jpeg")
    source = open_source(name, fps, timeout)
    with files.output(out) as draft:
        if not (frame := source.frame(at)):
            raise InputError(f"--at {at} is past the last frame of {source.name}")
        height, width = frame.pixels.shape[:2]
        about = f"frame {frame.number} at {Seconds(frame.time)}, {width}x{height} px"
        draft.write_bytes(cv2.imencode(out.suffix, with_rulers(frame.pixels, about))[1].tobytes())
    click.echo(f"{out}: {about}")
