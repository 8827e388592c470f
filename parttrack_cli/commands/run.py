"""`parttrack run`: track one annotated sequence, store the boxes and score them."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from parttrack_cli.commands import options
from parttrack_cli.data_root import DataRoot
from parttrack_cli.datasets.catalog import find_sequence
from parttrack_cli.evaluation import metrics
from parttrack_cli.evaluation.running.executors import Executor, in_process, on_workers
from parttrack_cli.evaluation.running.plan import RunOptions, tracker_specs
from parttrack_cli.evaluation.running.runner import Runner
from parttrack_cli.evaluation.store import Catalog, Names, Store, experiments_of
from parttrack_cli.evaluation.store.records import Run
from parttrack_cli.paper import published
from parttrack_cli.report import terminal
from parttrack_cli.trackers import registry

first_mask_option = click.option(
    "--first-mask/--no-first-mask",
    default=True,
    help="Where the truth is masks, start the tracker with the first mask, or with its box alone.",
)


@click.command("run")
@click.option("--seq", "name", required=True, metavar="NAME", help=options.SEQ_HELP)
@options.tracker_option(default="parttrack")
@options.settings_options
@options.seed_option
@first_mask_option
@options.out_option
@click.option("--video", type=options.FILE, help="Write the overlay here.")
@options.force_option
@options.gpus_option
@options.threads_option
@options.timeout_option
@click.option("--debug", is_flag=True, help="Track in this process, with tracebacks, prints and breakpoints.")
@options.json_option
@options.data_options
def command(
    name: str,
    tracker: str,
    settings: dict[str, Any],
    out: Path,
    video: Path | None,
    debug: bool,
    as_json: bool,
    root: DataRoot,
    **chosen: Any,
) -> None:
    """Track one annotated sequence, store the boxes and score them."""
    (spec,) = tracker_specs([tracker], settings, {}, Names(Catalog(Store(out))))
    sequence = find_sequence(name, root)
    run_options = RunOptions(force=True, jobs=1, **chosen)
    runner = Runner(Store(out), root, [sequence], run_options, published.take_snapshot)
    runner.is_debugging = debug
    (experiment,) = experiments_of(runner.records, sequence.id.rpartition("/")[0], "ope", {})
    experiment.by_run = not sequence.alias  # The paper's sequences join the paper's tables.
    has_timeout = click.get_current_context().get_parameter_source("timeout") is not ParameterSource.DEFAULT
    needs_worker = not debug and (registry.is_foreign(spec.name) or has_timeout)
    execute: Executor = on_workers if needs_worker else partial(in_process, debug=debug)
    if video:
        from parttrack_cli.report.figures.painting import run_video  # It is slow to import.
    with run_video(video, sequence) if video else nullcontext() as write_video:
        runner.run([spec], execute, [experiment], name="")
        for error in runner.failures.values():
            raise error
        assert runner.last_run
        if write_video:
            write_video(runner.last_run)
    for note in runner.notes:
        click.echo(note, err=True)
    _show(runner.last_run, runner.catalog, video, as_json)


def _show(run: Run, catalog: Catalog, video: Path | None, as_json: bool) -> None:
    record, score = run.source, metrics.score(run)
    name = Names(catalog).of(catalog.versions[run.setup.version])
    boxes = catalog.store.path(run.setup.label, record.key, "ope", run.variant, ".txt")
    if as_json:
        fields = {"tracker": name, "source": record.origin, "stand_in": record.stand_in, **score.summary()}
        fields |= {"frames": len(run.passes[0].boxes), "scored_frames": score.frames}
        fields |= {"first_mask": record.first_mask, "boxes": str(boxes.resolve())}
        click.echo(terminal.as_json(fields))
        return
    click.echo(terminal.run_text(name, run, score, published.figures(run.setup.label, record.alias)))
    for title, path in {"Boxes": boxes, "Log": boxes.with_suffix(".log"), "Video": video}.items():
        if path and path.exists():
            click.echo(f"{title}: {path}")
