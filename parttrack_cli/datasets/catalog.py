"""The way in to the data: sequences and suites by name or folder, and annotations alone."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from parttrack_cli.data_root import DataRoot, MissingSequence
from parttrack_cli.datasets.downloads import download_for
from parttrack_cli.datasets.layouts import find_targets
from parttrack_cli.datasets.resolve.lookup import Lookup
from parttrack_cli.datasets.resolve.members import Member, paper_members
from parttrack_cli.datasets.resolve.places import root_folders
from parttrack_cli.datasets.sequence import Annotation, Sequence
from parttrack_cli.datasets.suites import PAPER, DataSet, data_sets, paper_sources, printable
from parttrack_cli.errors import InputError, RunError


@dataclass(frozen=True)
class Suite:
    """The sequences of a suite or a folder that are there, and the names of those that are not."""

    name: str
    sequences: list[Sequence]
    missing: dict[str, str]  # why each absent member is absent, in one line


def find_sequence(name: str, root: DataRoot) -> Sequence:
    """Load `demo`, a name from the paper, a path or `set/Name`, and download it if need be."""
    _, (member,) = Lookup(root, "sequence").resolve(name)
    return (fetch(member, root) if member.on_demand else member).load()


def load_suite(name_or_folder: str, root: DataRoot, only: Collection[str] = ()) -> Suite:
    """Load a suite, and download only the paper's sequences. A broken member raises InputError."""
    name, members = Lookup(root, "suite").resolve(name_or_folder, only)
    suite = Suite(name, [], {})
    for member in members:
        try:
            suite.sequences.append((fetch(member, root) if member.on_demand else member).load())
        except MissingSequence as error:
            suite.missing[member.name] = printable(str(error))
    return suite


def select(suite: str | None, names: Collection[str], root: DataRoot) -> Suite:
    """Load the named members of a suite, or else the named sequences, or else the paper's."""
    if suite is None and not set(names) <= set(paper_sources()):
        found = [find_sequence(name, root) for name in names]
        return Suite("selected", list({sequence.id: sequence for sequence in found}.values()), {})
    loaded = load_suite(suite or PAPER, root, names)
    if not loaded.sequences:
        # Each of the paper's sequences comes from a place of its own, and a benchmark's all from one.
        reasons = list(loaded.missing.values())[: None if loaded.name == PAPER else 1] or ["it is empty"]
        listed = "".join(f"\n  {reason}" for reason in reasons) if len(reasons) > 1 else f" {reasons[0]}"
        raise InputError(f"no sequence of {loaded.name} is available:{listed}")
    return replace(loaded, name=f"{loaded.name}-selected") if names and loaded.name != PAPER else loaded


def read_truth(name_or_path: str, root: DataRoot, rules: str | None = None) -> list[Annotation]:
    """Read the annotations of a suite, a tree in any layout, a flat folder of NAME.txt, or one file.

    No frames are needed. `rules` overrides those of the recognised benchmark, or the plain ones.
    """
    _, members = Lookup(root, "suite", rules or "").resolve(name_or_path)
    annotations = list(filter(None, map(Member.annotation, members)))
    if not annotations:
        raise MissingSequence(f"{name_or_path}: none of its annotations are in {root.path}")
    if not rules:
        return annotations
    origin = data_sets().get(rules, DataSet()).origin  # It applies to a user's own files too.
    return [
        replace(found, rules=rules, origin=found.origin if found.data_set else found.origin or origin)
        for found in annotations
    ]


def fetch(member: Member, root: DataRoot) -> Member:
    """Download the best copy of a member that can be had, unless one as good is on disk."""
    causes = ["is missing, and downloads are off"] if root.offline else []
    for wanted in filter(None, map(download_for, () if root.offline else member.downloads)):
        from parttrack_cli.datasets.install import install  # urllib3 is slow to import

        try:
            install(wanted, root)
            return Lookup(root, "sequence").resolve(member.address)[1][0]
        except RunError as error:
            causes.append(f"could not be downloaded ({error})")
    if member.downloads and not member.target:
        raise MissingSequence(f"{member.name} {causes[0]}; {member.advice}")
    return member


def paper_copies(alias: str, root: DataRoot) -> list[Sequence]:
    """Load one of the paper's thirteen from each of its sources that is on disk, best first."""
    return [member.load() for member in paper_members(alias, root) if member.target]


def states(root: DataRoot) -> list[tuple[str, str, str]]:
    """List (name, state, source) for the demo, the paper's thirteen, and each folder in the data root."""
    rows = [("demo", "ready", "generated")]
    rows += [(alias, *_paper_state(alias, root)) for alias in paper_sources()]
    for folder in root_folders(root):
        try:
            count = sum(target.is_annotated for target in find_targets(folder))
            rows += [(folder.name, "ready", f"a set of {count} in {folder}")] if count else []
        except InputError as error:
            rows.append((folder.name, "broken", str(error)))
    return rows


def _paper_state(alias: str, root: DataRoot) -> tuple[str, str]:
    try:
        member = next(paper_members(alias, root))
        if not member.target:
            return "downloadable", member.downloads[0]
        sequence = member.load()
    except InputError as error:
        return "broken", str(error)
    return "stand-in" if sequence.stand_in else "ready", sequence.annotation.id
