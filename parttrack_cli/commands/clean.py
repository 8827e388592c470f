"""parttrack clean"""

from pathlib import Path

import click

from parttrack_cli.commands import options
from parttrack_cli.evaluation.results import Results
from parttrack_cli.evaluation.store import cleaning
from parttrack_cli.evaluation.wording import counted
from parttrack_cli.report import terminal


@click.command("clean")
@click.argument("trackers", nargs=-1)
@options.out_option
@click.option("--yes", is_flag=True, help="Do not ask before removing.")
def command(trackers: tuple[str, ...], out: Path, yes: bool) -> None:
    """Remove the runs of earlier versions, after saying which.

    TRACKERS are the versions to remove, such as Mine@1. Without any, a version stays if it has a name, is
    the one last evaluated or newer, or is its tracker's latest in some table.
    """
    with Results.of(out).store.locked():
        results = Results.of(out)
        versions, found = results.catalog.versions, cleaning.files_by_version(results.catalog)
        kept = {results.catalog.versions_of(label)[0].id for label in results.names.latest}
        kept |= results.catalog.current()
        chosen = {results.names.need(name).id for name in trackers} or found.keys() - kept
        doomed = {version: paths for version, paths in found.items() if version in chosen}
        if not doomed:
            click.echo("There is nothing to remove.")
            return
        rows = [
            [
                results.names.of(versions[version]) if version in versions else "an unfinished import",
                counted(len(paths), "run"),
                f"{sum(path.stat().st_size for path in paths if path.exists()) / 1e6:.1f} MB",
            ]
            for version, paths in doomed.items()
        ]
        click.echo(terminal.table(sorted(rows)))
        if not yes:
            click.confirm("Remove these runs for good?", abort=True)
        cleaning.remove(results.catalog, doomed)
    click.echo("Removed. `parttrack report` brings the tables up to date.")
