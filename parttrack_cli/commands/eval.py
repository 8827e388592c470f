"""parttrack eval"""

from typing import Any, get_args

import click

from parttrack_cli.api.evaluation import evaluate
from parttrack_cli.commands import options
from parttrack_cli.commands.run import first_mask_option
from parttrack_cli.commands.score import rules_option
from parttrack_cli.data_root import DataRoot
from parttrack_cli.errors import InputError, RunsFailed
from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.store.records import Protocol
from parttrack_cli.report import terminal
from parttrack_cli.trackers import names as typed


def _grid(ctx: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, list[Any]]:
    grid: dict[str, list[Any]] = {}
    for text in texts:
        key, values = typed.key_and_text(text)
        items = typed.items(values)
        if not items or not all(map(str.strip, items)):
            raise InputError(f"--sweep {text}: write it as key=a,b,c")
        grid.setdefault(key, []).extend(map(typed.value_of, items))
    return grid


@click.command("eval")
@click.option("--all", is_flag=True, help="Rebuild all of the paper's tables and figures.")
@options.suite_option
@options.seqs_option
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
@rules_option
@click.option(
    "--repeats",
    type=click.IntRange(1, 1000),
    default=1,
    help="Average over this many seeds, or one-pixel shifts of the start for a deterministic tracker.",
)
@options.seed_option
@first_mask_option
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
@click.option("--name", help="Give this version of the tracker a name, which tables then show.")
@click.option("--reuse", is_flag=True, help="Skip the replay, if the files and settings are the same.")
@click.option("--force", is_flag=True, help="Track stored runs again too. Other boxes make a new version.")
@click.option("--report/--no-report", default=True, help="Write the tables, figures and report.html.")
@options.json_option
@options.data_options
def command(names: tuple[str, ...], as_json: bool, root: DataRoot, **others: Any) -> None:
    """Run trackers on a suite, and report. Stored runs are reused, so it resumes.

    --tracker and --seq may be repeated. Without --tracker, the paper's sequences get the trackers of its
    tables, and others get parttrack and plus.
    """

    def show(sections: list[Section]) -> None:
        swept = list(others["sweep"])
        if as_json:
            rows = [row for section in sections for row in terminal.section_json(section, swept)]
            click.echo(terminal.as_json(rows))
        else:
            click.echo("\n\n".join(terminal.section_text(section, swept) for section in sections))

    try:
        evaluate(sequences=names, data=root.path, offline=root.offline, show=show, **others)
    except RunsFailed as error:
        raise SystemExit(2 if error.__cause__ else 1) from None
