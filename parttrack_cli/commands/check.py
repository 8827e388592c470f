"""parttrack check"""

from pathlib import Path

import click

from parttrack_cli import files
from parttrack_cli.commands import options
from parttrack_cli.commands.data import Names
from parttrack_cli.data_root import DataRoot
from parttrack_cli.datasets.catalog import Suite, load_suite
from parttrack_cli.datasets.lookup import Lookup
from parttrack_cli.datasets.suites import PAPER
from parttrack_cli.errors import InputError, RunError
from parttrack_cli.paper import published, regression
from parttrack_cli.paper.regression import STARTS
from parttrack_cli.report import terminal

HEADINGS = ["sequence", "source", "tracker", "ours", "the paper's"]
VERDICTS = ["against our reference", "against our floor"]


@click.command("check")
@click.option("--seq", "names", multiple=True, metavar="NAME", help="Only these of the paper's sequences.")
@click.option(
    "--require",
    "sets",
    multiple=True,
    metavar="SET",
    help="Fail unless all of the reference's sequences from this set, such as miltrack, were compared.",
)
@click.option("--reference", type=options.FILE, help="Compare with this, not results/reference.json.")
@click.option(
    "--write-reference",
    type=options.FILE,
    help="Instead of checking, write a reference here, renewed for every source that is on disk.",
)
@options.force_option
@options.data_options
def command(
    names: Names, sets: Names, reference: Path | None, write_reference: Path | None, root: DataRoot
) -> None:
    """Rerun the paper's tracker, and compare it with our reference and our floors."""
    known = regression.read_reference(reference)
    required = [entry for entry in known if known[entry].source.partition("/")[0] in sets]
    if unknown := set(sets) - {measured.source.partition("/")[0] for measured in known.values()}:
        raise InputError(f"the reference has no sequence from {', '.join(sorted(unknown))}")
    suite = load_suite(PAPER, root, names)
    if not write_reference:
        _check(suite, known, required)
        return
    with files.output(write_reference) as draft:
        lookup = Lookup(root, "sequence")
        copies = [copy for sequence in suite.sequences for copy in lookup.copies_of(str(sequence.alias))]
        measured = regression.measure([copy.load() for copy in copies if copy.target])
        draft.write_bytes(regression.reference_text(known | measured))
    click.echo(terminal.table([[*entry, f"{now.overlap:.3f}"] for entry, now in measured.items()], left=3))
    click.echo(f"Wrote {write_reference}, with {len(measured)} new entries. Nothing was checked.")


def _check(suite: Suite, known: regression.Reference, required: list[tuple[str, str, str]]) -> None:
    """Print the verdicts. Raise RunError if one is bad, if none was reached, or if a required one lacks."""
    stand_ins = {sequence.alias for sequence in suite.sequences if sequence.stand_in}
    rows, failed, with_reference, with_floor = [], [], [], []
    for entry, now in regression.measure(suite.sequences).items():
        name, source, tracker = entry
        is_same, on_reference = regression.against_reference(now, known.get(entry))
        is_above, on_floor = regression.against_floor(now)
        failed += [name] if False in (is_same, is_above) else []
        with_reference += [entry] if is_same is not None else []
        with_floor += [entry] if is_above is not None else []
        source += " (stand-in)" if name in stand_ins else ""
        printed = published.figures(tracker, name)["overlap"]
        rows.append([name, source, tracker, f"{now.overlap:.3f}", f"{printed:.2f}", on_reference, on_floor])
    if rows:
        click.echo(f"Mean overlap over {STARTS} starts. Floors lie under our results, not the paper's.\n")
        click.echo(terminal.table([HEADINGS + VERDICTS, *rows], left=7) + "\n")
    for name, reason in suite.missing.items():
        click.echo(f"Not compared: {reason if name in reason else f'{name}: {reason}'}")
    click.echo(f"Compared {len(with_reference)} with our reference and {len(with_floor)} with our floors.")
    lacking = dict.fromkeys(entry[0] for entry in required if entry not in with_reference)
    problems = [
        f"regression on {', '.join(dict.fromkeys(failed))}" if failed else "",
        "" if with_reference or with_floor else "nothing could be compared",
        f"required, but not compared with the reference: {', '.join(lacking)}" if lacking else "",
    ]
    if any(problems):
        raise RunError("; ".join(filter(None, problems)))
