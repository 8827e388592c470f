"""The way in to the data: sequences and suites by name or folder, and annotations alone."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from parttrack_cli.data_root import DataRoot, MissingSequence
from parttrack_cli.datasets.layouts import find_targets
from parttrack_cli.datasets.resolve.library import Library
from parttrack_cli.datasets.resolve.lookup import resolve
from parttrack_cli.datasets.resolve.members import PaperMember
from parttrack_cli.datasets.resolve.names import name_key, printable
from parttrack_cli.datasets.sequence import Annotation, Sequence
from parttrack_cli.datasets.suites import PAPER, data_sets, download_for, paper_sources, suite_names
from parttrack_cli.errors import InputError

__all__ = [
    "DataRoot",
    "MissingSequence",
    "Suite",
    "find_sequence",
    "load_suite",
    "name_key",
    "paper_copies",
    "read_truth",
    "select",
    "states",
    "suite_names",
]


@dataclass(frozen=True)
class Suite:
    """The sequences of a suite or a folder that are there, and the names of those that are not."""

    name: str
    sequences: list[Sequence]
    missing: dict[str, str]  # why each absent member is absent, in one line


def find_sequence(name: str, root: DataRoot) -> Sequence:
    """`demo`, a name from the paper, a folder or a file in one, or `set/Name`. Downloads what is missing."""
    return resolve(name, Library(root), "sequence").members[0].load()


def load_suite(name_or_folder: str, root: DataRoot, only: Collection[str] = ()) -> Suite:
    """Opens no frame, and downloads only the paper's. A broken member raises InputError."""
    name, members = resolve(name_or_folder, Library(root), "suite", only)
    suite = Suite(name, [], {})
    for member in members:
        try:
            suite.sequences.append(member.load())
        except MissingSequence as error:
            suite.missing[member.name] = printable(str(error))
    return suite


def select(suite: str | None, names: Collection[str], root: DataRoot) -> Suite:
    """The named members of a suite, or else the named sequences, or else the paper's."""
    if suite is None and not set(names) <= set(paper_sources()):
        found = {(one := find_sequence(name, root)).key: one for name in names}
        return Suite("selected", list(found.values()), {})
    loaded = load_suite(suite or PAPER, root, names)
    if not loaded.sequences:
        # Each of the paper's sequences comes from a place of its own, and a benchmark's all from one.
        reasons = list(loaded.missing.values())[: None if loaded.name == PAPER else 1] or ["it is empty"]
        listed = "".join(f"\n  {reason}" for reason in reasons) if len(reasons) > 1 else f" {reasons[0]}"
        raise InputError(f"no sequence of {loaded.name} is available:{listed}")
    return replace(loaded, name=f"{loaded.name}-selected") if names and loaded.name != PAPER else loaded


def read_truth(name_or_path: str, root: DataRoot, rules: str | None = None) -> list[Annotation]:
    """The annotations of a suite, a tree in any layout, a flat folder of NAME.txt, or one file.

    No frames are needed. `rules` overrides those of the recognised benchmark, or the plain ones.
    """
    members = resolve(name_or_path, Library(root, truth_only=True, rules=rules or ""), "suite").members
    annotations = [one for member in members if (one := member.annotation())]
    if not annotations:
        raise MissingSequence(f"{name_or_path}: none of its annotations are in {root.path}")
    if not rules:
        return annotations
    origin = data_sets()[rules].origin if rules in data_sets() else 0
    return [
        replace(one, rules=rules, origin=one.origin if one.data_set else one.origin or origin)
        for one in annotations
    ]


def paper_copies(alias: str, root: DataRoot) -> list[Sequence]:
    """One of the paper's thirteen from each of its sources that is on disk, best first."""
    member = PaperMember(Library(root), alias)
    return [member.read(*found) for found in member.on_disk()]


def states(root: DataRoot) -> list[tuple[str, str, str]]:
    """(name, state, source) for the demo, the paper's thirteen, and each folder in the data root."""
    library = Library(root)
    rows = [("demo", "ready", "generated")]
    rows += [(alias, *_paper_state(PaperMember(library, alias))) for alias in paper_sources()]
    for folder in library.folders():
        try:
            count = sum(target.boxes.is_file() for target in find_targets(folder))
        except InputError as error:
            rows.append((folder.name, "broken", str(error)))
        else:
            rows += [(folder.name, "ready", f"a set of {count} in {folder}")] if count else []
    return [(printable(name), state, printable(source)) for name, state, source in rows]


def _paper_state(member: PaperMember) -> tuple[str, str]:
    try:
        if member.locate():
            sequence = member.load()
            return "stand-in" if sequence.stand_in else "ready", sequence.source
    except InputError as error:
        return "broken", str(error)
    return "downloadable", next(copy.path for copy in paper_sources()[member.name] if download_for(copy.path))
