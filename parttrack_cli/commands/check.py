"""parttrack check"""

from pathlib import Path

import click

from parttrack_cli import files
from parttrack_cli.commands import options
from parttrack_cli.datasets.catalog import DataRoot, load_suite, paper_copies
from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.datasets.suites import PAPER
from parttrack_cli.errors import InputError, RunError
from parttrack_cli.evaluation.paper import published, regression
from parttrack_cli.progress import progress_bar
from parttrack_cli.report import terminal

FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("check")
@click.option("--seq", "names", multiple=True, metavar="NAME", help="Only these of the paper's sequences.")
@click.option(
    "--require",
    "sets",
    multiple=True,
    metavar="SET",
    help="Fail unless all of the reference's sequences from this set, such as miltrack, were compared.",
)
@click.option("--reference", type=FILE, help="Compare with this file instead of results/reference.json.")
@click.option(
    "--write-reference",
    type=FILE,
    help="Instead of checking, write a reference here, renewed for every source that is on disk.",
)
@options.force_option()
@options.data_options
def command(
    names: tuple[str, ...],
    sets: tuple[str, ...],
    reference: Path | None,
    write_reference: Path | None,
    force: bool,
    root: DataRoot,
) -> None:
    """Rerun the paper's tracker, and compare it with our reference and with the paper."""
    known = regression.read_reference(reference)
    required = {key: origin for key in known if (origin := key[1].partition("/")[0]) in sets}
    if unknown := set(sets) - set(required.values()):
        raise InputError(f"the reference has no sequence from {', '.join(sorted(unknown))}")
    suite = load_suite(PAPER, root, names)
    if write_reference:
        with files.output(write_reference) as draft:
            measured = _measure(
                [copy for one in suite.sequences for copy in paper_copies(str(one.alias), root)]
            )
            draft.write_bytes(regression.reference_text(known | measured))
        click.echo(terminal.table([[*key, f"{now.overlap:.3f}"] for key, now in measured.items()], left=2))
        click.echo(f"Wrote {write_reference}, with {len(measured)} new entries. Nothing was checked.")
        return

    rows = [["sequence", "source", "ours", "against our reference", "the paper's", "against the paper"]]
    verdicts = {}
    for sequence, (key, now) in zip(suite.sequences, _measure(suite.sequences).items(), strict=True):
        name, source = key
        ours, theirs = regression.against_reference(now, known.get(key)), regression.against_paper(now, name)
        verdicts[key] = ours, theirs
        source += " (stand-in)" if sequence.stand_in else ""
        printed = published.figure("overlap", regression.TRACKER, name)
        rows.append([name, source, f"{now.overlap:.3f}", ours.text, f"{printed:.2f}", theirs.text])
    if verdicts:
        click.echo(f"Mean overlap of {regression.TRACKER} over {regression.STARTS} starts\n")
        click.echo(terminal.table(rows, left=6) + "\n")
    for name, reason in suite.missing.items():
        click.echo(f"Not compared: {reason if name in reason else f'{name}: {reason}'}")
    counts = [sum(both[side].compared for both in verdicts.values()) for side in (0, 1)]
    click.echo(f"Compared {counts[0]} with our reference and {counts[1]} with the paper.")
    if problems := list(regression.problems(verdicts, required)):
        raise RunError("; ".join(problems))


def _measure(sequences: list[Sequence]) -> regression.Reference:
    with progress_bar(regression.STARTS * sum(len(one.frames) for one in sequences), "check") as bar:
        return {(str(one.alias), one.source): regression.measure(one, bar.update) for one in sequences}
