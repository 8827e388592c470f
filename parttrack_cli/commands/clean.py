"""parttrack clean"""

from pathlib import Path

import click

from parttrack_cli.commands import options
from parttrack_cli.evaluation.results import Results
from parttrack_cli.evaluation.store import Catalog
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
        results = Results.of(out)  # Another command may have changed it before we had the lock.
        catalog, found = results.catalog, results.catalog.files_by_version()
        kept = catalog.current() | {catalog.versions_of(tracker)[0].id for tracker in results.names.latest}
        chosen = {results.names.need(name).id for name in trackers} or found.keys() - kept
        doomed, rows = chosen & found.keys(), []
        if not doomed:
            click.echo("There is nothing to remove.")
            return
        for version_id in doomed:
            version, paths = catalog.versions.get(version_id), found[version_id]
            name = results.names.of(version) if version else "an unfinished import"
            size = sum(path.stat().st_size for path in paths if path.exists())
            rows.append([name, counted(len(paths), "run"), f"{size / 1e6:.1f} MB"])
        click.echo(terminal.table(sorted(rows)))
        if not yes:
            click.confirm("Remove these runs for good?", abort=True)
        with Catalog.editing(catalog.store) as edited:  # No experiment may list a run that is gone.
            for version_id in doomed:
                edited.forget(version_id)
        for path in set[Path]().union(*(found[version_id] for version_id in doomed)):
            catalog.store.remove(path)
    click.echo("Removed. `parttrack report` brings the tables up to date.")
