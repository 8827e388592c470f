"""Finds each tracker's result files, in the layouts of got10k, pytracking, pysot, VOT and DAVIS."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from parttrack_cli.datasets.boxes.reader import BOX_SUFFIXES
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.datasets.suites import canonical_name
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.exchange.result_files import BINARY, STARTED, read_result
from parttrack_cli.evaluation.metrics.rules import RULES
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
class ResultFolder:
    """One folder of a tracker's files."""

    path: Path  # absolute
    protocol: Protocol
    files: dict[Annotation, list[Path]]  # for each sequence its repeats, its anchors or its folder of masks
    others: dict[str, Path] = field(default_factory=dict)  # by name: times, confidences and strays


class Finder:
    """Matches files to the sequences of one truth. Without a `protocol`, the layout tells it."""

    def __init__(self, annotations: list[Annotation], protocol: Protocol | None = None) -> None:
        self._annotations, self._protocol = annotations, protocol
        self._by_name = {annotation.name: annotation for annotation in annotations}
        if len(self._by_name) < len(annotations):
            twice = Counter(annotation.name for annotation in annotations).most_common(1)[0][0]
            raise InputError(f"the truth has two sequences called {twice}; give --truth the folder of one")
        # Names that differ only in case or separators must be spelled exactly.
        keys = {name: canonical_name(name) for name in self._by_name}
        uses = Counter(keys.values())
        self._by_key = {key: self._by_name[name] for name, key in keys.items() if uses[key] == 1}
        # pytracking keeps all benchmarks in one folder, where tpl_Bolt is TC128's and Bolt is OTB's.
        prefixes = [RULES[annotations[0].rules].prefix, "", *(rules.prefix for rules in RULES.values())]
        self._prefixes = list(dict.fromkeys(prefixes))

    def find(self, places: Iterable[Path]) -> list[ResultFolder]:
        """Search each place, which is a result file, one tracker's folder, or a folder of such folders."""
        folders: dict[Path, ResultFolder] = {}
        for place in places:
            for found in self._at(place):
                if self._protocol not in (None, found.protocol):
                    raise InputError(f"{found.path} holds runs from anchors; pass --protocol anchors")
                known = folders.setdefault(found.path, found)
                clashes = known.files.keys() & found.files or known.protocol != found.protocol
                if known is not found and clashes:
                    raise InputError(f"{place} is given twice")
                known.files |= found.files
        if len(protocols := {folder.protocol for folder in folders.values()}) > 1:
            kinds = " and ".join(sorted(protocols))
            raise InputError(f"these are results of the protocols {kinds}; score each kind on its own")
        return list(folders.values())

    def _at(self, place: Path) -> list[ResultFolder]:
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
            trackers = list(filter(None, map(self._tracker, filter(Path.is_dir, _listed(place)))))
        if not trackers:
            kind = f" for --protocol {self._protocol}" if self._protocol else ""
            first = self._annotations[0]
            example = f"{first.name}.txt" + (f" or {clip_of(first)}/00000.png" if first.masks else "")
            raise InputError(f"{place} holds no result file{kind} named after a sequence, such as {example}")
        return trackers

    def _tracker(self, folder: Path) -> ResultFolder | None:
        for place in (folder, *(folder / name for name in EXPERIMENTS)):
            paths = _listed(place)
            inner = [path for path in paths if path.name == "times" or self._named(path.name)]
            found = self._match(place, paths + [file for path in inner for file in _listed(path)])
            if not found.files:
                continue
            # A tracker may itself be called baseline, but then its files do not begin with a code.
            own, (annotation, results) = EXPERIMENTS.get(found.path.name), next(iter(found.files.items()))
            if own and read_result(results[0], annotation).codes[0] == STARTED:
                if self._protocol not in (None, *own):
                    continue
                protocol = "anchors" if found.protocol == "anchors" else self._protocol or own[0]
                return replace(found, path=found.path.parent, protocol=protocol)
            if place == folder:
                return found
        return None

    def _named(self, name: str) -> Annotation | None:
        return self._by_name.get(name) or self._by_key.get(canonical_name(name))

    def _match(self, folder: Path, paths: list[Path]) -> ResultFolder:
        readable = [path for path in paths if path.suffix.lower() in (*BOX_SUFFIXES, BINARY)]
        found = next(filter(None, (self._numbered(readable, prefix) for prefix in self._prefixes)), {})
        files = {annotation: [own[number] for number in sorted(own)] for annotation, own in found.items()}
        for annotation in self._annotations:
            if (
                annotation.masks
                and (clip := folder / clip_of(annotation)) in paths
                and any(clip.glob("*.png"))
            ):
                files[annotation] = [clip]
        used = {path for own in files.values() for path in own}
        others = {path.name: path for path in paths if path not in used}
        anchored = any(len(number) == 8 for own in found.values() for number in own)
        folder = Path(os.path.abspath(folder))  # noqa: PTH100 (a link keeps its own name)
        return ResultFolder(folder, "anchors" if anchored else self._protocol or "ope", files, others)

    def _numbered(self, paths: list[Path], prefix: str) -> dict[Annotation, dict[str, Path]]:
        """Sort the files that have this prefix by sequence, and then by the number in the name, if any."""
        found: dict[Annotation, dict[str, Path]] = defaultdict(dict)
        for path in (path for path in paths if path.stem.startswith(prefix)):
            annotation, number = self._named(stem := path.stem.removeprefix(prefix)), ""
            if not annotation and (match := NUMBERED.fullmatch(stem)):
                annotation, number = self._named(match[1]), match[2]
            if annotation:
                own = found[annotation]
                if rivals := [own[other] for other in own if other == number or len(other) != len(number)]:
                    raise InputError(f"{rivals[0]} and {path} are both results for {annotation.name}")
                own[number] = path
        return found


def by_tracker(folders: list[ResultFolder]) -> list[tuple[Path, list[ResultFolder]]]:
    """Group pytracking's repeats, NAME_000, NAME_001 and so on, under the path NAME.

    They count from 0 or 1 without a gap, which tells them from models such as NAME_256 and NAME_384.
    """
    namesakes, trackers = defaultdict(list), []
    for folder in folders:
        namesakes[re.sub(r"_\d{3}$", "_000", str(folder.path))].append(folder)
    for first, group in namesakes.items():
        numbers = sorted(int(folder.path.name[-3:]) for folder in group) if len(group) > 1 else []
        if numbers in (list(range(len(group))), list(range(1, len(group) + 1))):
            trackers.append((Path(first.removesuffix("_000")), sorted(group, key=lambda folder: folder.path)))
        else:
            trackers += [(folder.path, [folder]) for folder in group]
    return trackers


def clip_of(annotation: Annotation) -> str:
    """Name the folder of a sequence's masks, which the objects of one clip share."""
    return annotation.name.removesuffix(f"-{annotation.mask_index}" if annotation.mask_index else "")


def _listed(folder: Path) -> list[Path]:
    names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208
    return [folder / name for name in sorted(names) if not name.startswith(".")]
