"""parttrack run"""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from parttrack_cli.commands import options
from parttrack_cli.commands.selection import SEQ_HELP
from parttrack_cli.datasets.catalog import DataRoot, find_sequence
from parttrack_cli.evaluation import metrics
from parttrack_cli.evaluation.paper.experiments import take_snapshot
from parttrack_cli.evaluation.running import executors
from parttrack_cli.evaluation.running.jobs import Conditions, Job, source_of
from parttrack_cli.evaluation.running.plan import tracker_specs
from parttrack_cli.evaluation.running.runner import Runner
from parttrack_cli.evaluation.store import Store
from parttrack_cli.progress import bar_if_slow
from parttrack_cli.report import terminal
from parttrack_cli.trackers import registry


@click.command("run")
@click.option("--seq", "name", required=True, metavar="NAME", help=SEQ_HELP)
@options.tracker_option(default="parttrack")
@options.settings_options
@options.seed_option
@options.out_option
@click.option("--video", type=click.Path(dir_okay=False, path_type=Path), help="Write the overlay here.")
@options.force_option()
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
    seed: int,
    out: Path,
    video: Path | None,
    force: bool,
    gpus: tuple[str, ...],
    threads: int,
    timeout: float,
    debug: bool,
    as_json: bool,
    root: DataRoot,
) -> None:
    """Track one annotated sequence, store the boxes and score them."""
    store, conditions = Store(out), Conditions(timeout, threads, gpus, out)
    (spec,) = tracker_specs([tracker], settings, {}, store)
    sequence = find_sequence(name, root)
    job = Job(spec, None, sequence, source_of(sequence), first_seed=seed, observer=take_snapshot)
    runner = Runner(store, conditions)
    limit = click.get_current_context().get_parameter_source("timeout")
    isolate = registry.is_foreign(spec.name) or limit is not click.core.ParameterSource.DEFAULT
    store.prepare()
    if video:
        from parttrack_cli.report import run_video  # slow to import
    with run_video.writer(video, sequence) if video else nullcontext() as replay:
        if debug:
            outcome = executors.debugged(job, conditions)
        else:
            with bar_if_slow(job.frames, job.source.name) as progress:
                outcome = executors.alone(job, progress, conditions, isolate)
        if not (run := runner.keep(outcome)):
            raise runner.failures[0].error
        if replay:
            replay(run)
    score, boxes = metrics.score(run), store.path_of(run).with_suffix(".txt")
    log = store.log_path(spec.label, run.source.key, run.protocol, run.variant) if outcome.log else None
    if as_json:
        about = {"tracker": spec.label, "source": sequence.source, "stand_in": sequence.stand_in}
        counts = {"frames": job.frames, "scored_frames": score.frames}
        click.echo(terminal.as_json(about | score.summary() | counts | {"boxes": str(boxes.resolve())}))
    else:
        written = (
            f"{what}: {path}" for what, path in (("Boxes", boxes), ("Log", log), ("Video", video)) if path
        )
        click.echo("\n".join([terminal.run_text(run, score), *written]))
