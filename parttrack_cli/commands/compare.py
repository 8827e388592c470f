"""parttrack compare"""

from pathlib import Path
from typing import Any

import click

from parttrack_cli import files
from parttrack_cli.commands import options
from parttrack_cli.data_root import DataRoot
from parttrack_cli.evaluation.comparison import Comparison
from parttrack_cli.evaluation.results import Results
from parttrack_cli.evaluation.store import Locator
from parttrack_cli.report import terminal


@click.command("compare")
@click.argument("old")
@click.argument("new")
@click.option("--suite", help="Compare on this table. Default: the one last evaluated that has both.")
@click.option("--measure", metavar="KEY", help="Such as auc. Default: the benchmark's first.")
@options.out_option
@options.force_option
@options.json_option
@options.data_options
def command(out: Path, as_json: bool, root: DataRoot, **asked: Any) -> None:
    """Show what changed between two stored trackers or versions, such as Mine@1 and Mine.

    Nothing is tracked. The sequences that got worst come first, and OUT/compare.html has pictures of them.
    """
    comparison = Comparison(Results.of(out), **asked)
    rows = comparison.table.to_dict("records")
    click.echo(terminal.as_json(rows) if as_json else terminal.comparison_text(comparison))

    from parttrack_cli.report import compare  # It loads matplotlib.

    with files.output(out / "compare.html") as draft:
        draft.write_text(compare.page_of(comparison, Locator(root, out)), "utf-8", "replace")
    click.echo(f"Page: {out / 'compare.html'}", err=True)
