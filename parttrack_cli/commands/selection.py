"""The --suite and --seq options: which sequences a command works on."""

from dataclasses import replace

import click

from parttrack_cli.datasets.catalog import DataRoot, Suite, find_sequence, load_suite
from parttrack_cli.datasets.suites import PAPER, paper_sources
from parttrack_cli.errors import InputError

SEQ_HELP = "A name from the paper (david), set/Name (otb/David), a folder, or demo."

suite_option = click.option(
    "--suite", metavar="NAME|FOLDER", help="A suite from `parttrack list`, or a folder."
)
seqs_option = click.option(
    "--seq", "names", multiple=True, metavar="NAME", help=f"{SEQ_HELP} May be repeated."
)


def select(suite: str | None, names: tuple[str, ...], root: DataRoot) -> Suite:
    """The named members of a suite, or else the named sequences, or else the paper's."""
    if suite is None and not set(names) <= set(paper_sources()):
        found = {(one := find_sequence(name, root)).key: one for name in names}
        return Suite("selected", list(found.values()), {})
    loaded = load_suite(suite or PAPER, root, names)
    if not loaded.sequences:
        reason = next(iter(loaded.missing.values()), "it is empty")
        raise InputError(f"no sequence of {loaded.name} is available: {reason}")
    return replace(loaded, name=f"{loaded.name}-selected") if names and loaded.name != PAPER else loaded
