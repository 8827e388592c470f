"""parttrack eval"""

from functools import partial
from pathlib import Path
from typing import Any, get_args

import click

from parttrack_cli.commands import options, selection
from parttrack_cli.datasets.catalog import DataRoot
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.paper import published
from parttrack_cli.evaluation.records import Protocol
from parttrack_cli.evaluation.running import executors
from parttrack_cli.evaluation.running.plan import Plan
from parttrack_cli.evaluation.running.runner import run_jobs
from parttrack_cli.evaluation.sections import PAPER, sections
from parttrack_cli.evaluation.store import Store
from parttrack_cli.report import terminal

OURS = ("parttrack", "plus")


@click.command("eval")
@click.option("--all", "everything", is_flag=True, help="Rebuild all of the paper's tables and figures.")
@selection.suite_option
@selection.seqs_option
@options.tracker_option("trackers", multiple=True)
@options.settings_options
@click.option(
    "--protocol",
    type=click.Choice(get_args(Protocol), case_sensitive=False),
    default="ope",
    help="One pass, OTB's temporal or spatial robustness runs, or VOT's resets.",
)
@click.option(
    "--repeats",
    type=click.IntRange(1, 1000),
    default=1,
    help="Average over this many seeds, or one-pixel shifts of the start for a deterministic tracker.",
)
@options.seed_option
@click.option("--jobs", type=click.IntRange(1, 1024), help="Runs at a time. Default: one a core.")
@click.option("--scheduler", metavar="ADDRESS", help="Run the jobs on this Dask scheduler's workers.")
@options.timeout_option
@options.out_option
@click.option("--report/--no-report", default=True, help="Write the tables, figures and report.html.")
@options.json_option
@options.data_options
def command(
    everything: bool,
    suite: str | None,
    names: tuple[str, ...],
    trackers: tuple[str, ...],
    settings: dict[str, Any],
    protocol: Protocol,
    repeats: int,
    seed: int,
    jobs: int | None,
    scheduler: str | None,
    timeout: float,
    out: Path,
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
    chosen = selection.select(suite, names, root)
    store, plan = Store(out), Plan(chosen.sequences, protocol, repeats, seed)
    default = published.printed()["trackers"] if everything or chosen.name == PAPER else OURS
    plan.add_trackers(trackers or default, settings, timeout, store.labels())
    if everything and not trackers and protocol == "ope":
        plan.add_paper_experiments()
    if scheduler:
        execute = partial(executors.on_dask, scheduler=scheduler, timeout=timeout)
    else:
        execute = partial(executors.on_cores, workers=jobs or executors.cores(), timeout=timeout)

    listings = plan.listings(chosen.name, chosen.missing)
    with store.locked():
        for listing in listings:
            store.save_listing(listing)
        tally = run_jobs(plan.jobs, store, execute)
        failures = plan.failures + tally.failures
        for failure in failures:
            click.echo(f"Failed: {failure}", err=True)
        click.echo(f"{tally.tracked} tracked, {tally.reused} reused, {len(failures)} failed", err=True)
        asked = {(listing.name, protocol) for listing in listings}
        every = sections(store.runs()[0], store.listings()[0])
        shown = [one for one in every if (one.listing.name, one.listing.protocol) in asked]
        if as_json:
            click.echo(terminal.as_json([row for one in shown for row in terminal.section_json(one)]))
        else:
            click.echo("\n\n".join(map(terminal.section_text, shown)))
        if report and shown:
            from parttrack_cli.report.build import build

            for line in build(store, root, videos=everything).damaged:
                click.echo(line, err=True)
            click.echo(f"Report: {out / 'report.html'}", err=True)
    if failures:
        raise SystemExit(1)
