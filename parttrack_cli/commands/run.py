"""parttrack run"""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from parttrack_cli.commands import options
from parttrack_cli.commands.selection import SEQ_HELP
from parttrack_cli.datasets.catalog import DataRoot, find_sequence
from parttrack_cli.evaluation import metrics
from parttrack_cli.evaluation.running.isolation import isolated
from parttrack_cli.evaluation.running.jobs import Job, perform, source_of
from parttrack_cli.evaluation.running.plan import setup_of
from parttrack_cli.evaluation.store import Store
from parttrack_cli.progress import progress_bar
from parttrack_cli.report import run_video, terminal


@click.command("run")
@click.option("--seq", "name", required=True, metavar="NAME", help=SEQ_HELP)
@options.tracker_option(default="parttrack")
@options.settings_options
@options.seed_option
@options.out_option
@click.option("--video", type=click.Path(dir_okay=False, path_type=Path), help="Write the overlay here.")
@options.timeout_option
@options.json_option
@options.data_options
def command(
    name: str,
    tracker: str,
    settings: dict[str, Any],
    seed: int,
    out: Path,
    video: Path | None,
    timeout: float,
    as_json: bool,
    root: DataRoot,
) -> None:
    """Track one annotated sequence, store the boxes and score them."""
    store = Store(out)
    setup = setup_of(tracker, settings, timeout, store.labels())
    sequence = find_sequence(name, root)
    job = Job(setup, sequence, source_of(sequence), seed=seed)
    store.prepare()
    with run_video.writer(video, sequence) if video else nullcontext() as replay_run:
        with progress_bar(job.frames, sequence.alias or sequence.annotation.name) as bar:
            run = isolated(perform, job, timeout=timeout, progress=bar.update)
        store.save(run)
        boxes = store.save_boxes(run)
        if replay_run:
            replay_run(run)
    score = metrics.score(run)
    if as_json:
        about = {"tracker": setup.label, "source": sequence.source, "stand_in": sequence.stand_in}
        counts = {"frames": job.frames, "scored_frames": score.frames}
        click.echo(
            terminal.as_json(about | terminal.measures(score) | counts | {"boxes": str(boxes.resolve())})
        )
    else:
        click.echo(
            f"{terminal.run_text(run, score)}\nBoxes: {boxes}" + (f"\nVideo: {video}" if video else "")
        )
