"""The way in to the data: sequences and suites by name or folder, and annotations alone."""

from collections.abc import Collection
from dataclasses import dataclass

from parttrack_cli.datasets.demo import demo_sequence
from parttrack_cli.datasets.download.fetch import Sources
from parttrack_cli.datasets.layouts import find_targets
from parttrack_cli.datasets.resolve.lookup import find_target
from parttrack_cli.datasets.resolve.members import members_of, suite_names
from parttrack_cli.datasets.resolve.names import name_key
from parttrack_cli.datasets.resolve.truth import read_truth
from parttrack_cli.datasets.root import DataRoot, MissingSequence
from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.datasets.suites import download_for, paper_sources
from parttrack_cli.errors import InputError

__all__ = [
    "DataRoot",
    "MissingSequence",
    "Suite",
    "find_sequence",
    "load_suite",
    "name_key",
    "read_truth",
    "states",
    "suite_names",
]


@dataclass(frozen=True)
class Suite:
    name: str
    sequences: list[Sequence]
    missing: dict[str, str]  # why each absent member is absent, in one line


def find_sequence(name: str, root: DataRoot) -> Sequence:
    """`demo`, a name from the paper, a folder or a file in one, or `set/Name`. Downloads what is missing."""
    if name == "demo":
        return demo_sequence()
    sources = Sources(root)
    if name in paper_sources():
        return sources.paper(name)
    return sources.library.read(find_target(name, sources))


def load_suite(name_or_folder: str, root: DataRoot, only: Collection[str] = ()) -> Suite:
    """Decodes nothing, and downloads only the paper's. A broken member raises InputError."""
    name, members = members_of(name_or_folder, Sources(root), only)
    suite = Suite(name, [], {})
    for member in members:
        try:
            suite.sequences.append(member.load())
        except MissingSequence as error:
            suite.missing[member.name] = str(error)
    return suite


def states(root: DataRoot) -> list[tuple[str, str, str]]:
    """(name, state, source) for the demo, the paper's thirteen, and each folder in the data root."""
    sources = Sources(root)
    rows = [("demo", "ready", "generated")]
    rows += [(alias, *_paper_state(alias, sources)) for alias in paper_sources()]
    for folder in sources.library.folders():
        try:
            count = sum(target.boxes.is_file() for target in find_targets(folder))
        except InputError as error:
            rows.append((folder.name, "broken", str(error)))
        else:
            rows += [(folder.name, "ready", f"a set of {count} in {folder}")] if count else []
    return rows


def _paper_state(alias: str, sources: Sources) -> tuple[str, str]:
    try:
        if found := sources.local_paper(alias):
            sequence = sources.library.read(found[1])
            return "stand-in" if found[0].stand_in else "ready", sequence.source
    except InputError as error:
        return "broken", str(error)
    paths = [source.path for source in paper_sources()[alias]]
    downloadable = next(filter(download_for, paths), None)
    return ("downloadable", downloadable) if downloadable else ("missing", sources.advice(paths[0]))
