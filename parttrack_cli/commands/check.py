"""parttrack check"""

from pathlib import Path

import click

from parttrack_cli.commands import options
from parttrack_cli.datasets.catalog import DataRoot, load_suite
from parttrack_cli.errors import InputError, RunError
from parttrack_cli.evaluation.paper import published, regression
from parttrack_cli.evaluation.sections import PAPER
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
@click.option("--write-reference", type=FILE, help="Write a new reference here instead of checking.")
@options.data_options
def command(
    names: tuple[str, ...],
    sets: tuple[str, ...],
    reference: Path | None,
    write_reference: Path | None,
    root: DataRoot,
) -> None:
    """Rerun the paper's tracker, and compare it with our reference and with the paper."""
    known = regression.read_reference(reference)
    origins = {name: one.source.partition("/")[0] for name, one in known.items()}
    if unknown := set(sets) - set(origins.values()):
        raise InputError(f"the reference has no sequence from {', '.join(sorted(unknown))}")
    suite = load_suite(PAPER, root, names)
    with progress_bar(regression.STARTS * sum(len(one.frames) for one in suite.sequences), "check") as bar:
        measured = {str(one.alias): regression.measure(one, bar.update) for one in suite.sequences}
    if write_reference:
        regression.write_reference(write_reference, known | measured)
        click.echo(
            f"Wrote {write_reference}, with new entries for {len(measured)} sequences. Nothing was checked."
        )
        return

    rows = [["sequence", "source", "ours", "against our reference", "the paper's", "against the paper"]]
    verdicts = {}
    for sequence, (name, now) in zip(suite.sequences, measured.items(), strict=True):
        ours, theirs = (
            regression.against_reference(now, known.get(name)),
            regression.against_paper(now, sequence),
        )
        verdicts[name] = ours, theirs
        source = sequence.source + " (stand-in)" * sequence.stand_in
        printed = published.figure("overlap", regression.TRACKER, name)
        rows.append([name, source, f"{now.overlap:.3f}", ours.text, f"{printed:.2f}", theirs.text])
    if measured:
        click.echo(f"Mean overlap of {regression.TRACKER} over {regression.STARTS} starts\n")
        click.echo(terminal.table(rows, left=6) + "\n")
    for name, reason in suite.missing.items():
        click.echo(f"Not compared: {reason if name in reason else f'{name}: {reason}'}")
    counts = [sum(both[side].compared for both in verdicts.values()) for side in (0, 1)]
    click.echo(f"Compared {counts[0]} with our reference and {counts[1]} with the paper.")
    if problems := list(regression.problems(verdicts, [name for name in origins if origins[name] in sets])):
        raise RunError("; ".join(problems))
