"""Finds each tracker's result files, in the layouts of got10k, pytracking, pysot, VOT and DAVIS."""

import os
import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from parttrack_cli.datasets.boxes.reader import BOX_SUFFIXES
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.datasets.suites import canonical_name
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.exchange.result_files import BINARY, STARTED, ResultFolder, read_result
from parttrack_cli.evaluation.metrics.rules import RULES
from parttrack_cli.evaluation.store.records import Protocol

NUMBERED = re.compile(r"(.+)_(\d{3}|\d{8})")  # NAME_001 is a repeat, and NAME_00000050 an anchor.
# The VOT toolkit's folders, and the protocols by which each can be scored. The first is its own.
VOT_PROTOCOLS: dict[str, tuple[Protocol, ...]] = {
    "baseline": ("reset", "anchors"),
    "longterm": ("longterm", "ope"),
    "unsupervised": ("ope", "longterm"),
}


def find_results(
    paths: list[Path], annotations: list[Annotation], protocol: Protocol | None
) -> tuple[list[Annotation], list[ResultFolder]]:
    """Search result files, trackers' folders or folders of those. Return the truth and its results."""
    if len({truth.name for truth in annotations}) < len(annotations):
        annotations = _best_set(paths, annotations, protocol)
    finder, folders = _Finder(annotations, protocol), dict[Path, ResultFolder]()
    for path in paths:
        found = finder.search(path)
        if not found:
            kind, first = f" for --protocol {protocol}" if protocol else "", annotations[0]
            example = f"{first.name}.txt" + (f" or {clip_of(first)}/00000.png" if first.masks else "")
            raise InputError(f"{path} holds no result file{kind} named after a sequence, such as {example}")
        for folder in found:
            if protocol not in (None, folder.protocol):
                raise InputError(f"{folder.path} holds runs from anchors; pass --protocol anchors")
            known = folders.setdefault(folder.path, replace(folder, files={}))
            if known.files.keys() & folder.files or known.protocol != folder.protocol:
                raise InputError(f"{path} is given twice")
            known.files |= folder.files  # Single files of one folder add up.
    kinds = sorted({folder.protocol for folder in folders.values()})
    if len(kinds) > 1:
        raise InputError(f"these are results of the protocols {' and '.join(kinds)}; score each on its own")
    return annotations, list(folders.values())


def _best_set(
    paths: list[Path], annotations: list[Annotation], protocol: Protocol | None
) -> list[Annotation]:
    """Where sets share names, as UAV123 and UAV20L do, choose the one that has the most results."""
    sets, counts = defaultdict(list), Counter[str]()
    for truth in annotations:
        sets[truth.set].append(truth)
    for name, members in sets.items():
        finder = _Finder(members, protocol)
        counts[name] = sum(len(folder.files) for path in paths for folder in finder.search(path))
    (best, most), (second, as_many) = counts.most_common(2)
    if most and most == as_many:
        raise InputError(f"the results fit the sets {best} and {second} alike; give --truth one's folder")
    return sets[best]


class _Finder:
    """Matches files to the sequences of one truth. Without a `protocol`, the layout tells it."""

    def __init__(self, annotations: list[Annotation], protocol: Protocol | None) -> None:
        self._annotations, self._protocol = annotations, protocol
        self._by_name = {truth.name: truth for truth in annotations}
        if len(self._by_name) < len(annotations):
            twice = Counter(truth.name for truth in annotations).most_common(1)[0][0]
            raise InputError(f"the truth has two sequences called {twice}; give --truth the folder of one")
        # Case and separators do not count, unless two sequences differ only in those.
        uses = Counter(map(canonical_name, self._by_name))
        loose = {canonical_name(truth.name): truth for truth in annotations}
        self._by_loose_name = {name: truth for name, truth in loose.items() if uses[name] == 1}
        # pytracking keeps all benchmarks in one folder, where tpl_Bolt is TC128's and Bolt is OTB's.
        prefixes = [RULES[annotations[0].rules].prefix, "", *(rules.prefix for rules in RULES.values())]
        self._prefixes = list(dict.fromkeys(prefixes))

    def search(self, path: Path) -> list[ResultFolder]:
        """Find the results in a single file, in one tracker's folder, or else in each folder of a folder."""
        if path.is_dir():
            if own := self._tracker(path):
                return [own]
            return list(filter(None, map(self._tracker, filter(Path.is_dir, _listed(path)))))
        found = self._match(path.parent, [path])
        if not found.files and len(self._annotations) == 1:
            found.files[self._annotations[0]] = [path]
        beside = _listed(path.parent) + _listed(path.parent / "times")
        found.others = {file.name: file for file in beside if file.name.endswith(("_time.txt", ".value"))}
        return [found] if found.files else []

    def _tracker(self, top: Path) -> ResultFolder | None:
        """Look for one tracker's results in a folder, and then in VOT's folders below it."""
        for folder in (top, *(top / name for name in VOT_PROTOCOLS)):
            paths = _listed(folder)
            inner = [path for path in paths if path.name == "times" or self._named(path.name)]
            found = self._match(folder, paths + [file for path in inner for file in _listed(path)])
            if not found.files:
                continue
            # A tracker may itself be called baseline, but then its files do not begin with VOT's code.
            possible, truth = VOT_PROTOCOLS.get(found.path.name), next(iter(found.files))
            if possible and read_result(found.files[truth][0], truth).codes[0] == STARTED:
                if self._protocol in (None, *possible):
                    protocol = "anchors" if found.protocol == "anchors" else self._protocol or possible[0]
                    return replace(found, path=found.path.parent, protocol=protocol)
            elif folder == top:
                return found
        return None

    def _named(self, name: str) -> Annotation | None:
        return self._by_name.get(name) or self._by_loose_name.get(canonical_name(name))

    def _match(self, folder: Path, paths: list[Path]) -> ResultFolder:
        """Sort a folder's files by sequence, under the first prefix that fits any of them."""
        readable = [path for path in paths if path.suffix.lower() in (*BOX_SUFFIXES, BINARY)]
        found = next(filter(None, (self._numbered(readable, prefix) for prefix in self._prefixes)), {})
        files = {truth: [own[number] for number in sorted(own)] for truth, own in found.items()}
        clips = {truth: folder / clip_of(truth) for truth in self._annotations if truth.masks}
        files |= {truth: [clip] for truth, clip in clips.items() if clip in paths and any(clip.glob("*.png"))}
        used = {path for own in files.values() for path in own}
        others = {path.name: path for path in paths if path not in used}
        anchored = any(len(number) == 8 for own in found.values() for number in own)
        folder = Path(os.path.abspath(folder))  # noqa: PTH100 (a link keeps its own name)
        return ResultFolder(folder, "anchors" if anchored else self._protocol or "ope", files, others)

    def _numbered(self, paths: list[Path], prefix: str) -> dict[Annotation, dict[str, Path]]:
        """Sort the files that have this prefix by sequence, and then by the number in the name, if any."""
        found: dict[Annotation, dict[str, Path]] = defaultdict(dict)
        for path in (path for path in paths if path.stem.startswith(prefix)):
            stem = path.stem.removeprefix(prefix)
            match = None if self._named(stem) else NUMBERED.fullmatch(stem)
            name, number = match.groups() if match else (stem, "")
            if truth := self._named(name):
                own = found[truth]
                if rivals := [own[other] for other in own if other == number or len(other) != len(number)]:
                    raise InputError(f"{rivals[0]} and {path} are both results for {truth.name}")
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
