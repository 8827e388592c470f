"""parttrack check"""

from pathlib import Path

import click

from parttrack_cli import files
from parttrack_cli.commands import options
from parttrack_cli.datasets.catalog import DataRoot, load_suite, paper_copies
from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.datasets.suites import PAPER
from parttrack_cli.errors import InputError, RunError
from parttrack_cli.paper import published, regression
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
@options.force_option
@options.data_options
def command(
    names: tuple[str, ...],
    sets: tuple[str, ...],
    reference: Path | None,
    write_reference: Path | None,
    root: DataRoot,
) -> None:
    """Rerun the paper's tracker, and compare it with our reference and our floors."""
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
        click.echo(terminal.table([[*key, f"{now.overlap:.3f}"] for key, now in measured.items()], left=3))
        click.echo(f"Wrote {write_reference}, with {len(measured)} new entries. Nothing was checked.")
        return

    rows = [
        ["sequence", "source", "tracker", "ours", "the paper's", "against our reference", "against our floor"]
    ]
    stand_ins, verdicts = {sequence.alias for sequence in suite.sequences if sequence.stand_in}, {}
    for key, now in _measure(suite.sequences).items():
        name, source, tracker = key
        verdicts[key] = regression.against_reference(now, known.get(key)), regression.against_floor(now)
        figures = [f"{now.overlap:.3f}", f"{published.figures(tracker, name)['overlap']:.2f}"]
        source += " (stand-in)" if name in stand_ins else ""
        rows.append([name, source, tracker, *figures, *(text for _, text in verdicts[key])])
    if verdicts:
        click.echo(
            f"Mean overlap over {regression.STARTS} starts. Floors lie under our results, not the paper's.\n"
        )
        click.echo(terminal.table(rows, left=7) + "\n")
    for name, reason in suite.missing.items():
        click.echo(f"Not compared: {reason if name in reason else f'{name}: {reason}'}")
    counts = [sum(both[side][0] is not None for both in verdicts.values()) for side in (0, 1)]
    click.echo(f"Compared {counts[0]} with our reference and {counts[1]} with our floors.")
    if problems := list(regression.problems(verdicts, required)):
        raise RunError("; ".join(problems))


def _measure(sequences: list[Sequence]) -> regression.Reference:
    frames = sum(len(sequence.frames) * len(regression.trackers_on(sequence)) for sequence in sequences)
    with progress_bar(regression.STARTS * frames, "check") as bar:
        found = [regression.measure(sequence, bar.update) for sequence in sequences]
    return {key: measured for own in found for key, measured in own.items()}
