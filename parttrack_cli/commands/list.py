"""parttrack list"""

import click

from parttrack_cli.commands import options
from parttrack_cli.data_root import DataRoot
from parttrack_cli.datasets.catalog import states
from parttrack_cli.datasets.suites import named_suites
from parttrack_cli.report.terminal import table
from parttrack_cli.trackers.registry import TRACKERS, installed


@click.command("list")
@options.data_options
def command(root: DataRoot) -> None:
    """Show the trackers, the suites, and the sequences with their state."""
    sizes = {True: "adapts", False: "fixed"}
    trackers = [[name, sizes[entry.resizes], entry.summary] for name, entry in TRACKERS.items()]
    trackers += [[name, "", "from another package"] for name in installed()]
    click.echo(table([["TRACKER", "BOX SIZE", ""], *trackers], left=3))
    click.echo(f"\nSuites: {', '.join(named_suites())}\n\nData root: {root.path}\n")
    click.echo(table([("SEQUENCE", "STATE", "SOURCE"), *states(root)], left=3))
