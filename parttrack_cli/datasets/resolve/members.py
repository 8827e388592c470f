"""Works out what a suite consists of, without reading any of it."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from pathlib import Path

from natsort import natsorted, ns

from parttrack_cli.datasets.download.fetch import Sources
from parttrack_cli.datasets.layouts import find_targets
from parttrack_cli.datasets.layouts.base import Target, read_text
from parttrack_cli.datasets.resolve.library import refuse_remains
from parttrack_cli.datasets.resolve.names import name_key, otb_target
from parttrack_cli.datasets.root import MissingSequence, plain_path
from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.datasets.suites import data_sets, named_suites, paper_sources, suite_called
from parttrack_cli.errors import InputError


@dataclass(frozen=True)
class Member:
    name: str
    load: Callable[[], Sequence]  # raises MissingSequence if it is absent, InputError if it is broken
    locate: Callable[[], Target | None]  # finds it on disk, and reads nothing


def suite_names() -> list[str]:
    return ["paper", *named_suites()]


def members_of(text: str, sources: Sources, only: Collection[str] = ()) -> tuple[str, list[Member]]:
    """A suite's proper name, and its members."""
    name, members = _resolve(text, sources)
    keys = {name_key(member.name) for member in members}
    wanted = set()
    for asked in only:
        key = name_key(asked.rpartition("/")[2])
        if key not in keys:
            raise InputError(f"{name} has no sequence {asked}{suggestion(asked, (m.name for m in members))}")
        wanted.add(key)
    return name, [member for member in members if not only or name_key(member.name) in wanted]


def suggestion(text: str, names: Iterable[str]) -> str:
    """The end of a message about a mistyped name, if anything comes close."""
    known = list(names)
    bare = {name: name.rpartition("/")[2].lower() for name in known}
    close = get_close_matches(text.rpartition("/")[2].lower(), set(bare.values()), n=1, cutoff=0.7)
    matches = [name for name in dict.fromkeys(known) if bare[name] in close]
    return f"; did you mean {' or '.join(matches[:3])}?" if matches else ""


def _resolve(text: str, sources: Sources) -> tuple[str, list[Member]]:
    if text.lower() == "paper":
        return "paper", [paper_member(alias, sources) for alias in paper_sources()]
    library, key, path = sources.library, suite_called(text), plain_path(text)
    in_root = library.folder(text)
    if key:
        suite = named_suites()[key]
        data_set = data_sets().get(suite.set)
        folder = library.folder((data_set and data_set.folder) or suite.set)
        # The bare name of a set, such as got10k, means all that its folder holds.
        is_bare = folder and text.lower() == suite.set != key
        if not is_bare and (folder or not path.is_dir()):
            return key, _benchmark(key, folder, sources)
    candidates = [path, in_root, sources.root.path / text] if text else []
    folder = next((folder for folder in candidates if folder and folder.is_dir()), None)
    if not folder:
        names = suite_names() + [folder.name for folder in library.folders()]
        hint = suggestion(text, names) or f"; the suites are {', '.join(suite_names())}"
        raise InputError(f"{text} is neither a suite nor a folder{hint}")
    targets = _distinct(find_targets(folder), sources)
    if not targets:
        raise InputError(
            f"{folder}: holds no sequence, which is a folder of images or a video, with a box file"
        )
    return folder.name, _all(targets, sources)


def _benchmark(key: str, folder: Path | None, sources: Sources) -> list[Member]:
    suite = named_suites()[key]
    if folder and suite.split:
        folder = _split_folder(folder, suite.split)
    targets = _distinct(find_targets(folder), sources) if folder else []
    if suite.members:
        found = {name_key(t.name): t for t in targets if sources.library.set_of(t) == suite.set}
        return [
            present(found[name_key(name)], sources)
            if name_key(name) in found
            else _absent(name, folder, sources.advice(f"{suite.set}/{name}"))
            for name in suite.members.split()
        ]
    if not targets:
        place = sources.root.path / suite.set / suite.split
        page = data_sets()[suite.set].page if suite.set in data_sets() else "its publisher"
        raise MissingSequence(f"{key} is missing; get it from {page} and unpack it as {place}")
    return _all(targets, sources)


def _all(targets: list[Target], sources: Sources) -> list[Member]:
    """These targets, and the absent ones that GOT-10k's or VOT's own list.txt names."""
    members = [present(target, sources) for target in targets]
    found = {name_key(target.name) for target in targets}
    for folder in sorted({t.boxes.parent.parent for t in targets if t.rules in ("got10k", "vot")}):
        file = folder / "list.txt"
        for name in dict.fromkeys(read_text(file).split() if file.is_file() else ()):
            if name_key(name) not in found:
                members.append(_absent(name, folder, f"{file} names it"))
    return members


def present(target: Target, sources: Sources) -> Member:
    return Member(target.name, partial(sources.library.read, target), lambda: target)


def _absent(name: str, folder: Path | None, advice: str) -> Member:
    def load() -> Sequence:
        if folder:
            refuse_remains(folder, name)
        raise MissingSequence(f"{name} is missing; {advice}")

    return Member(name, load, lambda: None)


def paper_member(alias: str, sources: Sources) -> Member:
    def locate() -> Target | None:
        found = sources.local_paper(alias)
        return found[1] if found else None

    return Member(alias, partial(sources.paper, alias), locate)


def _distinct(targets: Iterable[Target], sources: Sources) -> list[Target]:
    """In natural order. Some copies of OTB hold Jogging's targets twice, as Jogging and as Jogging-1."""
    found: dict[tuple[str, str], Target] = {}
    for target in targets:
        first = found.setdefault((sources.library.set_of(target), target.name), target)
        if first is not target and not otb_target(target.name):
            raise InputError(f"{first.boxes} and {target.boxes} are both called {target.name}; rename one")
    return [found[key] for key in natsorted(found, alg=ns.IGNORECASE)]


def _split_folder(folder: Path, split: str) -> Path | None:
    """The split's folder, which unpacking may have put one level down."""
    inner = (path for pattern in ("*", "*/*") for path in sorted(folder.glob(pattern)))
    return next((path for path in inner if path.name.lower() == split.lower() and path.is_dir()), None)
