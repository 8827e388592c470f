"""`parttrack convert`: write a finished CSV of `track` in other formats, without tracking."""

from pathlib import Path
from typing import Any, cast

import click

from parttrack_cli.commands import options, track
from parttrack_cli.errors import InputError
from parttrack_cli.live.formats import choose_destination
from parttrack_cli.live.formats.text import Lines
from parttrack_cli.live.keys import labelled, read_keys, read_tracked
from parttrack_cli.live.outputs import write_frames
from parttrack_cli.live.tracked import TrackedObject
from parttrack_cli.media.frames import StoredSource
from parttrack_cli.media.source import open_source


@click.command()
@click.argument("table", metavar="CSV", type=options.FILE)
@click.argument("name", metavar="[SOURCE]", type=click.Path(), required=False)
@track.out_option
@track.format_option
@track.every_option
@track.video_option
@track.trail_option
@track.label_option
@click.option("--keys", type=options.FILE, help="The tracked keys, to mark them and for labels.")
@track.fps_option
@options.force_option
def command(
    table: Path, name: str | None, labels: list[str], keys: Path | None, fps: float | None, **outputs: Any
) -> None:
    """Write a finished CSV of `track` in other formats.

    SOURCE is the file or folder that was tracked. Only csv, jsonl and MOT can do without it.
    """
    destination = choose_destination(**outputs)
    source = open_source(name, fps) if name else None
    if source is not None and not isinstance(source, StoredSource):
        raise InputError(f"convert needs the file or folder that was tracked; {source.name} is a stream")
    if not source and not all(issubclass(kind, Lines) for kind in destination.formats.values()):
        raise InputError("this format needs the pictures or their size; name the video after the CSV")
    objects = {tracked.name: tracked for tracked in read_keys(keys)} if keys else {}
    frames = read_tracked(table, source, objects)
    for frame in frames:
        objects |= {name: TrackedObject(name) for name in frame.boxes if name not in objects}
    # The formats of lines never look at the source.
    write_frames(frames, cast(StoredSource, source), labelled(list(objects.values()), labels), destination)
