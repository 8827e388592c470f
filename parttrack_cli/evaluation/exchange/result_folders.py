"""Finds each tracker's result files, in the layouts of got10k, pytracking, pysot and the VOT toolkit."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from parttrack_cli.datasets.boxes.reader import BOX_SUFFIXES
from parttrack_cli.datasets.catalog import name_key
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.exchange.result_files import BINARY, is_trajectory
from parttrack_cli.evaluation.measures.rules import RULES
from parttrack_cli.evaluation.store.records import Protocol

NUMBERED = re.compile(r"(.+)_(\d{3}|\d{8})")  # NAME_001 is a repeat, and NAME_00000050 an anchor
SIDE_FILES = ("_time.txt", ".value")
# The VOT toolkit's folders, and the protocols by which each can be scored. The first is its own.
EXPERIMENTS: dict[str, tuple[Protocol, ...]] = {
    "baseline": ("reset", "anchors"),
    "longterm": ("longterm", "ope"),
    "unsupervised": ("ope", "longterm"),
}


@dataclass
class Results:
    """One tracker's files."""

    folder: Path  # absolute; the tracker is named after it
    protocol: Protocol
    files: dict[Annotation, list[Path]]  # for each sequence its repeats, or its anchors
    others: dict[str, Path] = field(default_factory=dict)  # by name: times, confidences and strays


class Finder:
    """Matches files to the sequences of one truth. Without a `protocol`, the layout tells it."""

    def __init__(self, annotations: list[Annotation], protocol: Protocol | None = None) -> None:
        self._annotations, self._protocol = annotations, protocol
        keys = [name_key(one.name) for one in annotations]
        alike = Counter(keys)  # names that differ only in case or separators must be spelled exactly
        self._by_key = {key: one for key, one in zip(keys, annotations, strict=True) if alike[key] == 1}
        self._by_name = {one.name: one for one in annotations}
        if len(self._by_name) < len(annotations):
            twice = Counter(one.name for one in annotations).most_common(1)[0][0]
            raise InputError(f"the truth has two sequences called {twice}; give --truth the folder of one")
        # pytracking keeps all benchmarks in one folder, where tpl_Bolt is TC128's and Bolt is OTB's.
        prefixes = [RULES[annotations[0].rules].prefix, "", *(rules.prefix for rules in RULES.values())]
        self._prefixes = list(dict.fromkeys(prefixes))

    def find(self, places: Iterable[Path]) -> list[Results]:
        """Each place is a result file, one tracker's folder, or a folder of such folders."""
        trackers: dict[Path, Results] = {}
        for place in places:
            for found in self._at(place):
                if self._protocol not in (None, found.protocol):
                    raise InputError(f"{found.folder} holds runs from anchors; pass --protocol anchors")
                known = trackers.setdefault(found.folder, found)
                if known is not found and (
                    known.files.keys() & found.files or known.protocol != found.protocol
                ):
                    raise InputError(f"{place} is given twice")
                known.files |= found.files
        if len(protocols := {one.protocol for one in trackers.values()}) > 1:
            kinds = " and ".join(sorted(protocols))
            raise InputError(f"these are results of the protocols {kinds}; score each kind on its own")
        return list(trackers.values())

    def _at(self, place: Path) -> list[Results]:
        if not place.is_dir():
            found = self._match(place.parent, [place])
            if not found.files and len(self._annotations) == 1:
                found.files[self._annotations[0]] = [place]
            beside = _listed(place.parent) + _listed(place.parent / "times")
            found.others = {path.name: path for path in beside if path.name.endswith(SIDE_FILES)}
            trackers = [found] if found.files else []
        elif found_here := self._tracker(place):
            trackers = [found_here]
        else:
            trackers = [one for inner in _listed(place) if inner.is_dir() and (one := self._tracker(inner))]
        if not trackers:
            kind = f" for --protocol {self._protocol}" if self._protocol else ""
            example = self._annotations[0].name
            raise InputError(f"{place} holds no box file{kind} named after a sequence, such as {example}.txt")
        return trackers

    def _tracker(self, folder: Path) -> Results | None:
        experiments = (folder / name for name in EXPERIMENTS)
        for place in (folder, *experiments):
            found = self._in(place)
            if not found.files:
                continue
            # A tracker may itself be called baseline, but then its files do not begin with a code.
            own = EXPERIMENTS.get(found.folder.name)
            if own and is_trajectory(next(iter(found.files.values()))[0]):
                if self._protocol not in (None, *own):
                    continue
                found.folder = found.folder.parent
                if found.protocol != "anchors":
                    found.protocol = self._protocol or own[0]
                return found
            if place == folder:
                return found
        return None

    def _in(self, folder: Path) -> Results:
        paths = _listed(folder)
        inner = [one for one in paths if one.name == "times" or self._named(one.name)]
        return self._match(folder, paths + [path for one in inner for path in _listed(one)])

    def _named(self, name: str) -> Annotation | None:
        return self._by_name.get(name) or self._by_key.get(name_key(name))

    def _match(self, folder: Path, paths: list[Path]) -> Results:
        readable = [path for path in paths if path.suffix.lower() in (*BOX_SUFFIXES, BINARY)]
        found: dict[Annotation, dict[str, Path]] = defaultdict(dict)  # by the number in the name, if any
        for prefix in self._prefixes:
            for path in readable:
                if not (stem := path.stem).startswith(prefix):
                    continue
                annotation, number = self._named(stem.removeprefix(prefix)), ""
                if not annotation and (match := NUMBERED.fullmatch(stem.removeprefix(prefix))):
                    annotation, number = self._named(match[1]), match[2]
                if annotation:
                    own = found[annotation]
                    if rivals := [own[one] for one in own if one == number or len(one) != len(number)]:
                        raise InputError(f"{rivals[0]} and {path} are both results for {annotation.name}")
                    own[number] = path
            if found:
                break
        anchored = any(len(number) == 8 for own in found.values() for number in own)
        files = {annotation: [own[number] for number in sorted(own)] for annotation, own in found.items()}
        used = {path for own in files.values() for path in own}
        others = {path.name: path for path in paths if path not in used}
        folder = Path(os.path.abspath(folder))  # noqa: PTH100 (a link keeps its own name)
        return Results(folder, "anchors" if anchored else self._protocol or "ope", files, others)


def _listed(folder: Path) -> list[Path]:
    names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208
    return [folder / name for name in sorted(names) if not name.startswith(".")]
