"""parttrack eval"""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

import click

from parttrack_cli.commands import options, selection
from parttrack_cli.datasets.catalog import DataRoot
from parttrack_cli.datasets.suites import PAPER
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.measures.rules import RULES
from parttrack_cli.evaluation.paper import experiments, published
from parttrack_cli.evaluation.running import executors
from parttrack_cli.evaluation.running.jobs import Conditions
from parttrack_cli.evaluation.running.plan import Plan, tracker_specs
from parttrack_cli.evaluation.running.runner import Runner
from parttrack_cli.evaluation.sections.history import requests_of
from parttrack_cli.evaluation.sections.section import asked_section
from parttrack_cli.evaluation.storage.records import Protocol, Request
from parttrack_cli.evaluation.store import Store
from parttrack_cli.report import terminal
from parttrack_cli.trackers import names as typed

OURS = ("parttrack", "plus")
MAX_GRID = 1000  # points of a sweep


def _grid(ctx: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, list[Any]]:
    grid: dict[str, list[Any]] = {}
    for text in texts:
        key, values = typed.key_and_text(text)
        if not (items := typed.items(values)) or not all(map(str.strip, items)):
            raise InputError(f"--sweep {text}: write it as key=a,b,c")
        grid.setdefault(key, []).extend(map(typed.value_of, items))
    if (size := math.prod(map(len, grid.values()))) > MAX_GRID:
        raise InputError(f"a sweep of {size} points is past the limit of {MAX_GRID}")
    return grid


@click.command("eval")
@click.option("--all", "everything", is_flag=True, help="Rebuild all of the paper's tables and figures.")
@selection.suite_option
@selection.seqs_option
@options.tracker_option("trackers", multiple=True)
@options.settings_options
@click.option(
    "--sweep",
    multiple=True,
    callback=_grid,
    metavar="KEY=A,B,C",
    help="Run each of these values of a setting. Repeat it for a grid.",
)
@click.option(
    "--protocol",
    type=click.Choice(get_args(Protocol), case_sensitive=False),
    default="ope",
    help="One pass; OTB's temporal or spatial robustness runs; VOT's resets, anchors or long-term pass.",
)
@click.option(
    "--rules",
    type=click.Choice(list(RULES), case_sensitive=False),
    help="Score by this benchmark's rules. Default: the data set's own.",
)
@click.option(
    "--repeats",
    type=click.IntRange(1, 1000),
    default=1,
    help="Average over this many seeds, or one-pixel shifts of the start for a deterministic tracker.",
)
@options.seed_option
@click.option(
    "--jobs",
    type=click.IntRange(1, 1024),
    help="Runs at a time. Default: one for each of --gpus, or else the cores over --threads.",
)
@options.gpus_option
@options.threads_option
@click.option("--scheduler", metavar="ADDRESS", help="Run the jobs on this Dask scheduler's workers.")
@options.timeout_option
@options.out_option
@options.force_option("Track again even what is stored, and replace files that parttrack did not write.")
@click.option("--report/--no-report", default=True, help="Write the tables, figures and report.html.")
@options.json_option
@options.data_options
def command(
    everything: bool,
    suite: str | None,
    names: tuple[str, ...],
    trackers: tuple[str, ...],
    settings: dict[str, Any],
    sweep: dict[str, list[Any]],
    protocol: Protocol,
    rules: str | None,
    repeats: int,
    seed: int,
    jobs: int | None,
    gpus: tuple[str, ...],
    threads: int,
    scheduler: str | None,
    timeout: float,
    out: Path,
    force: bool,
    report: bool,
    as_json: bool,
    root: DataRoot,
) -> None:
    """Run trackers on a suite, and report. Stored runs are reused, so it resumes.

    --tracker and --seq may be repeated. Without --tracker, the paper's sequences get the paper's eleven
    trackers, and others get parttrack and plus.
    """
    if not (everything or suite or names):
        raise InputError("say what to run: --all, --suite NAME or --seq NAME")
    if everything and suite:
        raise InputError("--all means the paper's sequences; leave it out to use --suite")
    if sweep and not trackers:
        raise InputError("say which --tracker to sweep")
    if gpus and scheduler:
        raise InputError("--gpus is for this machine; start each Dask worker with its CUDA_VISIBLE_DEVICES")
    chosen = selection.select(suite, names, root)
    default = published.printed()["trackers"] if everything or chosen.name == PAPER else OURS
    sequences = [
        replace(one, annotation=replace(one.annotation, rules=rules)) if rules else one
        for one in chosen.sequences
    ]
    store, conditions = Store(out), Conditions(timeout, threads, gpus, out)
    specs = tracker_specs(trackers or default, settings, sweep, store)
    plan = Plan(sequences, protocol, repeats, seed, experiments.take_snapshot)
    for spec in specs:
        plan.add(spec)
    listed = [spec.label for spec in specs]
    shown = listed
    if everything and not trackers and protocol == "ope":
        experiments.add_experiments(plan)
        shown = listed + published.experiments()["variants"]
    if scheduler:
        execute = partial(executors.on_dask, conditions=conditions, scheduler=scheduler)
    else:
        share = threads if any(spec.heavy for spec in specs) else 1  # ours hardly use a second thread
        count = jobs or len(gpus) or max(executors.cores() // share, 1)
        execute = partial(executors.on_workers, conditions=conditions, count=count)
    runner = Runner(store, conditions)

    def requests(labels: list[str]) -> list[Request]:
        choices = {label: runner.choice(label) for label in labels}
        return requests_of(plan.sources, chosen.name, protocol, chosen.missing, choices)

    def save_requests() -> None:
        for request in requests(listed):
            store.save_request(request)

    with store.locked():
        pending = runner.pending(plan.jobs, force)
        save_requests()
        runner.run(pending, execute, on_load=save_requests)
        misused = [one.error for one in runner.failures if one.loading and isinstance(one.error, InputError)]
        if misused and not runner.tracked + runner.reused:
            raise misused[0]
        for line in [*runner.notes, *(f"Failed: {one.what}: {one.error}" for one in runner.failures)]:
            click.echo(line, err=True)
        click.echo(
            f"{runner.tracked} tracked, {runner.reused} reused, {len(runner.failures)} failed", err=True
        )

        sections = [asked_section(store, request) for request in requests(shown)]
        if as_json:
            rows = [row for one in sections for row in terminal.section_json(one, list(sweep))]
            click.echo(terminal.as_json(rows))
        else:
            click.echo("\n\n".join(terminal.section_text(one, list(sweep)) for one in sections))
        del sections
        if report and store.has_runs():
            from parttrack_cli.report.build import build

            built = build(
                store, root, videos=everything, jobs=jobs or executors.cores(), asked=requests(listed)
            )
            for line in built.damaged + built.deferred:
                click.echo(line, err=True)
            click.echo(f"Report: {out / 'report.html'}", err=True)
    if runner.failures:
        raise SystemExit(2 if misused else 1)
