"""`parttrack convert`: write a finished CSV of `track` in other formats, without tracking."""

from pathlib import Path
from typing import cast

import click

from parttrack_cli.commands import options
from parttrack_cli.commands.track import FILE, fps_option, label_option, output_options
from parttrack_cli.errors import InputError
from parttrack_cli.live.finished import read_steps
from parttrack_cli.live.formats.lines import Lines
from parttrack_cli.live.keys import TrackedObject, labelled
from parttrack_cli.live.keys_file import read_keys
from parttrack_cli.live.outputs import Destination, write_frames
from parttrack_cli.media.frames import StoredSource
from parttrack_cli.media.source import open_source


@click.command()
@click.argument("table", metavar="CSV", type=FILE)
@click.argument("name", metavar="[SOURCE]", type=click.Path(), required=False)
@output_options
@label_option
@click.option("--keys", type=FILE, help="The keys that were tracked, for their labels and to mark them.")
@fps_option
@options.force_option
def command(
    table: Path,
    name: str | None,
    destination: Destination,
    labels: tuple[str, ...],
    keys: Path | None,
    fps: float | None,
) -> None:
    """Write a finished CSV of `track` in other formats.

    SOURCE is the file or folder that was tracked. Only csv, jsonl and MOT can do without it.
    """
    source = open_source(name, fps) if name else None
    if source is not None and not isinstance(source, StoredSource):
        raise InputError(f"convert needs the file or folder that was tracked; {source.name} is a stream")
    if not source and not all(issubclass(kind, Lines) for _, kind in destination.writers()):
        raise InputError("this format needs the pictures or their size; name the video after the CSV")
    keyed = {tracked.name: tracked for tracked in read_keys(keys)} if keys else {}
    steps = read_steps(table, source, keyed)
    seen = dict.fromkeys(name for step in steps for name in step.boxes)
    objects = labelled([keyed.get(name, TrackedObject(name)) for name in keyed | seen], labels)
    write_frames(steps, cast(StoredSource, source), objects, destination)  # lines never look at the source
