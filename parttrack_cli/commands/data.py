"""`parttrack data`: fetch sequences, and check them."""

import click

from parttrack_cli.commands.options import data_options, seqs_option, suite_option
from parttrack_cli.data_root import DataRoot, MissingSequence
from parttrack_cli.datasets import catalog
from parttrack_cli.datasets.lookup import Lookup, Member
from parttrack_cli.datasets.suites import PAPER, suite_called
from parttrack_cli.errors import InputError, RunError
from parttrack_cli.progress import progress_bar

Names = tuple[str, ...]


@click.group("data")
def command() -> None:
    """Fetch sequences, and check them before a long run."""


@command.command()
@click.argument("arguments", metavar="[NAMES]...", nargs=-1)
@suite_option
@seqs_option
@data_options
def fetch(arguments: Names, suite: str | None, names: Names, root: DataRoot) -> None:
    """Download the suites and sequences in NAMES; by default, the paper's.

    A stand-in gives way to the paper's own copy where that can be had. For a set without a public
    address, this says what to get and where to put it.
    """
    try:  # Here `otb` means all of that benchmark, and not what its folder holds so far.
        chosen = _chosen(tuple(suite_called(name) or name for name in arguments), suite, names, root)
    except MissingSequence as error:
        raise RunError(str(error)) from None
    failed, last_advice = 0, ""
    for member in chosen:
        try:
            sequence = catalog.fetch(member, root).load()
        except InputError as error:
            if not last_advice or member.advice != last_advice:  # It may be the same for a whole set.
                click.echo(str(error), err=True)
            failed, last_advice = failed + 1, member.advice
        else:
            state = "stand-in" if sequence.stand_in else "ready"
            click.echo(f"{member.name}: {state} ({sequence.annotation.id}, {len(sequence.frames)} frames)")
    if failed:
        raise RunError(f"{failed} of {len(chosen)} sequences could not be fetched")


@command.command()
@click.argument("arguments", metavar="[NAMES]...", nargs=-1)
@suite_option
@seqs_option
@data_options
def check(arguments: Names, suite: str | None, names: Names, root: DataRoot) -> None:
    """Decode every frame of the suites, sequences and folders in NAMES; by default, the paper's.

    Reports each missing or damaged frame and each annotation that does not match its frames, and then exits
    with status 1. Downloads nothing.
    """
    chosen = _chosen(arguments, suite, names, root)
    sound = faulty = missing = excused = 0
    bar = progress_bar(None, "Checking", "sequence", iterable=chosen, leave=False, disable=None)
    for member in bar:
        try:
            lines = [f"{member.name}: {fault}" for fault in catalog.faults(member)]
            sound, faulty = sound + (not lines), faulty + bool(lines)
        except MissingSequence as error:
            lines = [str(error)]
            missing += 1
            # An alias is downloaded on first use, so its absence is no fault unless the user named it.
            excused += member.on_demand and member.name not in arguments + names
        for line in lines:
            bar.write(line)
    summary = f"{sound} sound, {faulty} faulty, {missing} missing"
    if faulty or missing > excused or not sound:
        raise RunError(summary)
    click.echo(summary)


def _chosen(arguments: Names, suite: str | None, names: Names, root: DataRoot) -> list[Member]:
    requests: list[tuple[str, Names]] = [(name, ()) for name in arguments]
    requests += [(suite, names)] if suite else [(name, ()) for name in names]
    found = [Lookup(root, "either").resolve(name, only) for name, only in requests or [(PAPER, ())]]
    return [member for _, members in found for member in members]
